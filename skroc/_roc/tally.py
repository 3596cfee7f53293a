"""The table behind every curve: the negatives and positives at each distinct score."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from skroc._persistence.records import stored_as
from skroc._roc.operating_point import Cuts
from skroc._roc.sorting import sort_with_labels
from skroc._validation.arrays import Array, is_whole, require_counts, rescale_weights
from skroc._validation.messages import counted


@stored_as("tally")
class Tally(NamedTuple):
    """The steps of a ROC curve, from the highest score to the lowest.

    A step holds the scores from `scores` up to `ceilings`. The two are equal
    unless the table was coarsened.
    """

    scores: Array
    ceilings: Array
    negatives: Array
    positives: Array

    @property
    def steps(self) -> Array:
        """The negatives and the positives of each step, at a scale safe to multiply."""
        return rescale_weights(np.stack([self.negatives, self.positives]))

    @property
    def total(self) -> float:
        """The weight of all rows."""
        return float(self.negatives.sum() + self.positives.sum())

    @property
    def has_both_classes(self) -> bool:
        """Whether both classes have some weight, as a ROC curve needs."""
        return bool(self.negatives.any() and self.positives.any())

    def cuts(self, prevalence: float | None = None) -> Cuts:
        """Return the counts at each cut, from flagging nobody to everybody."""
        if prevalence is not None:
            self.require_both_classes("prevalence")
        fp = running_total(self.negatives)
        tp = running_total(self.positives)
        return Cuts(
            fp, tp, n_negative=fp[-1], n_positive=tp[-1], deployed_prevalence=prevalence
        )

    def describe(self) -> str:
        """Say how large each class is."""
        positives = counted(self.positives.sum(), "positive")
        negatives = counted(self.negatives.sum(), "negative")
        return f"{positives}, {negatives}"

    def require_both_classes(self, purpose: str) -> None:
        """Refuse a table with one class."""
        if not self.has_both_classes:
            raise ValueError(
                f"{purpose} needs both classes, but the curve has one class: "
                f"{self.describe()}."
            )

    def require_counts(self, purpose: str) -> None:
        """Refuse a table whose weights do not count rows."""
        hint = " A curve pooled over repeated splits has such weights of its own."
        cuts = self.cuts()
        require_counts(is_whole(cuts.fp) and is_whole(cuts.tp), purpose, hint)

    def scaled(self, factor: float, divisor: float) -> "Tally":
        """Multiply all weights by a ratio, dividing first so that none overflows."""
        if factor == divisor:
            return self
        return self._replace(
            negatives=self.negatives / divisor * factor,
            positives=self.positives / divisor * factor,
        )

    def pooled(self, starts: Array) -> "Tally":
        """Join each run of steps, from one of `starts` to the next, into one."""
        ends = np.append(starts[1:], len(self.scores)) - 1
        return Tally(
            scores=self.scores[ends],
            ceilings=self.ceilings[starts],
            negatives=np.add.reduceat(self.negatives, starts),
            positives=np.add.reduceat(self.positives, starts),
        )


def count_scores(positive: Array, scores: Array, weights: Array | None = None) -> Tally:
    """Sort once, and add up the weight of each class at each distinct score."""
    if weights is None:
        by_row = _sort_unweighted(positive, scores)
    else:
        by_row = _sort_weighted(positive, scores, weights)

    is_new_score = first_of_run(by_row.scores)
    if is_new_score.all():
        return by_row
    with np.errstate(over="ignore"):  # ROCCurve refuses totals that overflow
        return by_row.pooled(np.flatnonzero(is_new_score))


def _sort_unweighted(positive: Array, scores: Array) -> Tally:
    """Return a step for each row, in which ties are not yet pooled."""
    packed = sort_with_labels(scores, positive)
    if packed is None:
        order = np.argsort(scores)[::-1]
        scores = scores[order]
        positive = positive[order]
    else:
        scores = packed.scores()[::-1]
        positive = packed.labels()[::-1]

    positives = positive.astype(np.float64)
    return Tally(scores, scores, negatives=1 - positives, positives=positives)


def _sort_weighted(positive: Array, scores: Array, weights: Array) -> Tally:
    """Return a step for each row with some weight, in which ties are not yet pooled."""
    if not weights.all():
        has_weight = weights > 0
        positive = positive[has_weight]
        scores = scores[has_weight]
        weights = weights[has_weight]

    order = np.argsort(scores)[::-1]
    scores = scores[order]
    weights = weights[order]
    positives = weights * positive[order]
    return Tally(scores, scores, negatives=weights - positives, positives=positives)


def first_of_run(values: Array) -> Array:
    """Mark each value that differs from the one before it."""
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def starts_a_segment(negatives: Array, positives: Array) -> Array:
    """Mark the steps that do not just extend a horizontal or vertical segment."""
    is_horizontal = positives == 0
    is_vertical = negatives == 0
    is_start = np.ones(len(negatives), dtype=bool)
    is_start[1:] = ~(
        (is_horizontal[1:] & is_horizontal[:-1]) | (is_vertical[1:] & is_vertical[:-1])
    )
    return is_start


def running_total(steps: Array) -> Array:
    """Return the cumulative sum along the last axis, with a leading 0."""
    totals = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    np.cumsum(steps, axis=-1, out=totals[..., 1:])
    return totals


def running_share(steps: Array) -> Array:
    """Return the cumulative share, from exactly 0 to exactly 1. NaN if all are 0."""
    totals = running_total(steps)
    with np.errstate(invalid="ignore"):
        totals /= totals[..., -1:].copy()
    return totals


class RankedRows(NamedTuple):
    """Rows with their step on the curve, so that reweighting needs no new sort."""

    steps: Array  # for each row, the step of the curve that it lies on
    negatives: Array
    positives: Array


def rank_rows(
    positive: Array, scores: Array, weights: Array | None, *, only_corners: bool
) -> RankedRows:
    """Sort once, and give each row its step.

    A step is a distinct score, or with `only_corners` a straight segment of the curve.
    """
    order = np.argsort(scores)[::-1]
    is_new_score = first_of_run(scores[order])
    is_positive = positive[order]
    if only_corners:
        sorted_steps = _number_segments(is_new_score, is_positive)
    else:
        sorted_steps = np.cumsum(is_new_score) - 1

    steps = np.empty(len(order), dtype=np.intp)
    steps[order] = sorted_steps

    # One pass counts both classes: negatives in the even bins, positives in the odd.
    n_steps = sorted_steps[-1] + 1
    counts = np.bincount(
        2 * sorted_steps + is_positive,
        weights=None if weights is None else weights[order],
        minlength=2 * n_steps,
    ).astype(np.float64, copy=False)
    return RankedRows(steps, negatives=counts[::2], positives=counts[1::2])


def _number_segments(is_new_score: Array, is_positive: Array) -> Array:
    """Return the straight segment of the curve that each sorted row lies on."""
    if is_new_score.all():  # without ties, the curve turns where the label changes
        return np.cumsum(first_of_run(is_positive)) - 1
    score_index = np.cumsum(is_new_score) - 1
    is_start = starts_a_segment(
        np.bincount(score_index, ~is_positive), np.bincount(score_index, is_positive)
    )
    return (np.cumsum(is_start) - 1)[score_index]


def interpolate(grid: Array, x: Array, y: Array) -> Array:
    """Interpolate a rising curve linearly, taking the top of a vertical segment."""
    right = np.searchsorted(x, grid, "right").clip(1, len(x) - 1)
    left = right - 1
    width = x[right] - x[left]
    fraction = np.divide(grid - x[left], width, out=np.ones(len(grid)), where=width > 0)
    return y[left] + fraction.clip(0, 1) * (y[right] - y[left])


def hull_starts(negatives: Array, positives: Array) -> Array:
    """Return the first step of each segment of the convex hull, as flat indices.

    The hull pools neighbouring steps until their share of positives falls all the
    way, which is isotonic regression (Fawcett and Niculescu-Mizil, 2007). Each row
    of a 2-D input is a separate curve.
    """
    n_steps = negatives.shape[-1]
    negatives = negatives.ravel()
    positives = positives.ravel()

    # Shorten the regression's input: a vertex needs a rise before it and a run after
    # it. Empty steps, which resampling leaves, cannot rule one out.
    is_horizontal = (positives == 0) & (negatives > 0)
    is_vertical = negatives == 0
    may_be_vertex = np.ones(len(negatives), dtype=bool)
    may_be_vertex[1:] = ~(is_horizontal[:-1] | is_vertical[1:])
    may_be_vertex[::n_steps] = True
    starts = np.flatnonzero(may_be_vertex)

    rise = np.add.reduceat(positives, starts)
    size = rise + np.add.reduceat(negatives, starts)
    has_rows = size > 0
    starts = starts[has_rows]
    rise = rise[has_rows]
    size = size[has_rows]

    # Setting each curve below the one before keeps them apart in a single call.
    shares = rise / size - 2 * (starts // n_steps)
    fit = isotonic_regression(shares, weights=size, increasing=False)
    return starts[fit.blocks[:-1]]
