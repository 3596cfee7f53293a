"""One decision, seen three ways."""

from typing import Any, Self

import numpy as np

from ._canvas import new_axes
from ._display import ThresholdDisplay
from ._roc import ROCDisplay
from ._scores import ScoreDisplay
from ._threshold_cost import ThresholdCostDisplay


class DecisionDisplay(ThresholdDisplay):
    """The scores, the ROC and the cost of each threshold, side by side.

    Parameters
    ----------
    curve : ROCCurve
        The scores.
    threshold : float, optional
        By default, the cheapest one.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.best`.

    Attributes
    ----------
    ax_ : ndarray of three Axes
        The panels.
    figure_ : Figure
        The figure.
    """

    def plot(self, ax: Any = None) -> Self:
        """Draw on three axes, or on a new figure, and set `ax_` and `figure_`."""
        threshold = self._point().threshold
        if ax is None:
            ax = new_axes(
                3, (14.5, 4.6), width_ratios=[1, 1.15, 1], gridspec_kw={"wspace": 0.05}
            )
        if len(axes := np.ravel(ax)) != 3:
            raise ValueError(
                f"ax must hold three axes, one per panel; got {len(axes)}."
            )
        curve = self.curve
        options: dict[str, Any] = {"prevalence": self.prevalence, **self.costs}
        ScoreDisplay(curve, threshold=threshold, **options).plot(axes[0])
        ThresholdCostDisplay(curve, threshold=self.threshold, **options).plot(axes[2])
        # The ROC comes last, since its labels need the figure's final layout.
        ROCDisplay(curve, threshold=threshold, **options).plot(axes[1])
        self.ax_, self.figure_ = axes, axes[0].figure
        return self
