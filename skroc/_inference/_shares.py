"""Limits and paired tests for shares, and for smooth functions of them."""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, expit, logit, ndtr

from .._inputs._arrays import Array
from ._limits import critical_value
from ._results import Comparison


def wilson_limits(hits: Array, total: Array, z: Any) -> Array:
    """Return Wilson's score interval."""
    reach = z * np.sqrt(hits * (1 - hits / total) + z**2 / 4)
    return np.array([hits + z**2 / 2 - reach, hits + z**2 / 2 + reach]) / (total + z**2)


def exact_limits(hits: Array, total: Array, z: Any) -> Array:
    """Return Clopper and Pearson's interval."""
    low, high = (
        np.where(count > 0, betaincinv(count, total - count + 1, ndtr(-z)), 0 * total)
        for count in (hits, total - hits)
    )
    return np.array([low, 1 - high])


def linked_limits(
    centre: Array, std_error: Array, ends: tuple[float, float], z: Any
) -> Array:
    """Return the delta method's interval, on the scale that has no ends.

    That is the logit for a range with two ends, and the logarithm for one with one.
    """
    (low, high), reach = ends, np.array([-z * std_error, z * std_error])
    if np.isinf(low):
        return centre + reach
    if np.isinf(high):
        return centre * np.exp(reach / centre)
    share = (centre - low) / (high - low)
    return low + (high - low) * expit(
        logit(share) + reach / (high - low) / (share * (1 - share))
    )


def paired_shares(
    only_first: float, only_second: float, total: float, level: float
) -> Comparison:
    """Return McNemar's exact test, with Tango's score interval."""
    gap, discordant = only_first - only_second, only_first + only_second

    def score(difference: float, z: float) -> float:
        # The likeliest share that only the second has, given this difference.
        b = -discordant + (2 * total - gap) * difference
        c = -only_second * difference * (1 - difference)
        second = (math.sqrt(max(b * b - 8 * total * c, 0)) - b) / (4 * total)
        variance = max(total * (2 * second + difference * (1 - difference)), 1e-300)
        return (gap - total * difference) / math.sqrt(variance) - z

    z, difference, edge = critical_value(level), gap / total, 1 - 1e-14
    low = brentq(score, -edge, min(difference, edge), (z,)) if difference > -1 else -1.0
    high = brentq(score, max(difference, -edge), edge, (-z,)) if difference < 1 else 1.0
    least = min(only_first, only_second)
    pvalue = (
        min(2 * float(betainc(discordant - least, least + 1, 0.5)), 1.0) if gap else 1.0
    )
    return Comparison(difference, low, high, gap / math.sqrt(discordant or 1), pvalue)
