"""What each threshold does: to the scores, the cost and any measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skroc._costs.outcome_costs import check_fixed_costs, given_costs
from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    BLUE,
    CHANCE_GID,
    GREY,
    INK,
    LINESTYLES,
    SKY,
    VERMILION,
    Axes,
    ColorType,
    draw_legend_above,
    escape_text,
    find_artists,
    format_number,
    label_axes,
    legend_entry,
    new_figure,
    next_line_style,
    thin_line,
)
from skroc._plot.roc import ROCDisplay
from skroc._plot.threshold_marks import (
    RULE_OPTIONS,
    chosen_point,
    describe_threshold,
    mean_costs,
    orient_curve,
    resolve_options,
    score_limits,
    score_sign,
    step_edges,
    threshold_axis_label,
    threshold_position,
)
from skroc._roc.confusion_measures import MEASURES, check_measures
from skroc._roc.constraints import CONSTRAINT_NAMES, Constraints
from skroc._roc.curve import ROCCurve, classes_of, tally_of, with_sign
from skroc._roc.operating_point import (
    Cuts,
    Objective,
    OperatingPoint,
    best_cut,
    favoured_end,
    objective_values,
)
from skroc._roc.tally import running_share
from skroc._validation.arrays import Array, apply_sign, is_whole
from skroc._validation.options import check_choice

_MAX_DOTS_PER_CLASS = 1500
_MIN_DOTS_PER_OUTCOME = 100
# Each outcome's height, which is its true class, its colour and its marker.
_OUTCOME_STYLES = {
    "tp": (1, BLUE, "o"),
    "fn": (1, VERMILION, "X"),
    "fp": (0, INK, "X"),
    "tn": (0, SKY, "o"),
}
# What random flagging gives, at the flagged shares 0 and 1.
_CHANCE_LINES = {"tpr": [0, 1], "lift": [1, 1]}


@dataclass(eq=False, repr=False, kw_only=True)
class ScoreDisplay(CurveDisplay):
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

    Examples
    --------
    >>> from skroc import ScoreDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = ScoreDisplay.from_predictions(y_true, y_score, threshold=0.5)
    """

    threshold: float | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None
    tp_cost: float | None = None
    tn_cost: float | None = None
    prevalence: float | None = None
    objective: Objective = "auto"
    score_name: str | None = None
    greater_is_positive: bool | None = None
    costs: dict[str, float] = field(init=False)

    _options_from_model = RULE_OPTIONS
    _needs_threshold = True
    _overlays_classes = False

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_options(self)

    @classmethod
    def _uses_prevalence(cls, options: Mapping[str, object]) -> bool:
        return options.get("threshold") is None

    def _draw(self, ax: Axes) -> None:
        curve = self.curve
        point = chosen_point(self)
        bottom, top = -0.45, 1.45
        self._draw_dots(ax, point)
        x = threshold_position(curve, point.threshold)
        label = describe_threshold(curve, point.threshold)
        ax.plot([x, x], [bottom, top], "--", color=INK, linewidth=1.2, label=label)

        limits = score_limits(curve, point.threshold)
        ax.set_xlim(sorted(score_sign(curve) * limit for limit in limits))
        classes = sorted(classes_of(curve), key=lambda label: label == curve.pos_label)
        class_names = [escape_text(label) for label in classes]
        ax.set_yticks([0, 1], class_names, rotation=90, va="center")
        xlabel = "Score" if self.score_name is None else escape_text(self.score_name)
        label_axes(ax, xlabel, "True class")
        is_wide = ax.bbox.width > 3.5 * ax.figure.dpi
        draw_legend_above(ax, bottom, top, n_columns=3 if is_wide else 2)

    def _draw_dots(self, ax: Axes, point: OperatingPoint) -> None:
        tally = tally_of(self.curve)
        is_flagged = tally.scores >= point.threshold
        dots = {
            "tp": _thin_scores(tally.scores, tally.positives, is_flagged),
            "fn": _thin_scores(tally.scores, tally.positives, ~is_flagged),
            "fp": _thin_scores(tally.scores, tally.negatives, is_flagged),
            "tn": _thin_scores(tally.scores, tally.negatives, ~is_flagged),
        }
        n_dots = sum(len(scores) for scores in dots.values())
        if (
            n_dots
            < _row_counts(tally.negatives).sum() + _row_counts(tally.positives).sum()
        ):
            title = f"(a sample of {n_dots:,} is drawn)"
            ax.set_title(title, loc="left", fontsize="medium")

        rng = np.random.default_rng(0)
        size = float(np.clip(5000 / n_dots, 7, 45))
        for outcome, (height, color, marker) in _OUTCOME_STYLES.items():
            x = score_sign(self.curve) * dots[outcome]
            y = height + rng.uniform(-0.33, 0.33, len(x))
            style = {"color": color, "marker": marker, "linewidths": 0}
            ax.scatter(x, y, size, alpha=0.8, **style)
            # The legend's marker has one size, however small the dots are.
            label = f"{outcome.upper()} {format_number(getattr(point, outcome))}"
            ax.scatter([], [], 35, label=label, **style)


def _row_counts(weights: Array) -> Array:
    """Return the rows at each score: its weight if all are whole, or else 0 or 1."""
    return weights if is_whole(weights) else weights != 0


def _thin_scores(scores: Array, class_weights: Array, is_selected: Array) -> Array:
    """Return a class's selected scores or, of too many, evenly spaced quantiles."""
    n_rows = _row_counts(class_weights)[is_selected].sum()
    if not n_rows:
        return np.empty(0)
    weights = class_weights * is_selected
    share_of_class = weights.sum() / class_weights.sum()
    max_dots = max(round(_MAX_DOTS_PER_CLASS * share_of_class), _MIN_DOTS_PER_OUTCOME)
    n_dots = int(min(n_rows, max_dots))
    levels = (np.arange(n_dots) + 0.5) / n_dots
    return scores[np.searchsorted(running_share(weights)[1:], levels)].astype(float)


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdCostDisplay(CurveDisplay):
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

    Examples
    --------
    >>> from skroc import ThresholdCostDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = ThresholdCostDisplay.from_predictions(y_true, y_score, fn_cost=2)
    """

    threshold: float | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None
    tp_cost: float | None = None
    tn_cost: float | None = None
    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None
    objective: Objective = "auto"
    score_name: str | None = None
    greater_is_positive: bool | None = None
    costs: dict[str, float] = field(init=False)

    _options_from_model = RULE_OPTIONS
    _needs_threshold = True

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_options(self)

    def _draw(self, ax: Axes) -> None:
        curve = self.curve
        tally = tally_of(curve)
        chosen = chosen_point(self).threshold
        cuts = tally.cuts(self.prevalence)
        values, title, optimum = self._objective_values(cuts)
        best = best_cut(self.objective, cuts, check_fixed_costs(self.costs))

        # From below every score to above them all, which reverses the curve's order.
        x = step_edges(curve, chosen)
        y = np.r_[values[-1], values[::-1]]
        y = np.where(np.isfinite(y), y, np.nan)
        shown = np.union1d(_thin_steps(x, y), len(values) - best)
        style = next_line_style(ax, self.color)
        ax.plot(score_sign(curve) * x[shown], y[shown], drawstyle="steps-pre", **style)

        # The optimum of a measure such as the TPR is at the very end, and says nothing.
        has_optimum = not favoured_end(self.objective)
        if has_optimum:
            threshold = apply_sign(curve.thresholds.item(best), score_sign(curve))
            ax.plot(
                threshold_position(curve, threshold),
                values[best],
                "o",
                color=style["color"],
                markeredgecolor="white",
                markersize=9,
                label=self._legend_entry(optimum, threshold, values[best]),
            )
        if self.threshold is not None or not has_optimum:
            value = values[np.count_nonzero(tally.scores >= chosen)]
            ax.plot(
                [threshold_position(curve, chosen)] * 2,
                [np.nanmin(y), np.nanmax(y)],
                "--",
                color=style["color"] if self.name else "0.15",
                linewidth=1.2,
                label=self._legend_entry("chosen", chosen, value),
            )

        label_axes(ax, threshold_axis_label(self.score_name), title)
        bottom, top = ax.dataLim.intervaly
        ax.set_xlim(*ax.dataLim.intervalx)
        margin = 0.06 * (top - bottom or 1)
        draw_legend_above(ax, bottom - margin, top + margin / 2)

    def _objective_values(self, cuts: Cuts) -> tuple[Array, str, str]:
        """Return the objective at each cut, its title, and the word for its best."""
        if callable(self.objective):
            values = objective_values(
                self.objective, cuts, check_fixed_costs(self.costs)
            )
            return values, "Objective", "maximum"
        if self.objective == "cost":
            return mean_costs(self), "Mean cost per row", "minimum"
        measure = MEASURES[self.objective]
        optimum = "maximum" if measure.sign > 0 else "minimum"
        return cuts.measure(self.objective), measure.title, optimum

    def _legend_entry(self, role: str, threshold: float, value: float) -> str:
        where = describe_threshold(self.curve, threshold)
        quantity = "cost" if self.objective == "cost" else "value"
        detail = f"{role}: {where}, {quantity} {format_number(value)}"
        return legend_entry(self.name, detail)


def _thin_steps(x: Array, y: Array) -> Array:
    """Return the indices of enough steps to draw, by the distance along both axes."""
    across = (x - x[0]) / (x[-1] - x[0])
    height = np.nanmax(y) - np.nanmin(y)
    up_and_down = np.nancumsum(np.abs(np.diff(y, prepend=y[0]))) / (height or 1)
    return thin_line(across + up_and_down, 4000)


class MeasureDisplay(CurveDisplay):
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

    Examples
    --------
    >>> from skroc import MeasureDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = MeasureDisplay.from_predictions(
    ...     y_true, y_score, measures="lift", x="positive_rate"
    ... )
    """

    _options_from_model = RULE_OPTIONS - {"objective"}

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
        color: ColorType | None = None,
        score_name: str | None = None,
        greater_is_positive: bool | None = None,
    ) -> None:
        super().__init__(curve)
        self.curve = orient_curve(self.curve, greater_is_positive)
        check_choice("x", x, ("threshold", "positive_rate"))
        self.measures = check_measures(measures)
        self.x = x
        self.threshold = threshold
        self.prevalence = prevalence
        self.name = name
        self.color = color
        self.score_name = score_name
        self.greater_is_positive = self.curve.greater_is_positive

        costs = given_costs(fp_cost, fn_cost, tp_cost, tn_cost)
        self.table = self.curve.table(
            measures=["positive_rate", *self.measures], prevalence=prevalence, **costs
        )
        self.table["threshold"] = self.table["threshold"].astype(float)

    def _draw(self, ax: Axes) -> None:
        measures = list(self.measures.values())  # without the user's aliases
        titles = [
            MEASURES[measure].title if measure in MEASURES else "Mean cost per row"
            for measure in measures
        ]
        self._draw_measures(ax, titles)
        if self.x == "positive_rate" and len(measures) == 1:
            chance = _CHANCE_LINES.get(measures[0])
            if chance and not find_artists(ax, CHANCE_GID):
                ax.plot([0, 1], chance, ":", color=GREY, linewidth=1, gid=CHANCE_GID)
        bottom, top = ax.dataLim.intervaly
        if self.threshold is not None:
            self._draw_threshold(ax, self.threshold, bottom, top)

        xlabel = "Share flagged"
        if self.x == "threshold":
            xlabel = threshold_axis_label(self.score_name)
        label_axes(ax, xlabel, titles[0] if len(titles) == 1 else "Value")
        margin = 0.04 * (top - bottom or 1)
        draw_legend_above(ax, bottom - margin, top + margin, n_columns=2)

    def _draw_measures(self, ax: Axes, titles: list[str]) -> None:
        shown = thin_line(self.table["positive_rate"])
        x = self.table[self.x][shown]
        # A threshold between two scores does what the higher of them does.
        drawstyle = "steps-post" if self.x == "threshold" else "default"
        for index, measure in enumerate(self.measures):
            style = next_line_style(ax, self.color)
            if self.color is not None:
                style["linestyle"] = LINESTYLES[index % len(LINESTYLES)]
            if self.name is not None and len(titles) == 1:
                label = escape_text(self.name)
            else:
                label = legend_entry(self.name, titles[index])
            y = self.table[measure][shown]
            finite = np.isfinite(x + y)
            ax.plot(x[finite], y[finite], label=label, drawstyle=drawstyle, **style)

    def _draw_threshold(
        self, ax: Axes, threshold: float, bottom: float, top: float
    ) -> None:
        rising_threshold = score_sign(self.curve) * threshold
        point = with_sign(self.curve, 1).at(
            rising_threshold, prevalence=self.prevalence
        )
        if self.x == "threshold":
            x = threshold_position(self.curve, point.threshold)
        else:
            x = point.positive_rate
        label = describe_threshold(self.curve, point.threshold)
        ax.plot([x, x], [bottom, top], "--", color=INK, linewidth=1.2, label=label)


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionDisplay(CurveDisplay):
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

    Examples
    --------
    >>> from skroc import DecisionDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = DecisionDisplay.from_predictions(y_true, y_score, fn_cost=2)
    >>> len(display.ax_)
    3
    """

    threshold: float | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None
    tp_cost: float | None = None
    tn_cost: float | None = None
    prevalence: float | None = None
    constraints: Mapping[str, float | str] | None = None
    objective: Objective = "auto"
    score_name: str | None = None
    greater_is_positive: bool | None = None
    costs: dict[str, float] = field(init=False)

    _options_from_model = RULE_OPTIONS
    _needs_threshold = True
    _overlays_classes = False

    def __post_init__(self) -> None:
        self.constraints = dict(self.constraints or {})
        allowed = (*CONSTRAINT_NAMES, "confidence_level", "weight_type")
        for name in self.constraints:
            check_choice("Each of constraints", name, allowed)
        super().__post_init__()
        limit_names = [
            name for name in CONSTRAINT_NAMES if self.constraints.get(name) is not None
        ]
        resolve_options(self, limit_names)

    def plot(self, ax: Sequence[Axes] | Array | None = None) -> Self:
        """Draw on three axes, or on a new figure, and set `ax_` and `figure_`."""
        constraints = self.constraints or {}
        rising_threshold = chosen_point(self, **constraints).threshold
        threshold = score_sign(self.curve) * rising_threshold
        options: dict[str, Any] = {
            "prevalence": self.prevalence,
            "objective": self.objective,
            "score_name": self.score_name,
            "greater_is_positive": self.greater_is_positive,
        }
        if self.objective == "cost":
            options |= check_fixed_costs(self.costs)._asdict()

        if ax is None:
            ax = new_figure((14.5, 4.6)).subplots(
                1, 3, width_ratios=[1, 1.15, 1], gridspec_kw={"wspace": 0.05}
            )
        axes = np.ravel(ax)
        if len(axes) != 3:
            raise ValueError(
                f"ax must hold three axes, one per panel; got {len(axes)}."
            )
        score_ax, roc_ax, cost_ax = axes

        ScoreDisplay(self.curve, threshold=threshold, **options).plot(score_ax)
        if constraints:
            self._shade_infeasible(cost_ax, constraints, rising_threshold)
        marked = threshold if constraints else self.threshold
        ThresholdCostDisplay(self.curve, threshold=marked, **options).plot(cost_ax)
        # The ROC comes last, since its labels need the figure's final layout.
        ROCDisplay(self.curve, threshold=threshold, **options).plot(roc_ax)
        self.ax_ = axes
        self.figure_ = score_ax.figure
        return self

    def _shade_infeasible(
        self, ax: Axes, options: Mapping[str, float | str], rising_threshold: float
    ) -> None:
        """Shade each run of thresholds that miss a constraint."""
        constraints = Constraints.checked(options)
        meets_each = constraints.meets(tally_of(self.curve).cuts(self.prevalence))
        is_feasible = np.all(list(meets_each.values()), axis=0)[::-1]
        changes = np.flatnonzero(np.diff(np.r_[True, is_feasible, True]))
        edges = step_edges(self.curve, rising_threshold)
        starts = edges[changes[::2]]
        widths = edges[changes[1::2]] - starts

        limits = [f"{name}={limit:g}" for name, limit in constraints.limits.items()]
        label = f"misses {', '.join(limits)}"
        if constraints.confidence_level:
            label += f" at {100 * constraints.confidence_level:g}%"
        ax.broken_barh(
            score_sign(self.curve) * np.column_stack([starts, widths]),
            (0, 1),
            transform=ax.get_xaxis_transform(),
            facecolors="0.9",
            label=label,
        )
