"""Cohen's kappa along the ROC curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._curve._areas import kappa_terms
from ._canvas import GREY, Axes, along, label_axes, legend_on_top, model_style, named
from ._display import CurveDisplay


@dataclass(eq=False, repr=False, kw_only=True)
class KappaDisplay(CurveDisplay):
    """Cohen's kappa against the false positive rate. The area under it is the AUK.

    Parameters
    ----------
    curve : ROCCurve
        The curve.
    prevalence : float, optional
        The share of positives in use. By default, the curve's own.
    name : str, optional
        The legend's name for the model.
    color : color, optional
        By default, the next one not used on the axes.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    prevalence: float | None = None
    name: str | None = None
    color: Any = None

    def _draw(self, ax: Axes) -> None:
        curve, style = self.curve, model_style(ax, self.color)
        label = named(self.name, f"AUK {curve.auk(prevalence=self.prevalence):.3f}")
        path = curve.fpr + curve.tpr
        # Kappa bends between the curve's points, so it is drawn between them too.
        stops = np.union1d(path[along(path)], np.linspace(0, 2, 801))
        fpr, tpr = (np.interp(stops, path, rate) for rate in (curve.fpr, curve.tpr))
        kappa = np.divide(*kappa_terms(fpr, tpr, self.prevalence or curve.prevalence))
        ax.plot([0, 1], [0, 0], ":", color=GREY, linewidth=1)
        ax.plot(fpr, kappa, label=label, **style)
        ax.fill_between(fpr, kappa, color=style["color"], alpha=0.1, linewidth=0)
        ax.set_xlim(-0.02, 1.02)
        label_axes(ax, "False positive rate", "Cohen's kappa")
        bottom, top = ax.dataLim.intervaly
        legend_on_top(ax, bottom - 0.02, max(top, 0.1))
