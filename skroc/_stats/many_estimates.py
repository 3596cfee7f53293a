"""Several estimates at once: Holm's correction, joint tests and pooling."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, chdtri, fdtrc, stdtrit

from skroc._stats.result_types import JointTest, Pooled
from skroc._validation.arrays import Array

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


def random_effects(values: Array, variances: Array, level: float) -> Pooled:
    """Pool three estimates or more, on a scale on which they are about normal."""
    k, between = len(values), _reml_variance(values, variances)
    weights = 1 / (variances + between)
    mean = np.average(values, weights=weights)
    # Hartung and Knapp's factor, which may widen the interval but not narrow it.
    factor = max(weights @ (values - mean) ** 2 / (k - 1), 1)
    variance = factor / weights.sum()
    margin = stdtrit(k - 1, (1 + level) / 2) * np.sqrt(variance)
    # Higgins, Thompson and Spiegelhalter's interval for a new segment.
    reach = stdtrit(k - 2, (1 + level) / 2) * np.sqrt(variance + between)
    precisions = 1 / variances
    within = (
        (k - 1) * precisions.sum() / (precisions.sum() ** 2 - precisions @ precisions)
    )
    limits = mean - margin, mean + margin, mean - reach, mean + reach
    fields = mean, *limits, np.sqrt(between), between / (between + within)
    return Pooled(*map(float, fields))


def _reml_variance(values: Array, variances: Array) -> float:
    """Return the variance of the true values, by restricted maximum likelihood."""

    def deviance(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        residuals = values - np.average(values, weights=weights)
        return float(
            weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum())
        )

    if np.ptp(values) == 0:
        return 0.0
    # The likelihood can have two peaks, so a grid finds the higher one first.
    grid = np.ptp(values) * np.r_[0, np.geomspace(1e-4, 2, 100)]
    best = int(np.argmin([deviance(tau) for tau in grid]))
    if best == 0:
        return 0.0
    bounds = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    options = {"xatol": 1e-9 * grid[best]}
    found = minimize_scalar(deviance, bounds=bounds, method="bounded", options=options)
    return float(found.x) ** 2
