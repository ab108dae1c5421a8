import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from reproof.workflows.reviews.drafts import Draft
from reproof.workflows.reviews.outputs import MAX_COMMENT, OUTPUTS, as_junit, as_markdown, as_sarif, as_text
from reproof.workflows.reviews.results import Finding, PackageChange, Review, Searched, Side, SuiteSummary
from reproof.workflows.reviews.verdicts import conclude

AWKWARD = "<img src=x> [a](b) | `c` @team #12 \x1b[31m\x00 {0}\n# heading"
SUITE = SuiteSummary(tests=1, passed_on_both_sides=1, calls_compared=3)


def review(findings, searches=(), suite=SUITE, name="sample"):
    verdict, summary = conclude(findings, searches, suite)
    side = Side(commit="a" * 40, day="2025-06-01", file="requirements.txt")
    change = PackageChange(name=name, old="1", new="2", change="upgraded", direct=True)
    found = {"findings": findings, "searches": searches, "suite": suite, "changes": [change]}
    return Review(name=name, verdict=verdict, summary=summary, eligibility="eligible", old=side, new=side, **found)


def finding(text="words", kind="moved", **fields):
    return Finding(kind=kind, subject=text, message=text, input=text, tests=(text,), **fields)


def test_the_repositorys_text_stays_text_in_every_output():
    plain, awkward = review([finding()]), review([finding(AWKWARD, path="a b#.py", line=3)], name=AWKWARD)
    parser = MarkdownIt("commonmark").enable("table")

    def kinds(text):
        return {each.type for token in parser.parse(text) for each in (token, *(token.children or ()))}

    assert kinds(as_markdown(awkward)) == kinds(as_markdown(plain)) and "@team" not in as_markdown(awkward)
    assert "\x1b" not in as_text(awkward) and "<img" not in OUTPUTS["review.html"](awkward)
    assert "<img src=x>" in ElementTree.fromstring(as_junit(awkward)).find("*/testcase/failure").text
    [result] = json.loads(as_sarif(awkward))["runs"][0]["results"]
    assert r"\[a\](b)" in result["message"]["text"] and "{{0}}" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b%23.py"


def test_markdown_fits_a_comment():
    text = as_markdown(review([finding("é|" * 2000 + str(at)) for at in range(300)]))
    assert len(text) <= MAX_COMMENT and text.endswith("is in the JSON.\n") and "300 results changed" in text


@pytest.mark.parametrize(
    ("result", "verdict", "status", "counts"),
    [
        (review([]), "no_change_found", 0, "1 0 0 0"),
        (review([finding(kind="break"), finding(kind="dtype")]), "changed", 1, "2 2 0 0"),
        (review([finding(kind="break")]), "break", 1, "1 1 0 0"),
        (review([finding(kind="witness", candidate=True, bundle="b")]), "candidates", 0, "2 0 0 1"),
        (review([], [Searched(path="c.toml", inferred=False, cause="wrong")]), "incomplete", 3, "2 0 1 0"),
        (review([], [Searched(path="c.toml", inferred=True, cause="wrong")]), "no_change_found", 0, "2 0 0 1"),
        (review([], suite=SuiteSummary(problem="no test ran")), "incomplete", 3, "1 0 1 0"),
    ],
)
def test_every_output_agrees_on_the_verdict(result, verdict, status, counts):
    assert (json.loads(result.to_json())["verdict"], result.exit_status) == (verdict, status)
    suite = ElementTree.fromstring(as_junit(result))[0]
    assert " ".join(suite.get(name) for name in ("tests", "failures", "errors", "skipped")) == counts
    [run] = json.loads(as_sarif(result))["runs"]
    assert run["invocations"][0]["executionSuccessful"] == (status != 3)
    assert any(each["level"] == "error" for each in run["results"]) == (status == 1)


def test_a_drafts_file_stays_in_its_folder_whatever_the_suite_calls_the_function():
    for name in ("../../up:f", "/top:f", "\N{CJK UNIFIED IDEOGRAPH-4E00}" * 300):
        file = Draft(name, None, {}, {}, [], 0).file
        assert "/" not in file and len(file.encode()) < 256
