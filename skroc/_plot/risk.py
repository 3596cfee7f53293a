"""Displays of probabilities: the reliability curve and the decision curve."""

from __future__ import annotations  # keeps ArrayLike short in help()

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    GREY,
    INK,
    Axes,
    artists,
    draw_legend,
    label_axes,
    model_style,
    plain,
    shade,
)
from skroc._roc.cost_curves import require_rising
from skroc._roc.curve import ROCCurve, require_counted, tally_of
from skroc._roc.measures import net_benefit
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally, running_total
from skroc._stats.design import Units
from skroc._stats.score_solver import limits_of_counts
from skroc._validation.arrays import Array, check_weight_type, check_weights, count_rows
from skroc._validation.options import check_prevalence, check_share
from skroc._validation.scores import check_risks, check_thresholds

_N_DRAWS, _MOST_BINS, _N_BARS = 1000, 1000, 50
_STRIP = 0.2  # the share of the height, at the foot, that shows where the risks lie


@dataclass(eq=False, repr=False, kw_only=True)
class RiskDisplay(CurveDisplay):
    """A display of probabilities, whose uncertainty rests on independent rows."""

    _needs_probabilities = True

    confidence_level: float | None = None
    weight_type: str | None = None
    name: str | None = None
    color: Any = None
    linestyle: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_rising(self.curve, type(self).__name__)
        check_weight_type(self.weight_type, None)
        check_risks(self.curve.thresholds[[1, -1]], "y_score")
        if self.confidence_level is not None:
            check_share("confidence_level", self.confidence_level)
        self._n_effective: float | None = None  # of rows with sampling weights

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: Any,
        scores: Any,
        weights: Any,
        ax: Any,
        options: dict[str, Any],
    ) -> Self:
        display, n_rows = cls(curve, **options), count_rows(y)
        weights = check_weights(weights if display.confidence_level else None, n_rows)
        if check_weight_type(display.weight_type, weights):
            display._n_effective = Units.of(n_rows, weights, None, None, True).size()
        return display.plot(ax)

    def _counted(self) -> Tally:
        """Return the tally in rows: as counted, or else in Kish's effective number."""
        tally = tally_of(self.curve)
        if self._n_effective is None:
            require_counted(self.curve, self.weight_type, "confidence_level")
            return tally
        return tally.scaled(self._n_effective, tally.total)


@dataclass(eq=False, repr=False, kw_only=True)
class ReliabilityDisplay(RiskDisplay):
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
    """

    confidence_level: float | None = 0.95
    prevalence: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        tally = tally_of(self.curve)
        negatives, positives = tally.steps[:, ::-1]
        if (share := check_prevalence(self.prevalence)) is not None:
            tally.require_both_classes("prevalence")
            negatives = negatives * (1 - share) / negatives.sum()
            positives = positives * share / positives.sum()
        sizes = negatives + positives
        self.risks = tally.scores[::-1].astype(float)
        self.observed = isotonic_regression(positives / sizes, weights=sizes).x

    @classmethod
    def from_predictions(  # type: ignore[override]
        cls, y_true: ArrayLike, y_prob: ArrayLike, **options: Any
    ) -> Self:
        """Draw labelled risks, as :meth:`ROCDisplay.from_predictions` does scores."""
        return super().from_predictions(y_true, y_prob, **options)

    def _draw(self, ax: Axes) -> None:
        style, is_first = (
            model_style(ax, self.color, self.linestyle),
            not artists(ax, "skroc-ideal"),
        )
        # A rare outcome's risks fill only a corner of the square.
        right = min(1.0, max(1.1 * self.risks[-1], 0.01))
        top = max(right, self.observed[-1])
        if is_first:
            ax.plot([0, 1], [0, 1], ":", color=GREY, label="ideal", gid="skroc-ideal")
        else:
            right, top = np.fmax([right, top], ax.viewLim.max / 1.02)
        steps = np.diff(self.observed) > 0
        corners = np.r_[True, steps] | np.r_[steps, True]
        ax.plot(
            self.risks[corners],
            self.observed[corners],
            marker="o" if len(self.risks) <= 20 else "",  # grades have no in-between
            label=plain("model" if self.name is None else self.name),
            **style,
        )
        if (level := self.confidence_level) is not None and self.prevalence is None:
            x, low, high = _band(self._counted(), level)
            label = f"{100 * level:g}% band if the risks are right"
            shade(ax, np.r_[x, x[::-1]], np.r_[low, high[::-1]], style["color"], label)
        self._draw_strip(ax, style["color"], right, is_first)
        ticks = ax.xaxis.get_major_locator().tick_values(0, top)
        ax.set_yticks(ticks[(ticks >= 0) & (ticks <= 1.02 * top)])
        ax.set_xlim(-0.02 * right, 1.02 * right)
        ax.set_ylim(-top * (_STRIP / (1 - _STRIP) + 0.04), 1.02 * top)
        label_axes(ax, "Predicted risk", "Observed rate")
        draw_legend(ax, "upper left")

    def _draw_strip(self, ax: Axes, color: Any, right: float, is_first: bool) -> None:
        edges, middle = np.linspace(0, right, _N_BARS + 1), _STRIP / 2
        look = {"transform": ax.get_xaxis_transform(), "color": color, "alpha": 0.6}
        sides, labels = tally_of(self.curve).steps, ("negatives", "positives")
        ax.plot([0, 1], [middle] * 2, color="white", lw=1, transform=ax.transAxes)
        for side, sign, label in zip(sides, (-1, 1), labels, strict=True):
            counts = np.histogram(self.risks, edges, weights=side[::-1])[0]
            heights = middle + sign * 0.85 * middle * counts / (counts.max() or 1)
            ax.stairs(heights, edges, baseline=middle, fill=is_first, **look)
            if is_first:
                ax.text(
                    -0.01,
                    middle + sign * middle / 2,
                    label,
                    transform=ax.transAxes,
                    ha="right",
                    va="center",
                    fontsize="small",
                )


def _band(tally: Tally, level: float) -> tuple[Array, Array, Array]:
    """Draw outcomes from the risks, and return pointwise limits of their curves."""
    sizes, risks = (tally.negatives + tally.positives)[::-1], tally.scores[::-1]
    passed, totals = running_total(sizes), running_total(sizes * risks)
    # Whole rows, in bins that are narrow both in risk and in rank.
    stops = np.r_[
        np.linspace(0, len(risks), _MOST_BINS // 2).astype(np.intp),
        risks.searchsorted(np.linspace(0, risks[-1], _MOST_BINS // 2)),
    ]
    ends = np.unique(passed[stops].round().clip(0, max(np.floor(passed[-1]), 1)))
    counts = np.diff(ends).astype(np.int64)
    means = (np.diff(np.interp(ends, passed, totals)) / counts).clip(0, 1)
    draws = np.random.default_rng(0).binomial(counts, means, (_N_DRAWS, len(means)))
    curves = [isotonic_regression(own / counts, weights=counts).x for own in draws]
    low, high = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return means, low, high


@dataclass(eq=False, repr=False, kw_only=True)
class NetBenefitDisplay(RiskDisplay):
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
    """

    thresholds: Any = None  # array-like, and from here on an array
    prevalence: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = np.arange(1, 100) / 100 if self.thresholds is None else self.thresholds
        self.thresholds = np.array(check_thresholds(given))
        rates = self.curve.table(
            thresholds=self.thresholds,
            measures=["tpr", "fpr"],
            prevalence=self.prevalence,
        )
        self._rates = np.array([rates["tpr"], rates["fpr"]])
        self.net_benefit = self._benefit(*self._rates)

    def _limits(self, level: float) -> Array:
        tally = self._counted()
        sizes = np.array([tally.positives.sum(), tally.negatives.sum()] * 2)
        tables = sizes * np.r_[self._rates, 1 - self._rates].T
        limits = [
            limits_of_counts(partial(self._of_counts, risk), counts, level)
            for risk, counts in zip(self.thresholds, tables, strict=True)
        ]
        return np.transpose(limits)

    def _of_counts(self, risk: float, tp: Array, fp: Array, fn: Any, tn: Any) -> Array:
        cuts = Cuts(fp, tp, fp + tn, tp + fn, self.prevalence)
        return net_benefit(risk).formula(*cuts.shares())

    def _benefit(self, tpr: Any, fpr: Any) -> Array:
        p = self.prevalence or self.curve.prevalence
        return p * tpr - (1 - p) * fpr * self.thresholds / (1 - self.thresholds)

    def _draw(self, ax: Axes) -> None:
        order, everybody = np.argsort(self.thresholds), self._benefit(1, 1)
        x = self.thresholds[order]
        if not any(
            np.array_equal(line.get_ydata(), everybody[order])
            for line in artists(ax, "skroc-all")
        ):
            is_first = not artists(ax, "skroc-all")
            ax.plot(
                x,
                everybody[order],
                color=GREY,
                linewidth=1.2,
                gid="skroc-all",
                label="treat all" if is_first else None,
            )
            ax.plot(
                x,
                np.zeros_like(x),
                ":",
                color=INK,
                linewidth=1,
                label="treat none" if is_first else None,
            )
        label = plain("model" if self.name is None else self.name)
        style = model_style(ax, self.color, self.linestyle)
        ax.plot(x, self.net_benefit[order], label=label, **style)
        if (level := self.confidence_level) is not None:
            low, high = self._limits(level)[:, order]
            outline = np.r_[x, x[::-1]], np.r_[low, high[::-1]]
            shade(ax, *outline, style["color"], f"{100 * level:g}% intervals")
        top = max(ax.dataLim.y1, 0.01)
        ax.set_ylim(-0.15 * top, 1.1 * top)  # far below 0, nothing is of interest
        label_axes(ax, "Threshold risk", "Net benefit")
        draw_legend(ax, "upper right")
