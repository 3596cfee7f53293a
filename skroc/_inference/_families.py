"""Tests among many estimates at once."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from .._inputs._arrays import Array
from ._results import JointTest

# The chi-squared test is kept while, at a level of 5%, it would reject a true
# hypothesis no more often than this with a covariance that is itself estimated.
_MOST_FALSE_ALARMS = 0.055
# Beyond this, a normal tail is too small for a float.
_GREATEST_Z = 37.0


def holm(pvalues: Array) -> Array:
    """Return Holm's adjusted p-values. One that is NaN is no part of the family."""
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(
        pvalues[order] * np.arange(len(order), 0, -1)
    )
    return adjusted.clip(max=1)


def wald_test(contrasts: Array, covariance: Array, freedom: float) -> JointTest:
    """Test that all contrasts are 0, on as many of them as are not redundant.

    `freedom` is that of the covariance. Where it is small beside their number, the
    p-value is Hotelling's.
    """
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > max(1e-10 * variances.max(), 1e-30)
    along, rank = contrasts @ axes, int(kept.sum())
    if not rank:
        return JointTest(0.0, 1.0) if not contrasts.any() else JointTest(np.nan, np.nan)
    statistic = float(np.sum(along[kept] ** 2 / variances[kept]))

    def hotelling(value: float) -> float:
        rest = freedom - rank + 1
        return (
            float(fdtrc(rank, rest, value * rest / (rank * freedom)))
            if rest > 0
            else np.nan
        )

    if math.isinf(freedom) or hotelling(chdtri(rank, 0.05)) <= _MOST_FALSE_ALARMS:
        return JointTest(statistic, float(chdtrc(rank, statistic)))
    return JointTest(statistic, hotelling(statistic))


def homogeneity_test(values: Array, variances: Array) -> JointTest:
    """Return Cochran's test that independent estimates are all of one value."""
    statistic = float(
        np.sum((values - np.average(values, weights=1 / variances)) ** 2 / variances)
    )
    return JointTest(statistic, float(chdtrc(len(values) - 1, statistic)))


def invert_margins(
    difference: Array, margins: Callable[[Array, Array], Array]
) -> Array:
    """Return the z at which a limit of each difference reaches 0.

    `margins(z, which)` gives those of some differences. This is bisection, but where
    the differences are few each round tries many points at once.
    """
    n_points = 31 if len(difference) < 10 else 1
    which = np.tile(np.arange(len(difference)), n_points)
    low, width = np.zeros(len(difference)), _GREATEST_Z
    while width > 1e-7:
        width /= n_points + 1
        below, above = margins(
            (low + width * np.arange(1, n_points + 1)[:, None]).ravel(), which
        )
        is_clear = np.abs(difference[which]) > np.where(
            difference[which] > 0, below, above
        )
        low += width * is_clear.reshape(n_points, -1).sum(axis=0)
    return np.where(np.isfinite(difference), np.copysign(low, difference), np.nan)
