"""The reliability curve: how often each risk comes true."""

from __future__ import annotations  # keeps ArrayLike short in help()

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from .._curve._roc import tally_of
from .._curve._tally import Tally, running_total
from .._inputs._arrays import Array
from .._inputs._options import check_prevalence
from ._canvas import (
    GREY,
    Axes,
    artists,
    draw_legend,
    label_axes,
    model_style,
    plain,
    shade,
)
from ._risk_display import RiskDisplay

_N_DRAWS, _MOST_BINS, _N_BARS = 1000, 1000, 50
_STRIP = 0.2  # the share of the height, at the foot, that shows where the risks lie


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
