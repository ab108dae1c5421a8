"""JUnit XML."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

from reproof.core.text import printable

Fault = Literal["failure", "error", "skipped"]
_COUNTS = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    fault: Fault | None = None
    message: str = ""
    details: str = ""
    type: str | None = None
    seconds: float | None = None


def as_xml(name: str, cases: Iterable[Case]) -> str:
    """Characters that XML 1.0 cannot hold are written as escapes."""
    suite = SubElement(root := Element("testsuites"), "testsuite", name=name)
    for case in cases:
        added = SubElement(suite, "testcase", classname=case.group, name=printable(case.name))
        if case.seconds is not None:
            added.set("time", f"{case.seconds:.3f}")
        if case.fault:
            attributes = {"message": printable(case.message)} | ({"type": case.type} if case.type else {})
            SubElement(added, case.fault, attributes).text = printable(case.details or case.message)
        elif case.message:
            SubElement(added, "system-out").text = printable(case.message)
    for count, path in _COUNTS.items():
        suite.set(count, str(len(suite.findall(f"testcase{path}"))))
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"
