"""What each threshold does: to the scores, the cost and any measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skroc._costs.outcome_costs import given_costs
from skroc._plot.base import ScaleDisplay, ThresholdDisplay
from skroc._plot.canvas import (
    BLUE,
    GREY,
    INK,
    SKY,
    VERMILION,
    Axes,
    along,
    artists,
    describe_threshold,
    label_axes,
    legend_on_top,
    model_style,
    named,
    new_axes,
    plain,
    short,
)
from skroc._plot.roc import ROCDisplay
from skroc._roc.constraints import CONSTRAINT_NAMES, Constraints
from skroc._roc.curve import ROCCurve, classes_of, tally_of
from skroc._roc.measures import MEASURES, check_measures
from skroc._roc.operating_point import OperatingPoint, best_cut, favoured_end, gains
from skroc._roc.tally import running_share
from skroc._validation.arrays import Array, is_whole
from skroc._validation.options import check_choice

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
