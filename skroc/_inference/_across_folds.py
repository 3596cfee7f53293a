"""Intervals and paired tests from cross-validation, where rows come back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._curve._areas import auc
from .._curve._metric import Metric
from .._curve._ranking_metrics import AUC
from .._folds._held_out import HeldOut
from .._inputs._arrays import Array
from ._bands import band_around, effective_sizes, with_order_statistics
from ._limits import (
    Spread,
    guarded_interval,
    if_few,
    paired_std_error,
    paired_test,
    plain_interval,
    satterthwaite,
)
from ._notes import VARIANCE, note
from ._results import Band, Comparison, Interval
from ._units import Units, require_two_of_each

# The squared t statistic at which a model is taken to be half noise: see `_overlap`.
# A difference needs more, since the two models' own noise is all that it is made of.
_HALF_NOISE = 4.0
_PAIRED_HALF_NOISE = 10.0


class _Folds:
    """The folds that hold every class, and how much independent data they are."""

    def __init__(self, held: HeldOut, is_sampled: bool) -> None:
        self.is_sampled = is_sampled
        if is_sampled:  # at the scale of counts, for all folds alike
            held = held._replace(weights=held_out_units(held, True).weights)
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
        weights = held_out_units(pool, False).weights
        self.shares = (
            np.array([weights @ side.is_positive for side in pool.sides()])
            / weights.sum()
        )
        ids = [fold.rows if fold.groups is None else fold.groups for fold in self.folds]
        self.n_units = np.count_nonzero(np.bincount(np.concatenate(ids)))
        # The share of the independent units that one fold tests.
        self.tested = float(np.mean([len(np.unique(i)) for i in ids]) / self.n_units)
        self.n_rows = weights.sum() / len(self.folds) / self.tested

    def variance(self, influences: Sequence[Array], grouped: bool = True) -> float:
        """Return the influence-curve variance of LeDell, Petersen and van der Laan.

        Repeats do not shrink it, since it is divided by the distinct rows alone.
        """
        units = [
            Units.of(len(fold.rows), fold.weights, fold.groups if grouped else None)
            for fold in self.folds
        ]
        if self.is_sampled:
            units = [own._replace(copies=np.ones_like(own.copies)) for own in units]
        pairs = zip(units, influences, strict=True)
        return float(
            np.mean([u.variance(x) / u.weights.sum() for u, x in pairs]) / self.n_rows
        )


def _has_every_class(fold: HeldOut) -> bool:
    return all(0 < side.is_positive.sum() < len(fold.rows) for side in fold.sides())


def has_spread_across_folds(held: HeldOut) -> bool:
    """Tell whether some fold has a value, and each class two independent units."""
    folds = [fold.fold[0] for fold in held.folds() if _has_every_class(fold)]
    pool = held.take(np.isin(held.fold, folds))
    if not folds:
        return False
    units = held_out_units(pool, False)
    return all(
        units.number(rows) >= 2
        for side in pool.sides()
        for rows in (side.is_positive, ~side.is_positive)
    )


def held_out_units(held: HeldOut, is_sampled: bool) -> Units:
    """Return the independent units, of which a row that is tested again is one."""
    return Units.of(len(held.rows), held.weights, held.groups, held.rows, is_sampled)


def _class_sizes(held: HeldOut, is_sampled: bool) -> tuple[float, float]:
    """Return the independent negatives and positives of the rarest class's curve."""
    units = held_out_units(held, is_sampled)
    sides = [(~side.is_positive, side.is_positive) for side in held.sides()]
    negative, positive = min(sides, key=lambda pair: min(map(units.number, pair)))
    unit = "row" if held.groups is None else "group"
    require_two_of_each(units.number(negative), units.number(positive), unit)
    return units.size(negative), units.size(positive)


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
            ranked = metric.rank(
                positive := side.is_positive, side.scores, side.weights
            )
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
    # A lucky pattern raises the estimate too, so take t at its lower 95% limit.
    t_squared = (np.sqrt(2 * size) * ndtri(np.clip(aucs, 0.5, 1)) - 2).clip(0) ** 2
    return float(np.mean(half_noise / (half_noise + t_squared)))


def _spread(data: _Folds, found: _Evaluated, half_noise: float) -> Spread:
    """Take the larger of the variances within and between the folds."""
    note(
        VARIANCE,
        "The variance is that of the folds' influence curves, in which each row counts "
        "once however often it is tested. It has Bessel's correction, and is raised by "
        "up to double for the overlap of the training sets, the more the nearer the "
        "AUC is to chance. The variance between folds is taken if it is larger.",
        "LeDell, Petersen and van der Laan (2015). Computationally efficient "
        "confidence intervals for cross-validated area under the ROC curve estimates. "
        "Electronic Journal of Statistics 9, 1583-1607.",
    )
    balance = [
        (np.transpose([side.is_positive for side in fold.sides()]) - data.shares)
        @ found.slopes
        for fold in data.folds
    ]
    spread = Spread(
        data.variance(found.influences),
        *_class_sizes(data.pool, data.is_sampled),
        data.shares.max(),
        data.variance(balance),
        math.copysign(1, found.slopes.sum()),
    )
    # Bessel's correction, since influences are centred on their own small fold.
    per_fold = max(data.tested * min(spread.n_negative, spread.n_positive), 2)
    within = spread.variance * per_fold / (per_fold - 1)
    within *= 1 + _overlap(found.aucs, spread.size, half_noise)
    between = data.tested * found.values.var(ddof=1) if len(data.folds) > 1 else 0
    df = satterthwaite(spread.sizes, round(1 / data.tested))
    return spread._replace(variance=float(max(within, between)), df=df)


def _pooled_value(metric: Metric, held: HeldOut) -> float:
    return float(
        np.mean([metric.of_curve(*side.tally().steps) for side in held.sides()])
    )


def interval_across_folds(
    metric: Metric,
    held: HeldOut,
    method: str,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = False,
) -> Interval:
    """Return the interval around the mean of the folds' values."""
    found = _evaluate(metric, data := _Folds(held, is_sampled))
    estimate, spread = float(found.values.mean()), _spread(data, found, _HALF_NOISE)
    if method == "influence":
        return plain_interval(metric, estimate, data.variance(found.influences), level)
    if metric.is_full_auc:
        return guarded_interval(metric, estimate, spread, level)
    # Only the full AUC is unbiased on a small fold. The pool of all rows shows how
    # far another metric moves with size.
    pooled = _pooled_value(metric, held)
    if power := metric.bias_power:
        # Such a metric is also biased upward on pooled predictions. The bias falls as
        # a power of the size, so the gap between the two sizes gives both.
        optimism = max(estimate - pooled, 0) / (1 - data.tested**power or 1)
        return guarded_interval(
            metric, estimate, spread, level, optimism, optimism * data.tested**power
        )
    interval, around_pool = (
        guarded_interval(metric, v, spread, level) for v in (estimate, pooled)
    )
    interval = interval._replace(
        low=min(interval.low, around_pool.low),
        high=max(interval.high, around_pool.high),
    )
    if held.positive is None:
        return interval
    return with_order_statistics(
        interval, metric, list(held.tally().steps), spread, level
    )


def compare_across_folds(
    metric: Metric,
    first: HeldOut,
    second: HeldOut,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = False,
) -> tuple[Comparison, float, float]:
    """Test the mean difference on the same folds. Add its variance and df."""
    a = _evaluate(metric, data := _Folds(first, is_sampled))
    b = _evaluate(metric, _Folds(second, is_sampled))
    influences = [x - y for x, y in zip(a.influences, b.influences, strict=True)]
    found = _Evaluated(
        a.values - b.values, influences, a.slopes - b.slopes, a.aucs + b.aucs
    )
    spread = _spread(data, found, _PAIRED_HALF_NOISE)
    difference, bias = float(found.values.mean()), 0.0
    if metric.bias_power:
        bias = difference - (
            _pooled_value(metric, first) - _pooled_value(metric, second)
        )
    std_error, df = paired_std_error(metric, spread), data.n_units - 1.0
    test = paired_test(difference, std_error, level, metric.width, bias, if_few(df))
    return test, spread.std_error**2, df


def band_across_folds(
    curves: Sequence[tuple[Array, Array]],
    held: HeldOut,
    confidence_level: float,
    simultaneous: bool,
    is_sampled: bool,
) -> Band:
    """Return a band around the curves, as wide as the distinct rows call for."""
    sizes = _class_sizes(held, is_sampled)
    if held.groups is not None and any(map(_has_every_class, held.folds())):
        influences = _evaluate(AUC(), data := _Folds(held, is_sampled)).influences
        sizes = effective_sizes(
            _class_sizes(data.pool._replace(groups=None), True)
            if is_sampled
            else (data.n_rows * (1 - data.shares[0]), data.n_rows * data.shares[0]),
            sizes,
            data.variance(influences),
            data.variance(influences, grouped=False),
        )
    return band_around(curves, *sizes, confidence_level, simultaneous)
