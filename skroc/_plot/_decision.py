"""One decision, seen three ways."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._curve._constraints import CONSTRAINT_NAMES, Constraints
from .._curve._roc import tally_of
from .._inputs._options import check_choice
from ._canvas import Axes, new_axes
from ._display import ThresholdDisplay
from ._roc import ROCDisplay
from ._scores import ScoreDisplay, score_range
from ._threshold_cost import ThresholdCostDisplay


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionDisplay(ThresholdDisplay):
    """The scores, the ROC and the cost of each threshold, side by side.

    Parameters
    ----------
    curve : ROCCurve
        The scores.
    threshold : float, optional
        By default, the best one that meets the constraints.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.best`.
    constraints : dict, optional
        The limits that `threshold` had to meet, such as ``{"min_tpr": 0.9}``, by
        the names of :meth:`ROCCurve.best`. The thresholds that miss them are shaded.
    objective, score_name, greater_is_positive
        As in :class:`ScoreDisplay`.

    Attributes
    ----------
    ax_ : ndarray of three Axes
        The panels.
    figure_ : Figure
        The figure.
    """

    constraints: Mapping[str, float | str] | None = None

    def __post_init__(self) -> None:
        self.constraints = self._limits = dict(self.constraints or {})
        for name in self._limits:
            check_choice(
                "Each of constraints",
                name,
                (*CONSTRAINT_NAMES, "confidence_level", "weight_type"),
            )
        super().__post_init__()

    def _named_limits(self) -> list[str]:
        if self.costs:
            return []
        return [name for name in CONSTRAINT_NAMES if self._limits.get(name) is not None]

    def plot(self, ax: Any = None) -> Self:
        """Draw on three axes, or on a new figure, and set `ax_` and `figure_`."""
        curve = self.curve
        options: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("prevalence", "objective", "score_name", "greater_is_positive")
        }
        if self.objective == "cost":
            options |= self._costs._asdict()
        threshold = self._sign * self._point(**self._limits).threshold
        if ax is None:
            ax = new_axes(
                3, (14.5, 4.6), width_ratios=[1, 1.15, 1], gridspec_kw={"wspace": 0.05}
            )
        if len(axes := np.ravel(ax)) != 3:
            raise ValueError(
                f"ax must hold three axes, one per panel; got {len(axes)}."
            )
        ScoreDisplay(curve, threshold=threshold, **options).plot(axes[0])
        if self.constraints:
            self._shade_ruled_out(axes[2], self._sign * threshold)
        marked = threshold if self.constraints else self.threshold
        ThresholdCostDisplay(curve, threshold=marked, **options).plot(axes[2])
        # The ROC comes last, since its labels need the figure's final layout.
        ROCDisplay(curve, threshold=threshold, **options).plot(axes[1])
        self.ax_, self.figure_ = axes, axes[0].figure
        return self

    def _shade_ruled_out(self, ax: Axes, threshold: float) -> None:
        limits = Constraints.checked(self._limits)
        meets = limits.meets(tally_of(self.curve).cuts(self.prevalence))
        allowed = np.all(list(meets.values()), axis=0)[::-1]
        low, high, _ = score_range(self._rising, threshold)
        edges = np.r_[low, self._rising.thresholds[:0:-1].astype(float), high]
        starts, stops = (
            np.flatnonzero(np.diff(np.r_[True, allowed, True])).reshape(-1, 2).T
        )
        level = limits.confidence_level
        asked = ", ".join(f"{name}={limit:g}" for name, limit in limits.limits.items())
        ax.broken_barh(
            self._sign * np.c_[edges[starts], edges[stops] - edges[starts]],
            (0, 1),
            transform=ax.get_xaxis_transform(),
            facecolors="0.9",
            label=f"misses {asked}" + (f" at {100 * level:g}%" if level else ""),
        )
