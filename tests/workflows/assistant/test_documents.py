"""Papers, plans, repositories and artifacts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from reproof import Assistant, InputError, make_artifact
from reproof.actors.tenants import isolation_problem
from reproof.core.documents import Written, read_document
from reproof.papers.claims import Claim
from reproof.workflows.assistant.discretion import masked
from reproof.workflows.assistant.files import Edit, Files
from reproof.workflows.assistant.journals import Refusal
from reproof.workflows.repairs.diffs import parse
from tests.artifacts import readme, write_repository
from tests.providers import call, providing

PAPER = """Results
Our classi\ufb01er reaches an accu-
racy of 87.40% \u00b1 0.6 on the test set,   with a bias of \u22120.25 over 1,200 runs.
"""
PLAN = """paper: {id: example, title: An example}
source: {path: .}
environment: {python: "3.11"}
experiments: [{id: main, command: [python, train.py]}]
claims:
  - {id: a, reported_value: 0.870, experiment: main, extract: {stdout: 'acc (.+)'},
     suggested_check: {type: tolerance, absolute: 0.5}}
"""
TRAIN = 'import json\n\ndata = open("/home/me/data.csv")\nHF_TOKEN = "hush-0123456789"\n'


def claim(id, value, quotation, **more):
    return call("add_claim", id=id, statement="It is good.", value=value, quotation=quotation, locator="Text", **more)


@pytest.fixture
def repository(tmp_path):
    (folder := tmp_path / "repository").mkdir()
    files = {"train.py": TRAIN, "plan.yaml": PLAN, "secrets.yaml": "a: hush", ".env": "A=hush", "data.csv": "hush"}
    files["run.ipynb"] = '{"cells": [{\n"outputs": [\n"hush"\n],\n"source": [\n"print(1)"\n]}]}'
    for name, text in files.items():
        (folder / name).write_text(text)
    (tmp_path / "outside.py").write_text("hush")
    (folder / "link.py").symlink_to(tmp_path / "outside.py")
    return folder


def test_without_the_choice_no_text_is_read_or_sent(model, repository):
    for task, path in {"claims": "train.py", "review": "plan.yaml", "repository": "", "unblock": ""}.items():
        with pytest.raises(InputError, match="--send-source"):
            getattr(Assistant(), task)(repository / path)
    assert model.bodies == []


def test_a_claim_needs_a_quotation_that_is_in_the_paper_and_holds_its_value(model, tmp_path):
    (paper := tmp_path / "paper.txt").write_text(PAPER, encoding="utf-16")
    wrong = [
        claim("invented", "92.1", "Our classifier reaches 92.1%"),
        claim("other", "92.1", "reaches an accuracy of 87.40%"),
        claim("rounded", "87.4", "reaches an accuracy of 87.4"),
        claim("cut", "7.40", "7.40% \u00b1 0.6 on the test set"),
        claim("unsigned", "0.25", "0.25 over 1,200 runs"),
        claim("part", "200", "over 1,200 runs"),
        claim("no id", "0.6", "0.6 on the test set"),
    ]
    right = [
        claim("accuracy", "87.40", "Our classifier reaches an accuracy of 87.40% \u00b1 0.6", spread="0.6"),
        claim("bias", "-0.25", "test set, with a bias of -0.25"),
    ]
    model.play([*wrong, *right], "Two claims.")
    note = Assistant(send_source=True).claims(paper, output=tmp_path / "out")
    assert [step.state for step in note.steps] == ["refused"] * len(wrong) + ["done"] * 2
    assert [each.line for each in note.proposals] == [2, 3] and all(e.quotation in PAPER for e in note.proposals)
    entries = read_document(tmp_path / "out" / "entries.yaml", Written)["claims"]
    assert [Claim.model_validate(each).reported_value for each in entries] == ["87.40%", "-0.25"]
    assert note.label in (tmp_path / "out" / "entries.yaml").read_text()


@pytest.mark.parametrize("number", ["1\u2009200", "1\u202f200", "1\\,200", "1{,}200"])
def test_a_paper_is_read_as_it_was_typeset_and_saved(model, tmp_path, number):
    (paper := tmp_path / "paper.txt").write_bytes(f"Results\rThe Fre\u0301chet distance is {number}.\r".encode())
    quotation = f"Fr\u00e9chet distance is {number}"
    model.play([claim("part", "200", quotation), claim("whole", number, quotation)], "One.")
    (only,) = Assistant(send_source=True).claims(paper).proposals
    assert (only.entry["reported_value"], only.line) == ("1200", 2)


def test_a_quotation_from_a_pdf_has_its_page(model, tmp_path):
    with PdfPages(tmp_path / "paper.pdf") as pdf:
        for text in ("A title", "The error falls to 0.031 after training."):
            (figure := Figure()).text(0, 0.5, text)
            pdf.savefig(figure)
    model.play(claim("error", "0.031", "error falls to 0.031"), "One.")
    assert "on page 2" in Assistant(send_source=True).claims(tmp_path / "paper.pdf").proposals[0].check


def test_a_remark_names_a_field_of_the_plan(model, repository):
    def remark(field, **more):
        return call("add_remark", field=field, severity="serious", remark="It cannot fail.", **more)

    model.play(
        [remark("claims[1]"), remark("claims.id"), remark("claims[0].id", path="train.py", quotation="not in there")],
        [remark("claims[0].suggested_check"), remark("experiments[0].seeds", path="train.py", quotation="import json")],
        "Do not run it.",
    )
    note = Assistant(send_source=True).review(repository / "plan.yaml")
    assert [(each.title, each.line) for each in note.proposals] == [
        ("claims[0].suggested_check", None),
        ("experiments[0].seeds", 1),
    ]
    assert "0.870" in model.sent and "claims[0].paper_locator" in model.sent


def test_a_finding_needs_its_file_and_line_and_secrets_stay_behind(model, repository):
    def finding(path, line, quotation):
        words = {"category": "missing-data", "message": "It is absent.", "fix": "Add it."}
        return call("add_finding", path=path, line=line, quotation=quotation, **words)

    names = ("train.py", "run.ipynb", "secrets.yaml", ".env", "data.csv", "link.py", "../outside.py")
    model.play(
        [*(call("read_file", path=name) for name in names), call("search_files", text="hus")],
        [finding("eval.py", 1, "x"), finding("train.py", 9, "x"), finding("train.py", 3, "pickle")],
        finding("train.py", 1, "import  json"),
        "One more.",
    )
    notices = []
    note = Assistant(send_source=True, notice=notices.append).repository(repository)
    assert [(each.path, each.line, each.quotation) for each in note.proposals] == [("train.py", 1, "import json")]
    assert "hard-coded-path" in json.loads(model.bodies[0])["messages"][1]["content"]
    assert "hush" not in model.sent and '6:"print(1)' in model.answers[1]["text"] and "secrets.yaml" in notices[0]


@pytest.mark.slow
@pytest.mark.skipif(bool(isolation_problem()), reason="no sandbox")
def test_what_is_proposed_for_a_blocked_artifact_amends_it(tmp_path, monkeypatch):
    files = {"README.md": readme("python run.py"), "run.py": "size = 0\nprint(1 / size)"}
    source, options = write_repository(tmp_path / "source", files, "2024-06-01"), {"seconds": 20, "smoke_seconds": 20}
    (blocked,) = make_artifact(source, tmp_path / "first", **options).tasks

    def patch(old, new):
        return call("propose_patch", edits=[{"path": "run.py", "old": old, "new": new}], kind="bug_fix", reason="Zero.")

    def ambiguity(quotation):
        words = {"question": "Which size?", "choice": "Four.", "reason": "Any.", "sensitivity": "high"}
        return call("add_ambiguity", **words, tasks=[blocked.id], path="run.py", quotation=quotation)

    with providing() as model:
        for name, value in model.variables().items():
            monkeypatch.setenv(name, value)
        model.play(
            [ambiguity("size = 0"), ambiguity("batch = 32"), patch("absent", ""), patch("= 0", "= (")],
            [patch("= 0", "= 2"), patch("= 2", "= 4")],
            "Done.",
        )
        note = Assistant(send_source=True).unblock(tmp_path / "first", output=tmp_path / "note")
    assert [each.kind for each in note.proposals] == ["ambiguity", "patch", "patch"]
    assert blocked.state == "blocked" and "ZeroDivisionError" in model.bodies[0]
    amended = make_artifact(source, tmp_path / "second", amend=note.files["entries.yaml"], **options)
    assert amended.tasks[0].state == "completed" and [each.by for each in amended.changes] == ["model"] * 2
    assert ("model", "Four.") in [(each.by, each.resolution) for each in amended.ambiguities]


_lines = st.lists(st.sampled_from(["a", "b b", "", "-- c", "\x0c", "\u2028"]), max_size=8).map("\n".join)


@given(_lines, _lines, _lines, st.sampled_from(["", "\n"]))
def test_edits_give_a_diff_that_applies(before, after, new, end):
    text = f"{before}OLD{after}{end}"
    (diff,) = parse(Files({"f.txt": text}).diff([Edit(path="f.txt", old="OLD", new=new)]))
    wanted = text.replace("OLD", new)
    assert diff.apply(text.encode()).decode().removesuffix("\n") == wanted.removesuffix("\n")


@pytest.mark.parametrize("new", ["\x1b[2K", "a\rb", "\u202e"])
def test_a_patch_cannot_hide_its_text(new):
    with pytest.raises(Refusal, match="control character"):
        Files({"run.sh": "old"}).diff([Edit(path="run.sh", old="old", new=new)])


def test_a_refusal_does_not_confirm_a_guess_at_a_secret():
    files = Files({"train.py": TRAIN})
    for guess in ("hush-0", "hush-9"):
        with pytest.raises(Refusal, match="is not in"):
            files.diff([Edit(path="train.py", old=guess, new="")])


@pytest.mark.parametrize(
    "text",
    [
        "pip install -i https://me:hush@host/simple",
        "pip install -i https://me:hush/hush@host/simple",
        "git clone https://hush@host/repository",
        "wget https://host/data?sig=hush0123456789ab",
        "password: 'hushhush'",
        'os.environ["WANDB_API_KEY"] = "hush0123456789"',
        "export HF_TOKEN=hush0123456789ab",
        "login('ghp_" + "hush" * 9 + "')",
    ],
)
def test_secrets_of_usual_forms_are_masked(text):
    assert "hush" not in masked(text)
    assert masked(plain := "token = tokenizer.eos_token  # see https://host:8080/a@b") == plain
