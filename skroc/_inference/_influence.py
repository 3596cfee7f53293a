"""How far each row moves a metric, and the variance that follows."""

from typing import Any

import numpy as np

from .._curve._areas import (
    beta_parameters,
    kappa_terms,
    least_loss,
    losses_per_row,
    perfect_auk,
)
from .._curve._hull import hull_starts
from .._curve._metric import Metric
from .._curve._tally import RankedRows, running_share
from .._inputs._arrays import Array


def row_effects(metric: Metric, ranked: RankedRows, positive: Array) -> Array:
    """Return the metric's slope in each row's share of its own class.

    The effects average 0 within each class. For the AUC they are DeLong's
    placements less the AUC.
    """
    steps = ranked.negatives, ranked.positives
    effects = [
        effect - effect @ weights / weights.sum()
        for effect, weights in zip(_step_effects(metric, *steps), steps, strict=True)
    ]
    return np.column_stack(effects).ravel()[2 * ranked.steps + positive]


def prevalence_slope(metric: Metric, ranked: RankedRows) -> float:
    """Return the metric's slope in the sample's share of positives."""
    if not metric.reads_prevalence:
        return 0.0
    steps = ranked.negatives, ranked.positives
    p = metric.prevalence_of(*steps)
    nudge = 1e-4 * p * (1 - p)
    rise = metric.of_steps(*steps, p + nudge) - metric.of_steps(*steps, p - nudge)
    return float(rise / (2 * nudge))


def _step_effects(
    metric: Metric, negatives: Array, positives: Array
) -> tuple[Array, Array]:
    """Return the effects of a negative and of a positive on each step, uncentred."""
    fpr, tpr = running_share(negatives), running_share(positives)
    f, t = (fpr[1:] + fpr[:-1]) / 2, (tpr[1:] + tpr[:-1]) / 2
    if metric.name == "auc":
        reach = metric.max_fpr or 1.0
        ceiling = np.interp(reach, fpr, tpr)
        scale = 1.0 if metric.is_full_auc else 1 / (reach * (2 - reach))
        return scale * np.minimum(t, ceiling), -scale * np.minimum(f, reach)
    p = metric.prevalence_of(negatives, positives)
    if metric.name == "h_measure":
        return _h_effects(negatives, positives, p, metric.prior)
    # A row adds to its own rate on every later step, and a negative adds width too.
    q = 1 - p
    above, below = kappa_terms(f, t, p)
    kappa, width = above / below, np.diff(fpr)
    by_tpr = p * (2 * q - kappa * (q - p)) / below * width
    by_fpr = -q * (2 * p + kappa * (q - p)) / below * width
    scale = 1 / perfect_auk(p) if metric.normalize else 1.0
    return scale * (kappa + _later_total(by_fpr)), scale * _later_total(by_tpr)


def _later_total(values: Array) -> Array:
    """Add up the later steps, and half of each step itself."""
    return np.cumsum(values[::-1])[::-1] - values / 2


def _h_effects(
    negatives: Array, positives: Array, p: float, prior: Any
) -> tuple[Array, Array]:
    """A row adds its own loss. To first order it does not move the best cuts."""
    starts = hull_starts(negatives, positives)
    run = (1 - p) * np.add.reduceat(negatives, starts) / negatives.sum()
    rise = p * np.add.reduceat(positives, starts) / positives.sum()
    shares = np.repeat(rise / (rise + run), np.diff(starts, append=len(negatives)))
    a, b = beta_parameters(prior, p)
    of_negative, of_positive = losses_per_row(shares, a, b)
    blind_loss = least_loss(1 - p, p, a, b)
    return -(1 - p) * of_negative / blind_loss, -p * of_positive / blind_loss


def delong_variance(
    effects: Array, positive: Array, weights: Array | None, groups: Array | None
) -> float:
    """Return DeLong's variance, or with groups Obuchowski's."""
    counts = np.ones(len(effects)) if weights is None else weights
    sides = counts * ~positive, counts * positive
    if groups is None:
        squares = effects**2
        return float(
            sum(side @ squares / (side.sum() * (side.sum() - 1)) for side in sides)
        )
    sums = [np.bincount(groups, side * effects) / side.sum() for side in sides]
    n_groups = [
        np.count_nonzero(np.bincount(groups, side)) for side in (*sides, counts)
    ]
    terms = sums[0] @ sums[0], sums[1] @ sums[1], 2 * sums[0] @ sums[1]
    variance = sum(term * n / (n - 1) for term, n in zip(terms, n_groups, strict=True))
    return max(float(variance), 0.0)
