"""The ROC curve, and Cohen's kappa along it."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.outcome_costs import costs_among
from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    CHANCE_GID,
    GREY,
    INK,
    Axes,
    ColorType,
    LineStyleType,
    draw_legend,
    draw_legend_above,
    escape_text,
    find_artists,
    format_number,
    label_axes,
    label_points,
    legend_entry,
    next_line_style,
    shade_between,
    thin_line,
)
from skroc._plot.threshold_marks import (
    RULE_OPTIONS,
    chosen_point,
    describe_threshold,
    mean_costs,
    resolve_options,
)
from skroc._roc.cost_curves import check_curve
from skroc._roc.curve import ROCCurve, require_count_weights, tally_of
from skroc._roc.operating_point import Objective
from skroc._roc.ranking_metrics import kappa_terms
from skroc._stats.bands import band, band_of_curve
from skroc._stats.ranking_intervals import confidence_interval
from skroc._stats.result_types import Band, Interval
from skroc._validation.arrays import check_weight_type
from skroc._validation.options import check_count, check_flag
from skroc._validation.types import Label

_MAX_COST_MARKERS = 400
_DEFAULT_MAX_LABELS = 12
_COSTS_GID = "skroc-costs"


@dataclass(eq=False, repr=False, kw_only=True)
class ROCDisplay(CurveDisplay):
    """The ROC curve and the chance line.

    Given a threshold, a cost or an objective, it also draws dashed lines to the chosen
    point. Given a cost, it colours the points by cost and writes their thresholds.

    Parameters
    ----------
    curve : ROCCurve
        The curve.
    threshold : float, optional
        The point to single out. By default, the cheapest.
    fp_cost, fn_cost, tp_cost, tn_cost, prevalence : float, optional
        As in :meth:`ROCCurve.best`.
    name : str, optional
        The legend's name for the model.
    color, linestyle : optional
        By default, a look that is not yet used on the axes.
    max_labels : int, optional
        The most thresholds to write. By default 12 with costs, else none.
    show_hull : bool, default=False
        Draw the convex hull.
    band : Band or bool, default=False
        A result of :func:`band` to shade. True gives the default one, which takes
        the rows to be independent.
    interval : Interval or bool, default=False
        The AUC's interval, for the legend. True gives the default one.
    weight_type : {"counts", "sampling"}, optional
        How weights are read for those two. A curve alone allows only ``"counts"``.
    objective, score_name, greater_is_positive
        As in :class:`ScoreDisplay`.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from skroc import ROCDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = ROCDisplay.from_predictions(y_true, y_score, interval=True)
    >>> display.curve.auc()
    0.92
    """

    threshold: float | None = None
    fp_cost: float | None = None
    fn_cost: float | None = None
    tp_cost: float | None = None
    tn_cost: float | None = None
    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None
    linestyle: LineStyleType | None = None
    max_labels: int | None = None
    show_hull: bool = False
    band: Band | bool | None = False
    interval: Interval | bool | None = False
    weight_type: str | None = None
    objective: Objective = "auto"
    score_name: str | None = None
    greater_is_positive: bool | None = None
    costs: dict[str, float] = field(init=False)

    _options_from_model = RULE_OPTIONS
    _overlay_ylabel = "True positive rate"

    def __post_init__(self) -> None:
        super().__post_init__()
        resolve_options(self)
        check_flag("show_hull", self.show_hull)
        check_weight_type(self.weight_type, None)
        if self.band is True:
            self.band = band_of_curve(self.curve, self.weight_type)
        if self.interval is True:
            self.interval = _auc_interval(self.curve, self.weight_type)

    @classmethod
    def _uses_prevalence(cls, options: Mapping[str, object]) -> bool:
        # Only the costs, which colour the points, depend on the class balance.
        return bool(costs_among(options))

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None,
        options: Mapping[str, Any],
    ) -> Self:
        # Unlike the curve, the rows allow a band and an interval under any weights.
        curve = check_curve(curve, cls.__name__)
        options = dict(options)
        for option, compute in (("band", band), ("interval", confidence_interval)):
            if options.get(option) is True:
                options[option] = compute(
                    y,
                    scores,
                    pos_label=curve.pos_label,
                    sample_weight=weights,
                    weight_type=options.get("weight_type"),
                )
        return cls(curve, **options)

    @property
    def _shows_costs(self) -> bool:
        # A prevalence alone moves the cheapest point, and so asks for the costs too.
        implies_costs = self.prevalence is not None and self.threshold is None
        return self.objective == "cost" and (bool(self.costs) or implies_costs)

    def _draw(self, ax: Axes) -> None:
        curve = self.curve
        style = next_line_style(ax, self.color, self.linestyle)
        if self._shows_costs and self.name is None and self.color is None:
            style["color"] = GREY  # leaves the colours to the costs
        max_labels = self.max_labels
        if max_labels is None:
            max_labels = _DEFAULT_MAX_LABELS if self._shows_costs else 0
        check_count("max_labels", max_labels, 0)

        draw_roc_space(ax, curve.pos_label, margin=0.08 if max_labels else 0.02)
        shown = thin_line(curve.fpr + curve.tpr)
        label = legend_entry(self.name, describe_auc(curve.auc(), self.interval))
        ax.plot(curve.fpr[shown], curve.tpr[shown], label=label, **style)

        if self.band is not None and self.band is not False:
            draw_band(ax, self.band, style["color"])
        if self.show_hull:
            self._draw_hull(ax, style["color"])
        if self._shows_costs or self.threshold is not None or self.objective != "cost":
            self._draw_chosen_point(ax, style["color"] if self.name else INK)
        if self._shows_costs:
            self._draw_costs(ax)
        draw_roc_legend(ax, curve.auc())
        if max_labels:
            self._label_thresholds(ax, max_labels)

    def _draw_hull(self, ax: Axes, color: ColorType) -> None:
        hull = self.curve.convex_hull()
        label = f"hull (AUC {hull.auc():.3f})"
        ax.plot(hull.fpr, hull.tpr, "-.", color=color, linewidth=1, label=label)

    def _draw_chosen_point(self, ax: Axes, color: ColorType) -> None:
        """Ring the point, and draw dashed lines from it to both axes."""
        point = chosen_point(self)
        fpr, tpr = point.fpr, point.tpr
        edge = ax.get_xlim()[0]
        ax.plot([edge, fpr, fpr], [tpr, tpr, edge], "--", color=color, linewidth=1)

        label = describe_threshold(self.curve, point.threshold)
        label += f"\nTPR {tpr:.2f}, FPR {fpr:.2f}"
        ring = {"markersize": 12, "fillstyle": "none", "markeredgewidth": 1.6}
        ax.plot(fpr, tpr, "o", color=color, zorder=4, label=label, **ring)

    def _draw_costs(self, ax: Axes) -> None:
        """Colour the curve's points by their mean cost."""
        curve = self.curve
        costs = mean_costs(self)
        shown = thin_line(curve.fpr + curve.tpr, _MAX_COST_MARKERS)
        earlier = find_artists(ax, _COSTS_GID)
        dots = ax.scatter(
            curve.fpr[shown],
            curve.tpr[shown],
            s=np.clip(1500 / len(shown), 14, 50),
            c=costs[shown],
            cmap="viridis_r",
            linewidths=0,
            zorder=3,
            gid=_COSTS_GID,
        )

        if earlier:  # models on one axes share one colour scale
            norm = earlier[0].norm
            norm.autoscale([norm.vmin, norm.vmax, costs.min(), costs.max()])
            dots.set_norm(norm)
        else:
            colorbar_ax = ax.inset_axes([1.03, 0, 0.04, 1])
            ax.figure.colorbar(dots, cax=colorbar_ax, label="Mean cost per row")

    def _label_thresholds(self, ax: Axes, max_labels: int) -> None:
        """Write the thresholds of all points, or of some that are evenly spaced."""
        curve = self.curve
        distance = curve.fpr + curve.tpr  # along the curve, from 0 to 2
        indices = np.arange(len(distance))
        is_thinned = len(distance) > max_labels
        if is_thinned:
            grid = np.linspace(0, 2, max_labels + 2)[1:-1]
            indices = np.unique(np.searchsorted(distance, grid))
        if is_thinned and self._shows_costs:
            # A label close to the ringed point would be read as that point's own.
            ringed = chosen_point(self)
            gaps = np.abs(distance[indices] - ringed.fpr - ringed.tpr)
            indices = indices[gaps > 0.06]

        points = np.column_stack([curve.fpr[indices], curve.tpr[indices]])
        texts = _format_thresholds(curve.thresholds[indices].tolist())
        labelled = label_points(ax, points, texts)
        if is_thinned or not self._shows_costs:
            ax.plot(*labelled.T, "o", color=INK, markersize=2.5, zorder=4)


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

    Examples
    --------
    >>> from skroc import KappaDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = KappaDisplay.from_predictions(y_true, y_score)
    >>> round(display.curve.auk(), 2)
    0.42
    """

    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None

    def _draw(self, ax: Axes) -> None:
        curve = self.curve
        auk = curve.auk(prevalence=self.prevalence)
        # Kappa bends between the curve's points, so it is drawn between them too.
        distance = curve.fpr + curve.tpr
        grid = np.union1d(distance[thin_line(distance)], np.linspace(0, 2, 801))
        fpr = np.interp(grid, distance, curve.fpr)
        tpr = np.interp(grid, distance, curve.tpr)
        kappa = np.divide(*kappa_terms(fpr, tpr, self.prevalence or curve.prevalence))

        style = next_line_style(ax, self.color)
        ax.plot([0, 1], [0, 0], ":", color=GREY, linewidth=1)
        ax.plot(fpr, kappa, label=legend_entry(self.name, f"AUK {auk:.3f}"), **style)
        ax.fill_between(fpr, kappa, color=style["color"], alpha=0.1, linewidth=0)

        ax.set_xlim(-0.02, 1.02)
        label_axes(ax, "False positive rate", "Cohen's kappa")
        bottom, top = ax.dataLim.intervaly
        draw_legend_above(ax, bottom - 0.02, max(top, 0.1))


def draw_roc_space(ax: Axes, pos_label: Label | None, margin: float = 0.02) -> None:
    """Lay out ROC space, with one chance line however many models share it."""
    if not find_artists(ax, CHANCE_GID):
        ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1, gid=CHANCE_GID, zorder=1)
        ax.set(xlim=(0, 1), ylim=(0, 1))
    margin = max(margin, -ax.get_xlim()[0])  # an earlier model may need a wider one
    ax.set(xlim=(-margin, 1 + margin), ylim=(-margin, 1 + margin), aspect="equal")

    ylabel = "True positive rate"
    if pos_label not in (None, 1):
        ylabel += f" (positive: {pos_label})"
    label_axes(ax, "False positive rate", escape_text(ylabel))


def draw_roc_legend(ax: Axes, auc: float) -> None:
    """Put the legend in the corner that the curve leaves empty."""
    draw_legend(ax, "lower right" if auc >= 0.5 else "upper left")


def draw_band(ax: Axes, band: object, color: ColorType) -> None:
    """Check the user's `band`, and shade it."""
    if not isinstance(band, Band):
        raise ValueError(f"band must be a result of band(); got {band!r:.60}.")
    shade_between(ax, band.fpr, band.high, band.low, color, f"{band.description} band")


def describe_auc(auc: float, interval: object) -> str:
    """Return an AUC for a legend, with the user's `interval` if there is one."""
    if interval is None or interval is False:
        return f"AUC {auc:.3f}"
    if not isinstance(interval, Interval):
        raise ValueError(
            f"interval must be a result of confidence_interval(); got {interval!r:.60}."
        )
    return f"AUC {auc:.3f}, CI {interval.low:.3f} to {interval.high:.3f}"


def _auc_interval(curve: ROCCurve, weight_type: str | None) -> Interval:
    """Return the AUC's interval, from one counted row for each class at each score."""
    require_count_weights(curve, weight_type, "An interval")
    tally = tally_of(curve)
    y = np.repeat([0, 1], len(tally.scores))
    scores = np.tile(tally.scores, 2)
    counts = np.concatenate([tally.negatives, tally.positives])
    return confidence_interval(y, scores, sample_weight=counts, weight_type="counts")


def _format_thresholds(thresholds: Sequence[float]) -> list[str]:
    """Use the fewest digits that tell the thresholds apart."""
    min_digits = 2 if len(thresholds) > 1 else 3
    for digits in range(min_digits, 18):
        texts = [format_number(threshold, digits) for threshold in thresholds]
        if len(set(texts)) == len(texts):
            break
    return [text.replace("inf", "\N{INFINITY}") for text in texts]
