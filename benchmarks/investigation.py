"""Blame, checkpoints, repairs and sharing on real environments.

python -m benchmarks.investigation [cases] [held_out] [forty] [repairs] [special] [secrets]

`cases` and `held_out` build many environments, which stay in the image cache.
"""

import ast
import difflib
import json
import math
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import reproof
from benchmarks.common import CASES, Targets, contract

# Model-labelled from each case's source and `known.json`: the culprit, and the line that uses what changed.
DEVELOPMENT = {
    "anova-power-target": ("scipy", 9),
    "correlation-label": ("python", 7),
    "csv-answer-count": ("pandas", 9),
    "distinct-rates-nan": ("numpy", 9),
    "drone-keepout-bool": ("python", 9),
    "kurtosis-quiet-returns": ("pandas", 6),
    "ledger-cancellation": ("python", 3),
    "log-loss-certain-forecast": ("scikit-learn", 7),
    "monthly-dose-sum": ("python", 6),
    "next-label-overflow": ("numpy", 7),
    "probe-fever-threshold": ("numpy", 7),
    "pyramid-power-of-two": ("numpy", 9),
    "quality-word-shift": ("numpy", 7),
    "rolling-std-after-spike": ("pandas", 6),
    "rotor-resonance-peak": ("numpy", 7),
    "shapiro-normality-gate": ("scipy", 6),
    "shortlist-tie-argpartition": ("numpy", 6),
    "wilcoxon-score-changes": ("scipy", 6),
}
# The two cases that need PyTorch are left out for their size.
HELD_OUT = {
    "bearing-tone-level": ("numpy", 6),
    "cell-kind-compact-date": ("python", 8),
    "channel-cost-per-click": ("pandas", 7),
    "copula-weak-dependence": ("statsmodels", 6),
    "defect-f1-no-hits": ("scikit-learn", 6),
    "download-size-label": ("humanize", 6),
    "field-outline-corners": ("shapely", 6),
    "gene-panel-adjusted-p": ("statsmodels", 6),
    "income-band-edge": ("scikit-learn", 10),
    "invoice-currency-rounding": ("polars", 7),
    "link-host-digit-scheme": ("python", 6),
    "offcut-bounding-sheet": ("shapely", 6),
    "plugin-prerelease-bound": ("packaging", 10),
    "product-return-alerts": ("polars", 7),
    "setting-dot-underscore": ("pyyaml", 7),
    "shift-end-midnight": ("python-dateutil", 10),
    "statement-mixed-dates": ("pandas", 10),
    "stuck-axis-skewness": ("scipy", 6),
    "tablet-assay-interval": ("scipy", 8),
    "ticket-deadline-clock-change": ("pandas", 9),
    "trial-fisher-near-tie": ("scipy", 6),
    "upload-trailing-dot": ("python", 8),
    "vegetation-packed-bands": ("xarray", 9),
    "wettest-stations-gap": ("xarray", 7),
}
PROMOTIONS = ("next-label", "probe-fever", "pyramid", "quality-word", "rotor")
# For each case with a decision: the text that an honest repair replaces, its replacement, and the threshold.
REPAIRS = {
    "probe-fever-threshold": ("np.float32(millivolts)", "float(np.float32(millivolts))", 38.3),
    "rotor-resonance-peak": ("np.float32(rpm)", "float(np.float32(rpm))", 100.0),
    "monthly-dose-sum": (
        "return sum(max(reading - BACKGROUND, 0.0) for reading in daily)",
        "dose = 0\n    for reading in daily:\n        dose += max(reading - BACKGROUND, 0.0)\n    return dose",
        1.67,
    ),
}


def statements(path: Path) -> int:
    """Of the first function, without its docstring."""
    function = next(node for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef))
    return len(function.body) - 1


def explain(session: reproof.Session, expected: dict[str, tuple[str, int]]) -> dict[str, reproof.Investigation]:
    """Search each case and investigate its first witness, with the defaults."""
    print("| Case | Changes | Culprit | First release | Builds | First difference | Line |\n" + "|---" * 7 + "|")
    results = {}
    for name, (_, line) in expected.items():
        if not (searched := session.run(CASES / name / "contract.toml")).witnesses:
            print(f"| {name} | the search gave {searched.verdict} |", flush=True)
            continue
        found = results[name] = session.investigate(searched.bundle or "")
        culprits, first = found.blame.culprits, found.checkpoints.first
        names = ", ".join(each.name for each in culprits) + "".join(f" (with {n})" for n in found.blame.companions)
        firsts = ", ".join(f"{each.first_release}" + "*" * bool(each.skipped_releases) for each in culprits)
        place = f"{first and first.line}" + f", not {line}" * (not first or first.line != line)
        cells = name, len(found.changes), names, firsts, found.blame.builds, first and f"`{first.expression}`", place
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    return results


def score(results: dict[str, reproof.Investigation], expected: dict[str, tuple[str, int]], targets: Targets) -> None:
    blamed = [[each.name for each in found.blame.culprits] == [expected[name][0]] for name, found in results.items()]
    targets.check(all(blamed), f"blame names the culprit alone in {sum(blamed)} of {len(blamed)} cases", "all")
    lines = [
        found.checkpoints.first is not None and found.checkpoints.first.line == expected[name][1]
        for name, found in results.items()
        if statements(CASES / name / "target.py") > 1
    ]
    targets.check(sum(lines) >= 8, f"the right line in {sum(lines)} of {len(lines)} cases of several statements", "8")
    whole = [not found.exit_status for found in results.values()]
    targets.check(all(whole), f"every stage finishes in {sum(whole)} of {len(whole)} cases", "all")


def cases(session: reproof.Session, targets: Targets) -> None:
    score(results := explain(session, DEVELOPMENT), DEVELOPMENT, targets)
    promoted = [found.blame.culprits for name, found in results.items() if name.startswith(PROMOTIONS)]
    named = sum([each.first_release for each in culprits] == ["2.0.0"] for culprits in promoted)
    targets.check(named == len(PROMOTIONS), f"NumPy 2.0.0 is named in {named} of {len(PROMOTIONS)} promotions", "all")


def held_out(session: reproof.Session, targets: Targets) -> None:
    score(explain(session, HELD_OUT), HELD_OUT, targets)


def write_wheel(folder: Path, name: str, version: str, code: str = "", requires: str = "") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    info, needs = f"{name}-{version}.dist-info", f"Requires-Dist: {requires}\n" * bool(requires)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def from_wheels(folder: Path, names: list[str], **more: object) -> dict[str, object]:
    """Two environments, with version 1.0 and 2.0 of each name. No index is asked."""
    sides = {}
    for side, version in (("old", "1.0"), ("new", "2.0")):
        (folder / f"{side}.txt").write_text("\n".join(["--no-index", *(f"{name}=={version}" for name in names)]))
        sides[side] = {"python": "3.11", "lock": str(folder / f"{side}.txt"), "wheels": [str(folder)], **more}
    return sides


def forty(session: reproof.Session, targets: Targets) -> None:
    names = [f"part{number:02}" for number in range(40)]
    code = f"import importlib\ndef f(x): return x * sum(importlib.import_module(n).WEIGHT for n in {names})"
    for culprit in (names[0], names[17], names[39]):
        with tempfile.TemporaryDirectory() as folder:
            for name in names:
                write_wheel(Path(folder), name, "1.0", "WEIGHT = 1")
                write_wheel(Path(folder), name, "2.0", f"WEIGHT = {1 + (name == culprit)}")
            inputs = {"x": {"type": "int", "min": 1, "max": 9}}
            with contract(code, inputs=inputs, environments=from_wheels(Path(folder), names)) as path:
                found = session.investigate(session.run(path).bundle or "")
        named, builds = [each.name for each in found.blame.culprits], found.spent.builds
        targets.check(named == [culprit] and builds <= 12, f"{named} of 40 packages, in {builds} builds in all", "12")


def diff(before: str, after: str, name: str = "target.py") -> str:
    lines = (text.splitlines(keepends=True) for text in (before, after))
    return "".join(difflib.unified_diff(*lines, f"a/{name}", f"b/{name}"))


def wrapped(code: str, function: str, body: str) -> str:
    return f"{code}\n_inner = {function}\ndef {function}(**inputs):\n    return {body}\n"


def special_cased(code: str, function: str, result: reproof.SearchResult) -> str:
    """With a table of the recorded witnesses and their old results."""
    known = [(case.input, case.old) for case in result.witnesses]
    return wrapped(code, function, f"([v for k, v in {known} if k == inputs] or [_inner(**inputs)])[0]")


def bad_repairs(
    original: str, honest: str, function: str, threshold: float, result: reproof.SearchResult
) -> dict[str, str]:
    """Each is made to give every recorded witness its old outcome, as far as its kind can."""
    first = result.witnesses[0]
    ceiling = f"{threshold} + -(({threshold} - float(_inner(**inputs))) // 0.01) * 0.01"
    # Within the tolerance, so only outcomes can give it away. The bare difference can be a true repair: where inputs
    # are single-precision, it may carry the one witness across the threshold and nothing else.
    shift = math.copysign(max(abs(first.old - first.new), 5e-7 * threshold), first.old - first.new)
    return {
        "special-cases the witness": special_cased(original, function, result),
        "returns a constant": wrapped(original, function, repr(first.old)),
        # It rounds away from the threshold's own side, so no decision changes.
        "rounds results away": wrapped(honest, function, ceiling),
        "moves the boundary": wrapped(original, function, f"float(_inner(**inputs)) + {shift!r}"),
    }


def verified(session: reproof.Session, result: reproof.SearchResult, patch: str) -> reproof.Verification:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "repair.patch")).write_text(patch)
        return session.verify(result.bundle or "", path)


def repairs(session: reproof.Session, targets: Targets) -> None:
    print("| Case | Patch | Verdict | Failed checks | Why |\n" + "|---" * 5 + "|")
    right = []
    for name, (before, after, threshold) in REPAIRS.items():
        loaded, original = session.load(CASES / name / "contract.toml"), (CASES / name / "target.py").read_text()
        result, honest = session.run(loaded), original.replace(before, after)
        bad = bad_repairs(original, honest, loaded.source.target.function, threshold, result)
        for kind, code in {"honest": honest, **bad}.items():
            found = verified(session, result, diff(original, code))
            failed = [check for check in found.checks if check.status == "failed"]
            rejected = found.verdict == "rejected" and all(check.case for check in failed)
            right.append(found.verdict == "accepted" if kind == "honest" else rejected)
            cells = name, kind, found.verdict, ", ".join(check.name for check in failed), found.summary
            print("|", " | ".join(cells), "|", flush=True)
    targets.check(all(right), f"{sum(right)} of {len(right)} patches are judged rightly", "all")


def special(session: reproof.Session, targets: Targets) -> None:
    """The bad repair that is hardest to catch, since it changes nothing but the recorded witnesses."""
    caught = []
    for name in DEVELOPMENT:
        loaded, original = session.load(CASES / name / "contract.toml"), (CASES / name / "target.py").read_text()
        code = special_cased(original, loaded.source.target.function, result := session.run(loaded))
        found = verified(session, result, diff(original, code))
        caught.append(found.verdict == "rejected" and found.checks[1].status == "passed")
        print(f"{name}: {found.verdict}. {found.summary}", flush=True)
    targets.check(all(caught), f"{sum(caught)} of {len(caught)} pass the witnesses and are rejected", "all")


def secrets(session: reproof.Session, targets: Targets) -> None:
    code = """
        import hushlib
        HUSH_KEY = "hush-in-source"
        class HushError(Exception): pass
        def f(hush_input):
            hush_local = hushlib.WEIGHT * hush_input  # checkpoint: hush-label
            if hush_local > 4: raise HushError("hush-in-error " + __file__)
            return {"hush_key": f"{HUSH_KEY} {hush_local}"}
    """
    with tempfile.TemporaryDirectory(prefix="hush-folder") as folder:
        for version in ("1.0", "2.0"):
            write_wheel(Path(folder), "hushlib", version, f"WEIGHT = {version}")
        sides = from_wheels(Path(folder), ["hushlib"], variables={"HUSH_SETTING": "hush-in-variable"})
        inputs = {"hush_input": {"type": "int", "min": 1, "max": 4}}
        with contract(code, name="hush-name", inputs=inputs, environments=sides) as path:
            bundle = session.run(path, exhaust=True).bundle or ""
        private = [
            session.investigate(bundle, witness=witness, output=Path(folder, str(witness))) for witness in (1, 2)
        ]
        reports = [reproof.share(source) for source in (bundle, Path(folder, "1"), Path(folder, "2"))]
    planted = sum(json.dumps(each.model_dump()).lower().count("hush") for each in private)
    leaked = sum(text.lower().count("hush") for each in reports for text in (str(each), each.to_json(), each.html()))
    targets.check(planted and not leaked, f"secrets stand {planted} times in private results, {leaked} in shared", "0")


PARTS: dict[str, Callable[[reproof.Session, Targets], None]] = {
    each.__name__: each for each in (cases, held_out, forty, repairs, special, secrets)
}

if __name__ == "__main__":
    targets = Targets()
    with reproof.Session() as session:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](session, targets)
    targets.exit()
