"""Confidence bands on a ROC curve, without assumptions about the scores."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, ndtr

from skroc._roc.curve import ROCCurve, require_count_weights
from skroc._roc.ranking_metric_base import Metric
from skroc._roc.ranking_metrics import AUC
from skroc._roc.tally import interpolate, running_share
from skroc._stats.design import require_two_of_each
from skroc._stats.design_effect import estimate_design_effect
from skroc._stats.influence import evaluate_binary, prepare_test_set, sampling_error
from skroc._stats.intervals import SamplingError, critical_value
from skroc._stats.method_notes import ADJUSTMENT, note
from skroc._stats.result_types import Band, Interval
from skroc._validation.arrays import Array
from skroc._validation.dask import computes_dask
from skroc._validation.options import check_flag, check_proportion
from skroc._validation.scores import check_scores_of_models
from skroc._validation.types import Label

# Points near both ends, where a ROC curve bends most, and evenly between them.
_ENDS = np.geomspace(1e-6, 0.02, 50)
_GRID = np.unique(np.concatenate([np.linspace(0, 1, 501), _ENDS, 1 - _ENDS]))
# A curve with fewer points than this gets a confidence region around each of them.
_FEW_POINTS = 300
# The directions in which a point's confidence region is traced, from left to up.
_ANGLES = np.linspace(0, np.pi / 2, 7)[:, None]
# The mean overshoot of a normal random walk over a boundary, in steps.
_OVERSHOOT = 0.583
# The usual least count for a normal approximation to a binomial one.
_FEW_ROWS = 10


@computes_dask
def band(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    confidence_level: float = 0.95,
    simultaneous: bool = True,
    groups: ArrayLike | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
) -> Band:
    """Compute a confidence band for a ROC curve, from one test set.

    Both rates at a threshold are binomial shares, so each point of the curve has a
    joint confidence region for FPR and TPR. The band is the envelope of these. It uses
    no resampling, and depends on the scores only through their order.

    Parameters
    ----------
    y_true, y_score, confidence_level, groups, pos_label, sample_weight, weight_type
        As in :func:`confidence_interval`.
    simultaneous : bool, default=True
        Whether the band holds the whole curve at once. A pointwise band is narrower,
        and valid for one false positive rate that was chosen beforehand.

    Returns
    -------
    Band

    References
    ----------
    Miller and Siegmund (1982). Maximally selected chi square statistics.

    Examples
    --------
    >>> from skroc import band
    >>> band([0, 0, 1, 0, 1, 1], range(6))
    Band(95% simultaneous, ... points)
    """
    labels, scores = check_scores_of_models(
        y_true, {"y_score": y_score}, pos_label, sample_weight
    )
    predictions, units = prepare_test_set(labels, scores, weight_type, groups)
    is_positive = predictions.labels.is_positive
    auc = evaluate_binary(AUC(), is_positive, predictions.scores[0], units.weights)
    assert auc.curve is not None
    curve = running_share(auc.curve.negatives), running_share(auc.curve.positives)

    # Dependent rows count as fewer, by the design effect of the AUC.
    error = sampling_error(predictions.labels, units.ungrouped(), variance=0.0)
    if units.are_dependent:
        design_effect = estimate_design_effect(units, auc.influence, is_positive)
        error = error.with_design_effect(design_effect)
    level = check_proportion("confidence_level", confidence_level)
    n_negative, n_positive = error.effective_class_sizes(level)
    return band_around([curve], n_negative, n_positive, level, simultaneous)


def band_of_curve(curve: ROCCurve, weight_type: str | None) -> Band:
    """Return the default band of a curve whose rows are independent."""
    require_count_weights(curve, weight_type, "A band")
    n_negative, n_positive = curve.fp[-1], curve.tp[-1]
    require_two_of_each(n_negative, n_positive, "row")
    rates = curve.fpr, curve.tpr
    return band_around([rates], n_negative, n_positive, level=0.95, simultaneous=True)


def widen_to_pointwise_band(
    interval: Interval,
    metric: Metric,
    negatives: Array,
    positives: Array,
    error: SamplingError,
    level: float,
) -> Interval:
    """Widen the interval of one rate at another, if few rows lie beyond the threshold.

    The true threshold may then lie beyond all those rows. No variance shows that, but
    the pointwise band does. `negatives` and `positives` are the curve's steps.
    """
    as_tpr_at_fpr = metric.as_tpr_at_fpr(negatives, positives)
    if as_tpr_at_fpr is None:
        return interval
    x_steps, y_steps, x = as_tpr_at_fpr
    x_size, y_size = error.effective_class_sizes(level)
    if x_steps is not negatives:  # the specificity at a TPR swaps the classes
        x_size, y_size = y_size, x_size
    if x_size * min(x, 1 - x) >= _FEW_ROWS:
        return interval

    note(
        ADJUSTMENT,
        "The intervals include those of the curve's pointwise band.",
    )
    curve = running_share(x_steps), running_share(y_steps)
    pointwise = band_around([curve], x_size, y_size, level, simultaneous=False)
    low = float(np.interp(x, pointwise.fpr, pointwise.low))
    high = float(np.interp(x, pointwise.fpr, pointwise.high))
    return interval._replace(low=min(interval.low, low), high=max(interval.high, high))


def band_around(
    curves: Sequence[tuple[Array, Array]],
    n_negative: float,
    n_positive: float,
    level: float,
    simultaneous: bool,
) -> Band:
    """Return the band of the first curve, widened to cover the others' bands too.

    Each curve is a pair (fpr, tpr). The band is the envelope of a confidence region
    around each point, whose radius in standard errors is z, or more if `simultaneous`.
    """
    check_flag("simultaneous", simultaneous)
    radius = critical_value(level)
    if simultaneous:
        radius = max(radius, _simultaneous_radius(level, n_negative, n_positive))

    centre = interpolate(_GRID, *curves[0])
    lows, highs = [centre], [centre]
    for curve in curves:
        fpr, tpr = _points_along(*curve)
        highs.append(_upper_edge(fpr, tpr, n_negative, n_positive, radius, _GRID))
        # The lower edge is the upper edge of the curve rotated by 180 degrees.
        rotated = 1 - fpr[::-1], 1 - tpr[::-1]
        edge = _upper_edge(*rotated, n_negative, n_positive, radius, 1 - _GRID)
        lows.append(1 - edge)

    low = np.min(lows, axis=0)
    low[-1] = 1.0  # every curve ends at (1, 1)
    return Band(
        fpr=_GRID.copy(),
        tpr=centre,
        low=low,
        high=np.max(highs, axis=0),
        confidence_level=level,
        simultaneous=bool(simultaneous),
    )


def _points_along(fpr: Array, tpr: Array) -> tuple[Array, Array]:
    """Space points by FPR + TPR, so that a block of ties has its share of them."""
    distances = fpr + tpr
    corners = distances if len(distances) < _FEW_POINTS else np.empty(0)
    stops = np.unique(np.concatenate([2 * _GRID[::3], [2], corners]))
    return np.interp(stops, distances, fpr), np.interp(stops, distances, tpr)


def _upper_edge(
    fpr: Array,
    tpr: Array,
    n_negative: float,
    n_positive: float,
    radius: float,
    grid: Array,
) -> Array:
    """Return the upper edge of the regions around the points, at each FPR of `grid`.

    For each angle a, the curve is moved left by radius * cos(a) standard errors, and up
    by radius * sin(a). The edge is the highest of these curves.
    """
    left = 1 - _jeffreys_upper_limit(1 - fpr, n_negative, radius * np.cos(_ANGLES))
    left = np.maximum.accumulate(left, axis=1)  # interpolation needs rising rates
    up = _jeffreys_upper_limit(tpr, n_positive, radius * np.sin(_ANGLES))
    moved = [interpolate(grid, x, y) for x, y in zip(left, up, strict=True)]
    return np.max(moved, axis=0)


def _jeffreys_upper_limit(rates: Array, n_rows: float, z: Array) -> Array:
    """Return Jeffreys's upper limit of binomial shares, with a row for each z.

    It is the ndtr(z) quantile of Beta(hits + 1/2, misses + 1/2), or 1 if there are no
    misses (Brown, Cai and DasGupta, 2001).
    """
    # The quantile is slow, and a curve's rates repeat along its steps.
    distinct, inverse = np.unique(rates.clip(0, 1), return_inverse=True)
    hits = distinct * n_rows
    limits = betaincinv(hits + 0.5, n_rows - hits + 0.5, ndtr(z))
    return np.where(distinct == 1, 1.0, limits)[:, inverse]


def _simultaneous_radius(level: float, n_negative: float, n_positive: float) -> float:
    """Return the z that the largest standardised error along the curve stays below.

    For a standardised Brownian bridge B over a stretch of length 2L on the logit scale,
    Miller and Siegmund (1982) give the approximation

        P(max |B| > z) = pdf(z) * ((z - 1/z) * 2L + 4/z)

    Here L = log(1 + sqrt(n0 * n1)). A curve moves a row at a time, and so crosses less
    often. Siegmund's (1985) correction for that multiplies 2L by the mean of
    exp(-0.583 * z * step), where a step is one row's move, in standard errors.
    """
    size = 1 / (1 / n_negative + 1 / n_positive)
    half_length = math.log(1 + math.sqrt(n_negative * n_positive))
    shares = expit(np.linspace(-half_length, half_length, 101))
    step = 1 / np.sqrt(size * shares * (1 - shares))  # one row, in standard errors

    def excess_risk(z: float) -> float:
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        length = 2 * half_length * np.exp(-_OVERSHOOT * z * step).mean()
        return density * ((z - 1 / z) * length + 4 / z) - (1 - level)

    if excess_risk(1.0) > 0:
        return float(brentq(excess_risk, 1.0, 40))
    return 1.5  # at a level near 0, the approximation has no root
