"""What counts as a secret. Bundles, evidence and uploads are made to be passed on, so one rule serves them all."""

import logging
import os
import re
from collections.abc import Collection
from pathlib import Path

from reproof.core.text import listed, printable

_NAME = re.compile(
    r"\.(env|env\..*|envrc|netrc|pypirc|git-credentials|npmrc|pgpass|htpasswd|s3cfg|boto)"
    r"|.*\.(env|p12|pfx|jks|keystore|kdbx|tfstate|tfvars)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|_netrc|kubeconfig|kaggle\.json|\.?(secrets|credentials)\.(toml|ya?ml|json)"
)
_FOLDER = re.compile(r"\.(ssh|aws|azure|gnupg|kube|docker|git|env|env\..*)")
# The header alone also stands in code that handles keys. In JSON, the line breaks are escaped.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+([A-Za-z0-9+/]{20}|Proc-Type)")
_SEARCHED_BYTES = 1 << 20
SECRET_WORDS = "(?:token|secret|passw(?:or)?d|sig|signature|(?:api|access|secret|private)[_-]?key)"
"""A pattern for how the name of a secret ends."""
_SETTING = re.compile(rf"(?i)(.*[_-])?{SECRET_WORDS}")
# Without blanks or brackets, unlike a tokeniser's `<|endoftext|>`, and too long to be a stand-in such as "dummy".
_VALUE = re.compile(r"[^\s<>\[\]]{12,}")


def is_secret(file: Path, root: Path) -> bool:
    """By its name, the name of what it links to, a folder that it lies in below `root`, or a private key in it."""
    real = Path(os.path.realpath(file))
    folders = {*file.relative_to(root).parts[:-1], *os.path.relpath(real.parent, root.resolve()).split(os.sep)}
    if any(map(_FOLDER.fullmatch, folders)) or any(_NAME.fullmatch(each.name) for each in (file, real)):
        return True
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return bool(_PRIVATE_KEY.search(content.read(_SEARCHED_BYTES)))


def is_secret_setting(name: str, value: str) -> bool:
    """For a variable, or a parameter in a URL's query."""
    return bool(_SETTING.fullmatch(name) and _VALUE.fullmatch(value))


def is_random_word(text: str) -> bool:
    """Whether it looks drawn at random from both cases, as tokens are and names, commits and UUIDs are not.

    In a name such as `TeamWheels3Stable`, most letters stand in lower-case runs. The numbers are arbitrary.
    """
    if not re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9_-]{16,}", text):
        return False
    return len("".join(re.findall("[a-z]{3,}|[A-Z]{4,}|[0-9]{4,}|[_-]", text))) < len(text) / 2


def tell_left_out(secrets: Collection[Path], root: Path) -> None:
    """Code that needs one of them will fail, and this is then the cause."""
    if names := sorted(os.path.relpath(file, root) for file in secrets):
        text = f"Left out of {root} as secret: {listed(names)}"
        logging.getLogger("reproof").warning("%s", printable(text, one_line=True))
