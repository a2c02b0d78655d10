"""A count in words that a page can print. They follow from the published figures alone, so they disclose no more."""

import math

LEAST_BOUND = 10
"""No smaller lower bound is worth printing."""
_CLOSE_ENOUGH = 0.2
"""A count is "about" its estimate if neither end of its interval is further from it than this share."""
_DIGITS = 2
"""The significant digits of a round number."""


def more_than(low: int) -> int | None:
    """A round number below the whole interval."""
    if low <= LEAST_BOUND:
        return None
    unit = _unit(low - 1)
    return (low - 1) // unit * unit


def rounded(estimate: int, low: int, high: int) -> int | None:
    """A round number within the interval, if that is narrow enough for one number to stand for it."""
    if low <= LEAST_BOUND or max(high - estimate, estimate - low) > _CLOSE_ENOUGH * estimate:
        return None
    unit = _unit(estimate)
    while not low <= round(estimate / unit) * unit <= high:
        unit //= 10
    return round(estimate / unit) * unit


def text(about: int | None, bound: int | None) -> str | None:
    """From the results of `rounded` and `more_than`."""
    if about:
        return f"about {about:,}"
    if bound:
        return f"more than {bound:,}"
    return None


def reports_needed(estimate: int, low: int, high: int, reports: float) -> int:
    """About how many reports would give a lower bound to a count that has none, if its share stayed the same.

    With g times the reports, the count grows by g and its margin by √g. This solves g·count - √g·margin = the least
    lower end that has a bound. An estimate of nobody is replaced by the most that there could be.
    """
    count = estimate or max(high, 1)
    margin = max(high - estimate, estimate - low)
    root_of_growth = (margin + math.sqrt(margin**2 + 4 * count * (LEAST_BOUND + 1))) / (2 * count)
    needed = math.ceil(reports * root_of_growth**2)
    return math.ceil(needed / _unit(needed)) * _unit(needed)


def why_no_text(estimate: int, low: int, high: int, reports: float) -> str:
    needed = reports_needed(estimate, low, high, reports)
    return f"too uncertain to print: that needs {'about' if estimate else 'at least'} {needed:,} reports in this group"


def _unit(number: int) -> int:
    """What a round number of this size is a multiple of: a power of ten, and ten at least."""
    return int(10 ** max(len(str(number)) - _DIGITS, 1))
