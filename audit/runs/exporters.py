"""What is known of the tools that write tables, beyond what their column names say."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from reproof.audit.runs.metrics import Split
from reproof.audit.runs.names import name_of, words_of
from reproof.audit.runs.options import Role
from reproof.audit.runs.reading.tables import Table


@dataclass(frozen=True)
class Convention:
    exporter: str | None = None
    roles: Mapping[Role, tuple[str, ...]] = field(default_factory=dict)
    splits: Mapping[Split, Split] = field(default_factory=dict)
    """What a split in a metric's name really is."""
    sign: int = 0
    """The direction of a score whose name does not give one."""
    derived: tuple[pl.Series, ...] = ()
    notes: tuple[str, ...] = ()
    splits_alike: bool = True
    """Validation and test data come from one distribution."""


_Columns = Mapping[str, str]
"""Each column by the words of its whole name, with underscores between."""


def _scikit_learn(table: Table, columns: _Columns) -> Convention | None:
    if not any(re.match("split_0_test_|rank_test_", name) for name in columns):
        return None
    note = "scikit-learn's test scores come from cross-validation, so they are validation scores."
    return Convention("scikit-learn", splits={"test": "validation"}, sign=1, notes=(note,))


def _optuna(table: Table, columns: _Columns) -> Convention | None:
    values = [column for name, column in columns.items() if re.fullmatch("value|values_.+", name)]
    if not values or "number" not in columns:
        return None
    return Convention("Optuna", {"run_id": (columns["number"],), "validation": (values[0],)})


def _automl_benchmark(table: Table, columns: _Columns) -> Convention | None:
    if not {"task", "framework", "fold", "result"} <= columns.keys():
        return None
    return Convention("AutoML Benchmark", {"test": (columns["result"],)}, {"": "test"})


def _domainbed(table: Table, columns: _Columns) -> Convention | None:
    """Its training-domain validation: `out` parts of the training domains choose, `in` parts of the others test."""
    if not {"args_test_envs", "env_0_in_acc", "env_0_out_acc"} <= columns.keys():
        return None
    held_out = table.frame[columns["args_test_envs"]].cast(pl.String)
    parts, used = defaultdict(list), []
    for name, column in columns.items():
        if found := re.fullmatch(r"env_(\d+)_(in|out)_acc", name):
            wanted = held_out.str.contains(rf"\b{found[1]}\b") == (found[2] == "in")
            parts[found[2]].append(pl.when(wanted).then(pl.Series(table.numbers(column), nan_to_null=True)))
            used.append(column)
    validation, test = "training domains' out_acc", "test domains' in_acc"
    derived = pl.select(pl.mean_horizontal(parts["out"]).alias(validation), pl.mean_horizontal(parts["in"]).alias(test))
    return Convention(
        "DomainBed",
        {"validation": (validation,), "test": (test,), "ignored": tuple(used)},
        derived=tuple(derived),
        notes=(
            "The validation score is the mean of env*_out_acc over the domains that are not in args.test_envs, and "
            "the test score is the mean of env*_in_acc over those that are.",
        ),
        splits_alike=False,
    )


def _by_name(exporter: str, *patterns: str) -> Callable[[Table, _Columns], Convention | None]:
    """For one that the general rules read correctly."""

    def recognise(table: Table, columns: _Columns) -> Convention | None:
        found = all(any(re.fullmatch(pattern, name) for name in columns) for pattern in patterns)
        return Convention(exporter) if found else None

    return recognise


_EXPORTERS = (
    _scikit_learn,
    _optuna,
    _automl_benchmark,
    _domainbed,
    _by_name("Ray Tune", "trial_id", "config_.+"),
    _by_name("Weights & Biases", "summary_.+", "config_.+"),
    _by_name("Weights & Biases", "name", "created", "id|state|runtime"),
    _by_name("MLflow", "metrics_.+", "params_.+|tags_mlflow_.+"),
    _by_name("MLflow", "run_id", "source_type"),
    _by_name("Lightning", "epoch", "step", "(train|val)_.+"),
)


def convention_of(table: Table) -> Convention:
    columns = {"_".join(words_of(column)): column for column in table.frame.columns}
    found = next(filter(None, (recognise(table, columns) for recognise in _EXPORTERS)), Convention())
    if any(name_of(column).key in ("cv", "cvfolds", "nfolds", "nsplits", "kfold") for column in table.frame.columns):
        return replace(found, splits={"": "validation", **found.splits})
    return found
