"""Carrying each fold's held-out scores over to the scale of the refitted model.

A model that is refitted on more rows spreads its scores differently, most of all a
strongly regularised one, so a threshold from the folds would cut elsewhere. Both
models have seen a fold's training rows. Matching the quantiles of their scores on
those rows gives an increasing map from the one scale to the other (quantile mapping):

    score -> Q_final(F_fold(score))

where F_fold is the mid-rank among the fold model's scores, and Q_final the quantile
function of the final model's.

With ordered splits an early fold's model has seen few rows, and for a model that
memorises, its training rows cannot show what that does. But no fold's model has seen
the last window, so there they are first matched to the last fold's model.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy.stats import rankdata

from skroc._cv.fold_loop import Fold
from skroc._roc.tally import interpolate, running_share
from skroc._validation.arrays import Array, effective_size, rescale_weights

# Rows that are enough to match quantiles on, unless one fold tests more than this.
_REFERENCE_ROWS = 2000
# The quantiles at which the two scales are compared.
_LEVELS = np.linspace(0.05, 0.95, 19)
# Shifts up to these many standard errors are noise, which a map would only add to.
_SHARED_NOISE = 0.7  # a shift that all folds share
_FOLD_NOISE = 2.0  # a single fold's, which pooling averages out
# A model that memorises, such as a forest, scores its training rows unlike new ones.
# A shift on those rows tells nothing while it is below this share of that gap.
_MEMORISED = 0.3
# Quantiles on fewer rows than this would add more noise than they take away.
_FEWEST_WINDOW_ROWS = 100


def reference_rows(
    n_rows: int, n_splits: int, weights: Array | None, seed: int
) -> Array:
    """Choose the rows that every model scores. Large data is sampled."""
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    size = max(_REFERENCE_ROWS, len(rows) // max(n_splits, 10))
    if len(rows) <= size:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def window_rows(window: Array | None, weights: Array | None, seed: int) -> Array | None:
    """Choose those of the last window's rows that every fold's model scores."""
    if window is None:
        return None
    window_weights = None if weights is None else weights[window]
    rows = window[reference_rows(len(window), 1, window_weights, seed)]
    return rows if len(rows) >= _FEWEST_WINDOW_ROWS else None


class _ECDF(NamedTuple):
    """The weighted empirical distribution function of one column of scores."""

    values: Array  # distinct, and increasing
    cumulative: Array  # 0, then the share of rows up to each value
    n_effective: float

    def quantile(self, levels: Array) -> Array:
        # The tolerance keeps rounding from choosing between two neighbours.
        return self.values[self.cumulative[1:-1].searchsorted(levels - 1e-12)]

    def share_up_to(self, cuts: Array) -> Array:
        return self.cumulative[self.values.searchsorted(cuts, "right")]


# For each column of scores: a fold model's distribution, and the one to map it to.
_Pairs: TypeAlias = list[tuple[_ECDF, _ECDF]]


def rescale_folds(
    folds: Sequence[Fold],
    reference: Array,
    final_scores: Array,
    method: str,
    weights: Array | None,
) -> list[Fold]:
    """Map the folds' scores, given the final model's scores on the reference rows."""
    pairs_by_fold = []
    for fold in folds:
        assert fold.in_sample is not None
        rows, fold_scores = fold.in_sample
        row_weights = None if weights is None else weights[rows]
        sources = _ecdfs(fold_scores, row_weights)
        targets = _ecdfs(final_scores[reference.searchsorted(rows)], row_weights)
        pairs_by_fold.append(list(zip(sources, targets, strict=True)))

    is_same_method = all(fold.method == method for fold in folds)
    if is_same_method and _is_noise(folds, pairs_by_fold):
        return list(folds)
    return [
        _map_fold(fold, pairs, method, final_scores.dtype)
        for fold, pairs in zip(folds, pairs_by_fold, strict=True)
    ]


def match_on_window(
    folds: Sequence[Fold], target_scores: Array, method: str, weights: Array | None
) -> list[Fold]:
    """Map the folds' scores to a model's scale, given its scores on the window."""
    targets = _ecdfs(target_scores, weights)
    matched = []
    for fold in folds:
        assert fold.on_window is not None
        pairs = list(zip(_ecdfs(fold.on_window, weights), targets, strict=True))
        matched.append(_map_fold(fold, pairs, method, target_scores.dtype))
    return matched


def ranks_alike(folds: Sequence[Fold], reference: Array, final_scores: Array) -> bool:
    """Tell whether each fold's model orders its training rows as the final one."""
    for fold in folds:
        if fold.in_sample is None:
            return False
        rows, fold_scores = fold.in_sample
        final_ranks = rankdata(final_scores[reference.searchsorted(rows)], axis=0)
        if not np.array_equal(rankdata(fold_scores, axis=0), final_ranks):
            return False
    return True


def _columns(scores: Array) -> Array:
    return scores.reshape(len(scores), -1).T.astype(np.float64)


def _ecdfs(scores: Array, weights: Array | None) -> list[_ECDF]:
    """Return the distribution of each column of scores."""
    n_effective = effective_size(weights, len(scores))
    ecdfs = []
    for column in _columns(scores):
        values, value_index = np.unique(column, return_inverse=True)
        totals = np.bincount(value_index, rescale_weights(weights))
        ecdfs.append(_ECDF(values, running_share(totals), n_effective))
    return ecdfs


def _is_noise(folds: Sequence[Fold], pairs_by_fold: Sequence[_Pairs]) -> bool:
    """Tell whether the folds' scales are that of the final model, but for chance."""
    shifts = np.array([[_shift(*pair) for pair in pairs] for pairs in pairs_by_fold])
    explained = _MEMORISED * _root_mean_square(_memorisation(folds, pairs_by_fold))
    if _root_mean_square(shifts.mean(axis=0)) > max(_SHARED_NOISE, explained):
        return False
    return _root_mean_square(shifts) <= max(_FOLD_NOISE, explained)


def _shift(source: _ECDF, target: _ECDF) -> Array:
    """Return the gap between two distribution functions at each of `_LEVELS`."""
    cuts = np.minimum(source.quantile(_LEVELS), target.quantile(_LEVELS))
    gaps = source.share_up_to(cuts) - target.share_up_to(cuts)
    return _in_standard_errors(gaps, min(source.n_effective, 1e15))


def _memorisation(folds: Sequence[Fold], pairs_by_fold: Sequence[_Pairs]) -> Array:
    """Return the gap between the models' scores of test rows and of training rows."""
    first_source, _ = pairs_by_fold[0][0]
    n_tested = sum(len(fold.rows) for fold in folds)

    # Test rows up to each quantile of the training rows, beyond those expected there.
    excess = np.zeros((len(pairs_by_fold[0]), len(_LEVELS)))
    for fold, pairs in zip(folds, pairs_by_fold, strict=True):
        for column, scores in enumerate(_columns(fold.scores)):
            training, _ = pairs[column]
            cuts = training.quantile(_LEVELS)
            observed = np.sort(scores).searchsorted(cuts, "right")
            excess[column] += observed - len(scores) * training.share_up_to(cuts)
    n_rows = min(first_source.n_effective, n_tested)
    return _in_standard_errors(excess / n_tested, n_rows)


def _in_standard_errors(gaps: Array, n_rows: float) -> Array:
    """Divide gaps by the binomial standard error at each level, sqrt(p (1 - p) / n)."""
    return gaps * np.sqrt(n_rows / (_LEVELS * (1 - _LEVELS)))


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _map_fold(fold: Fold, pairs: _Pairs, method: str, dtype: DTypeLike) -> Fold:
    is_probability = fold.method == method == "predict_proba"
    mapped = [
        _map_quantiles(scores, source, target, is_probability)
        for scores, (source, target) in zip(_columns(fold.scores), pairs, strict=True)
    ]
    scores = np.transpose(mapped).reshape(fold.scores.shape).astype(dtype)
    return fold._replace(scores=scores, method=method)


def _map_quantiles(
    scores: Array, source: _ECDF, target: _ECDF, is_probability: bool
) -> Array:
    """Give each score the target's value at the same mid-rank."""
    mid_ranks = (source.cumulative[1:] + source.cumulative[:-1]) / 2
    knots = source.values
    images = target.quantile(mid_ranks)
    if np.array_equal(knots, images):
        return scores

    inside = scores.clip(knots[0], knots[-1])
    if len(knots) > 1:
        mapped = interpolate(inside, knots, images)
    else:
        mapped = np.full(len(inside), images[0])

    if is_probability and 0 <= scores.min() <= scores.max() <= 1:
        # Beyond the knots these run on to 0 and 1, so that none leaves the range.
        below = scores < knots[0]
        mapped[below] *= scores[below] / knots[0]
        above = scores > knots[-1]
        mapped[above] = 1 - (1 - images[-1]) * (1 - scores[above]) / (1 - knots[-1])
        return mapped
    slope = np.ptp(images) / np.ptp(knots) if len(knots) > 1 else 1.0
    return mapped + slope * (scores - inside)
