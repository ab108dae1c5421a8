import random
import string

import pytest

from reproof.core.secrecy import is_random_word


@pytest.mark.parametrize(
    "name",
    [
        "simple",
        "TeamWheels3Stable",
        "ML-Platform-GPU-PyPI",
        "DataScienceCUDA12",
        "3f2504e0-4f89-11d3-9a0c-0305e82c3301",
    ],
)
def test_the_name_of_an_index_is_no_token(name):
    assert not is_random_word(name)


def test_most_random_words_are_taken_for_tokens():
    draw = random.Random(0).choices
    words = ["".join(draw(string.ascii_letters + string.digits, k=16)) for _ in range(1000)]
    assert sum(map(is_random_word, words)) > 850
