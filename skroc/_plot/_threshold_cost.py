"""The cost of every threshold."""

from typing import Any

import numpy as np

from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve
from .._inputs._costs import given_costs
from ._canvas import (
    along,
    describe_threshold,
    label_axes,
    legend_on_top,
    model_style,
    named,
    short,
)
from ._display import ThresholdDisplay
from ._scores import score_range


class ThresholdCostDisplay(ThresholdDisplay):
    """The mean cost against the threshold, with its minimum marked.

    Parameters
    ----------
    curve : ROCCurve
        The scores.
    threshold : float, optional
        A threshold to mark beside the minimum.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.best`.
    name : str, optional
        The legend's name for the model.
    color : color, optional
        By default, the next one not used on the axes.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    def __init__(
        self,
        curve: ROCCurve,
        *,
        threshold: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
        name: str | None = None,
        color: Any = None,
    ) -> None:
        costs = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        super().__init__(curve, threshold=threshold, prevalence=prevalence, **costs)
        self.name = name
        self.color = color

    def _draw(self, ax: Any) -> None:
        point, costs = self._point(), self._mean_costs()
        best = self.curve.best(**self.costs, prevalence=self.prevalence)
        low, high, place = score_range(self.curve, point.threshold)
        # Rising thresholds, from below every score to above them all.
        x = np.r_[low, self.curve.thresholds[:0:-1].astype(float), high]
        y = np.r_[costs[-1], costs[::-1]]
        travelled = np.cumsum(np.abs(np.diff(y, prepend=y[0]))) / (np.ptp(y) or 1)
        shown = np.union1d(
            along((x - low) / (high - low) + travelled, 4000), y.argmin()
        )
        style = model_style(ax, self.color)
        ax.plot(x[shown], y[shown], drawstyle="steps-pre", **style)
        ax.plot(
            score_range(self.curve, best.threshold)[2],
            best.cost,
            "o",
            color=style["color"],
            markeredgecolor="white",
            markersize=9,
            label=named(self.name, _describe("minimum", best)),
        )
        if self.threshold is not None:
            ax.plot(
                [place] * 2,
                [y.min(), y.max()],
                "--",
                color=style["color"] if self.name else "0.15",
                linewidth=1.2,
                label=named(self.name, _describe("chosen", point)),
            )
        label_axes(ax, "Threshold", "Mean cost per row")
        bottom, top = ax.dataLim.intervaly
        ax.set_xlim(*ax.dataLim.intervalx)
        pad = 0.06 * (top - bottom or 1)
        legend_on_top(ax, bottom - pad, top + pad / 2)


def _describe(role: str, point: OperatingPoint) -> str:
    return f"{role}: {describe_threshold(point.threshold)}, cost {short(point.cost)}"
