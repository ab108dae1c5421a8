"""The bounds that reports state."""


def rate_excluded(trials: int) -> float:
    """After so many independent trials and no hit, rates above this one are excluded with 95% confidence.

    It is the exact one-sided binomial bound, about 3 / trials.
    """
    return float(1 - 0.05 ** (1 / trials)) if trials else 1.0
