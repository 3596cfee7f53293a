"""The random-effects mean of independent estimates, as in a meta-analysis."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import stdtrit

from .._inputs._arrays import Array
from ._results import Pooled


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
