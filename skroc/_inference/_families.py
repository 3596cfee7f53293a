"""Tests among many estimates at once."""

import math

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from .._inputs._arrays import Array
from ._results import JointTest

# The chi-squared test is kept while, at a level of 5%, it would reject a true
# hypothesis no more often than this with a covariance that is itself estimated.
_MOST_FALSE_ALARMS = 0.055


def holm(pvalues: Array) -> Array:
    """Return Holm's adjusted p-values. One that is NaN is no part of the family."""
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(
        pvalues[order] * np.arange(len(order), 0, -1)
    )
    return adjusted.clip(max=1)


def wald_test(contrasts: Array, covariance: Array, df: float) -> JointTest:
    """Test that all contrasts are 0, on as many of them as are not redundant.

    `df` is that of the covariance. Where it is small beside their number, the
    p-value is Hotelling's.
    """
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > max(1e-10 * variances.max(), 1e-30)
    along, rank = contrasts @ axes, int(kept.sum())
    if not rank:
        return JointTest(0.0, 1.0) if not contrasts.any() else JointTest(np.nan, np.nan)
    statistic = float(np.sum(along[kept] ** 2 / variances[kept]))

    def hotelling(value: float) -> float:
        rest = df - rank + 1
        if rest <= 0:
            return math.nan
        return float(fdtrc(rank, rest, value * rest / (rank * df)))

    if math.isinf(df) or hotelling(chdtri(rank, 0.05)) <= _MOST_FALSE_ALARMS:
        return JointTest(statistic, float(chdtrc(rank, statistic)))
    return JointTest(statistic, hotelling(statistic))


def homogeneity_test(values: Array, variances: Array) -> JointTest:
    """Return Cochran's test that independent estimates are all of one value."""
    statistic = float(
        np.sum((values - np.average(values, weights=1 / variances)) ** 2 / variances)
    )
    return JointTest(statistic, float(chdtrc(len(values) - 1, statistic)))
