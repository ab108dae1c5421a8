"""The program that audits one repository of a campaign: a request on standard input, the audit on standard output."""

import signal
import sys
from pathlib import Path

from reproof.audit.repos.results import RepoAudit
from reproof.core.errors import InputError
from reproof.core.models import Model


class Request(Model):
    folder: Path
    name: str
    paper: Path | None = None
    seconds: float


def main() -> None:
    from reproof.audit.repos.auditing import audit
    from reproof.audit.repos.reading.papers import read_paper
    from reproof.audit.repos.reading.repository import Repository

    request = Request.model_validate_json(sys.stdin.readline())
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, request.seconds)
    try:
        paper = read_paper(request.paper) if request.paper else None
        result = audit(Repository(request.folder), request.name, paper)
    except InputError as error:
        result = RepoAudit(repository=request.name, error=str(error).replace(str(request.folder), request.name))
    sys.stdout.buffer.write(result.to_json().encode())


if __name__ == "__main__":
    main()
