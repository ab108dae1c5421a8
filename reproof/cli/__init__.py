"""The `reproof` command. It holds no logic of its own, and imports the rest only once a command needs it."""

import os
import signal
import sys

from reproof.core.errors import InputError, ReproofError
from reproof.core.keys import assistant_key


def main() -> None:
    from reproof.cli.commands import app

    assistant_key()
    # Termination cleans up as Ctrl-C does. What `nohup` has set aside stays so.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    # A call to Ray after it was stopped must fail, and not start another with Ray's own defaults.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    try:
        app(prog_name="reproof")
    except ReproofError as error:
        from reproof.core.text import printable

        print(printable(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception:
        # Python's own exit status for this is 1, which would read as a witness.
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
