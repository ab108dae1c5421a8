"""The bounds that reports state."""

import math


def rate_excluded(trials: int) -> float:
    """After so many independent trials and no hit, rates above this one are excluded with 95% confidence.

    It is the exact one-sided binomial bound, about 3 / trials.
    """
    return -math.expm1(math.log(0.05) / trials) if trials else 1.0
