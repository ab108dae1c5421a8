"""The numbers in a README's tables of results."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reproof.audit.repos.reading.documents import Document

# Times are left out, since they say more of a machine than of a method.
METRICS = {
    "accuracy": r"acc(?:uracy)?|top[-_ ]?1",
    "f1": r"f1|f[- ]score",
    "error": r"err(?:or)?",
    "loss": r"loss",
    "auc": r"au(?:ro)?c",
    "perplexity": r"ppl|perplexity",
    "r2": r"r\^?2|r²",
    **{
        name: name
        for name in [
            "precision",
            "recall",
            "mse",
            "rmse",
            "mae",
            "bleu",
            "rouge",
            "psnr",
            "ssim",
            "fid",
            "miou",
            "map",
            "mrr",
            "ndcg",
            "wer",
            "nll",
            "nmi",
            "ari",
        ]
    },
}
FRACTIONS = frozenset({"accuracy", "f1", "auc", "precision", "recall"})
"""Those that lie between 0 and 1, unless they are given as percentages."""
_RULE = re.compile(r"[\s|:]*-[-\s:]*\|[-\s|:]*")
_CELL = re.compile(
    r"(?:(?P<label>[A-Za-z][\w -]*):\s*)?(?P<value>-?\d*\.?\d+(?:e-?\d+)?)\s*(?P<percent>%)?"
    r"(?:\s*\(?(?:±|\+/?-|&plusmn;|\\pm)\s*(?P<spread>\d*\.?\d+)\s*(?P<after>%)?\)?)?",
    re.ASCII,
)
_OTHER = re.compile(
    r"(?i)time|sec|speed|param|epoch|size|mem|flop|#|year|\blr\b|rate\b(?<!error rate)|layers|seed|runs"
)
_RUNS = re.compile(r"(?i)\b(?:over|of|across) (\d{1,4}) (?:\w+ ){0,2}(?:runs|seeds|trials|repetitions)")
_CAPTION_LINES = 4


@dataclass(frozen=True)
class Reported:
    place: str
    row: str
    column: str
    metric: str
    value: str
    percent: bool
    spread: str | None
    runs: int | None


def metrics_in(text: str) -> list[str]:
    return [name for name, words in METRICS.items() if re.search(rf"(?i)(?<![a-z])(?:{words})(?![a-z0-9])", text)]


def _cells(line: str) -> list[str]:
    plain = re.sub(r"\]\([^()]*\)|</?\w+>|[*`$\[\]]|__", "", line)
    return [cell.strip() for cell in plain.strip().removeprefix("|").removesuffix("|").split("|")]


def reported_in(document: Document) -> Iterator[Reported]:
    """In Markdown's tables. A number counts if its cell, its column, its row or the table's caption names a metric."""
    lines = dict(document.prose)
    for rule in (number for number, line in lines.items() if "|" in line and _RULE.fullmatch(line)):
        headings, end = _cells(lines.get(rule - 1, "")), rule + 1
        while "|" in lines.get(end, ""):
            end += 1
        before = " ".join(lines.get(number, "") for number in range(rule - 1 - _CAPTION_LINES, rule - 1))
        runs = _RUNS.search(" ".join([before, lines.get(end, ""), lines.get(end + 1, "")]))
        for number in range(rule + 1, end):
            cells = _cells(lines[number])
            row = " ".join(cell for at, cell in enumerate(cells) if at == 0 or not re.match(r"(.*: *)?-?[\d.]", cell))
            for column, cell in list(zip(headings, cells, strict=False))[1:]:
                if not (found := _CELL.fullmatch(cell)) or _OTHER.search(column):
                    continue
                named = next(filter(None, map(metrics_in, (found["label"] or "", column, row, before))), [])
                if len(named) == 1:
                    percent = bool(found["percent"] or found["after"]) or "%" in column + before
                    place, count = f"{document.path}:{number}", int(runs[1]) or None if runs else None
                    yield Reported(place, row, column, named[0], found["value"], percent, found["spread"], count)
