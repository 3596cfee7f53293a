"""Decision curves, as Vickers and Elkin draw them."""

from __future__ import annotations  # keeps ArrayLike short in help()

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._curve._roc import ROCCurve
from .._inputs._arrays import Array, as_column, refuse_empty
from .._inputs._options import check_share
from ._canvas import GREY, INK, artists, draw_legend, label_axes, model_style, plain
from ._display import CurveDisplay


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
    name : str, optional
        The legend's name for the model.
    color : color, optional
        By default, the next one not used on the axes.

    Attributes
    ----------
    thresholds, net_benefit : ndarray
        The numbers that are drawn.
    ax_, figure_
        Where it was drawn.
    """

    _needs_probabilities = True

    def __init__(
        self,
        curve: ROCCurve,
        *,
        thresholds: ArrayLike | None = None,
        prevalence: float | None = None,
        name: str | None = None,
        color: Any = None,
    ) -> None:
        super().__init__(curve)
        highest, lowest = self.curve.thresholds[[1, -1]]
        if lowest < 0 or highest > 1:
            raise ValueError(
                f"Net benefit needs risks, but the scores run from {lowest:.4g} to "
                f"{highest:.4g}. Use predict_proba, or the classifier's predict_risk."
            )
        risks = (
            np.arange(1, 100) / 100
            if thresholds is None
            else as_column(thresholds, "thresholds")
        )
        refuse_empty("thresholds", len(risks))
        self.thresholds = np.array(
            [check_share("Each of thresholds", t, "[0, 1)") for t in risks.tolist()]
        )
        self.prevalence = prevalence
        self.name = name
        self.color = color
        rates = self.curve.table(
            thresholds=self.thresholds, measures=["tpr", "fpr"], prevalence=prevalence
        )
        self.net_benefit = self._benefit(rates["tpr"], rates["fpr"])

    def _benefit(self, tpr: Any, fpr: Any) -> Array:
        p = self.prevalence or self.curve.prevalence
        return p * tpr - (1 - p) * fpr * self.thresholds / (1 - self.thresholds)

    def _draw(self, ax: Any) -> None:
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
                label="treat all" * is_first,
            )
            ax.plot(
                x, 0 * x, ":", color=INK, linewidth=1, label="treat none" * is_first
            )
        label = plain("model" if self.name is None else self.name)
        ax.plot(x, self.net_benefit[order], label=label, **model_style(ax, self.color))
        top = max(ax.dataLim.y1, 0.01)
        ax.set_ylim(-0.15 * top, 1.1 * top)  # far below 0, nothing is of interest
        label_axes(ax, "Threshold risk", "Net benefit")
        draw_legend(ax, "upper right")
