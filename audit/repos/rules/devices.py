"""Code that cannot run without an NVIDIA GPU."""

import ast
import re
from collections.abc import Iterator

from reproof.audit.repos.reading.modules import Call, Module, Within
from reproof.audit.repos.rules.hits import Hit, Rule, Site, in_code
from reproof.audit.repos.survey import Survey

CUDA = Rule("cuda-required", "gpu-only", 0.7, "On a machine without an NVIDIA GPU this raises.")

_TENSORS = tuple(f"{kind}Tensor" for kind in ("Float", "Long", "Half", "Double", "Byte", "Int"))


def _needs_cuda(call: Call) -> bool:
    if call.name.endswith(".cuda") or call.name.startswith("torch.cuda."):
        return call.name.startswith("torch.cuda.") or not call.name.startswith(("torch.", "numba."))
    first = call.argument(0)
    text = first.values[0] if isinstance(first, ast.JoinedStr) and first.values else first
    return isinstance(text, ast.Constant) and bool(re.match(r"cuda|torch\.cuda", str(text.value)))


def _is_tested(module: Module, line: int) -> bool:
    """Whether the lines before it ask for a GPU, as an early return does, or its function is named for one."""
    if "==" in module.lines[line - 1]:
        return True
    for text in reversed(module.lines[max(line - 12, 0) : line]):
        if re.search(r"\bif\b.*(?:cuda|gpu|cpu)|def \w*(?:cuda|gpu)", text, re.IGNORECASE) and "return" not in text:
            return True
        if text.lstrip().startswith("def "):
            break
    return False


def cuda(survey: Survey) -> Iterator[Hit]:
    sites: list[Site] = []
    for module in survey.code:
        for call in module.called("cuda", "to", "device", "set_device", "set_default_tensor_type", *_TENSORS):
            if not call.within & (Within.DEVICE_TEST | Within.GUARD) and _needs_cuda(call):
                line = call.node.lineno
                if not _is_tested(module, line) and not survey.is_trial(module, call.within):
                    sites.append(in_code(module.path, line, call.within))
    if sites:
        told = re.search(r"gpu|cuda|nvidia|\bcu1\d\d|\b[av]100\b|\b[gr]tx", survey.prose)
        message = "CUDA is used with no test for it and no CPU path" + ("." if told else ", and no document says so.")
        fix = "Choose one `device` with torch.cuda.is_available() and use .to(device), or state the GPU that is needed."
        yield CUDA.hit("", message, fix, sites, 0.8 if told else 1)
