"""How every command ends when it does not finish: with a cause, and never with 1, which would read as a witness."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reproof.core.errors import InputError, ReproofError


@contextmanager
def explained() -> Iterator[None]:
    try:
        try:
            yield
        except SystemExit as ending:
            # Typer turns these into statuses of its own, and says nothing.
            hidden = ending.__context__ and (ending.__context__.__cause__ or ending.__context__)
            if isinstance(hidden, KeyboardInterrupt | EOFError | BrokenPipeError):
                raise hidden from None
            sys.stdout.flush()
            raise
    except BrokenPipeError:  # As after `| head`.
        _drop_output()
        sys.exit(128 + signal.SIGPIPE)
    except (Exception, KeyboardInterrupt) as error:
        from reproof.core.text import printable

        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(OSError):
            if cause := _cause(error):
                print(printable(cause), *map(printable, getattr(error, "__notes__", ())), file=sys.stderr)
            else:
                sys.excepthook(*sys.exc_info())
        _drop_output()
        sys.exit(2 if isinstance(error, InputError) else 3)


def _cause(error: BaseException) -> str | None:
    """None for a mistake of Reproof's own, whose traceback is wanted."""
    from reproof.core.disks import disk_cause

    if isinstance(error, KeyboardInterrupt):
        return "Cancelled."
    if isinstance(error, InputError):
        return str(error)
    disk = disk_cause(error)
    if isinstance(error, ReproofError):
        return f"{error}\n{disk}" if disk and disk.cause not in str(error) else str(error)
    if isinstance(error, OSError) and not disk:
        return ": ".join(map(str, filter(None, (error.filename, error.strerror or error))))
    return str(disk) if disk else None


def _drop_output() -> None:
    """Python would try to write it again as it ends, and then exit with a status of its own."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
