"""Telling a damaged .pyc in an image from a failure of the command that imported it.

Python writes these files as it runs, and leaves half of one on a full disk, so an image's receipt cannot cover them.
Only the Python that reads them can tell, and so they are looked at only once an import has failed.
"""

import json
import os
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from reproof.actors.holders import Grant
from reproof.actors.images import Image
from reproof.actors.tenants import Tenant
from reproof.core.errors import Outage
from reproof.core.home import home
from reproof.papers.causes import tail

# The frame of importlib that unmarshals a .pyc, in every Python from 3.6 on.
_FRAME = "in _compile_bytecode"
_FIND = """
import glob, json, marshal, sys
pattern = "{}/lib/python3*/**/*.{}*.pyc".format(glob.escape(sys.argv[1]), sys.implementation.cache_tag)
for path in glob.iglob(pattern, recursive=True):
    try:
        with open(path, "rb") as file:
            marshal.loads(file.read()[12 if sys.version_info < (3, 7) else 16 :])
    except Exception:
        print(json.dumps(path))
"""
# With that prefix, the search for damaged files reads none of them as it starts.
_OPTIONS = ("-I", "-S", "-B", "-X", f"pycache_prefix={os.devnull}", "-c", _FIND)
# These are arbitrary.
_SECONDS, _MEMORY, _LONGEST_ANSWER = 300, 1 << 30, 1 << 24


def check_bytecode(tenant: Tenant, image: Image, log: Path) -> None:
    """If the log shows that Python could not read a .pyc, remove the image's damaged ones, and raise `Outage`.

    It raises even if none is left, since a command that ran beside this one may have had it removed.
    """
    if _FRAME not in tail(log):
        return
    for root in image.roots:
        if root.is_relative_to(home().resolve()):  # Not this machine's own Python.
            _remove_damaged(tenant, image, root)
    fix = "the damaged ones in the image are removed, so run it again; if it recurs, use `reproof prune --days 0`"
    raise Outage("image", f"Python could not read a .pyc file; {fix}")


def _remove_damaged(tenant: Tenant, image: Image, root: Path) -> None:
    # Each folder is judged by its own Python, so that a project's has no say about the interpreter that all share.
    with (
        closing(tenant.holder(replace(image, python=root / "bin" / "python"))) as holder,
        closing(holder.start([*_OPTIONS, str(root)], {}, {}, Grant(_MEMORY))) as child,
    ):
        child.allow(_SECONDS)
        for line in child.stdout.read(_LONGEST_ANSWER).splitlines():
            with suppress(OSError, ValueError, TypeError, RecursionError):
                if (path := Path(os.path.realpath(json.loads(line)))).is_relative_to(root) and path.suffix == ".pyc":
                    path.unlink()
