"""Intervals and paired tests from cross-validation, where rows come back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._curve._areas import auc
from .._curve._metric import Metric
from .._curve._ranking_metrics import AUC
from .._curve._tally import rank_rows
from .._folds._held_out import HeldOut
from .._inputs._arrays import Array, is_whole, require_counts
from ._bands import band_around, effective_sizes
from ._limits import (
    Spread,
    guarded_interval,
    paired_test,
    plain_interval,
    unseen_variance,
)
from ._results import Band, Comparison, Interval
from ._units import Units, require_two_of_each

# The squared t statistic at which a model is taken to be half noise: see `_overlap`.
# A difference needs more, since the two models' own noise is all that it is made of.
_HALF_NOISE = 4.0
_PAIRED_HALF_NOISE = 10.0
# H is also biased upward on pooled predictions, by about this share of the further
# bias that it shows on the smaller folds.
_POOL_OPTIMISM = 0.25


class _Folds:
    """The folds that hold every class, and how much independent data they are."""

    def __init__(self, held: HeldOut) -> None:
        require_counts(is_whole(held.weights), "Uncertainty")
        folds = held.folds()
        self.folds = [fold for fold in folds if _has_every_class(fold)]
        if not self.folds:
            raise ValueError(
                f"None of the {len(folds)} folds holds every class, so no fold has a "
                "value. Use larger, stratified folds."
            )
        self.pool = pool = held.take(
            np.isin(held.fold, [f.fold[0] for f in self.folds])
        )
        weights = _units(pool).weights
        self.shares = (
            np.array([weights @ side.is_positive for side in pool.sides()])
            / weights.sum()
        )
        ids = [fold.rows if fold.groups is None else fold.groups for fold in self.folds]
        n_units = np.count_nonzero(np.bincount(np.concatenate(ids)))
        # The share of the independent units that one fold tests.
        self.tested = float(np.mean([len(np.unique(own)) for own in ids]) / n_units)
        self.n_rows = weights.sum() / len(self.folds) / self.tested

    def variance(self, influences: Sequence[Array], grouped: bool = True) -> float:
        """Return the influence-curve variance of LeDell, Petersen and van der Laan.

        Repeats do not shrink it, since it is divided by the distinct rows alone.
        """
        units = (
            Units.of(len(fold.rows), fold.weights, fold.groups if grouped else None)
            for fold in self.folds
        )
        pairs = zip(units, influences, strict=True)
        return float(
            np.mean([u.variance(x) / u.weights.sum() for u, x in pairs]) / self.n_rows
        )


def _has_every_class(fold: HeldOut) -> bool:
    return all(0 < side.is_positive.sum() < len(fold.rows) for side in fold.sides())


def _units(held: HeldOut) -> Units:
    return Units.of(len(held.rows), held.weights, held.groups, held.rows)


def _class_sizes(held: HeldOut) -> tuple[float, float]:
    """Return the independent negatives and positives of the rarest class's curve."""
    require_counts(is_whole(held.weights), "Uncertainty")
    units = _units(held)
    sizes = [
        (units.count(~s.is_positive), units.count(s.is_positive)) for s in held.sides()
    ]
    rarest = min(sizes, key=min)
    require_two_of_each(*rarest, "row" if held.groups is None else "group")
    return rarest


class _Evaluated(NamedTuple):
    values: Array  # one per fold
    influences: list[Array]  # one per row of each fold
    slopes: Array  # in the prevalence, one per curve
    aucs: list[float]  # the mean AUC of each model that the values come from


def _evaluate(metric: Metric, data: _Folds) -> _Evaluated:
    """Evaluate each fold, averaging over its curves."""
    n_curves = len(data.shares)
    values, slopes, aucs = np.empty((3, len(data.folds), n_curves))
    influences = [np.zeros(len(fold.rows)) for fold in data.folds]
    for k, fold in enumerate(data.folds):
        for j, (side, share) in enumerate(zip(fold.sides(), data.shares, strict=True)):
            ranked = rank_rows(positive := side.is_positive, side.scores, side.weights)
            values[k, j] = metric.of_curve(ranked.negatives, ranked.positives)
            aucs[k, j] = auc(ranked.negatives, ranked.positives)
            slopes[k, j] = metric.prevalence_slope(ranked)
            effects = metric.row_effects(ranked, positive)
            influences[k] += effects / np.where(positive, share, 1 - share) / n_curves
    mean_slopes = slopes.mean(axis=0) / n_curves
    return _Evaluated(
        values.mean(axis=1), influences, mean_slopes, [float(aucs.mean())]
    )


def _overlap(aucs: Sequence[float], size: float, half_noise: float) -> float:
    """Return the variance that overlapping folds add, as a share of the rest.

    Each fold's model was trained on the other folds' test rows, so a chance pattern
    counts twice: once as it is learnt, and once as it is tested. That doubles the
    variance of a model that is all noise, and fades as the classes stand out.
    """
    t_squared = 2 * ndtri(np.clip(aucs, 0.5, 1)) ** 2 * size
    return float(np.mean(half_noise / (half_noise + t_squared)))


def _spread(data: _Folds, found: _Evaluated, half_noise: float) -> Spread:
    """Take the larger of the variances within and between the folds."""
    balance = [
        (np.transpose([side.is_positive for side in fold.sides()]) - data.shares)
        @ found.slopes
        for fold in data.folds
    ]
    spread = Spread(
        data.variance(found.influences),
        *_class_sizes(data.pool),
        data.shares.max(),
        data.variance(balance),
    )
    # Bessel's correction, since influences are centred on their own small fold.
    per_fold = max(data.tested * min(spread.n_negative, spread.n_positive), 2)
    within = spread.variance * per_fold / (per_fold - 1)
    within *= 1 + _overlap(found.aucs, spread.size, half_noise)
    between = data.tested * found.values.var(ddof=1) if len(data.folds) > 1 else 0
    return spread._replace(variance=float(max(within, between)))


def _pooled_value(metric: Metric, held: HeldOut) -> float:
    return float(
        np.mean([metric.of_curve(*side.tally().steps) for side in held.sides()])
    )


def interval_across_folds(
    metric: Metric, held: HeldOut, method: str, level: float
) -> Interval:
    """Return the interval around the mean of the folds' values."""
    found = _evaluate(metric, data := _Folds(held))
    estimate, spread = float(found.values.mean()), _spread(data, found, _HALF_NOISE)
    if method == "influence":
        return plain_interval(estimate, data.variance(found.influences), level)
    interval = guarded_interval(metric, estimate, spread, level)
    if metric.is_full_auc:
        return interval
    # Only the full AUC is unbiased on a small fold. The pool of all rows shows how
    # far another metric moves with size, so the interval takes in the pool's too.
    pooled = _pooled_value(metric, held)
    optimism = _POOL_OPTIMISM * max(estimate - pooled, 0) * metric.is_optimistic
    around_pool = guarded_interval(metric, pooled, spread, level, optimism)
    return interval._replace(
        low=min(interval.low, around_pool.low),
        high=max(interval.high, around_pool.high),
    )


def compare_across_folds(
    metric: Metric, first: HeldOut, second: HeldOut, level: float
) -> Comparison:
    """Test the mean difference between two models on the same folds."""
    a, b = _evaluate(metric, data := _Folds(first)), _evaluate(metric, _Folds(second))
    influences = [x - y for x, y in zip(a.influences, b.influences, strict=True)]
    found = _Evaluated(
        a.values - b.values, influences, a.slopes - b.slopes, a.aucs + b.aucs
    )
    spread = _spread(data, found, _PAIRED_HALF_NOISE)
    std_error = (
        spread.std_error if spread.variance > 1e-30 else unseen_variance(spread) ** 0.5
    )
    difference, bias = float(found.values.mean()), 0.0
    if metric.is_optimistic:
        bias = difference - (
            _pooled_value(metric, first) - _pooled_value(metric, second)
        )
    return paired_test(difference, std_error, level, bias)


def band_across_folds(
    curves: Sequence[tuple[Array, Array]],
    held: HeldOut,
    confidence_level: float,
    simultaneous: bool,
) -> Band:
    """Return a band around the curves, as wide as the distinct rows call for."""
    sizes = _class_sizes(held)
    if held.groups is not None and any(map(_has_every_class, held.folds())):
        influences = _evaluate(AUC(), data := _Folds(held)).influences
        (share,) = data.shares
        sizes = effective_sizes(
            (data.n_rows * (1 - share), data.n_rows * share),
            sizes,
            data.variance(influences),
            data.variance(influences, grouped=False),
        )
    return band_around(curves, *sizes, confidence_level, simultaneous)
