"""What a new server needs before anyone can use it: a project and an admin token."""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from reproof.cluster.ledger import Ledger, Unauthenticated
from reproof.cluster.settings import Settings
from reproof.core.home import made_home
from reproof.core.scratch import whole_file

DEFAULT_PROJECT = "default"


def open_for_use(ledger: Ledger, settings: Settings) -> Path | None:
    """The file that holds an admin token, if one does.

    No token is generated while the ledger has a live one, or servers that share it would revoke each other's.
    """
    ledger.create_project(DEFAULT_PROJECT, exist_ok=True)
    if settings.admin_token:
        ledger.bootstrap(settings.admin_token.get_secret_value().strip())
        return None
    file = made_home() / "admin-token"
    with FileLock(file.with_suffix(".lock")):
        if all(token.revoked_at for token in ledger.tokens(None)):
            secret = f"reproof_{secrets.token_urlsafe(32)}"
            with whole_file(file, durable=True) as draft:
                draft.touch(0o600)
                draft.write_text(f"{secret}\n")
            ledger.bootstrap(secret)
        with suppress(FileNotFoundError, Unauthenticated):
            ledger.authenticate(file.read_text().strip())
            return file
    return None
