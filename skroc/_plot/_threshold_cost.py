"""The cost of every threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._curve._measures import MEASURES
from .._curve._objective import best_cut, favoured_end, gains
from .._curve._roc import tally_of
from ._canvas import (
    Axes,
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


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdCostDisplay(ThresholdDisplay):
    """The mean cost, or another objective, against the threshold, with its best marked.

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
    objective, score_name, greater_is_positive
        As in :class:`ScoreDisplay`.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    name: str | None = None
    color: Any = None

    def _draw(self, ax: Axes) -> None:
        point, sign = self._point(), self._sign
        cuts = tally_of(self.curve).cuts(self.prevalence)
        values, title, role = self._mean_costs(), "Mean cost per row", "minimum"
        if isinstance(self.objective, str) and self.objective != "cost":
            measure = MEASURES[self.objective]
            values, title = cuts.measure(self.objective), measure.title
            role = "maximum" if measure.sign > 0 else role
        elif callable(self.objective):
            values = gains(self.objective, cuts, self._costs)
            title = "Objective"
            role = "maximum"
        best = best_cut(self.objective, cuts, self._costs)
        low, high, place = score_range(self._rising, point.threshold)
        # Rising thresholds, from below every score to above them all.
        x = np.r_[low, self._rising.thresholds[:0:-1].astype(float), high]
        y = np.where(np.isfinite(y := np.r_[values[-1], values[::-1]]), y, np.nan)
        bottom, top = np.nanmin(y), np.nanmax(y)
        travelled = np.nancumsum(np.abs(np.diff(y, prepend=y[0]))) / (top - bottom or 1)
        shown = np.union1d(
            along((x - low) / (high - low) + travelled, 4000), len(values) - best
        )
        style = model_style(ax, self.color)
        ax.plot(sign * x[shown], y[shown], drawstyle="steps-pre", **style)

        def entry(role: str, threshold: float, value: float) -> str:
            word = "cost" if self.objective == "cost" else "value"
            return named(
                self.name,
                f"{role}: {describe_threshold(threshold, sign)}, {word} {short(value)}",
            )

        if not favoured_end(self.objective):  # such a best is at the very end
            threshold = self._rising.thresholds.item(best)
            look = {
                "color": style["color"],
                "markeredgecolor": "white",
                "markersize": 9,
            }
            at = sign * score_range(self._rising, threshold)[2]
            ax.plot(
                at,
                values[best],
                "o",
                label=entry(role, threshold, values[best]),
                **look,
            )
        if self.threshold is not None or favoured_end(self.objective):
            value = values[
                np.count_nonzero(tally_of(self.curve).scores >= point.threshold)
            ]
            look = {"color": style["color"] if self.name else "0.15", "linewidth": 1.2}
            ax.plot(
                [sign * place] * 2,
                [bottom, top],
                "--",
                label=entry("chosen", point.threshold, value),
                **look,
            )
        label_axes(ax, self._axis_name(True), title)
        bottom, top = ax.dataLim.intervaly
        ax.set_xlim(*ax.dataLim.intervalx)
        pad = 0.06 * (top - bottom or 1)
        legend_on_top(ax, bottom - pad, top + pad / 2)
