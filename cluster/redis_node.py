"""A Redis that other machines reach, with the settings of the private one and a password."""

import fcntl
import os
import re
from pathlib import Path
from typing import NoReturn

from reproof.cluster.file_locks import locked
from reproof.cluster.ledger.errors import Unavailable
from reproof.cluster.redis_server import OPTIONS, mend, redis_program
from reproof.core.errors import InputError


def become_redis(home: Path, host: str, port: int) -> NoReturn:
    """Replace this process with a Redis whose data is in `home`."""
    password = os.environ.pop("REPROOF_REDIS_PASSWORD", "")
    # So that it can be written into a URL, and into Redis's settings, as it is.
    if not re.fullmatch(r"[A-Za-z0-9_.~-]{16,}", password):
        raise InputError(
            "REPROOF_REDIS_PASSWORD: it must be at least 16 letters, digits, or any of _.~-; "
            "use the output of `openssl rand -hex 32`"
        )
    program, folder = redis_program(home), home / "redis"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = locked(folder / "server.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Unavailable(f"another Redis is using {folder}; stop it, or set REPROOF_HOME") from None
    except OSError as error:
        raise Unavailable(f"Redis cannot start: {error}; make that usable, or set REPROOF_HOME") from None
    os.set_inheritable(lock.fileno(), True)
    mend(folder, torn_tails=True)

    # A command line is public, so the password goes by standard input.
    reading, writing = os.pipe()
    os.write(writing, f"requirepass {password}\n".encode())
    os.close(writing)
    os.dup2(reading, 0)
    os.chdir(folder)
    options = {**OPTIONS, "bind": host, "port": str(port)}
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    os.execv(program, [str(program), "-", *words])
