"""Carrying each fold's held-out scores over to the scale of the refitted model.

A model that is refitted on more rows spreads its scores differently, most of all a
strongly regularised one, so a threshold from the folds would cut elsewhere. Both
models have seen a fold's training rows. Matching the quantiles of their scores on
those rows gives a rising map from the one scale to the other.

With ordered splits an early fold's model has seen few rows, and for a model that
memorises, its training rows cannot show what that does. But no fold's model has seen
the last window, so there they are first matched to the last fold's model.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from skroc._cv.fold_loop import Fold
from skroc._roc.tally import interpolate, running_share
from skroc._validation.arrays import Array, effective_size, rescale_weights

# Rows that are enough to match quantiles on, unless one fold tests more than this.
_REFERENCE_ROWS = 2000
# The quantiles at which the two scales are compared.
_LEVELS = np.linspace(0.05, 0.95, 19)
# Shifts that are left as noise, which a map would only add to, in standard errors:
# one that all folds share, and one of a single fold, which pooling averages out.
_SHARED_NOISE, _OWN_NOISE = 0.7, 2.0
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
    kept = None if weights is None else weights[window]
    rows = window[reference_rows(len(window), 1, kept, seed)]
    return rows if len(rows) >= _FEWEST_WINDOW_ROWS else None


class _Distribution(NamedTuple):
    """One column of a model's scores on a fold's training rows."""

    values: Array  # distinct, and rising
    below: Array  # 0, then the share of rows up to each value
    size: float

    @classmethod
    def of_columns(cls, scores: Array, weights: Array | None) -> list["_Distribution"]:
        size, found = effective_size(weights, len(scores)), []
        for column in _columns(scores):
            values, place = np.unique(column, return_inverse=True)
            shares = running_share(np.bincount(place, rescale_weights(weights)))
            found.append(cls(values, shares, size))
        return found

    def quantile(self, levels: Array) -> Array:
        # The allowance keeps rounding from choosing between two neighbours.
        return self.values[self.below[1:-1].searchsorted(levels - 1e-12)]

    def share_up_to(self, cuts: Array) -> Array:
        return self.below[self.values.searchsorted(cuts, "right")]


def rescale_folds(
    folds: Sequence[Fold],
    reference: Array,
    final: Array,
    method: str,
    weights: Array | None,
) -> list[Fold]:
    """Map the folds' scores, given the final model's scores on the reference rows."""
    pairs = []
    for fold in folds:
        if fold.in_sample is None:
            return list(folds)  # a training set so small that the sample missed it
        rows, own = fold.in_sample
        pair = (
            _Distribution.of_columns(scores, None if weights is None else weights[rows])
            for scores in (own, final[reference.searchsorted(rows)])
        )
        pairs.append(list(zip(*pair, strict=True)))
    if all(fold.method == method for fold in folds) and _is_noise(folds, pairs):
        return list(folds)
    return [
        _carried(fold, columns, method, final.dtype)
        for fold, columns in zip(folds, pairs, strict=True)
    ]


def match_on_window(
    folds: Sequence[Fold], target: Array, method: str, weights: Array | None
) -> list[Fold]:
    """Map the folds' scores to a model's scale, given its own on the window."""
    wanted = _Distribution.of_columns(target, weights)
    matched = []
    for fold in folds:
        assert fold.on_window is not None
        own = _Distribution.of_columns(fold.on_window, weights)
        columns = list(zip(own, wanted, strict=True))
        matched.append(_carried(fold, columns, method, target.dtype))
    return matched


def _carried(
    fold: Fold,
    columns: Sequence[tuple[_Distribution, ...]],
    method: str,
    dtype: np.dtype[Any],
) -> Fold:
    is_probability = fold.method == method == "predict_proba"
    mapped = [
        _carry(scores, pair[0], pair[1], is_probability)
        for scores, pair in zip(_columns(fold.scores), columns, strict=True)
    ]
    scores = np.transpose(mapped).reshape(fold.scores.shape).astype(dtype)
    return fold._replace(scores=scores, method=method)


def ranks_alike(folds: Sequence[Fold], reference: Array, final: Array) -> bool:
    """Tell whether each fold's model orders its training rows as the final one."""
    return all(
        fold.in_sample is not None
        and np.array_equal(
            *(
                rankdata(s, axis=0)
                for s in (
                    fold.in_sample[1],
                    final[reference.searchsorted(fold.in_sample[0])],
                )
            )
        )
        for fold in folds
    )


def _columns(scores: Array) -> Array:
    return scores.reshape(len(scores), -1).T.astype(np.float64)


def _gaps(own: _Distribution, other: _Distribution) -> Array:
    """Compare the shares of rows below each threshold, in standard errors."""
    cuts = np.minimum(own.quantile(_LEVELS), other.quantile(_LEVELS))
    gaps = own.share_up_to(cuts) - other.share_up_to(cuts)
    return gaps * np.sqrt(min(own.size, 1e15) / (_LEVELS * (1 - _LEVELS)))


def _is_noise(
    folds: Sequence[Fold], pairs: Sequence[Sequence[tuple[_Distribution, ...]]]
) -> bool:
    """Tell whether the folds' scales are that of the final model, but for chance."""

    def size(gaps: Array) -> float:
        return float(np.sqrt(np.mean(gaps**2)))

    shifts = np.array([[_gaps(*pair) for pair in columns] for columns in pairs])
    # The share of held-out scores below each quantile of the training rows' scores.
    below = np.sum(
        [
            [
                np.sort(scores).searchsorted(own.quantile(_LEVELS), "right")
                - len(scores) * own.share_up_to(own.quantile(_LEVELS))
                for scores, (own, _) in zip(_columns(fold.scores), columns, strict=True)
            ]
            for fold, columns in zip(folds, pairs, strict=True)
        ],
        axis=0,
    ) / sum(len(fold.rows) for fold in folds)
    n_rows = min(pairs[0][0][0].size, sum(len(fold.rows) for fold in folds))
    unclear = _MEMORISED * size(below * np.sqrt(n_rows / (_LEVELS * (1 - _LEVELS))))
    is_shared = size(shifts.mean(axis=0)) > max(_SHARED_NOISE, unclear)
    return not is_shared and size(shifts) <= max(_OWN_NOISE, unclear)


def _carry(
    scores: Array, own: _Distribution, final: _Distribution, is_probability: bool
) -> Array:
    """Give each score the final model's value at the same mid-rank."""
    knots, images = own.values, final.quantile((own.below[1:] + own.below[:-1]) / 2)
    if np.array_equal(knots, images):
        return scores
    inside = scores.clip(knots[0], knots[-1])
    mapped = (
        interpolate(inside, knots, images)
        if len(knots) > 1
        else np.full(len(inside), images[0])
    )
    if is_probability and 0 <= scores.min() <= scores.max() <= 1:
        # Beyond the knots these run on to 0 and 1, so that none leaves the range.
        below, above = scores < knots[0], scores > knots[-1]
        mapped[below] *= scores[below] / knots[0]
        mapped[above] = 1 - (1 - images[-1]) * (1 - scores[above]) / (1 - knots[-1])
        return mapped
    slope = np.ptp(images) / np.ptp(knots) if len(knots) > 1 else 1.0
    return mapped + slope * (scores - inside)
