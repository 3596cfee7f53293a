"""The one table under everything: negatives and positives at each distinct score."""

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
        """Whether there is a curve to speak of."""
        return bool(self.negatives.any() and self.positives.any())

    def cuts(self, prevalence: float | None = None) -> Cuts:
        """Return the counts at each cut, from flagging nobody to everybody."""
        if prevalence is not None:
            self.require_both_classes("prevalence")
        fp, tp = running_total(self.negatives), running_total(self.positives)
        return Cuts(fp, tp, fp[-1], tp[-1], prevalence)

    def describe(self) -> str:
        """Say how large each class is."""
        positives, negatives = self.positives.sum(), self.negatives.sum()
        return f"{counted(positives, 'positive')}, {counted(negatives, 'negative')}"

    def require_both_classes(self, purpose: str) -> None:
        """Refuse a table with one class."""
        if not self.has_both_classes:
            raise ValueError(
                f"{purpose} needs both classes, but the curve has one class: "
                f"{self.describe()}."
            )

    def require_counts(self, purpose: str) -> None:
        """Refuse a table whose weights do not count rows."""
        pooled = " A curve pooled over repeated splits has such weights of its own."
        cuts = self.cuts()
        require_counts(is_whole(cuts.fp) and is_whole(cuts.tp), purpose, pooled)

    def scaled(self, factor: float, divisor: float) -> "Tally":
        """Multiply all weights by a ratio, dividing first so that none overflows."""
        if factor == divisor:
            return self
        negatives, positives = (side / divisor * factor for side in self[2:])
        return self._replace(negatives=negatives, positives=positives)

    def pooled(self, starts: Array) -> "Tally":
        """Join each run of steps, from one of `starts` to the next, into one."""
        ends = np.append(starts[1:], len(self.scores)) - 1
        return Tally(
            self.scores[ends],
            self.ceilings[starts],
            np.add.reduceat(self.negatives, starts),
            np.add.reduceat(self.positives, starts),
        )


def count_scores(positive: Array, scores: Array, weights: Array | None = None) -> Tally:
    """Sort once, and add up the weight of each class at each distinct score."""
    if weights is not None and not weights.all():
        kept = weights > 0
        positive, scores, weights = positive[kept], scores[kept], weights[kept]
    packed = sort_with_labels(scores, positive) if weights is None else None
    if packed is not None:
        ordered, is_positive = packed.scores()[::-1], packed.labels()[::-1]
    else:
        order = np.argsort(scores)[::-1]
        ordered, is_positive = scores[order], positive[order]
        weights = None if weights is None else weights[order]
    if weights is None:
        positives = is_positive.astype(np.float64)
        negatives = 1 - positives
    else:
        positives = weights * is_positive
        negatives = weights - positives
    is_first = first_of_run(ordered)
    if is_first.all():
        return Tally(ordered, ordered, negatives, positives)
    with np.errstate(over="ignore"):  # ROCCurve refuses totals that overflow
        return Tally(ordered, ordered, negatives, positives).pooled(
            np.flatnonzero(is_first)
        )


def first_of_run(values: Array) -> Array:
    """Mark each value that differs from the one before it."""
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def starts_a_side(negatives: Array, positives: Array) -> Array:
    """Mark the steps that do not just prolong a flat or upright side of the curve."""
    flat, upright = positives == 0, negatives == 0
    is_start = np.ones(len(flat), dtype=bool)
    is_start[1:] = ~((flat[1:] & flat[:-1]) | (upright[1:] & upright[:-1]))
    return is_start


def running_total(steps: Array) -> Array:
    """Add up along the last axis, starting from 0."""
    totals = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    np.cumsum(steps, axis=-1, out=totals[..., 1:])
    return totals


def running_share(steps: Array) -> Array:
    """Rise from exactly 0 to exactly 1, or be NaN if there is nothing to add up."""
    totals = running_total(steps)
    with np.errstate(invalid="ignore"):
        totals /= totals[..., -1:].copy()
    return totals


class RankedRows(NamedTuple):
    """Rows with their place on the curve, so that they can be reweighted unsorted."""

    steps: Array  # for each row, the step of the curve that it lies on
    negatives: Array
    positives: Array


def rank_rows(
    positive: Array, scores: Array, weights: Array | None, by_side: bool = True
) -> RankedRows:
    """Sort once, and number the curve's straight sides, or else its distinct scores."""
    order = np.argsort(scores)[::-1]
    is_first = first_of_run(scores[order])
    is_positive = positive[order]
    if not by_side:
        ordered_steps = np.cumsum(is_first) - 1
    elif is_first.all():
        ordered_steps = np.cumsum(first_of_run(is_positive)) - 1
    else:
        ties = np.cumsum(is_first) - 1
        sides = starts_a_side(
            np.bincount(ties, ~is_positive), np.bincount(ties, is_positive)
        )
        ordered_steps = (np.cumsum(sides) - 1)[ties]
    steps = np.empty(len(order), dtype=np.intp)
    steps[order] = ordered_steps
    counts = np.bincount(
        2 * ordered_steps + is_positive,
        None if weights is None else weights[order],
        minlength=2 * ordered_steps[-1] + 2,
    ).astype(np.float64, copy=False)
    return RankedRows(steps, counts[::2], counts[1::2])


def interpolate(grid: Array, x: Array, y: Array) -> Array:
    """Follow a rising curve's straight sides, taking the top of an upright one."""
    after = np.searchsorted(x, grid, "right").clip(1, len(x) - 1)
    width = x[after] - x[after - 1]
    way = np.divide(grid - x[after - 1], width, out=np.ones(len(grid)), where=width > 0)
    return y[after - 1] + way.clip(0, 1) * (y[after] - y[after - 1])


def hull_starts(negatives: Array, positives: Array) -> Array:
    """Return the first step of each side of the hull, as flat indices.

    The hull pools neighbouring steps until their share of positives falls all the
    way, which is isotonic regression. Each row of a 2-D input is its own curve.
    """
    n_steps = negatives.shape[-1]
    negatives, positives = negatives.ravel(), positives.ravel()
    # A vertex needs a rise before it and a run after it. Empty steps, which
    # resampling leaves, cannot rule one out.
    only_flat, only_upright = (positives == 0) & (negatives > 0), negatives == 0
    is_start = np.ones(len(negatives), dtype=bool)
    is_start[1:] = ~(only_flat[:-1] | only_upright[1:])
    is_start[::n_steps] = True
    starts = np.flatnonzero(is_start)
    rise = np.add.reduceat(positives, starts)
    size = rise + np.add.reduceat(negatives, starts)
    starts, rise, size = starts[size > 0], rise[size > 0], size[size > 0]
    # Setting each curve below the one before keeps them apart in a single call.
    shares = rise / size - 2 * (starts // n_steps)
    fit = isotonic_regression(shares, weights=size, increasing=False)
    return starts[fit.blocks[:-1]]
