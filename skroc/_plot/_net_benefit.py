"""Decision curves, as Vickers and Elkin draw them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._curve._net_benefit import net_benefit
from .._curve._operating import Cuts
from .._inference._score import limits_of_counts
from .._inputs._arrays import Array
from .._inputs._risks import check_thresholds
from ._canvas import (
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
from ._risk_display import RiskDisplay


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
