"""Intervals and paired tests from cross-validation, where rows come back."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from skroc._cv.held_out import HeldOut
from skroc._roc.metric import Metric
from skroc._roc.ranking_metrics import AUC, auc
from skroc._stats.bands import band_around, with_order_statistics
from skroc._stats.design import Segments, Units, distinct_rows, require_two_of_each
from skroc._stats.design_effect import (
    Clusters,
    DesignEffect,
    Influences,
    time_blocks,
    widest,
)
from skroc._stats.intervals import (
    SamplingError,
    logit_interval,
    paired_std_error,
    paired_test,
    satterthwaite,
    small_sample_df,
    wald_interval,
)
from skroc._stats.method_notes import ADJUSTMENT, ESTIMATE, VARIANCE, note
from skroc._stats.result_types import Band, Comparison, Interval
from skroc._validation.arrays import Array, weights_or_ones
from skroc._validation.options import check_share

# The squared t statistic at which a model is taken to be half noise: see `_overlap`.
# A difference needs more, since the two models' own noise is all that it is made of.
_HALF_NOISE = 4.0
_PAIRED_HALF_NOISE = 10.0
# Enough that the dealing adds little to the error of five real folds.
_DEALT_FOLDS = 25
# Counts of more rows than this are not spelt out. Their bias is next to nothing.
_MOST_DEALT = 5e6
# Influences are centred within a fold, which with G groups loses 1 / G of the variance.
_FEWEST_GROUPS = 10


class _Folds:
    """The folds that hold every class, and how much independent data they are."""

    def __init__(self, held: HeldOut, is_sampled: bool) -> None:
        self.is_sampled = is_sampled
        held = _with_repeats_as_rows(held, is_sampled)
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
        self._weight = weights.sum()
        self.n_units, self.tested = _tested_share([fold.rows for fold in self.folds])

    def variance(self, influences: Sequence[Array], grouped: bool = False) -> float:
        """Return the influence-curve variance of LeDell, Petersen and van der Laan.

        Repeats do not shrink it, since it is divided by the distinct rows alone.
        """
        groups = [fold.groups if grouped else None for fold in self.folds]
        units = [
            Units.of(len(fold.rows), fold.weights, own)
            for fold, own in zip(self.folds, groups, strict=True)
        ]
        if self.is_sampled:
            units = [own._replace(copies=np.ones_like(own.copies)) for own in units]
        tested = self.tested if groups[0] is None else _tested_share(groups)[1]
        n_rows = self._weight / len(self.folds) / tested
        pairs = zip(units, influences, strict=True)
        return float(
            np.mean([u.variance(x) / u.weights.sum() for u, x in pairs]) / n_rows
        )

    @property
    def are_dependent(self) -> bool:
        """Whether rows may be alike within groups, or over time."""
        return self.pool.groups is not None or self.pool.is_ordered


def _tested_share(ids: Sequence[Any]) -> tuple[int, float]:
    """Count the distinct rows or groups, and the share of them that one fold tests."""
    n_units = int(np.count_nonzero(np.bincount(np.concatenate(ids))))
    return n_units, float(np.mean([len(np.unique(own)) for own in ids]) / n_units)


def _with_repeats_as_rows(held: HeldOut, is_sampled: bool) -> HeldOut:
    """Take groups that have one row in a fold as the identities of repeated rows."""
    is_counted = held.weights is not None and not is_sampled and held.weights.max() > 1
    if held.groups is None or held.is_ordered or is_counted:
        return held
    if len(distinct_rows([held.fold, held.groups])[0]) < len(held.rows):
        return held
    return held._replace(rows=held.groups, groups=None)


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
    units = Units.of(len(held.rows), held.weights, held.groups, held.rows, is_sampled)
    return units._replace(is_ordered=held.is_ordered)


def _class_sizes(held: HeldOut, is_sampled: bool) -> tuple[float, float]:
    """Return the distinct negatives and positives of the rarest class's curve."""
    units = held_out_units(held, is_sampled)
    sides = [(~side.is_positive, side.is_positive) for side in held.sides()]
    negative, positive = min(sides, key=lambda pair: min(map(units.number, pair)))
    unit = "row" if held.groups is None else "group"
    require_two_of_each(units.number(negative), units.number(positive), unit)
    rows = held_out_units(held._replace(groups=None), is_sampled)
    return rows.size(negative), rows.size(positive)


class _Evaluated(NamedTuple):
    values: Array  # one per fold
    influences: list[Array]  # one per row of each fold
    slopes: Array  # in the prevalence, one per curve
    aucs: list[float]  # the mean AUC of each model that the values come from
    moves: list[Array]  # how far a unit of each row's weight moves its own fold's value


def _evaluate(metric: Metric, data: _Folds) -> _Evaluated:
    """Evaluate each fold, averaging over its curves."""
    n_curves = len(data.shares)
    values, slopes, aucs = np.empty((3, len(data.folds), n_curves))
    influences = [np.zeros(len(fold.rows)) for fold in data.folds]
    moves = [np.zeros(len(fold.rows)) for fold in data.folds]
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
            if data.are_dependent:
                sizes = np.array([ranked.negatives.sum(), ranked.positives.sum()])
                balance = (
                    slopes[k, j] * (positive - sizes[1] / sizes.sum()) / sizes.sum()
                )
                moves[k] += (effects / sizes[1 * positive] + balance) / n_curves
    mean_slopes = slopes.mean(axis=0) / n_curves
    return _Evaluated(
        values.mean(axis=1), influences, mean_slopes, [float(aucs.mean())], moves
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


def _spread(data: _Folds, found: _Evaluated, half_noise: float) -> SamplingError:
    """Take the larger of the variances within and between the folds."""
    note(
        VARIANCE,
        "The variance is that of the folds' influence curves, in which each row counts "
        "once however often it is tested. It is multiplied by m / (m - 1), for m units "
        "of the rarer class in a fold, and for the overlap of the training sets by "
        f"1 + d / (d + t^2). There d is {_HALF_NOISE:g}, or {_PAIRED_HALF_NOISE:g} "
        "for a difference, and t is the two-sample statistic that the AUC implies, "
        "less 2. The variance between folds is taken if it is larger. Limits have "
        "Satterthwaite's degrees of freedom, and tests the independent units less one.",
        "LeDell, Petersen and van der Laan (2015). Computationally efficient "
        "confidence intervals for cross-validated area under the ROC curve estimates. "
        "Electronic Journal of Statistics 9, 1583-1607.",
    )
    balance = [
        (np.transpose([side.is_positive for side in fold.sides()]) - data.shares)
        @ found.slopes
        for fold in data.folds
    ]
    spread = SamplingError(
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
    spread = spread._replace(variance=float(max(within, between)), df=df)
    if not data.are_dependent:
        return spread
    design_effect, independent = _widening(data, found)
    if math.isinf(design_effect.df.item()):
        return spread
    # The variance between the folds may hold some of the groups' effect already.
    needed = design_effect.effect * max(
        within + spread.prevalence_variance, independent
    )
    held = spread.variance + spread.prevalence_variance
    effect = np.maximum(needed / held, 1) if held else design_effect.effect
    return spread.widened(design_effect._replace(effect=effect))


def _widening(data: _Folds, found: _Evaluated) -> tuple[DesignEffect, float]:
    """Return what groups do to the folds' mean, and its variance without them."""
    pool, n_folds = data.pool, len(data.folds)
    folds = np.repeat(range(n_folds), [len(fold.rows) for fold in data.folds])
    weights = weights_or_ones(pool.weights, len(folds))
    # Each class of each fold has the same weight in the mean, whatever its size.
    _, strata = distinct_rows([folds, pool.codes])
    sizes = np.bincount(strata, weights)[strata]
    n_classes = np.bincount(folds, weights / sizes)[folds]
    copies = np.ones(len(folds)) if data.is_sampled else weights
    rows = Influences(
        Segments.single(len(folds)),
        pool.codes,
        weights / sizes / n_folds,
        copies / np.bincount(pool.rows)[pool.rows],
        np.concatenate(found.moves) * sizes,
    )
    # Influences sum to 0 within a fold, so what its groups share shows only in the
    # fold's own value.
    offsets = (found.values - found.values.mean())[folds] / n_classes
    shifted = rows._replace(values=rows.values + offsets)
    groupings = [] if pool.groups is None else [pool.groups]
    if pool.is_ordered:
        groupings.append(time_blocks(rows.segments))
    design_effect = widest(
        Clusters(shifted, groups).design_effect() for groups in groupings
    )
    return design_effect, rows.variances().item()


def _pooled_value(metric: Metric, held: HeldOut) -> float:
    return float(
        np.mean([metric.of_curve(*side.tally().steps) for side in held.sides()])
    )


def _bias(metric: Metric, data: _Folds) -> tuple[float, float]:
    """Return the bias that small folds add to the pool's, and then the pool's own.

    The pooled rows are dealt into new folds, which differ from the pool in size alone.
    The bias falls as a power of the size, so the gap between the two gives both parts.
    """
    n_folds = round(1 / data.tested)
    if not metric.bias_power or n_folds < 2:
        return 0.0, 0.0
    pool = data.pool
    if pool.weights is not None and not data.is_sampled:
        # Counts stand for rows, which could have fallen into different folds.
        if pool.weights.sum() > _MOST_DEALT:
            return 0.0, 0.0
        copies = np.arange(len(pool.rows)).repeat(pool.weights.astype(np.intp))
        pool = pool._replace(weights=None).take(copies)
    n_deals = math.ceil(_DEALT_FOLDS / n_folds)
    note(
        ADJUSTMENT,
        "Its upward bias is found by the generalised jackknife, as falling with the "
        f"size to the power {metric.bias_power:.2g}: the pooled rows are dealt "
        f"{n_deals} times into {n_folds} stratified folds, with the seed 0, and set "
        "against the pool. The limits are those around the mean less that bias, and "
        "around the mean less the gap to the pool alone, with influences taken on the "
        "pool. The lower one is moved down by the pool's own bias once more.",
        "Schucany, Gray and Owen (1971). On bias reduction in estimation. Journal of "
        "the American Statistical Association 66, 524-533.",
    )
    rng, dealt = np.random.default_rng(0), []
    for side in pool.sides():
        by_score = np.lexsort((side.scores, side.is_positive))  # in any order of rows
        for _ in range(n_deals):
            shuffled = rng.permutation(by_score)
            order = shuffled[np.argsort(side.is_positive[shuffled], kind="stable")]
            folds = [side.take(order[k::n_folds]) for k in range(n_folds)]
            dealt += [_pooled_value(metric, f) for f in folds if _has_every_class(f)]
    gap = max(float(np.mean(dealt)) - _pooled_value(metric, data.pool), 0)
    return gap, gap / (n_folds**metric.bias_power - 1)


def _pooled_influences(metric: Metric, data: _Folds) -> list[Array]:
    as_one = data.pool._replace(fold=np.zeros_like(data.pool.fold))
    (influence,) = _evaluate(metric, _Folds(as_one, data.is_sampled)).influences
    return np.split(influence, np.cumsum([len(fold.rows) for fold in data.folds])[:-1])


def _corrected(
    metric: Metric, mean: float, bias: float, spread: SamplingError
) -> float:
    return max(mean - bias, min(float(metric.range(spread.prevalence)[0]), mean))


def _require_many_groups(data: _Folds) -> None:
    if data.pool.groups is None:
        return
    fewest = min(
        len(np.unique(fold.groups)) for fold in data.folds if fold.groups is not None
    )
    if fewest < _FEWEST_GROUPS:
        raise ValueError(
            "method='influence' sees only how groups differ within a fold, and needs "
            f"{_FEWEST_GROUPS} in each; one has {fewest}. Use method='auto'."
        )


def spread_across_folds(
    metric: Metric, held: Sequence[HeldOut], is_sampled: bool
) -> SamplingError:
    """Return the error of one model's mean, or of the first's less the second's."""
    data = _Folds(held[0], is_sampled)
    found = _evaluate(metric, data)
    if len(held) == 1:
        return _spread(data, found, _HALF_NOISE)
    other = _evaluate(metric, _Folds(held[1], is_sampled))
    return _spread(data, _difference(found, other), _PAIRED_HALF_NOISE)


def _difference(a: _Evaluated, b: _Evaluated) -> _Evaluated:
    return _Evaluated(
        a.values - b.values,
        list(map(np.subtract, a.influences, b.influences)),
        a.slopes - b.slopes,
        a.aucs + b.aucs,
        list(map(np.subtract, a.moves, b.moves)),
    )


def interval_across_folds(
    metric: Metric,
    held: HeldOut,
    method: str,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = True,
) -> Interval:
    """Return the interval of the folds' mean. The estimate may have its bias off."""
    found = _evaluate(metric, data := _Folds(held, is_sampled))
    mean, spread = float(found.values.mean()), _spread(data, found, _HALF_NOISE)
    if method == "influence":
        _require_many_groups(data)
        variance = data.variance(found.influences, grouped=True)
        return wald_interval(metric, mean, variance, level)
    estimate, centres, rest = mean, [mean], 0.0
    if metric.bias_power:
        gap, rest = _bias(metric, data)
        centres = [_corrected(metric, mean, bias, spread) for bias in (gap + rest, gap)]
        estimate = centres[0] if corrects_bias else mean
        # The bias shrinks the spread of small folds too, which the pool's rows show.
        found = found._replace(influences=_pooled_influences(metric, data))
        spread = _spread(data, found, _HALF_NOISE)
    elif not metric.is_full_auc:
        # Only the full AUC is unbiased on a small fold.
        note(ADJUSTMENT, "The limits take in those around the pooled rows' value.")
        centres.append(_pooled_value(metric, held))
    is_mean = not (metric.bias_power and corrects_bias)
    note(
        ESTIMATE,
        f"The estimate is the folds' mean{'' if is_mean else ' less its bias'}.",
    )
    around = [logit_interval(metric, c, spread, level, doubt=rest) for c in centres]
    low, high = min(own.low for own in around), max(own.high for own in around)
    interval = Interval(estimate, low, max(high, mean), around[0].std_error)
    if held.positive is None:
        return interval
    steps = list(held.tally().steps)
    return with_order_statistics(interval, metric, steps, spread, level)


def compare_across_folds(
    metric: Metric,
    first: HeldOut,
    second: HeldOut,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = True,
) -> tuple[Comparison, float, float]:
    """Test the mean difference on the same folds. Add its variance and df."""
    data, other = _Folds(first, is_sampled), _Folds(second, is_sampled)
    a, b = _evaluate(metric, data), _evaluate(metric, other)
    found = _difference(a, b)
    spread = _spread(data, found, _PAIRED_HALF_NOISE)
    difference = float(found.values.mean())
    of_a, of_b = (
        _corrected(metric, float(own.values.mean()), sum(_bias(metric, folds)), spread)
        for own, folds in ((a, data), (b, other))
    )
    bias = difference - (of_a - of_b) if metric.bias_power else 0.0
    std_error = paired_std_error(metric, spread)
    df = float(np.minimum(data.n_units - 1.0, spread.group_df))
    test = paired_test(
        difference, std_error, level, metric.width, bias, small_sample_df(df)
    )
    if corrects_bias:
        test = test._replace(difference=difference - bias)
    return test, spread.std_error**2, df


def band_across_folds(
    curves: Sequence[tuple[Array, Array]],
    held: HeldOut,
    confidence_level: float,
    simultaneous: bool,
    is_sampled: bool,
) -> Band:
    """Return a band around the curves, as wide as the distinct rows call for."""
    held = _with_repeats_as_rows(held, is_sampled)
    spread = SamplingError(0.0, *_class_sizes(held, is_sampled), 0.5)
    if held.groups is not None or held.is_ordered:
        if not has_spread_across_folds(held):  # the folds are too small to show it
            held = held._replace(fold=np.zeros_like(held.fold))
        spread = spread.widened(
            spread_across_folds(AUC(), [held], is_sampled).design_effect
        )
    sizes = spread.trials(check_share("confidence_level", confidence_level))
    return band_around(curves, *sizes, confidence_level, simultaneous)
