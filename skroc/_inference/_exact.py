"""Exact limits and tests for counts of independent rows."""

import numpy as np
from scipy.special import betainc, betaincinv

from .._inputs._arrays import Array
from ._notes import LIMITS, TEST, note


def clopper_pearson(hits: Array, misses: Array, level: float) -> Array:
    """Return the lower and the upper limits of some shares."""
    note(
        LIMITS,
        "The limits of one share are Clopper and Pearson's.",
        "Clopper and Pearson (1934). The use of confidence or fiducial limits "
        "illustrated in the case of the binomial. Biometrika 26, 404-413.",
    )
    low, from_top = (
        np.where(own > 0, betaincinv(own, other + 1, (1 - level) / 2), 0)
        for own, other in ((hits, misses), (misses, hits))
    )
    return np.array([low, 1 - from_top])


def mcnemar(only_first: float, only_second: float) -> tuple[float, float]:
    """Return z and the exact p-value, from the rows that only one of two rules has."""
    note(
        TEST,
        "Between two rules, the p-value is that of McNemar's exact test. It may be "
        "above the level where the limits just leave out 0.",
        "McNemar (1947). Note on the sampling error of the difference between "
        "correlated proportions or percentages. Psychometrika 12, 153-157.",
    )
    fewer, more = sorted((only_first, only_second))
    if fewer == more:
        return 0.0, 1.0
    z = (only_first - only_second) / (fewer + more) ** 0.5
    return z, min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)
