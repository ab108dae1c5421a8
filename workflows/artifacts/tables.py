"""The numbers in a README's tables of results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile

from reproof.audit.repos.reading.documents import Document

_PLAIN = "precision recall mse rmse mae bleu rouge psnr ssim fid miou map mrr ndcg wer nll nmi ari"
# Times are left out, since they say more of a machine than of a method.
METRICS = {
    "accuracy": r"acc(?:uracy)?|top[-_ ]?1",
    "f1": r"f1|f[- ]score",
    "error": r"err(?:or)?",
    "loss": r"loss",
    "auc": r"au(?:ro)?c",
    "perplexity": r"ppl|perplexity",
    "r2": r"r\^?2|r²",
    **{name: name for name in _PLAIN.split()},
}
FRACTIONS = METRICS.keys() - {"error", "loss", "perplexity", "r2", "mse", "rmse", "mae", "psnr", "fid", "nll"}
"""Those that lie between 0 and 1, unless they are given as percentages."""
_MARKDOWN_RULE = re.compile(r"[\s|:]*-[-\s:]*\|[-\s|:]*")
_GRID_RULE = re.compile(r"\s*\+(?:=+\+)+\s*")
_SIMPLE_RULE = re.compile(r"\s*=+(?: +=+)+\s*")
_CELL = re.compile(
    r"(?:(?P<label>[A-Za-z][\w -]*):\s*)?(?P<value>-?\d*\.?\d+(?:e-?\d+)?)\s*(?P<percent>%)?"
    r"(?:\s*\(?(?:±|\+/?-|&plusmn;|\\pm)\s*(?P<spread>\d*\.?\d+)\s*(?P<after>%)?\)?)?",
    re.ASCII,
)
_UNREAD = re.compile(r"(?i)\d\.\d|^\W*(?:\d|$|n/?a$|oom$|tb[ad]$)")
_OTHER = re.compile(
    r"(?i)time|sec|speed|param|epoch|size|mem|flop|#|year|\blr\b|rate\b(?<!error rate)|layers|seed|runs"
)
_RUNS = re.compile(r"(?i)\b(?:over|of|across) (\d{1,4}) (?:\w+ ){0,2}(?:runs|seeds|trials|repetitions)")
# Not that of "10% of the labels".
_PERCENT_UNIT = re.compile(r"(?<!\d)(?<!\d )%")
_CAPTION_LINES = 4


@dataclass(frozen=True)
class Reported:
    place: str
    row: str
    column: str
    metric: str
    naming: str
    """The text that names the metric: the cell's label, the column, the row or the caption."""
    value: str | None
    """None if the cell stands for a result, and is empty or cannot be read."""
    percent: bool
    spread: str | None
    runs: int | None


@dataclass(frozen=True)
class _Table:
    first: int
    last: int
    headings: list[str]
    rows: dict[int, list[str]]


def metrics_in(text: str) -> list[str]:
    return [name for name, words in METRICS.items() if re.search(rf"(?i)(?<![a-z])(?:{words})(?![a-z0-9])", text)]


def _plain(text: str) -> str:
    return re.sub(r"\]\([^()]*\)|</?\w+>|[*`$\[\]]|__", "", text).strip()


def _between_bars(line: str) -> list[str]:
    return [cell.strip() for cell in _plain(line).removeprefix("|").removesuffix("|").split("|")]


def _under(rule: str, line: str) -> list[str]:
    starts = [found.start() for found in re.finditer("=+", rule)]
    return [_plain(line[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _tables(lines: dict[int, str]) -> Iterator[_Table]:
    """Markdown's, and reStructuredText's grid and simple tables, each found by the rule under its headings."""
    for at, rule in lines.items():
        first, cells = at - 2, _between_bars
        if "|" in rule and _MARKDOWN_RULE.fullmatch(rule):
            first, within = at - 1, r".*\|"
        elif _GRID_RULE.fullmatch(rule):
            within = r"\s*[|+]"
        elif _SIMPLE_RULE.fullmatch(rule) and lines.get(first) == rule and lines.get(at + 1, "").strip():
            cells, within = partial(_under, rule), r"\s*[^\s=]"
        else:
            continue
        body = list(takewhile(lambda number: re.match(within, lines.get(number, "")), count(at + 1)))  # noqa: B023
        rows = {number: cells(lines[number]) for number in body}
        yield _Table(first, at + len(body), cells(lines.get(at - 1, "")), rows)


def reported_in(document: Document) -> Iterator[Reported]:
    """A number counts if its cell, its column, its row or the table's caption names a metric."""
    lines = dict(document.prose)
    for table in _tables(lines):
        before = " ".join(lines.get(number, "") for number in range(table.first - _CAPTION_LINES, table.first))
        said = _RUNS.search(" ".join([before, *(lines.get(table.last + more, "") for more in (1, 2, 3))]))
        runs = int(said[1]) or None if said else None
        for number, cells in table.rows.items():
            row = " ".join(cell for at, cell in enumerate(cells) if at == 0 or not _is_result(cell))
            for column, cell in list(zip(table.headings, cells, strict=False))[1:]:
                if not _is_result(cell) or _OTHER.search(column):
                    continue
                parts = found.groupdict() if (found := _CELL.fullmatch(cell)) else {}
                naming = next(filter(metrics_in, (parts.get("label") or "", column, row, before)), "")
                if len(named := metrics_in(naming)) == 1:
                    percent = bool(parts.get("percent") or parts.get("after") or _PERCENT_UNIT.search(column + before))
                    value, spread, place = parts.get("value"), parts.get("spread"), f"{document.path}:{number}"
                    yield Reported(place, row, column, named[0], naming, value, percent, spread, runs)


def _is_result(cell: str) -> bool:
    return bool(_CELL.fullmatch(cell) or _UNREAD.search(cell))
