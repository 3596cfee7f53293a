"""The scores of each class, and what a threshold makes of them."""

from typing import Any

import numpy as np

from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve, classes_of, tally_of
from .._curve._tally import running_share
from .._inputs._arrays import Array, is_whole
from ._canvas import (
    BLUE,
    INK,
    SKY,
    VERMILION,
    Axes,
    describe_threshold,
    label_axes,
    legend_on_top,
    plain,
    short,
)
from ._display import ThresholdDisplay

_MOST_DOTS = 1500
_NEVER_THINNED = 100
# A hue for each true class, and a cross for each error.
_LOOKS = {
    "tp": (1, BLUE, "o"),
    "fn": (1, VERMILION, "X"),
    "fp": (0, INK, "X"),
    "tn": (0, SKY, "o"),
}


def score_range(curve: ROCCurve, threshold: float) -> tuple[float, float, float]:
    """Return the ends of a score axis, and where on it to draw the threshold."""
    seen = [float(curve.thresholds[1]), float(curve.thresholds[-1]), float(threshold)]
    finite = [score for score in seen if np.isfinite(score)]
    low, high = min(finite), max(finite)
    pad = 0.06 * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1)
    place = float(np.clip(float(threshold), low - pad / 2, high + pad / 2))
    return low - pad, high + pad, place


class ScoreDisplay(ThresholdDisplay):
    """Scores by true class, jittered and coloured by outcome, with the threshold.

    A class with more than 1,500 rows is drawn by about that many evenly spaced
    quantiles, but an outcome's first 100 rows are never thinned. The legend's counts
    are those of all rows.

    Parameters
    ----------
    curve : ROCCurve
        The scores.
    threshold : float, optional
        By default, the best one.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.best`.
    objective : str or callable, default="auto"
        What the best threshold is best at, as in :meth:`ROCCurve.best`.
    score_name : str, optional
        What the scores are called.
    greater_is_positive : bool, optional
        By default, the curve's. False marks a curve as one of negated values, whose
        low ones are positive. `threshold` and the picture are in their own units.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    @classmethod
    def _reads_prevalence(cls, options: dict[str, Any]) -> bool:
        return options.get("threshold") is None

    def _draw(self, ax: Axes) -> None:
        point, tally = self._point(), tally_of(self.curve)
        rng = np.random.default_rng(0)
        flagged = tally.scores >= point.threshold
        dots = {
            "tp": _dots(tally.scores, tally.positives, flagged),
            "fn": _dots(tally.scores, tally.positives, ~flagged),
            "fp": _dots(tally.scores, tally.negatives, flagged),
            "tn": _dots(tally.scores, tally.negatives, ~flagged),
        }
        size = float(np.clip(5000 / (n_dots := sum(map(len, dots.values()))), 7, 45))
        if n_dots < sum(map(_n_rows, (tally.negatives, tally.positives))):
            title = f"(a sample of {n_dots:,} is drawn)"
            ax.set_title(title, loc="left", fontsize="medium")
        for outcome, (height, color, marker) in _LOOKS.items():
            heights = height + rng.uniform(-0.33, 0.33, len(dots[outcome]))
            style = {"color": color, "marker": marker, "linewidths": 0}
            ax.scatter(self._sign * dots[outcome], heights, size, alpha=0.8, **style)
            ax.scatter([], [], 35, label=_count_label(point, outcome), **style)
        low, high, place = score_range(self._rising, point.threshold)
        ax.plot(
            [self._sign * place] * 2,
            [-0.45, 1.45],
            "--",
            color=INK,
            linewidth=1.2,
            label=describe_threshold(point.threshold, self._sign),
        )
        ax.set_xlim(sorted([self._sign * low, self._sign * high]))
        ax.set_yticks([0, 1], self._class_names(), rotation=90, va="center")
        label_axes(ax, self._axis_name(False), "True class")
        legend_on_top(
            ax, -0.45, 1.45, n_columns=3 if ax.bbox.width > 3.5 * ax.figure.dpi else 2
        )

    def _class_names(self) -> list[str]:
        positive = self.curve.pos_label
        labels = sorted(classes_of(self.curve), key=lambda label: label == positive)
        return [plain(label) for label in labels]


def _count_label(point: OperatingPoint, outcome: str) -> str:
    return f"{outcome.upper()} {short(getattr(point, outcome))}"


def _dots(scores: Array, weights: Array, side: Array) -> Array:
    """Return a class's scores on one side of the cut, or as many as can be seen."""
    own = weights * side
    n_rows = own.sum() if is_whole(weights) else np.count_nonzero(own)
    if not n_rows:
        return np.empty(0)
    room = max(round(_MOST_DOTS * (own.sum() / weights.sum())), _NEVER_THINNED)
    n_dots = int(min(n_rows, room))
    shares = (np.arange(n_dots) + 0.5) / n_dots
    return scores[np.searchsorted(running_share(own)[1:], shares)].astype(float)


def _n_rows(weights: Array) -> float:
    return float(weights.sum() if is_whole(weights) else np.count_nonzero(weights))
