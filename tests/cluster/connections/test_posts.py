import re
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from reproof.cluster.connections.models import FollowedRequest
from reproof.cluster.connections.posts import marker, post_for
from reproof.workflows.reviews.results import Finding, PackageChange, Review, Side

PIECES = [
    "\n",
    "\r",
    "\u2028",
    " ",
    "/merge",
    "@all",
    "#1",
    "!2",
    "&3",
    "%4",
    "GH-5",
    "<b>",
    "`",
    "\\",
    "[a](b)",
    "-->",
]
WORDS = st.lists(st.sampled_from(PIECES) | st.text(max_size=40), max_size=12).map("".join)


@given(WORDS)
def test_whatever_the_repository_says_stays_text(words):
    side = Side(commit="a" * 40, day="2025-06-01", file=words)
    review = Review(
        name=words,
        verdict="changed",
        summary=words,
        eligibility="eligible",
        old=side,
        new=side,
        notes=(words,),
        changes=(PackageChange(name=words, old=words, new=words, change="upgraded", direct=True),),
        findings=(Finding(kind="moved", subject=words, message=words, path=words, tests=(words,)),),
    )
    post = post_for("lab", "lib", FollowedRequest(number=1, url="", updated_at=datetime.now(UTC)), review)
    shown = post.comment.removeprefix(marker("lab", "lib")).replace("&#8203;", "\u200b")
    assert not re.search(r"(?m)^\s*/|<|(?<!\w)@\w|(#|!|&amp;|(?<!\w)%|\bGH-)[0-9]|(?<!\\)\[", shown)
    assert len(post.description) <= 140 and post.description.isascii()
