"""Credentials for indexes and repositories. They are held in memory, and put back into a URL only to fetch it."""

import netrc
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from reproof.actors.images.errors import failure
from reproof.core.secrecy import is_random_word, is_secret_setting
from reproof.core.specs import without_credentials

URL = re.compile(r"[a-z][a-z0-9]*://[^\s\"']+")
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Such a password reads as a port and a path, and would be kept and shown.
_SLASH_IN_PASSWORD = re.compile(r"://[^/\s:\[]+:(?![0-9]+/)[^/\s]*/\S*@")

# A shorter secret cannot be cut out of a message without cutting up its words. The number is arbitrary.
_SHORTEST_SECRET = 5
_QUERY = re.compile(r"https?://([^/?\s\"']*)[^?\s\"']*\?([^#\s\"']*)")
_KEPT = "which would be written into the lock; give a token as https://user:${TOKEN}@host/path"


def mirror() -> str | None:
    """The machine's mirror of the public index, as it is written."""
    return re.sub(r"^[\w.-]+=", "", os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("PIP_INDEX_URL", "")) or None


def refuse_tokens_in_queries(text: str) -> None:
    """`text` has no logins in its URLs."""
    for host, query in _QUERY.findall(text) if "?" in text else ():
        if any(is_secret_setting(name, quote(value)) for name, value in parse_qsl(query)):
            raise failure(f"a URL of {host} has a token in its query, {_KEPT}, or put the file into `wheels`")


def refuse_token_in_path(index: str) -> None:
    host, *path = index.partition("://")[2].split("/")
    if any(map(is_random_word, path)):
        raise failure(f"an index on {host} has what looks like a token in its path, {_KEPT}")


class Credentials:
    """The user's own: those in their specs and files, and those of their machine."""

    def __init__(self, given: dict[str, str] | None = None) -> None:
        """`given` gathers the `user:password` that was written for each URL."""
        self._given = {} if given is None else given
        self._secrets: set[str] = set()
        self.take(self._variable("REPROOF_CREDENTIALS") or "")

    def _variable(self, name: str) -> str | None:
        return os.environ.get(name)

    def _stored(self, url: str) -> tuple[str, str] | None:
        return _from_netrc(url)

    def _expand(self, text: str) -> str:
        """Replace each `${NAME}` with that variable."""

        def value(match: re.Match[str]) -> str:
            if (found := self._variable(match[1])) is None:
                raise failure(f"the variable {match[1]} is not set; export it, or remove {match[0]}")
            return found

        return VARIABLE.sub(value, text)

    def default_index(self) -> str | None:
        """The machine's mirror, without its credentials."""
        url = mirror()
        return url and self.take_and_expand(url)

    def take(self, text: str) -> str:
        """Remember the credentials in the text's URLs, and return the text without them."""
        for url in URL.findall(text):
            public = without_credentials(url)
            if public != url:
                start = url.index("://") + 3
                self._given[public] = url[start : start + len(url) - len(public) - 1]
        return without_credentials(text)

    def take_and_expand(self, line: str) -> str:
        """As `take`, with the line's other variables expanded. One of them may hold a whole URL with credentials."""
        public = self.take(line)
        if re.search(r"https?://[^/?\s]*[/?]\S*\$\{", public):
            raise failure(f"{public} has a variable in its path, {_KEPT}")
        self.take(VARIABLE.sub(lambda match: self._variable(match[1]) or match[0], line))
        public = without_credentials(self._expand(public))
        if _SLASH_IN_PASSWORD.search(public):
            raise failure("the password in a URL holds a slash; write it as %2F, or give it as ${VARIABLE}")
        refuse_tokens_in_queries(public)
        return public

    def authorise(self, text: str) -> str:
        """The text with credentials in each URL that has some."""
        return URL.sub(lambda match: self._authorise(match[0]), text)

    def _authorise(self, url: str) -> str:
        parts = urlsplit(url)
        login = self._given_for(url) or self._stored(url)
        if login is None:
            return url
        user, password = login
        secret = password or user
        self._secrets |= {secret, quote(secret, safe="")}
        userinfo = ":".join(quote(part, safe="") for part in ((user, password) if password else (user,)))
        return f"{parts.scheme}://{userinfo}@{url.partition('://')[2]}"

    def _given_for(self, url: str) -> tuple[str, str] | None:
        given = self._given.copy()
        same_origin = [known for known in given if known.split("/")[:3] == url.split("/")[:3]]
        if not same_origin:
            return None
        userinfo = given[max(same_origin, key=lambda known: len(os.path.commonpath([known, url])))]
        user, colon, password = userinfo.partition(":")
        user, password = self._expand(unquote(user)), self._expand(unquote(password))
        if not colon and VARIABLE.fullmatch(userinfo):
            user, _, password = user.partition(":")
        return user, password

    def redact(self, message: str) -> str:
        message = without_credentials(message)
        for secret in sorted(self._secrets.copy(), key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "****")
        return message


class ProjectCredentials(Credentials):
    """Those that a project wrote out itself. Of the server's, only its mirror's are used, and only for that index."""

    def __init__(self, given: dict[str, str] | None = None) -> None:
        super().__init__(given)
        self._server = Credentials()

    def _variable(self, name: str) -> None:
        return None

    def _stored(self, url: str) -> None:
        return None

    def _expand(self, text: str) -> str:
        if found := VARIABLE.search(text):
            raise failure(f"a server does not expand variables such as {found[0]}; write the value out")
        return text

    def take(self, text: str) -> str:
        return super().take(self._expand(text))

    def default_index(self) -> str | None:
        return self._server.default_index()

    def authorise(self, text: str) -> str:
        first, newline, rest = text.partition("\n")
        is_mirror = first == f"--index-url {self.default_index()}"
        return (
            (self._server.authorise(first) if is_mirror else super().authorise(first))
            + newline
            + super().authorise(rest)
        )

    def redact(self, message: str) -> str:
        return self._server.redact(super().redact(message))


def _from_netrc(url: str) -> tuple[str, str] | None:
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    if not url.startswith("http") or not path.is_file():
        return None
    try:
        # A `default` entry is passed over: it would go to any host that a lock from someone else's bundle names.
        entry = netrc.netrc(path).hosts.get(urlsplit(url).hostname or "")
    except netrc.NetrcParseError as error:
        # The parser's own message quotes the token at fault, which may be a password.
        raise failure(f"{path} is not a valid netrc file; correct it near line {error.lineno}") from None
    return (entry[0], entry[2]) if entry else None
