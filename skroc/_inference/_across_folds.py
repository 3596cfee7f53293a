"""Intervals and paired tests from cross-validation, where rows come back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._curve._metric import Metric
from .._curve._tally import rank_rows
from .._inputs._arrays import Array, is_whole, require_counts
from ._bands import band_around, effective_sizes
from ._influence import prevalence_slope, row_effects
from ._limits import (
    Spread,
    guarded_interval,
    paired_test,
    plain_interval,
    unseen_variance,
)
from ._results import Band, Comparison, Interval
from ._sample import require_two_of_each

# The squared t statistic at which a model is taken to be half noise: see `_overlap`.
# A difference needs more, since the two models' own noise is all that it is made of.
_HALF_NOISE = 4.0
_PAIRED_HALF_NOISE = 10.0
# The hull flatters H on the pool of all rows too, by this share of the further gain
# that it shows on the smaller folds.
_POOL_OPTIMISM = 0.25


class ScoredFold(NamedTuple):
    """A fold's test rows of weight above zero, with a column per curve."""

    members: Array  # True where the row is a positive of the column's curve
    scores: Array
    weights: Array | None
    units: Array  # the row's or its group's number, which is the same in every repeat
    grouped: bool

    @property
    def counts(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self.units)) if self.weights is None else self.weights

    @property
    def has_every_class(self) -> bool:
        """Whether each column has a curve."""
        return bool((self.members.any(axis=0) & ~self.members.all(axis=0)).all())


def _share_tested(folds: Sequence[ScoredFold]) -> float:
    """Return the share of the independent units that one fold tests."""
    n_units = np.count_nonzero(np.bincount(np.concatenate([f.units for f in folds])))
    return float(np.mean([len(np.unique(fold.units)) for fold in folds]) / n_units)


def _class_sizes(folds: Sequence[ScoredFold]) -> tuple[Array, Array]:
    """Return the independent negatives and positives of each column, repeats aside."""
    require_counts(all(is_whole(fold.weights) for fold in folds), "Uncertainty")
    members = np.concatenate([fold.members for fold in folds])
    units = np.concatenate([fold.units for fold in folds])
    size_of_unit = np.ones(units.max() + 1)
    if not (grouped := folds[0].grouped):
        size_of_unit[units] = np.concatenate([fold.counts for fold in folds])
    negatives, positives = (
        np.array([size_of_unit[np.unique(units[rows])].sum() for rows in side.T])
        for side in (~members, members)
    )
    require_two_of_each(negatives.min(), positives.min(), "group" if grouped else "row")
    return negatives, positives


class _Measured(NamedTuple):
    values: Array  # one per fold
    influences: list[Array]  # one per row of each fold
    slopes: Array  # in the prevalence, one per column
    aucs: list[float]  # the mean AUC of each model that the values come from


def _measure(metric: Metric, folds: Sequence[ScoredFold], shares: Array) -> _Measured:
    """Evaluate each fold, averaging over its columns."""
    values, slopes, aucs = np.empty((3, len(folds), len(shares)))
    influences = [np.zeros(len(fold.units)) for fold in folds]
    for k, fold in enumerate(folds):
        for j, share in enumerate(shares):
            positive = fold.members[:, j]
            ranked = rank_rows(positive, fold.scores[:, j], fold.weights)
            values[k, j] = metric.of_curve(ranked.negatives, ranked.positives)
            aucs[k, j] = Metric("auc").of_curve(ranked.negatives, ranked.positives)
            slopes[k, j] = prevalence_slope(metric, ranked)
            effects = row_effects(metric, ranked, positive)
            influences[k] += (
                effects / np.where(positive, share, 1 - share) / len(shares)
            )
    mean_slopes = slopes.mean(axis=0) / len(shares)
    return _Measured(values.mean(axis=1), influences, mean_slopes, [float(aucs.mean())])


def _variance(folds: Sequence[ScoredFold], influences: Sequence[Array]) -> float:
    """Return the influence-curve variance of LeDell, Petersen and van der Laan.

    Repeats do not shrink it, since it is divided by the distinct rows alone.
    """
    mean_squares = []
    for fold, influence in zip(folds, influences, strict=True):
        if fold.grouped:
            squares = (
                np.bincount(
                    np.unique(fold.units, return_inverse=True)[1],
                    fold.counts * influence,
                )
                ** 2
            )
        else:
            squares = fold.counts * influence**2
        mean_squares.append(squares.sum() / fold.counts.sum())
    return float(np.mean(mean_squares) / _distinct_rows(folds))


def _distinct_rows(folds: Sequence[ScoredFold]) -> float:
    return float(np.mean([fold.counts.sum() for fold in folds]) / _share_tested(folds))


def _shares(folds: Sequence[ScoredFold]) -> Array:
    return np.sum([f.counts @ f.members for f in folds], axis=0) / sum(
        f.counts.sum() for f in folds
    )


def _overlap(aucs: Sequence[float], size: float, half_noise: float) -> float:
    """Return the variance that overlapping folds add, as a share of the rest.

    Each fold's model was trained on the other folds' test rows, so a chance pattern
    counts twice: once as it is learnt, and once as it is tested. That doubles the
    variance of a model that is all noise, and fades as the classes stand out.
    """
    t_squared = 2 * ndtri(np.clip(aucs, 0.5, 1)) ** 2 * size
    return float(np.mean(half_noise / (half_noise + t_squared)))


def _spread(
    folds: Sequence[ScoredFold], measured: _Measured, half_noise: float
) -> Spread:
    """Take the larger of the variances within and between the folds."""
    negatives, positives = _class_sizes(folds)
    rarest = np.argmin(np.minimum(negatives, positives))
    shares, tested = _shares(folds), _share_tested(folds)
    balance = [(fold.members - shares) @ measured.slopes for fold in folds]
    spread = Spread(
        _variance(folds, measured.influences),
        negatives[rarest],
        positives[rarest],
        shares.max() if len(shares) > 1 else shares[0],
        _variance(folds, balance),
    )
    # Bessel's correction, since influences are centred on their own small fold.
    per_fold = max(tested * min(spread.n_negative, spread.n_positive), 2)
    within = spread.variance * per_fold / (per_fold - 1)
    within *= 1 + _overlap(measured.aucs, spread.size, half_noise)
    between = tested * measured.values.var(ddof=1) if len(folds) > 1 else 0
    return spread._replace(variance=float(max(within, between)))


def _usable(folds: Sequence[ScoredFold]) -> list[ScoredFold]:
    if usable := [fold for fold in folds if fold.has_every_class]:
        return usable
    raise ValueError(
        f"None of the {len(folds)} folds holds every class, so no fold has a value. "
        "Use larger, stratified folds."
    )


def _pooled_value(metric: Metric, folds: Sequence[ScoredFold]) -> float:
    members = np.concatenate([fold.members for fold in folds])
    scores = np.concatenate([fold.scores for fold in folds])
    weights = np.concatenate([fold.counts for fold in folds])
    columns = zip(members.T, scores.T, strict=True)
    return float(np.mean([metric.of_rows(*column, weights) for column in columns]))


def interval_across_folds(
    metric: Metric, folds: Sequence[ScoredFold], method: str, level: float
) -> Interval:
    """Return the interval around the mean of the folds' values."""
    usable = _usable(folds)
    measured = _measure(metric, usable, _shares(usable))
    estimate = float(measured.values.mean())
    spread = _spread(usable, measured, _HALF_NOISE)
    if method == "influence":
        return plain_interval(estimate, _variance(usable, measured.influences), level)
    interval = guarded_interval(metric, estimate, spread, level)
    if metric.is_full_auc:
        return interval
    # Only the full AUC is unbiased on a small fold. The pool of all rows shows how
    # far another metric moves with size, so the interval takes in the pool's too.
    pooled = _pooled_value(metric, folds)
    gain = max(estimate - pooled, 0) if metric.name == "h_measure" else 0.0
    optimism = _POOL_OPTIMISM * gain
    around_pool = guarded_interval(metric, pooled, spread, level, optimism)
    return interval._replace(
        low=min(interval.low, around_pool.low),
        high=max(interval.high, around_pool.high),
    )


def compare_across_folds(
    metric: Metric,
    first: Sequence[ScoredFold],
    second: Sequence[ScoredFold],
    level: float,
) -> Comparison:
    """Test the mean difference between two models on the same folds."""
    usable = _usable(first)
    shares = _shares(usable)
    a, b = _measure(metric, usable, shares), _measure(metric, _usable(second), shares)
    influences = [x - y for x, y in zip(a.influences, b.influences, strict=True)]
    measured = _Measured(
        a.values - b.values, influences, a.slopes - b.slopes, a.aucs + b.aucs
    )
    spread = _spread(usable, measured, _PAIRED_HALF_NOISE)
    std_error = (
        spread.std_error if spread.variance > 1e-30 else unseen_variance(spread) ** 0.5
    )
    difference = float(measured.values.mean())
    bias = 0.0
    if metric.name == "h_measure":
        bias = difference - (
            _pooled_value(metric, first) - _pooled_value(metric, second)
        )
    return paired_test(difference, std_error, level, bias)


def band_across_folds(
    curves: Sequence[tuple[Array, Array]],
    folds: Sequence[ScoredFold],
    confidence_level: float,
    simultaneous: bool,
) -> Band:
    """Return a band around the curves, as wide as the distinct rows call for."""
    negatives, positives = _class_sizes(folds)
    sizes = negatives[0], positives[0]
    usable = [fold for fold in folds if fold.has_every_class]
    if usable and usable[0].grouped:
        (share,) = shares = _shares(usable)
        influences = _measure(Metric("auc"), usable, shares).influences
        n_rows = _distinct_rows(usable)
        sizes = effective_sizes(
            (n_rows * (1 - share), n_rows * share),
            sizes,
            _variance(usable, influences),
            _variance([fold._replace(grouped=False) for fold in usable], influences),
        )
    return band_around(curves, *sizes, confidence_level, simultaneous)
