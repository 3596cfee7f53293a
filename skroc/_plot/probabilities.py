"""Displays of probabilities: the reliability curve and the decision curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    GREY,
    INK,
    Axes,
    ColorType,
    LineStyleType,
    draw_legend,
    escape_text,
    find_artists,
    label_axes,
    next_line_style,
    shade_between,
)
from skroc._roc.confusion_measures import net_benefit
from skroc._roc.cost_curves import require_greater_is_positive
from skroc._roc.curve import ROCCurve, require_count_weights, tally_of
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally, running_total
from skroc._stats.design import Units
from skroc._stats.score_solver import score_limits_of_counts
from skroc._validation.arrays import Array, check_weight_type, check_weights, count_rows
from skroc._validation.options import check_prevalence, check_proportion
from skroc._validation.scores import check_risks, check_thresholds

_N_BAND_DRAWS = 1000
_MAX_BAND_BINS = 1000
_N_HISTOGRAM_BINS = 50
_HISTOGRAM_HEIGHT = 0.2  # as a share of the axes, at whose foot it lies
_IDEAL_GID = "skroc-ideal"
_TREAT_ALL_GID = "skroc-all"

_Display = TypeVar("_Display", bound="ReliabilityDisplay | NetBenefitDisplay")


@dataclass(eq=False, repr=False, kw_only=True)
class ReliabilityDisplay(CurveDisplay):
    """The observed rate at each risk, by isotonic regression, which needs no bins.

    The band is where the curve would lie at each risk if the risks were right. So it
    follows the diagonal, and a curve that leaves it for long is evidence against them.
    Below are the risks of the positives, upward, and of the negatives, downward.

    Parameters
    ----------
    curve : ROCCurve
        That of risks, from 0 to 1.
    confidence_level : float or None, default=0.95
        That of the band, which takes the rows to be independent. None leaves it out.
    weight_type : {"counts", "sampling"}, optional
        How weights are read for the band. A curve alone allows only ``"counts"``.
    prevalence : float, optional
        The share of positives that the risks are for, if the rows were sampled by
        class. There is then no band.
    name : str, optional
        The legend's name for the model.
    color, linestyle : optional
        By default, a look that is not yet used on the axes.

    Attributes
    ----------
    risks, observed : ndarray
        Each distinct risk, rising, and the fitted rate at it.
    ax_, figure_
        Where it was drawn.

    References
    ----------
    Dimitriadis, Gneiting and Jordan (2021). Stable reliability diagrams for
    probabilistic classifiers.

    Examples
    --------
    >>> from skroc import ReliabilityDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = ReliabilityDisplay.from_predictions(y_true, y_score)
    >>> display.observed.round(2)
    array([0.  , 0.  , 0.  , 0.  , 0.67, 0.67, 0.67, 1.  , 1.  , 1.  ])
    """

    confidence_level: float | None = 0.95
    weight_type: str | None = None
    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None
    linestyle: LineStyleType | None = None
    _effective_size: float | None = field(default=None, init=False)

    _needs_probabilities = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_options(self)

        tally = tally_of(self.curve)
        negatives, positives = tally.steps[:, ::-1]
        prevalence = check_prevalence(self.prevalence)
        if prevalence is not None:
            tally.require_both_classes("prevalence")
            negatives = negatives * (1 - prevalence) / negatives.sum()
            positives = positives * prevalence / positives.sum()
        sizes = negatives + positives
        self.risks = tally.scores[::-1].astype(float)
        self.observed = isotonic_regression(positives / sizes, weights=sizes).x

    @classmethod
    def from_predictions(  # type: ignore[override]
        cls, y_true: ArrayLike, y_prob: ArrayLike, **options: Any
    ) -> Self:
        """Draw labelled risks, as :meth:`ROCDisplay.from_predictions` does scores."""
        return super().from_predictions(y_true, y_prob, **options)

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None,
        options: Mapping[str, Any],
    ) -> Self:
        return _with_effective_size(cls(curve, **options), y, weights)

    def _draw(self, ax: Axes) -> None:
        style = next_line_style(ax, self.color, self.linestyle)
        is_first = not find_artists(ax, _IDEAL_GID)
        # A rare outcome's risks fill only a corner of the square.
        right = min(1.0, max(1.1 * self.risks[-1], 0.01))
        top = max(right, self.observed[-1])
        if is_first:
            ax.plot([0, 1], [0, 1], ":", color=GREY, label="ideal", gid=_IDEAL_GID)
        else:
            right, top = np.fmax([right, top], ax.viewLim.max / 1.02)

        rises = np.diff(self.observed) > 0
        is_corner = np.r_[True, rises] | np.r_[rises, True]
        ax.plot(
            self.risks[is_corner],
            self.observed[is_corner],
            marker="o" if len(self.risks) <= 20 else "",  # grades have no in-between
            label=_model_label(self.name),
            **style,
        )
        level = self.confidence_level
        if level is not None and self.prevalence is None:
            risks, low, high = _consistency_band(_tally_of_rows(self), level)
            label = f"{100 * level:g}% band under perfect calibration"
            shade_between(ax, risks, low, high, style["color"], label)
        self._draw_histograms(ax, style["color"], right, is_first)

        ticks = ax.xaxis.get_major_locator().tick_values(0, top)
        ax.set_yticks(ticks[(ticks >= 0) & (ticks <= 1.02 * top)])
        ax.set_xlim(-0.02 * right, 1.02 * right)
        depth = _HISTOGRAM_HEIGHT / (1 - _HISTOGRAM_HEIGHT) + 0.04
        ax.set_ylim(-top * depth, 1.02 * top)
        label_axes(ax, "Predicted risk", "Observed rate")
        draw_legend(ax, "upper left")

    def _draw_histograms(
        self, ax: Axes, color: ColorType, right: float, is_first: bool
    ) -> None:
        """Draw the risks of the negatives downward, and of the positives upward."""
        edges = np.linspace(0, right, _N_HISTOGRAM_BINS + 1)
        baseline = _HISTOGRAM_HEIGHT / 2
        style = {"transform": ax.get_xaxis_transform(), "color": color, "alpha": 0.6}
        ax.plot([0, 1], [baseline] * 2, color="white", lw=1, transform=ax.transAxes)

        negatives, positives = tally_of(self.curve).steps[:, ::-1]
        sides = [("negatives", negatives, -1), ("positives", positives, 1)]
        for label, weights, sign in sides:
            counts, _ = np.histogram(self.risks, edges, weights=weights)
            heights = baseline + sign * 0.85 * baseline * counts / (counts.max() or 1)
            ax.stairs(heights, edges, baseline=baseline, fill=is_first, **style)
            if is_first:
                ax.text(
                    -0.01,
                    baseline + sign * baseline / 2,
                    label,
                    transform=ax.transAxes,
                    ha="right",
                    va="center",
                    fontsize="small",
                )


def _consistency_band(tally: Tally, level: float) -> tuple[Array, Array, Array]:
    """Return some risks, and the limits of the curve at each if the risks are right.

    Outcomes are drawn as y ~ Bernoulli(risk), and the limits are pointwise quantiles
    of their isotonic fits (Dimitriadis, Gneiting and Jordan, 2021). For speed, the rows
    are binned first, and each bin's positives are one binomial draw.
    """
    counts, mean_risks = _bin_risks(tally)
    rng = np.random.default_rng(0)
    draws = rng.binomial(counts, mean_risks, (_N_BAND_DRAWS, len(counts)))
    fits = [isotonic_regression(draw / counts, weights=counts).x for draw in draws]
    low, high = np.quantile(fits, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return mean_risks, low, high


def _bin_risks(tally: Tally) -> tuple[Array, Array]:
    """Return the whole rows and the mean risk of bins narrow in both risk and rank."""
    risks = tally.scores[::-1]
    sizes = (tally.negatives + tally.positives)[::-1]
    cumulative_rows = running_total(sizes)
    cumulative_risk = running_total(sizes * risks)

    by_rank = np.linspace(0, len(risks), _MAX_BAND_BINS // 2).astype(np.intp)
    by_risk = risks.searchsorted(np.linspace(0, risks[-1], _MAX_BAND_BINS // 2))
    n_rows = max(np.floor(cumulative_rows[-1]), 1)
    edges = np.unique(cumulative_rows[np.r_[by_rank, by_risk]].round().clip(0, n_rows))

    counts = np.diff(edges).astype(np.int64)
    risk_sums = np.diff(np.interp(edges, cumulative_rows, cumulative_risk))
    return counts, (risk_sums / counts).clip(0, 1)


class NetBenefitDisplay(CurveDisplay):
    """A model's net benefit at each risk, beside treating everybody and nobody.

    At risk t, rows with a risk of t or more are flagged. With tp and fp as shares of
    all rows, the net benefit is tp - fp t / (1 - t).

    Parameters
    ----------
    curve : ROCCurve
        That of risks, from 0 to 1.
    thresholds : array-like, optional
        Risks from 0 to below 1. By default, 0.01 to 0.99.
    prevalence : float, optional
        The share of positives in use. The risks themselves are taken as they are.
    confidence_level : float, optional
        Shade each threshold's own score interval, as :func:`risk_report` gives it.
    weight_type : {"counts", "sampling"}, optional
        How weights are read for those. A curve alone allows only ``"counts"``.
    name : str, optional
        The legend's name for the model.
    color, linestyle : optional
        By default, a look that is not yet used on the axes.

    Attributes
    ----------
    thresholds, net_benefit : ndarray
        The numbers that are drawn.
    ax_, figure_
        Where it was drawn.

    References
    ----------
    Vickers and Elkin (2006). Decision curve analysis.

    Examples
    --------
    >>> from skroc import NetBenefitDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = NetBenefitDisplay.from_predictions(
    ...     y_true, y_score, thresholds=[0.2, 0.5]
    ... )
    >>> display.net_benefit
    array([0.425, 0.3  ])
    """

    _needs_probabilities = True

    def __init__(
        self,
        curve: ROCCurve,
        *,
        thresholds: ArrayLike | None = None,
        prevalence: float | None = None,
        confidence_level: float | None = None,
        weight_type: str | None = None,
        name: str | None = None,
        color: ColorType | None = None,
        linestyle: LineStyleType | None = None,
    ) -> None:
        super().__init__(curve)
        self.prevalence = prevalence
        self.confidence_level = confidence_level
        self.weight_type = weight_type
        self.name = name
        self.color = color
        self.linestyle = linestyle
        self._effective_size: float | None = None
        _check_options(self)

        if thresholds is None:
            thresholds = np.arange(1, 100) / 100
        self.thresholds = np.array(check_thresholds(thresholds))
        rates = self.curve.table(
            thresholds=self.thresholds, measures=["tpr", "fpr"], prevalence=prevalence
        )
        self._tpr = rates["tpr"]
        self._fpr = rates["fpr"]
        self.net_benefit = self._net_benefit_at(self._tpr, self._fpr)

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None,
        options: Mapping[str, Any],
    ) -> Self:
        return _with_effective_size(cls(curve, **options), y, weights)

    def _net_benefit_at(self, tpr: Array | float, fpr: Array | float) -> Array:
        """Return p TPR - (1 - p) FPR t / (1 - t) (Vickers and Elkin, 2006)."""
        p = self.prevalence or self.curve.prevalence
        return p * tpr - (1 - p) * fpr * self.thresholds / (1 - self.thresholds)

    def _score_intervals(self, level: float) -> Array:
        """Return the lower and the upper limits, from each threshold's 2 x 2 table."""

        def of_counts(risk: float, tp: Array, fp: Array, fn: Any, tn: Any) -> Array:
            cuts = Cuts(fp, tp, fp + tn, tp + fn, self.prevalence)
            return net_benefit(risk).formula(*cuts.shares())

        tally = _tally_of_rows(self)
        class_sizes = np.array([tally.positives.sum(), tally.negatives.sum()])
        flagged = np.column_stack([self._tpr, self._fpr])
        tables = np.hstack([class_sizes * flagged, class_sizes * (1 - flagged)])
        limits = [
            score_limits_of_counts(partial(of_counts, risk), counts, level)
            for risk, counts in zip(self.thresholds, tables, strict=True)
        ]
        return np.transpose(limits)

    def _draw(self, ax: Axes) -> None:
        order = np.argsort(self.thresholds)
        x = self.thresholds[order]
        _draw_default_policies(ax, x, self._net_benefit_at(1, 1)[order])

        style = next_line_style(ax, self.color, self.linestyle)
        ax.plot(x, self.net_benefit[order], label=_model_label(self.name), **style)
        level = self.confidence_level
        if level is not None:
            low, high = self._score_intervals(level)[:, order]
            shade_between(
                ax, x, low, high, style["color"], f"{100 * level:g}% intervals"
            )

        top = max(ax.dataLim.y1, 0.01)
        ax.set_ylim(-0.15 * top, 1.1 * top)  # far below 0, nothing is of interest
        label_axes(ax, "Threshold risk", "Net benefit")
        draw_legend(ax, "upper right")


def _draw_default_policies(ax: Axes, thresholds: Array, treat_all: Array) -> None:
    """Draw treating all and treating none, unless an earlier model has the same."""
    earlier = find_artists(ax, _TREAT_ALL_GID)
    if any(np.array_equal(line.get_ydata(), treat_all) for line in earlier):
        return
    label = None if earlier else "treat all"
    ax.plot(thresholds, treat_all, color=GREY, lw=1.2, gid=_TREAT_ALL_GID, label=label)
    label = None if earlier else "treat none"
    ax.plot(thresholds, np.zeros_like(thresholds), ":", color=INK, lw=1, label=label)


# What the two displays share. Their uncertainty takes the rows to be independent.


def _check_options(display: ReliabilityDisplay | NetBenefitDisplay) -> None:
    """Check that the curve is one of risks, and the options of its uncertainty."""
    require_greater_is_positive(display.curve, type(display).__name__)
    check_weight_type(display.weight_type, None)
    check_risks(display.curve.thresholds[[1, -1]], "y_score")  # the highest and lowest
    if display.confidence_level is not None:
        check_proportion("confidence_level", display.confidence_level)


def _with_effective_size(
    display: _Display, y: ArrayLike, sample_weight: ArrayLike | None
) -> _Display:
    """Record Kish's size, if the display shows uncertainty under sampling weights."""
    if display.confidence_level is None:
        return display
    n_rows = count_rows(y)
    weights = check_weights(sample_weight, n_rows)
    if check_weight_type(display.weight_type, weights):
        units = Units.of(n_rows, weights, None, is_sampled=True)
        display._effective_size = units.size()
    return display


def _tally_of_rows(display: ReliabilityDisplay | NetBenefitDisplay) -> Tally:
    """Return the tally in rows: as counted, or scaled to the effective sample size."""
    tally = tally_of(display.curve)
    if display._effective_size is None:
        require_count_weights(display.curve, display.weight_type, "confidence_level")
        return tally
    return tally.scaled(display._effective_size, tally.total)


def _model_label(name: str | None) -> str:
    return escape_text("model" if name is None else name)
