"""Intervals and paired tests for the mean of a ranking metric over folds.

The folds' values are not independent: their models share training rows, and repeated
splits test a row again. So the variance comes from the rows' influence curves (LeDell,
Petersen and van der Laan, 2015), with the corrections in `_sampling_error`.

More than two classes have a curve for each class against the rest, and their mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from skroc._cv.held_out import HeldOut
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import AUC, auc
from skroc._roc.tally import RankedRows
from skroc._stats.bands import band_around, widen_to_pointwise_band
from skroc._stats.design import Segments, Units, distinct_rows, require_two_of_each
from skroc._stats.design_effect import (
    Clusters,
    DesignEffect,
    Influences,
    time_blocks,
    widest_design_effect,
)
from skroc._stats.intervals import (
    SamplingError,
    logit_interval,
    paired_std_error,
    paired_test,
    satterthwaite_df,
    small_sample_df,
    wald_interval,
)
from skroc._stats.method_notes import ADJUSTMENT, ESTIMATE, VARIANCE, note
from skroc._stats.result_types import Band, Comparison, Interval
from skroc._validation.arrays import Array, weights_or_ones
from skroc._validation.options import check_proportion

# The t^2 at which a model is taken to be half noise: see `_overlap_factor`. It is more
# for a difference, which consists of nothing but the two models' noise.
_HALF_NOISE = 4.0
_PAIRED_HALF_NOISE = 10.0
# Enough jackknife folds that their randomness adds little to the error of 5 real ones.
_JACKKNIFE_FOLDS = 25
# Counts are not expanded into more rows than this. So many have next to no bias.
_MAX_JACKKNIFE_ROWS = 5e6
# Influences are centred within a fold, which with G groups loses 1 / G of the variance.
_MIN_GROUPS_PER_FOLD = 10


def held_out_units(held_out: HeldOut, is_sampled: bool) -> Units:
    """Return the independent units. A row that is tested several times is one unit."""
    units = Units.of(
        len(held_out.rows), held_out.weights, held_out.groups, held_out.rows, is_sampled
    )
    return units._replace(is_ordered=held_out.is_ordered)


def are_dependent(held_out: HeldOut) -> bool:
    """Tell whether the rows may be correlated within groups, or over time."""
    return held_out.groups is not None or held_out.is_ordered


def has_fold_variance(held_out: HeldOut) -> bool:
    """Tell whether some fold has a value, and each class two independent units."""
    folds = [fold for fold in held_out.folds() if _has_every_class(fold)]
    if not folds:
        return False
    pooled = _pool_folds(held_out, folds)
    units = held_out_units(pooled, is_sampled=False)
    return all(
        units.n_units(rows) >= 2
        for curve in pooled.sides()
        for rows in (curve.is_positive, ~curve.is_positive)
    )


def interval_across_folds(
    metric: Metric,
    held_out: HeldOut,
    method: str,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = True,
) -> Interval:
    """Return the interval of the folds' mean, whose bias may be subtracted from it.

    `method="influence"` is the Wald interval of LeDell, Petersen and van der Laan
    (2015), as in R's cvAUC. Otherwise it is a `logit_interval`. Only the full AUC is
    unbiased on a small fold, so other metrics get the union of two such intervals.
    """
    data = _Folds(held_out, is_sampled)
    evaluation = _evaluate_folds(metric, data)
    mean = evaluation.mean
    error = _sampling_error(data, evaluation, _HALF_NOISE)
    if method == "influence":
        _require_many_groups(data)
        variance = data.influence_variance(evaluation.influences, by_group=True)
        return wald_interval(metric, mean, variance, level)

    centres = [mean]
    pooled_bias = 0.0
    if metric.bias_power:
        gap, pooled_bias = _jackknife_bias(metric, data)
        centres = [
            _subtract_bias(metric, mean, gap + pooled_bias, error.prevalence),
            _subtract_bias(metric, mean, gap, error.prevalence),
        ]
        # The bias shrinks the variance of small folds too, but not that of the pool.
        evaluation = replace(evaluation, influences=_pooled_influences(metric, data))
        error = _sampling_error(data, evaluation, _HALF_NOISE)
    elif not metric.is_full_auc:
        note(ADJUSTMENT, "The intervals include those of the pooled rows.")
        centres.append(_pooled_value(metric, held_out))

    note(ESTIMATE, "The estimate is the mean over the folds.")
    estimate = centres[0] if metric.bias_power and corrects_bias else mean

    intervals = [
        logit_interval(metric, centre, error, level, extra_optimism=pooled_bias)
        for centre in centres
    ]
    low = min(interval.low for interval in intervals)
    high = max(interval.high for interval in intervals)
    union = Interval(estimate, low, max(high, mean), float(error.std_error))
    if held_out.positive is None:
        return union
    negatives, positives = held_out.tally().steps
    return widen_to_pointwise_band(union, metric, negatives, positives, error, level)


def compare_across_folds(
    metric: Metric,
    first: HeldOut,
    second: HeldOut,
    level: float,
    is_sampled: bool,
    corrects_bias: bool = True,
) -> tuple[Comparison, float, float]:
    """Test two models' mean difference on the same folds.

    The variance is `_sampling_error`'s, from the differences of the rows' influences.
    This is not the paired t test on the folds' values, which rejects too often.

    Return the test, the difference's variance, and that variance's degrees of freedom.
    """
    data_a = _Folds(first, is_sampled)
    data_b = _Folds(second, is_sampled)
    a = _evaluate_folds(metric, data_a)
    b = _evaluate_folds(metric, data_b)
    difference = a.minus(b)
    error = _sampling_error(data_a, difference, _PAIRED_HALF_NOISE)

    bias = 0.0
    if metric.bias_power:
        bias_a = sum(_jackknife_bias(metric, data_a))
        bias_b = sum(_jackknife_bias(metric, data_b))
        corrected_a = _subtract_bias(metric, a.mean, bias_a, error.prevalence)
        corrected_b = _subtract_bias(metric, b.mean, bias_b, error.prevalence)
        bias = difference.mean - (corrected_a - corrected_b)

    std_error = paired_std_error(metric, error)
    df = float(np.minimum(data_a.n_distinct_rows - 1.0, error.group_df))
    comparison = paired_test(
        difference.mean, std_error, level, metric.width, bias, small_sample_df(df)
    )
    if corrects_bias:
        comparison = comparison._replace(difference=difference.mean - bias)
    return comparison, float(error.std_error**2), df


def error_across_folds(
    metric: Metric, models: Sequence[HeldOut], is_sampled: bool
) -> SamplingError:
    """Return the error of one model's mean, or of the first's minus the second's."""
    data = _Folds(models[0], is_sampled)
    evaluation = _evaluate_folds(metric, data)
    if len(models) == 1:
        return _sampling_error(data, evaluation, _HALF_NOISE)
    other = _evaluate_folds(metric, _Folds(models[1], is_sampled))
    return _sampling_error(data, evaluation.minus(other), _PAIRED_HALF_NOISE)


def band_across_folds(
    curves: Sequence[tuple[Array, Array]],
    held_out: HeldOut,
    confidence_level: float,
    simultaneous: bool,
    is_sampled: bool,
) -> Band:
    """Return a band around the curves, as for a test set of the distinct rows.

    Dependent rows count as fewer, by the design effect of the AUC.
    """
    held_out = _singleton_groups_as_rows(held_out, is_sampled)
    n_negative, n_positive = _class_sizes(held_out, is_sampled)
    error = SamplingError(0.0, n_negative, n_positive, prevalence=0.5)
    if are_dependent(held_out):
        if not has_fold_variance(held_out):  # the folds are too small to show it
            held_out = _as_one_fold(held_out)
        auc_error = error_across_folds(AUC(), [held_out], is_sampled)
        error = error.with_design_effect(auc_error.design_effect)

    level = check_proportion("confidence_level", confidence_level)
    return band_around(curves, *error.effective_class_sizes(level), level, simultaneous)


class _Folds:
    """The folds that hold every class, and how much independent data they are."""

    def __init__(self, held_out: HeldOut, is_sampled: bool) -> None:
        self.is_sampled = is_sampled
        held_out = _singleton_groups_as_rows(held_out, is_sampled)
        if is_sampled:  # scale the weights to a mean of 1, for all folds alike
            scaled = held_out_units(held_out, is_sampled=True).weights
            held_out = held_out._replace(weights=scaled)

        all_folds = held_out.folds()
        self.folds = [fold for fold in all_folds if _has_every_class(fold)]
        if not self.folds:
            raise ValueError(
                f"None of the {len(all_folds)} folds holds every class, so no fold has "
                "a value. Use larger, stratified folds."
            )
        self.fold_sizes = [len(fold.rows) for fold in self.folds]
        self.pooled = _pool_folds(held_out, self.folds)

        weights = weights_or_ones(self.pooled.weights, len(self.pooled.rows))
        self._total_weight = weights.sum()
        positive_weights = [weights @ side.is_positive for side in self.pooled.sides()]
        self.prevalences = np.array(positive_weights) / self._total_weight  # by curve
        # The test share is 1 / k for k folds, however often they are repeated.
        self.n_distinct_rows, self.test_share = _count_tested(
            [fold.rows for fold in self.folds]
        )

    def influence_variance(
        self, influences: Sequence[Array], *, by_group: bool = False
    ) -> float:
        """Return the variance of LeDell, Petersen and van der Laan (2015).

            V = mean over folds of (mean squared influence in the fold) / n

        n counts the distinct rows alone, so repeated splits do not shrink it.
        `by_group` sums the influences within any groups before they are squared.
        """
        mean_squares = []
        for fold, influence in zip(self.folds, influences, strict=True):
            groups = fold.groups if by_group else None
            units = Units.of(len(fold.rows), fold.weights, groups)
            if self.is_sampled:
                units = units._replace(copies=np.ones_like(units.copies))
            mean_squares.append(units.variance(influence) / units.weights.sum())

        test_share = self.test_share
        if by_group and self.pooled.groups is not None:
            _, test_share = _count_tested(self.groups_by_fold())
        n_rows = self._total_weight / len(self.folds) / test_share
        return float(np.mean(mean_squares) / n_rows)

    def groups_by_fold(self) -> list[Array]:
        """Return each fold's groups. Without groups, the list is empty."""
        return [fold.groups for fold in self.folds if fold.groups is not None]


def _has_every_class(fold: HeldOut) -> bool:
    return all(0 < side.is_positive.sum() < len(fold.rows) for side in fold.sides())


def _pool_folds(held_out: HeldOut, folds: Sequence[HeldOut]) -> HeldOut:
    """Keep the rows of some of the folds."""
    return held_out.take(np.isin(held_out.fold, [fold.fold[0] for fold in folds]))


def _as_one_fold(held_out: HeldOut) -> HeldOut:
    return held_out._replace(fold=np.zeros_like(held_out.fold))


def _count_tested(ids_by_fold: Sequence[Array]) -> tuple[int, float]:
    """Count the distinct rows or groups, and the share of them that one fold tests."""
    n_distinct = int(np.count_nonzero(np.bincount(np.concatenate(ids_by_fold))))
    per_fold = np.mean([len(np.unique(ids)) for ids in ids_by_fold])
    return n_distinct, float(per_fold / n_distinct)


def _singleton_groups_as_rows(held_out: HeldOut, is_sampled: bool) -> HeldOut:
    """Treat groups as the identities of repeated rows, if none has two in a fold."""
    weights = held_out.weights
    has_counts = weights is not None and not is_sampled and weights.max() > 1
    if held_out.groups is None or held_out.is_ordered or has_counts:
        return held_out
    pairs, _ = distinct_rows([held_out.fold, held_out.groups])
    if len(pairs) < len(held_out.rows):
        return held_out
    return held_out._replace(rows=held_out.groups, groups=None)


def _class_sizes(held_out: HeldOut, is_sampled: bool) -> tuple[float, float]:
    """Return the distinct negatives and positives of the rarest class's curve.

    Refuse rows in which a class has fewer than two independent units.
    """
    units = held_out_units(held_out, is_sampled)
    masks = [(~side.is_positive, side.is_positive) for side in held_out.sides()]
    is_negative, is_positive = min(
        masks, key=lambda pair: min(map(units.n_units, pair))
    )
    unit = "row" if held_out.groups is None else "group"
    require_two_of_each(units.n_units(is_negative), units.n_units(is_positive), unit)

    rows = held_out_units(held_out._replace(groups=None), is_sampled)
    return rows.size(is_negative), rows.size(is_positive)


def _require_many_groups(data: _Folds) -> None:
    if data.pooled.groups is None:
        return
    fewest = min(len(np.unique(groups)) for groups in data.groups_by_fold())
    if fewest < _MIN_GROUPS_PER_FOLD:
        raise ValueError(
            "method='influence' sees only how groups differ within a fold, and needs "
            f"{_MIN_GROUPS_PER_FOLD} in each; one has {fewest}. Use method='auto'."
        )


@dataclass(frozen=True, kw_only=True)
class _FoldEvaluation:
    """A metric on each fold, to first order. Each list has an array for each fold."""

    values: Array  # one per fold
    influences: list[Array]  # the influence curve, whose mean is the fold's error
    # d fold's value / d row's weight. It is computed only for dependent rows.
    weight_gradients: list[Array]
    prevalence_gradient: Array  # d mean value / d prevalence, one per curve
    model_aucs: tuple[float, ...]  # the mean AUC of each model behind the values

    @property
    def mean(self) -> float:
        """The mean of the folds' values."""
        return float(self.values.mean())

    def minus(self, other: "_FoldEvaluation") -> "_FoldEvaluation":
        """Return the difference from another model, on the same folds."""
        return _FoldEvaluation(
            values=self.values - other.values,
            influences=list(map(np.subtract, self.influences, other.influences)),
            weight_gradients=list(
                map(np.subtract, self.weight_gradients, other.weight_gradients)
            ),
            prevalence_gradient=self.prevalence_gradient - other.prevalence_gradient,
            model_aucs=self.model_aucs + other.model_aucs,
        )


def _evaluate_folds(metric: Metric, data: _Folds) -> _FoldEvaluation:
    """Evaluate each fold, averaging over its curves.

    For the AUC, a row's influence is (its placement in its fold - the fold's AUC),
    divided by its class's share of all the folds' rows.
    """
    n_curves = len(data.prevalences)
    values, gradients, aucs = np.empty((3, len(data.folds), n_curves))
    influences = [np.zeros(size) for size in data.fold_sizes]
    weight_gradients = [np.zeros(size) for size in data.fold_sizes]

    for k, fold in enumerate(data.folds):
        for j, side in enumerate(fold.sides()):
            is_positive = side.is_positive
            curve = metric.rank(is_positive, side.scores, side.weights)
            values[k, j] = metric.evaluate_curve(curve.negatives, curve.positives)
            aucs[k, j] = auc(curve.negatives, curve.positives)
            gradients[k, j] = metric.prevalence_derivative(curve)

            effects = metric.row_influences(curve, is_positive)
            prevalence = data.prevalences[j]
            class_shares = np.where(is_positive, prevalence, 1 - prevalence)
            influences[k] += effects / class_shares / n_curves
            if are_dependent(data.pooled):
                in_fold = _weight_gradient(curve, is_positive, effects, gradients[k, j])
                weight_gradients[k] += in_fold / n_curves

    return _FoldEvaluation(
        values=values.mean(axis=1),
        influences=influences,
        weight_gradients=weight_gradients,
        prevalence_gradient=gradients.mean(axis=0) / n_curves,
        model_aucs=(float(aucs.mean()),),
    )


def _weight_gradient(
    curve: RankedRows, is_positive: Array, effects: Array, prevalence_gradient: float
) -> Array:
    """Return d value / d weight: within the row's class, and through the prevalence."""
    n_negative = curve.negatives.sum()
    n_positive = curve.positives.sum()
    total = n_negative + n_positive
    within_class = effects / np.where(is_positive, n_positive, n_negative)
    through_balance = prevalence_gradient * (is_positive - n_positive / total) / total
    return within_class + through_balance


def _sampling_error(
    data: _Folds, evaluation: _FoldEvaluation, half_noise: float
) -> SamplingError:
    """Return the error of the folds' mean, by the larger of two variances.

        within = influence variance * m / (m - 1) * `_overlap_factor`
        between = test share * sample variance of the folds' values

    A fold holds m rows of the rarer class. Bessel's correction m / (m - 1) is needed
    because each fold's influences are centred on that small fold.
    """
    _note_fold_variance()
    n_negative, n_positive = _class_sizes(data.pooled, data.is_sampled)
    prevalence_influences = []
    for fold in data.folds:
        indicators = np.transpose([side.is_positive for side in fold.sides()])
        residuals = indicators - data.prevalences
        prevalence_influences.append(residuals @ evaluation.prevalence_gradient)

    rarer_per_fold = max(data.test_share * min(n_negative, n_positive), 2)
    within = data.influence_variance(evaluation.influences)
    within = within * rarer_per_fold / (rarer_per_fold - 1)
    within *= _overlap_factor(evaluation.model_aucs, n_negative, n_positive, half_noise)
    between = 0.0
    if len(data.folds) > 1:
        between = data.test_share * evaluation.values.var(ddof=1)

    error = SamplingError(
        variance=float(max(within, between)),
        n_negative=n_negative,
        n_positive=n_positive,
        prevalence=data.prevalences.max(),
        prevalence_variance=data.influence_variance(prevalence_influences),
        prevalence_sign=math.copysign(1, evaluation.prevalence_gradient.sum()),
        df=satterthwaite_df([n_negative, n_positive], round(1 / data.test_share)),
    )
    if not are_dependent(data.pooled):
        return error
    return _allow_for_groups(error, within, data, evaluation)


def _note_fold_variance() -> None:
    note(
        VARIANCE,
        "The variance is from influence curves (LeDell, Petersen and van der Laan, "
        "2015), widened for small, overlapping folds.",
        "LeDell, Petersen and van der Laan (2015). Computationally efficient "
        "confidence intervals for cross-validated area under the ROC curve estimates. "
        "Electronic Journal of Statistics 9, 1583-1607.",
    )


def _overlap_factor(
    aucs: Sequence[float], n_negative: float, n_positive: float, half_noise: float
) -> float:
    """Return 1 + d / (d + t^2), by which overlapping folds multiply the variance.

    Each fold's model was trained on the other folds' test rows, so a chance pattern
    counts twice: once as it is learnt, and once as it is tested. That doubles the
    variance of a model that is all noise, and fades as the classes separate.

    d is `half_noise`, which was tuned by simulation. t is the two-sample statistic of
    normal classes with this AUC, sqrt(2) * ndtri(AUC) / sqrt(1/n0 + 1/n1), minus 2 and
    at least 0. For two models, the factor is the mean of theirs.
    """
    size = 1 / (1 / n_negative + 1 / n_positive)
    t = np.sqrt(2 * size) * ndtri(np.clip(aucs, 0.5, 1))
    # A lucky pattern raises the estimate too, so take t at its lower 95% limit.
    t = (t - 2).clip(0)
    return 1 + float(np.mean(half_noise / (half_noise + t**2)))


def _allow_for_groups(
    error: SamplingError, within: float, data: _Folds, evaluation: _FoldEvaluation
) -> SamplingError:
    """Add the design effect, as far as the variance does not hold it already."""
    design_effect, independent = _design_effect_of_mean(data, evaluation)
    if math.isinf(design_effect.df.item()):
        return error

    # The variance between the folds may include some of the groups' effect.
    current = error.variance + error.prevalence_variance
    if current:
        without_groups = max(within + error.prevalence_variance, independent)
        remaining = np.maximum(design_effect.effect * without_groups / current, 1)
        design_effect = design_effect._replace(effect=remaining)
    return error.with_design_effect(design_effect)


def _design_effect_of_mean(
    data: _Folds, evaluation: _FoldEvaluation
) -> tuple[DesignEffect, float]:
    """Return the design effect of the folds' mean, and its variance without groups."""
    pooled = data.pooled
    n_rows = len(pooled.rows)
    n_folds = len(data.folds)
    row_folds = np.repeat(range(n_folds), data.fold_sizes)
    weights = weights_or_ones(pooled.weights, n_rows)

    # Each class of each fold has the same weight in the mean, whatever its size.
    _, strata = distinct_rows([row_folds, pooled.codes])
    stratum_weights = np.bincount(strata, weights)[strata]
    shares = weights / stratum_weights
    copies = np.ones(n_rows) if data.is_sampled else weights
    n_tests = np.bincount(pooled.rows)[pooled.rows]
    rows = Influences(
        segments=Segments.single(n_rows),
        classes=pooled.codes,
        weights=shares / n_folds,
        copies=copies / n_tests,
        values=np.concatenate(evaluation.weight_gradients) * stratum_weights,
    )

    # Influences sum to 0 within a fold, so what its groups share shows only in the
    # fold's value. Each row therefore gets its part of the fold's deviation.
    n_classes = np.bincount(row_folds, shares)[row_folds]
    deviations = evaluation.values - evaluation.mean
    shifted = rows._replace(values=rows.values + deviations[row_folds] / n_classes)

    groupings = [] if pooled.groups is None else [pooled.groups]
    if pooled.is_ordered:
        groupings.append(time_blocks(rows.segments))
    effects = [Clusters(shifted, groups).design_effect() for groups in groupings]
    return widest_design_effect(effects), rows.variances().item()


def _pooled_value(metric: Metric, held_out: HeldOut) -> float:
    """Evaluate all the rows as one test set."""
    values = [metric.evaluate_curve(*side.tally().steps) for side in held_out.sides()]
    return float(np.mean(values))


def _pooled_influences(metric: Metric, data: _Folds) -> list[Array]:
    """Return the influences on the pooled rows' value, split by fold."""
    one_fold = _Folds(_as_one_fold(data.pooled), data.is_sampled)
    (influence,) = _evaluate_folds(metric, one_fold).influences
    return np.split(influence, np.cumsum(data.fold_sizes)[:-1])


def _jackknife_bias(metric: Metric, data: _Folds) -> tuple[float, float]:
    """Return the bias that small folds add to the pool's, and the pool's own bias.

    This is the generalised jackknife (Schucany, Gray and Owen, 1971). The pooled rows
    are split into k new folds, which differ from the pool in size alone. If the bias
    falls as n^-p, where p is the metric's `bias_power`, then

        gap = max(mean of the new folds' values - the pool's value, 0)
        the pool's bias = gap / (k^p - 1)
    """
    n_folds = round(1 / data.test_share)
    if n_folds < 2:
        return 0.0, 0.0
    rows = data.pooled
    if rows.weights is not None and not data.is_sampled:
        # Counts stand for rows, which could have fallen into different folds.
        if rows.weights.sum() > _MAX_JACKKNIFE_ROWS:
            return 0.0, 0.0
        expanded = np.arange(len(rows.rows)).repeat(rows.weights.astype(np.intp))
        rows = rows._replace(weights=None).take(expanded)

    n_repeats = math.ceil(_JACKKNIFE_FOLDS / n_folds)
    note(
        ADJUSTMENT,
        "The upward bias was removed by the generalised jackknife (Schucany, Gray "
        "and Owen, 1971).",
        "Schucany, Gray and Owen (1971). On bias reduction in estimation. Journal of "
        "the American Statistical Association 66, 524-533.",
    )
    fold_mean = _mean_over_random_folds(metric, rows, n_folds, n_repeats)
    gap = max(fold_mean - _pooled_value(metric, data.pooled), 0)
    return gap, gap / (n_folds**metric.bias_power - 1)


def _mean_over_random_folds(
    metric: Metric, rows: HeldOut, n_folds: int, n_repeats: int
) -> float:
    """Split each curve's rows into stratified folds, and average their values."""
    rng = np.random.default_rng(0)
    values = []
    for side in rows.sides():
        # Sorting first makes the folds independent of the order of the rows.
        by_score = np.lexsort((side.scores, side.is_positive))
        for _ in range(n_repeats):
            shuffled = rng.permutation(by_score)
            by_class = shuffled[np.argsort(side.is_positive[shuffled], kind="stable")]
            for k in range(n_folds):
                fold = side.take(by_class[k::n_folds])
                if _has_every_class(fold):
                    values.append(_pooled_value(metric, fold))
    return float(np.mean(values))


def _subtract_bias(
    metric: Metric, mean: float, bias: float, prevalence: float
) -> float:
    """Return mean - bias, but do not go below the worst ranking's value."""
    worst, _ = metric.range(prevalence)
    return max(mean - bias, min(float(worst), mean))
