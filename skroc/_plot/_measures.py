"""Any measures, against the threshold or the share flagged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._curve._measures import MEASURES, check_measures
from .._curve._roc import ROCCurve
from .._inputs._costs import given_costs
from .._inputs._options import check_choice
from ._canvas import (
    GREY,
    INK,
    Axes,
    along,
    artists,
    describe_threshold,
    label_axes,
    legend_on_top,
    model_style,
    named,
    plain,
)
from ._display import ScaleDisplay
from ._scores import score_range


class MeasureDisplay(ScaleDisplay):
    """Measures of the decisions at every threshold.

    Against the share flagged, ``"tpr"`` is a gain chart and ``"lift"`` a lift chart.

    Parameters
    ----------
    curve : ROCCurve
        The scores.
    measures : str or list of str, default=("tpr", "specificity", "precision")
        What to draw, a line each.
    x : {"threshold", "positive_rate"}, default="threshold"
        What to draw them against.
    threshold : float, optional
        One to mark.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.at`.
    name : str, optional
        The legend's name for the model.
    color : color, optional
        By default, the next one not used on the axes, for each line.
    score_name, greater_is_positive
        As in :class:`ScoreDisplay`.

    Attributes
    ----------
    table : dict
        The numbers, as :meth:`ROCCurve.table` gives them.
    ax_, figure_
        Where it was drawn.
    """

    def __init__(
        self,
        curve: ROCCurve,
        *,
        measures: str | Sequence[str] = ("tpr", "specificity", "precision"),
        x: str = "threshold",
        threshold: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        tp_cost: float | None = None,
        tn_cost: float | None = None,
        prevalence: float | None = None,
        name: str | None = None,
        color: Any = None,
        score_name: str | None = None,
        greater_is_positive: bool | None = None,
    ) -> None:
        super().__init__(
            curve, score_name=score_name, greater_is_positive=greater_is_positive
        )
        check_choice("x", x, ("threshold", "positive_rate"))
        self.measures = check_measures(measures)
        self.x = x
        self.threshold = threshold
        self.prevalence = prevalence
        self.name = name
        self.color = color
        costs = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        self.table = self.curve.table(
            measures=["positive_rate", *self.measures], prevalence=prevalence, **costs
        )
        self.table["threshold"] = self.table["threshold"].astype(float)

    def _draw(self, ax: Axes) -> None:
        x, by_share = self.table[self.x], self.x == "positive_rate"
        shown = along(self.table["positive_rate"])
        titles = [
            MEASURES[own].title if own in MEASURES else "Mean cost per row"
            for own in self.measures.values()
        ]
        for position, (measure, title) in enumerate(
            zip(self.measures, titles, strict=True)
        ):
            style = model_style(ax, self.color)
            if self.color is not None:
                style["linestyle"] = ("-", "--", ":", "-.")[position % 4]
            kept = shown[np.isfinite(x[shown] + self.table[measure][shown])]
            label = (
                plain(self.name)
                if self.name is not None and len(titles) == 1
                else named(self.name, title)
            )
            # A threshold between two scores does what the higher of them does.
            steps = "default" if by_share else "steps-post"
            ax.plot(
                x[kept],
                self.table[measure][kept],
                label=label,
                drawstyle=steps,
                **style,
            )
        chance = {"tpr": [0, 1], "lift": [1, 1]}.get(next(iter(self.measures.values())))
        if by_share and chance and len(titles) == 1 and not artists(ax, "skroc-chance"):
            ax.plot([0, 1], chance, ":", color=GREY, linewidth=1, gid="skroc-chance")
        bottom, top = ax.dataLim.intervaly
        if self.threshold is not None:
            point = self._rising.at(
                self._sign * self.threshold, prevalence=self.prevalence
            )
            place = (
                point.positive_rate
                if by_share
                else self._sign * score_range(self._rising, point.threshold)[2]
            )
            label = describe_threshold(point.threshold, self._sign)
            ax.plot(
                [place] * 2, [bottom, top], "--", color=INK, linewidth=1.2, label=label
            )
        label_axes(
            ax,
            "Share flagged" if by_share else self._axis_name(True),
            titles[0] if len(titles) == 1 else "Value",
        )
        pad = 0.04 * (top - bottom or 1)
        legend_on_top(ax, bottom - pad, top + pad, n_columns=2)
