"""Confidence bands on a ROC curve, without assumptions about the scores."""

from __future__ import annotations  # keeps ArrayLike short in help()

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, ndtr

from skroc._costs.predictions import Predictions
from skroc._roc.curve import ROCCurve, require_counted
from skroc._roc.metric import Metric
from skroc._roc.ranking_metrics import AUC
from skroc._roc.tally import interpolate, running_share
from skroc._stats.design import require_two_of_each
from skroc._stats.design_effect import design_effect_of
from skroc._stats.influence import evaluate_binary, sampling_error, weighted_test_set
from skroc._stats.intervals import SamplingError, critical_value
from skroc._stats.method_notes import ADJUSTMENT, note
from skroc._stats.result_types import Band, Interval
from skroc._validation.arrays import Array
from skroc._validation.dask import computes_dask
from skroc._validation.options import check_flag, check_share
from skroc._validation.scores import check_scores_of_models

# Points near both ends, where a ROC curve bends most, and evenly between them.
_ENDS = np.geomspace(1e-6, 0.02, 50)
_GRID = np.unique(np.concatenate([np.linspace(0, 1, 501), _ENDS, 1 - _ENDS]))
# The mean overshoot of a normal random walk over a boundary, in steps.
_OVERSHOOT = 0.583
# The usual least count for a normal approximation to a binomial one.
_FEW_ROWS = 10
_ANGLES = np.linspace(0, np.pi / 2, 7)[:, None]


@computes_dask
def band(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    confidence_level: float = 0.95,
    simultaneous: bool = True,
    groups: ArrayLike | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
) -> Band:
    """Bound a model's true ROC curve, from one test set.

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
    predictions = Predictions(labels=labels, scores=scores)
    predictions, units = weighted_test_set(predictions, weight_type, groups)
    is_positive = predictions.labels.is_positive
    auc = evaluate_binary(AUC(), is_positive, predictions.scores[0], units.weights)
    ranked = auc.curve
    assert ranked is not None
    spread = sampling_error(predictions.labels, units.apart(), 0.0)
    if units.are_dependent:
        spread = spread.widened(design_effect_of(units, auc.influence, is_positive))
    sizes = spread.trials(check_share("confidence_level", confidence_level))
    curve = running_share(ranked.negatives), running_share(ranked.positives)
    return band_around([curve], *sizes, confidence_level, simultaneous)


def band_of_curve(curve: ROCCurve, weight_type: str | None) -> Band:
    """Return the default band of a curve whose rows are independent."""
    require_counted(curve, weight_type, "A band")
    require_two_of_each(curve.fp[-1], curve.tp[-1], "row")
    return band_around([(curve.fpr, curve.tpr)], curve.fp[-1], curve.tp[-1], 0.95, True)


def with_order_statistics(
    interval: Interval,
    metric: Metric,
    steps: Sequence[Array],
    spread: SamplingError,
    level: float,
) -> Interval:
    """Widen the interval of one rate at another, where few rows place the threshold.

    No variance shows that it may lie beyond them all, which the pointwise band does.
    """
    if (found := metric.as_height(steps[0], steps[1])) is None:
        return interval
    (negatives, positives, fpr), sizes = found, spread.trials(level)
    n_negative, n_positive = sizes if negatives is steps[0] else sizes[::-1]
    if n_negative * min(fpr, 1 - fpr) >= _FEW_ROWS:
        return interval
    note(
        ADJUSTMENT,
        f"Where fewer than {_FEW_ROWS} rows place the threshold, the limits take in "
        "the curve's pointwise band.",
    )
    curve = running_share(negatives), running_share(positives)
    band = band_around([curve], n_negative, n_positive, level, False)
    low, high = (
        float(np.interp(fpr, band.fpr, edge)) for edge in (band.low, band.high)
    )
    return interval._replace(low=min(interval.low, low), high=max(interval.high, high))


def band_around(
    curves: Sequence[tuple[Array, Array]],
    n_negative: float,
    n_positive: float,
    confidence_level: float,
    simultaneous: bool,
) -> Band:
    """Return the band of the first curve, widened to take in those of the others."""
    level = check_share("confidence_level", confidence_level)
    check_flag("simultaneous", simultaneous)
    radius = critical_value(level)
    if simultaneous:
        radius = max(radius, _simultaneous_radius(level, n_negative, n_positive))
    lows, highs = [], []
    for fpr, tpr in curves:
        # Points along the path, so that a block of ties has its share of them.
        path = fpr + tpr
        stops = np.concatenate([2 * _GRID[::3], [2], path if len(path) < 300 else []])
        f, t = (np.interp(np.unique(stops), path, rate) for rate in (fpr, tpr))
        highs.append(_outline(f, t, n_negative, n_positive, radius, _GRID))
        # The lower edge is the upper edge of the curve turned by half a circle.
        turned = 1 - f[::-1], 1 - t[::-1], n_negative, n_positive
        lows.append(1 - _outline(*turned, radius, 1 - _GRID))
    centre = interpolate(_GRID, *curves[0])
    low, high = np.min([centre, *lows], axis=0), np.max([centre, *highs], axis=0)
    low[-1] = 1.0  # every curve ends there
    return Band(_GRID.copy(), centre, low, high, level, bool(simultaneous))


def _outline(
    fpr: Array,
    tpr: Array,
    n_negative: float,
    n_positive: float,
    radius: float,
    grid: Array,
) -> Array:
    """Return the upper edge of the regions around the points, at each of `grid`."""
    left = 1 - _upper_limit(1 - fpr, n_negative, radius * np.cos(_ANGLES))
    up = _upper_limit(tpr, n_positive, radius * np.sin(_ANGLES))
    shifted = zip(np.maximum.accumulate(left, axis=1), up, strict=True)
    return np.max([interpolate(grid, f, t) for f, t in shifted], axis=0)


def _upper_limit(rate: Array, n_rows: float, z: Array) -> Array:
    """Return Jeffreys's upper limit of a binomial share, z standard errors out."""
    distinct, place = np.unique(rate.clip(0, 1), return_inverse=True)
    hits = distinct * n_rows
    limits = betaincinv(hits + 0.5, n_rows - hits + 0.5, ndtr(z))
    return np.where(distinct == 1, 1.0, limits)[:, place]


def _simultaneous_radius(level: float, n_negative: float, n_positive: float) -> float:
    """Return the level that the largest standardised error stays below.

    This is Miller and Siegmund's approximation for a standardised Brownian bridge,
    with Siegmund's correction for a path that moves a row at a time.
    """
    size = 1 / (1 / n_negative + 1 / n_positive)
    reach = math.log(1 + math.sqrt(n_negative * n_positive))
    shares = expit(np.linspace(-reach, reach, 101))
    step = 1 / np.sqrt(size * shares * (1 - shares))  # one row, in standard errors

    def excess(z: float) -> float:
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        span = 2 * reach * np.exp(-_OVERSHOOT * z * step).mean()
        return density * ((z - 1 / z) * span + 4 / z) - (1 - level)

    return float(brentq(excess, 1.0, 40)) if excess(1.0) > 0 else 1.5
