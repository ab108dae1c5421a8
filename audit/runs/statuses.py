"""How each run ended."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from reproof.audit.runs.groups import Flags
from reproof.audit.runs.names import name_of
from reproof.audit.runs.reading.tables import Table, folded

_FAILED = (
    "fail|crash|error|exception|kill|abort|\\boom\\b|out.of.mem|time.?d?.?out|diverg|cancel|interrupt|preempt|fall[oói]"
    "|unsucce|fehl|[eé]ch[eo]|失败"
)
_UNFINISHED = "running|pending|waiting|scheduled|queued|paused|progress|incomplete|unfinished|^not |^started"
_FINISHED = "finish|complet|succe|done|^ok|termin|early|converged|pass|final|fertig|abgeschlossen|完成|成功"
_YES, _NO = r"^(?:true|yes|1(?:\.0)?)$", r"^(?:false|no|0(?:\.0)?)$"


@dataclass(frozen=True)
class Statuses:
    failed: Flags
    awaited: Flags
    pruned: Flags
    unknown: tuple[str, ...] = ()
    """Words that say none of these. Their runs are taken to have finished."""


def statuses_of(table: Table, column: str | None) -> Statuses:
    if column is None:
        return Statuses(*np.zeros((3, len(table)), bool))
    values, key = table.values(column), name_of(column).key
    words = folded(values).str.replace_all("_", " ").str.replace(r"\b(?:no|without) (?:error|failure)s?", "ok")
    failed, finished = _FAILED, _FINISHED
    if re.search("exit|returncode", key):
        failed, finished = f"{failed}|^-?[1-9]", f"{finished}|{_NO}"
    elif re.search(_FAILED, key):
        failed, finished = f"{failed}|{_YES}", f"{finished}|{_NO}"
    elif re.search(_FINISHED, key):
        failed, finished = f"{failed}|{_NO}", f"{finished}|{_YES}"

    def having(pattern: str) -> Flags:
        if (wanted := values.filter(words.str.contains(pattern))).is_empty():
            return np.zeros(len(table), bool)
        return table.frame[column].is_in(wanted.implode()).fill_null(False).to_numpy()

    known = words.str.contains(f"{failed}|{_UNFINISHED}|prun|{finished}")
    unknown = tuple(values.filter(~known).cast(pl.String).sort())
    return Statuses(having(failed), having(_UNFINISHED), having("prun"), unknown)
