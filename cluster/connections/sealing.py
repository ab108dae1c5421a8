"""Secrets as the ledger holds them: encrypted, with a key that is in neither the ledger nor a backup."""

import base64
import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from filelock import FileLock

from reproof.cluster.settings import Settings
from reproof.core.errors import InputError
from reproof.core.home import home, made_home
from reproof.core.keys import SECRET_KEY, secret_key
from reproof.core.scratch import whole_file

_SHORTEST_KEY, _NONCE_BYTES = 32, 12


class Locked(InputError):
    """This process lacks the key that a secret was sealed with."""


def _file() -> Path:
    return home() / "secret-key"


def _key() -> str:
    with suppress(FileNotFoundError):
        return secret_key() or _file().read_text().strip()
    return ""


def _cipher() -> AESGCM:
    return AESGCM(hashlib.sha256(_key().encode(errors="surrogateescape")).digest())


def require_key(settings: Settings) -> None:
    """One is generated only beside an embedded ledger, since all that use such a ledger share the data folder."""
    if not (secret_key() or settings.redis_url):
        made_home()
        with FileLock(_file().with_suffix(".lock")):
            if not _key():
                with whole_file(_file(), durable=True) as draft:
                    draft.touch(0o600)
                    draft.write_text(f"{secrets.token_hex(32)}\n")
    if len(secret_key() if settings.redis_url else _key()) < _SHORTEST_KEY:
        raise InputError(
            f"the server has no key of {_SHORTEST_KEY} characters or more to encrypt a token with; give every API and "
            f"dispatcher the same {SECRET_KEY}, such as the output of `openssl rand -hex 32`"
        )


def seal(secret: str, purpose: str) -> str:
    """After `require_key`. It opens only for the same `purpose`."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return base64.b64encode(nonce + _cipher().encrypt(nonce, secret.encode(), purpose.encode())).decode()


def unseal(sealed: str, purpose: str) -> str:
    # Anyone could seal with the empty key.
    with suppress(InvalidTag, ValueError):
        if _key():
            content = base64.b64decode(sealed)
            return _cipher().decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], purpose.encode()).decode()
    raise Locked(
        f"the connection was encrypted with another key; give every API and dispatcher that one as {SECRET_KEY}, "
        "or remove the connection and add it again"
    )
