"""Which images and other copies in the data folder have gone unused. All of them are made again when needed."""

from collections.abc import Iterable
from pathlib import Path

from reproof.cluster.upkeep.mentions import mentioned

_COPIES = ("bytecode", "trees", "unpacked")


def unused(home: Path, cutoff: float) -> dict[str, list[Path]]:
    """By kind. Reading a cache's record renews its time. Locks stay, so an image is rebuilt as it was."""
    found: dict[str, list[Path]] = {"images": [], "interpreters": [], "downloads": [], "copies": []}
    found["interpreters"] += _installations(home / "shared" / "interpreters", cutoff)
    found["downloads"] += home.glob("shared/conda") if found["interpreters"] else ()
    for tenant in (home, *home.glob("projects/*")):
        images = tenant / "images"
        records = (*images.glob("locks/*.json"), *images.glob("containers/*.json"))
        needed = mentioned(b"\n".join(each.read_bytes() for each in records if each.stat().st_mtime >= cutoff))
        found["images"] += (stale := _installations(images / "environments", cutoff))
        found["images"] += _unless(needed, older(images / "containers" / "archives", cutoff))
        found["interpreters"] += _installations(images / "interpreters", cutoff)
        # The packages of those images lie here too, and nothing tells which are whose.
        found["downloads"] += images.glob("downloads/*") if stale else ()
        found["copies"] += _unless(needed, older(tenant / "blobs", cutoff))
        found["copies"] += (each for name in _COPIES for each in older(tenant / name, cutoff))
    return found


def older(folder: Path, cutoff: float) -> list[Path]:
    return [each for each in sorted(folder.glob("*")) if each.lstat().st_mtime < cutoff]


def _installations(folder: Path, cutoff: float) -> list[Path]:
    """One without a receipt was never finished."""
    recent = {receipt.stem for receipt in folder.glob("*.json") if receipt.stat().st_mtime >= cutoff}
    return _unless(recent, filter(Path.is_dir, sorted(folder.glob("*"))))


def _unless(names: set[str], paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.name not in names]
