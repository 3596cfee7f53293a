"""The ROC curve, and Cohen's kappa along it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skroc._costs.outcome_costs import costs_among
from skroc._plot.base import CurveDisplay, ThresholdDisplay
from skroc._plot.canvas import (
    GREY,
    INK,
    Axes,
    along,
    artists,
    describe_threshold,
    label_axes,
    label_points,
    legend_on_top,
    model_style,
    named,
    plain,
    roc_axes,
    roc_legend,
    shade,
    threshold_texts,
)
from skroc._roc.cost_curves import check_curve
from skroc._roc.curve import ROCCurve, require_counted, tally_of
from skroc._roc.ranking_metrics import kappa_terms
from skroc._stats.bands import band, band_of_curve
from skroc._stats.result_types import Band, Interval
from skroc._stats.test_set import confidence_interval
from skroc._validation.arrays import check_weight_type
from skroc._validation.options import check_count, check_flag

_MOST_MARKERS = 400


def draw_band(ax: Any, band: Any, color: Any) -> None:
    """Shade a band, and say in the legend that it is one."""
    if not isinstance(band, Band):
        raise ValueError(f"band must be a result of band(); got {band!r:.60}.")
    label = f"{band.description} band"
    outline = np.r_[band.fpr, band.fpr[::-1]], np.r_[band.high, band.low[::-1]]
    shade(ax, *outline, color, label)


def describe_auc(area: float, interval: Any) -> str:
    """Return an AUC for a legend, with its interval if there is one."""
    if interval is None or interval is False:
        return f"AUC {area:.3f}"
    if not isinstance(interval, Interval):
        raise ValueError(
            f"interval must be a result of confidence_interval(); got {interval!r:.60}."
        )
    return f"AUC {area:.3f}, CI {interval.low:.3f} to {interval.high:.3f}"


def _interval_of_curve(curve: ROCCurve, weight_type: str | None) -> Interval:
    require_counted(curve, weight_type, "An interval")
    tally = tally_of(curve)
    y, scores = np.repeat([0, 1], len(tally.scores)), np.tile(tally.scores, 2)
    return confidence_interval(
        y, scores, sample_weight=np.concatenate(tally[2:]), weight_type="counts"
    )


@dataclass(eq=False, repr=False, kw_only=True)
class ROCDisplay(ThresholdDisplay):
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
    """

    _needs_threshold = False

    name: str | None = None
    color: Any = None
    linestyle: Any = None
    max_labels: int | None = None
    show_hull: bool = False
    band: Band | bool | None = False
    interval: Interval | bool | None = False
    weight_type: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("show_hull", self.show_hull)
        check_weight_type(self.weight_type, None)
        if self.band is True:
            self.band = band_of_curve(self.curve, self.weight_type)
        if self.interval is True:
            self.interval = _interval_of_curve(self.curve, self.weight_type)

    @classmethod
    def _reads_prevalence(cls, options: dict[str, Any]) -> bool:
        return bool(costs_among(options))  # which colour the points

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: Any,
        scores: Any,
        weights: Any,
        ax: Any,
        options: dict[str, Any],
    ) -> Self:
        curve, options = check_curve(curve, cls.__name__), dict(options)
        known = {
            "pos_label": curve.pos_label,
            "sample_weight": weights,
            "weight_type": options.get("weight_type"),
        }
        if options.get("band") is True:
            options["band"] = band(y, scores, **known)
        if options.get("interval") is True:
            options["interval"] = confidence_interval(y, scores, **known)
        return cls.from_curve(curve, ax=ax, **options)

    @property
    def _has_costs(self) -> bool:
        # A prevalence alone moves the cheapest point, and so asks for the costs too.
        is_implied = self.prevalence is not None and self.threshold is None
        return self.objective == "cost" and (bool(self.costs) or is_implied)

    def _draw(self, ax: Axes) -> None:
        curve, style = self.curve, model_style(ax, self.color, self.linestyle)
        if self._has_costs and (self.name, self.color) == (None, None):
            style["color"] = GREY  # the colour is the cost's
        n_labels = 12 * self._has_costs if self.max_labels is None else self.max_labels
        check_count("max_labels", n_labels, 0)
        roc_axes(ax, curve.pos_label, margin=0.08 if n_labels else 0.02)
        shown = along(curve.fpr + curve.tpr)
        label = named(self.name, describe_auc(curve.auc(), self.interval))
        ax.plot(curve.fpr[shown], curve.tpr[shown], label=label, **style)
        if self.band is not None and self.band is not False:
            draw_band(ax, self.band, style["color"])
        if self.show_hull:
            hull = curve.convex_hull()
            label = f"hull (AUC {hull.auc():.3f})"
            ax.plot(
                hull.fpr, hull.tpr, "-.", color=style["color"], linewidth=1, label=label
            )
        if self._has_costs or self.threshold is not None or self.objective != "cost":
            self._draw_choice(ax, style["color"] if self.name else INK)
        if self._has_costs:
            self._draw_costs(ax)
        roc_legend(ax, curve.auc())
        if n_labels:
            self._write_thresholds(ax, n_labels)

    def _draw_choice(self, ax: Axes, color: Any) -> None:
        point = self._point()
        f, t, edge = point.fpr, point.tpr, ax.get_xlim()[0]
        ax.plot([edge, f, f], [t, t, edge], "--", color=color, linewidth=1)
        label = describe_threshold(point.threshold, self._sign)
        label += f"\nTPR {t:.2f}, FPR {f:.2f}"
        style = {"markersize": 12, "fillstyle": "none", "markeredgewidth": 1.6}
        ax.plot(f, t, "o", color=color, zorder=4, label=plain(label), **style)

    def _draw_costs(self, ax: Axes) -> None:
        curve, costs = self.curve, self._mean_costs()
        shown = along(curve.fpr + curve.tpr, _MOST_MARKERS)
        earlier = artists(ax, "skroc-costs")
        dots = ax.scatter(
            curve.fpr[shown],
            curve.tpr[shown],
            s=np.clip(1500 / len(shown), 14, 50),
            c=costs[shown],
            cmap="viridis_r",
            linewidths=0,
            zorder=3,
            gid="skroc-costs",
        )
        if earlier:  # models on one axes share one scale of colour
            norm = earlier[0].norm
            norm.autoscale([norm.vmin, norm.vmax, costs.min(), costs.max()])
            dots.set_norm(norm)
        else:
            bar = ax.inset_axes([1.03, 0, 0.04, 1])
            ax.figure.colorbar(dots, cax=bar, label="Mean cost per row")

    def _write_thresholds(self, ax: Any, most: int) -> None:
        curve = self.curve
        path = curve.fpr + curve.tpr
        chosen = np.arange(len(path))
        if is_sampled := len(path) > most:
            chosen = np.unique(np.searchsorted(path, np.linspace(0, 2, most + 2)[1:-1]))
            if self._has_costs:
                # A label close to the ringed point would be read as that point's own.
                point = self._point()
                chosen = chosen[np.abs(path[chosen] - point.fpr - point.tpr) > 0.06]
        points = np.column_stack([curve.fpr[chosen], curve.tpr[chosen]])
        points = label_points(
            ax,
            points,
            threshold_texts(curve.thresholds[chosen].tolist()),
        )
        if is_sampled or not self._has_costs:
            ax.plot(*points.T, "o", color=INK, markersize=2.5, zorder=4)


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
