"""A script that calls py-rattler: one JSON request on standard input, one JSON answer on standard output.

It is a process of its own so that it can be killed, and so that rattler's threads never enter Reproof's process.
"""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Awaitable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import rattler
from rattler.explicit_environment import ExplicitEnvironmentSpec
from rattler.package_streaming import download_to_path

_DOWNLOADS_AT_ONCE = asyncio.Semaphore(8)
_SILENT_SECONDS = float(os.environ.get("UV_HTTP_TIMEOUT", "").removesuffix("s") or 60)
T = TypeVar("T")


async def _unless_silent(work: Awaitable[T], folder: Path, source: str) -> T:
    """Give up when it neither writes into the folder nor computes. rattler can only limit a whole download's time."""

    def progress() -> tuple[int, float]:
        with suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in folder.rglob("*")), time.process_time()
        return -1, time.process_time()

    task, before = asyncio.ensure_future(work), (0, time.process_time())
    while not (await asyncio.wait([task], timeout=_SILENT_SECONDS))[0]:
        if (now := progress())[0] == before[0] and now[1] < before[1] + _SILENT_SECONDS / 10:
            raise TimeoutError(f"{source} timed out, with nothing sent for {_SILENT_SECONDS:g} s; check the network")
        before = now
    return task.result()


def _described(record: rattler.RepoDataRecord, url: str) -> dict[str, str]:
    return {
        "name": record.name.normalized,
        "version": str(record.version),
        "build": str(record.build),
        "url": url,
        "sha256": (record.sha256 or b"").hex(),
    }


def _matches(archive: Path, checksum: str) -> bool:
    with archive.open("rb") as file:
        return hashlib.file_digest(file, "md5" if len(checksum) == 32 else "sha256").hexdigest() == checksum


async def _fetch(client: rattler.Client, cache: Path, url: str, checksum: str) -> rattler.RepoDataRecord:
    name = unquote(url.rpartition("/")[2])
    if not re.fullmatch(r"\w[\w.+!-]*", name):
        raise ValueError(f"{url} does not name a conda package")
    archive = cache / "archives" / hashlib.sha256(url.encode()).hexdigest()[:16] / name
    if not archive.exists() or (checksum and not _matches(archive, checksum)):
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            partial = Path(scratch, name)
            async with _DOWNLOADS_AT_ONCE:
                await _unless_silent(download_to_path(client, url, partial), partial.parent, url)
            if checksum and not _matches(partial, checksum):
                raise ValueError(f"{url} does not have the locked checksum {checksum}")
            partial.replace(archive)
    return await rattler.RepoDataRecord.from_package_archive(archive)


async def solve(cache: Path, specs: list[str], cutoff: str | None) -> list[dict[str, str]]:
    parsed = [rattler.MatchSpec(spec) for spec in specs]
    solving = rattler.solve(
        ["conda-forge", *(spec.channel for spec in parsed if spec.channel and spec.channel.name != "conda-forge")],
        parsed,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
        exclude_newer=datetime.fromisoformat(cutoff) if cutoff else None,
        timestamp_policy="allow-missing",
    )
    records = await _unless_silent(solving, cache / "repodata", "the channel")
    return [_described(record, record.url) for record in records]


async def read_explicit(cache: Path, text: str) -> list[dict[str, str]]:
    entries = [entry.url.partition("#") for entry in ExplicitEnvironmentSpec.from_str(text).packages]
    here = str(rattler.Subdir.current())
    for url, _, _ in entries:
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"{url} is not on the web, so no other machine could build it; list it in a channel")
        if (subdir := url.split("/")[-2]) not in (here, "noarch"):
            raise ValueError(f"the lock is for {subdir} and this machine is {here}; use a lock for {here}")
    client = rattler.Client.default_client()
    records = await asyncio.gather(
        *(_fetch(client, cache, url, checksum.removeprefix("sha256:")) for url, _, checksum in entries)
    )
    return [_described(record, url) for record, (url, _, _) in zip(records, entries, strict=True)]


def _is_whole(unpacked: Path) -> bool:
    try:
        listed = json.loads((unpacked / "info" / "paths.json").read_bytes())["paths"]
        files = [each for each in listed if each["path_type"] == "hardlink" and each.get("sha256")]
        return all(_matches(unpacked / each["_path"], each["sha256"]) for each in files)
    except (OSError, ValueError, KeyError, TypeError):
        return False


async def install(cache: Path, packages: list[dict[str, str]], prefix: str, hard_links: bool) -> None:
    client = rattler.Client.default_client()
    records = await asyncio.gather(*(_fetch(client, cache, package["url"], package["sha256"]) for package in packages))
    for record, package in zip(records, packages, strict=True):
        if _described(record, package["url"]) != package:
            raise ValueError(f"{package['url']} is not {package['name']} {package['version']}, as the lock says")
        # rattler trusts what it has unpacked, and interpreters are hard links to that.
        for unpacked in (cache / "packages").glob(f"{record.name.normalized}-{record.version}-{record.build}*"):
            if unpacked.is_dir() and not _is_whole(unpacked):
                shutil.rmtree(unpacked, ignore_errors=True)
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=False,
        config=rattler.Config.from_toml(f"allow-hard-links = {json.dumps(hard_links)}"),
    )


def main() -> None:
    actions: dict[str, Any] = {"solve": solve, "read_explicit": read_explicit, "install": install}
    request = json.load(sys.stdin)
    try:
        answer = asyncio.run(actions[request.pop("action")](Path(request.pop("cache")), **request))
    except Exception as error:  # rattler's errors have no common base.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    print(json.dumps(answer), flush=True)
    os._exit(0)  # rattler's threads may still call into an interpreter that is shutting down.


if __name__ == "__main__":
    main()
