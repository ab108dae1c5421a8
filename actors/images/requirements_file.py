"""Requirements files.

uv reads the requirements themselves. The lines that name other files, indexes and variables are read here, since the
cache must know every file that a resolution depends on, and uv must see neither the user's variables nor their folders.
"""

import re
from pathlib import Path

from reproof.actors.images.errors import failure
from reproof.actors.images.inputs import Inputs
from reproof.core.requirements import logical_lines, option_of
from reproof.core.text import decoded

_PASSED_ON = {"--pre", "--no-index", "--no-deps", "--no-binary", "--only-binary"}
_WITHOUT_EFFECT = {"--require-hashes", "--prefer-binary", "--trusted-host", "--use-feature"}


def read_text(path: Path) -> str:
    # In another encoding only comments are likely to suffer, and a requirement that does is refused by its parser.
    text = decoded(path.read_bytes(), "replace")
    if "\0" in text:
        raise failure(f"{path.name} is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8")
    return text


def read_requirements(path: Path, inputs: Inputs, *, constraints: bool = False, above: tuple[Path, ...] = ()) -> None:
    if path in above:
        raise failure(f"{path.name} includes itself by way of {above[-1].name}; remove one of the includes")
    if (path, constraints) in inputs.included:
        return
    inputs.included.add((path, constraints))
    text = read_text(path)
    inputs.note_logins(text)
    for _, written in logical_lines(text):
        line = inputs.public(written)
        if re.search(r"[\x00-\x08\x0e-\x1f]", line):
            raise failure(f"{path.name} has control characters, such as colour codes, in {line!r}; remove them")
        option, value = option_of(line)
        if not line or option in _WITHOUT_EFFECT:
            continue
        if option in ("--requirement", "--constraint"):
            included = inputs.bounds.location(path.parent, value)
            if not included.is_file():
                raise failure(f"{path.name} includes {value}, which is not a file; give its path from {path.parent}")
            is_constraint = option == "--constraint" or constraints
            read_requirements(included, inputs, constraints=is_constraint, above=(*above, path))
        elif option in ("--index-url", "--extra-index-url") and not value.startswith(("http://", "https://")):
            raise failure(f"the index {value} in {path.name} is not on the web; name a folder with --find-links")
        elif option == "--index-url":
            inputs.default_index = value
        elif option == "--extra-index-url":
            inputs.indexes.append(value)
        elif option == "--find-links":
            inputs.link(value, path.parent)
        elif option in _PASSED_ON:
            inputs.options.append(line)
        elif option not in ("", "--editable"):
            raise failure(f"{path.name} has the option {option}, which requirements files do not have; remove it")
        elif constraints:
            inputs.constraints.append(value)
        elif option and re.fullmatch(r"\w[^:@]*", value):
            inputs.require(f"./{value}", path.parent)  # After -e, even a bare name is a folder.
        else:
            inputs.require(value, path.parent)
