"""What a rule leaves undecided, and what that gains."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._inputs._arrays import Array
from ._canvas import BLUE, GREY, INK, Axes, along, draw_legend, label_axes, new_axes
from ._display import Display
from ._zones import Zones

# The accuracy of fewer rows is mostly chance, and would set the scale.
_LEAST_SHARE = 0.02


class TradeOff(NamedTuple):
    """The accuracy as ever less confident rows are decided, and the rule's own."""

    shares: Array
    accuracies: Array
    share: float
    accuracy: float
    floor: float | None


class AbstentionDisplay(Display):
    """The zones on the held-out scores, and the accuracy against the share decided.

    :meth:`SelectiveClassifier.plot` draws it. The line takes the rows in the order of
    their calibrated confidence. A rule with a floor on each side need not lie on it.

    Attributes
    ----------
    ax_ : ndarray of two Axes
        The panels.
    figure_ : Figure
        The figure.
    """

    def __init__(self, zones: Zones, trade_off: TradeOff) -> None:
        self._zones, self._trade_off = zones, trade_off

    def plot(self, ax: Any = None) -> Self:
        """Draw on two axes, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_axes(2, (11.5, 4.4), width_ratios=[1.3, 1])
        if len(axes := np.ravel(ax)) != 2:
            raise ValueError(f"ax must hold two axes, one per panel; got {len(axes)}.")
        self._zones.draw(axes[0])
        axes[0].set_title("Held-out rows", loc="left", fontsize="medium")
        self._draw(axes[1])
        self.ax_, self.figure_ = axes, axes[0].figure
        return self

    def _draw(self, ax: Axes) -> None:
        shares, accuracies, share, accuracy, floor = self._trade_off
        shown = along(shares)
        shown = shown[shares[shown] >= _LEAST_SHARE]
        label = "the most confident rows"
        ax.plot(shares[shown], accuracies[shown], color=BLUE, lw=1.8, label=label)
        if floor is not None:
            ax.axhline(floor, color=GREY, ls="--", lw=1, label=f"floor {floor:g}")
        if share:
            label = f"the rule: {share:.0%} decided, {accuracy:.1%} right"
            ax.plot(share, accuracy, "o", color=INK, label=label, clip_on=False)
        ax.set_xlim(0, 1)
        label_axes(ax, "Share decided", "Accuracy among the decided")
        draw_legend(ax, "best")
