"""The checks. Each reads a survey and gives hits; to add one, list it here."""

from collections.abc import Callable, Iterable

from reproof.audit.repos.rules import (
    arguments,
    devices,
    imports,
    inputs,
    instructions,
    paths,
    randomness,
    removals,
    requirements,
    settings,
)
from reproof.audit.repos.rules.hits import Hit
from reproof.audit.repos.survey import Survey

CHECKS: tuple[Callable[[Survey], Iterable[Hit]], ...] = (
    imports.own_modules,
    imports.import_roots,
    imports.packages,
    instructions.named_files,
    requirements.uninstallable,
    requirements.unpinned,
    removals.removed_names,
    removals.changed_calls,
    removals.changed_conventions,
    removals.old_syntax,
    paths.absolute_paths,
    arguments.arguments,
    settings.defaults,
    settings.described,
    randomness.unseeded,
    randomness.set_order,
    devices.cuda,
    inputs.absent_inputs,
    inputs.hollow_files,
)
