"""Four ways to average ROC curves, and the folds' standard deviation about each.

Vertical and threshold averaging are Fawcett's (2006), and diagonal averaging that of
Chen and Samuelson (2014). Pooling makes one curve of all the folds' rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skroc._cv.held_out import HeldOut
from skroc._roc.curve import ROCCurve, curve_against_rest, curve_from_tally, with_sign
from skroc._roc.ranking_metrics import auc
from skroc._roc.tally import (
    Tally,
    first_of_run,
    interpolate,
    running_share,
    starts_a_segment,
)
from skroc._validation.arrays import Array, apply_sign
from skroc._validation.messages import warn

METHODS = ("vertical", "threshold", "pooled", "diagonal")
# These read every fold at the same threshold, so the scores must be on one scale.
SHARED_THRESHOLD_METHODS = ("threshold", "pooled")


class Average(NamedTuple):
    """An averaged curve, with the standard deviation of the folds at each point."""

    fpr: Array
    tpr: Array
    fpr_std: Array
    tpr_std: Array
    thresholds: Array | None = None


def average_folds(
    held_out: HeldOut, signs: list[int | None], method: str
) -> tuple[Average, list[ROCCurve | None], Array]:
    """Return one class's average, with each fold's curve and AUC.

    `signs` has that of each fold's scores, or None for a fold that gave none.
    """
    tallies = [fold.tally() for fold in held_out.folds()]
    scored = {index: sign for index, sign in enumerate(signs) if sign is not None}
    curves: list[ROCCurve | None] = [None] * len(signs)
    aucs = np.full(len(signs), np.nan)
    for (index, sign), tally in zip(scored.items(), tallies, strict=True):
        curves[index] = with_sign(_labelled_curve(held_out, tally), sign)
        if tally.has_both_classes:
            aucs[index] = auc(*tally.steps)

    mean = _average(tallies, method)
    if mean.thresholds is not None:  # which needs all the folds to have one sign
        shared_sign = next(iter(scored.values()))
        mean = mean._replace(thresholds=apply_sign(mean.thresholds, shared_sign))
    return mean, curves, aucs


def _labelled_curve(held_out: HeldOut, tally: Tally) -> ROCCurve:
    assert held_out.positive is not None
    label = held_out.classes[held_out.positive]
    counts_rows = held_out.weights is None
    if len(held_out.classes) > 2:
        return curve_against_rest(tally, label, counts_rows=counts_rows)
    return curve_from_tally(tally, held_out.classes, label, counts_rows=counts_rows)


def warn_of_one_class_folds(n_lacking: int, n_folds: int, method: str) -> None:
    """Say what becomes of folds whose test rows lack a class."""
    treatment = "still count in the rates that they have"
    if 2 * n_lacking > n_folds:
        treatment += (
            ". With folds this small, as in leave-one-out, the pooled curve has a "
            "downward bias that can be severe, since each model sees fewer rows of "
            "the very class that it is tested on"
        )
    if method not in SHARED_THRESHOLD_METHODS:
        treatment = "are left out of the average"
    warn(
        f"{n_lacking} of {n_folds} folds hold only one class of a curve's two. They "
        f"are NaN in fold_aucs_, and {treatment}. Stratified folds avoid this.",
        UndefinedMetricWarning,
    )


def _average(curves: Sequence[Tally], method: str) -> Average:
    """Average the folds' curves."""
    has_negatives = any(curve.negatives.any() for curve in curves)
    has_positives = any(curve.positives.any() for curve in curves)
    if not (has_negatives and has_positives):
        raise ValueError(
            f"The test rows of all {len(curves)} folds hold only one class: there are "
            f"0 {'positives' if has_negatives else 'negatives'}. Use stratified folds."
        )
    if method in SHARED_THRESHOLD_METHODS:
        return _at_shared_thresholds(curves, pooled=method == "pooled")
    paths = [_corners(curve) for curve in curves if curve.has_both_classes]
    if not paths:
        raise ValueError(
            f"None of the {len(curves)} folds holds both classes, so "
            f"method={method!r} has no curves to average. Use larger, stratified "
            "folds. method='pooled' works on these, but is biased downward."
        )
    return _vertical(paths) if method == "vertical" else _diagonal(paths)


def average_classes(
    averages: Sequence[tuple[Array, Array]], curves: Sequence[Sequence[Tally]]
) -> Average:
    """Macro-average the classes' curves vertically, with the spread over the folds."""
    macro = _vertical(averages)
    is_bottom = np.append(macro.fpr[1:] == macro.fpr[:-1], False)
    moments = _Moments()
    for fold in zip(*curves, strict=True):
        if all(curve.has_both_classes for curve in fold):
            of_fold = _vertical([_corners(curve) for curve in fold])
            top = interpolate(macro.fpr, of_fold.fpr, of_fold.tpr)
            bottom = -interpolate(-macro.fpr, -of_fold.fpr[::-1], -of_fold.tpr[::-1])
            moments.add(np.where(is_bottom, bottom, top))
    std = moments.result()[1] if moments.count else np.full(len(macro.fpr), np.nan)
    return macro._replace(tpr_std=std)


def _corners(curve: Tally) -> tuple[Array, Array]:
    """Return the rates at the points where the curve may turn."""
    negatives = curve.negatives
    positives = curve.positives
    is_corner = np.append(starts_a_segment(negatives, positives), True)
    return running_share(negatives)[is_corner], running_share(positives)[is_corner]


class _Moments:
    """A running mean and spread, about the first values so that little cancels."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, values: Array) -> None:
        if not self.count:
            self.origin = values.copy()
            self.total, self.squares = np.zeros((2, len(values)))
        offsets = values - self.origin
        self.total += offsets
        offsets *= offsets
        self.squares += offsets
        self.count += 1

    def result(self) -> tuple[Array, Array]:
        shift = self.total / self.count
        variance = self.squares / self.count - shift**2
        return self.origin + shift, np.sqrt(variance.clip(0))


def _vertical(paths: Sequence[tuple[Array, Array]]) -> Average:
    """Average at every fold's breakpoints, keeping both ends of each vertical step."""
    grid = np.unique(np.concatenate([fpr for fpr, _ in paths]))
    bottoms = _Moments()
    tops = _Moments()
    for fpr, tpr in paths:
        values = np.interp(grid, fpr, tpr)
        is_first = first_of_run(fpr)
        on_grid = np.searchsorted(grid, fpr[is_first])
        values[on_grid] = tpr[np.append(is_first[1:], True)]
        tops.add(values)
        values[on_grid] = tpr[is_first]
        bottoms.add(values)
    bottom_mean, bottom_std = bottoms.result()
    top_mean, top_std = tops.result()
    mean = np.column_stack([bottom_mean, top_mean]).ravel()
    std = np.column_stack([bottom_std, top_std]).ravel()
    fpr = np.repeat(grid, 2)
    is_new = first_of_run(fpr) | first_of_run(mean)
    return Average(
        fpr[is_new], _monotone(mean[is_new]), np.zeros(is_new.sum()), std[is_new]
    )


def _diagonal(paths: Sequence[tuple[Array, Array]]) -> Average:
    """Average where each line FPR + TPR = constant meets the curves."""
    grid = np.unique(np.concatenate([fpr + tpr for fpr, tpr in paths]))
    moments = _Moments()
    for fpr, tpr in paths:
        moments.add(np.interp(grid, fpr + tpr, tpr))
    mean, std = moments.result()
    return Average(_monotone(grid - mean), _monotone(mean), std, std.copy())


def _monotone(rates: Array) -> Array:
    """Undo the last-digit wobble that sums leave in a rate."""
    rates = np.maximum.accumulate(rates.clip(0, 1))
    rates[-1] = 1
    return rates


def _at_shared_thresholds(tallies: Sequence[Tally], pooled: bool) -> Average:
    """Lower one threshold through all folds' scores, updating one fold at a time."""
    scores = np.concatenate([tally.scores for tally in tallies])
    order = np.argsort(scores)[::-1]
    scores = scores[order]
    is_last = np.append(first_of_run(scores)[1:], True)
    fpr, fpr_std = _sweep(
        [tally.negatives for tally in tallies], order, is_last, pooled
    )
    tpr, tpr_std = _sweep(
        [tally.positives for tally in tallies], order, is_last, pooled
    )
    return Average(
        fpr, tpr, fpr_std, tpr_std, np.concatenate([[np.inf], scores[is_last]])
    )


def _sweep(
    steps: Sequence[Array], order: Array, is_last: Array, pooled: bool
) -> tuple[Array, Array]:
    """Return one rate and its spread at each threshold, over the folds that have it."""
    n_folds = sum(bool(fold.any()) for fold in steps)
    rates = [
        running_share(fold) if fold.any() else np.zeros(len(fold) + 1) for fold in steps
    ]
    change = np.concatenate([np.diff(rate) for rate in rates])[order]
    middle = np.concatenate([rate[1:] + rate[:-1] for rate in rates])[order]
    mean = running_share(change)
    # Welford's update of the sum of squares, for one fold's rate moving by `change`.
    squares = np.cumsum(change * (middle - mean[1:] - mean[:-1]))
    rounding = 1e-13 * np.maximum.accumulate(np.abs(squares))
    std = np.sqrt(np.where(squares > rounding, squares, 0)[is_last] / n_folds)
    std[-1] = 0
    if pooled:
        mean = running_share(np.concatenate(steps)[order])
    return np.append(0, mean[1:][is_last]), np.append(0, std)
