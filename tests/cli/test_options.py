import pytest

from reproof.cli.options import pairs
from reproof.core.errors import InputError


def test_a_value_or_a_name_may_hold_an_equals_sign():
    assert pairs("--set", ["FLAGS=-a=1", "EMPTY="]) == [("FLAGS", "-a=1"), ("EMPTY", "")]
    assert pairs("--figure", ["plot@rates/lr=0.1=deviates"], last=True) == [("plot@rates/lr=0.1", "deviates")]


@pytest.mark.parametrize("last", [False, True])
def test_one_without_an_equals_sign_is_named(last):
    with pytest.raises(InputError, match="--set: 'FLAGS' has no `=`; write NAME=VALUE"):
        pairs("--set", ["A=1", "FLAGS"], last=last)
