"""Views over all costs at once, for when ROC curves cross."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import betainc

from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    GREY,
    Axes,
    ColorType,
    draw_legend_above,
    find_artists,
    label_axes,
    legend_entry,
    next_line_style,
    thin_line,
)
from skroc._roc.cost_curves import cheapest_ranges, cost_curve, hull_segments
from skroc._roc.curve import ROCCurve
from skroc._roc.ranking_metrics import HMeasure

if TYPE_CHECKING:
    from matplotlib.lines import Line2D

_COST_AXIS_LABEL = "fp_cost / (fp_cost + fn_cost)"
_TITLES = {"optimal": "optimal", "rate_driven": "rate-driven", "brier": "Brier"}
_LINESTYLES = {"optimal": "-", "rate_driven": "--", "brier": ":"}
_STRIP_GID = "skroc-strip"
_TIE_COLOR = "0.85"
# As shares of the greatest loss: a lead that cannot be seen, and one that is plain.
_INVISIBLE_LEAD = 0.02
_PLAIN_LEAD = 0.1


class _LineSource(NamedTuple):
    """What a cost curve was drawn from, so that a later one can be compared with it."""

    curve: ROCCurve
    name: str | None
    kind: str
    prevalence: float | None


_SOURCES: WeakKeyDictionary[Line2D, _LineSource] = WeakKeyDictionary()


def _cost_lines(ax: Axes) -> dict[Line2D, _LineSource]:
    """Return the cost curves on these axes."""
    return {line: _SOURCES[line] for line in ax.lines if line in _SOURCES}


@dataclass(eq=False, repr=False, kw_only=True)
class CostCurveDisplay(CurveDisplay):
    """A model's loss at every ratio of costs.

    When several models share the axes, a strip along the bottom takes the colour of
    the cheapest. It is grey where that leads by less than 1 / sqrt(rows) of the
    greatest loss, kept between 2% and 10%.
    :func:`cheapest_ranges` has the exact ranges. Neither is a test.

    Parameters
    ----------
    curve : ROCCurve
        The curve.
    kind, prevalence
        As in :func:`cost_curve`.
    name : str, optional
        The legend's name for the model. Kinds under one name share a colour.
    color : color, optional
        By default, the next one not used on the axes.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from skroc import CostCurveDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = CostCurveDisplay.from_predictions(y_true, y_score, name="model")
    """

    kind: str = "optimal"
    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None

    def _draw(self, ax: Axes) -> None:
        self._draw_loss(ax)
        top = max(line.get_ydata().max() for line in _cost_lines(ax)) or 1

        for artist in find_artists(ax, _STRIP_GID):
            artist.remove()
        comparable = {
            line: source.curve
            for line, source in _cost_lines(ax).items()
            if source.kind == self.kind and source.prevalence == self.prevalence
        }
        has_strip = len(comparable) > 1
        if has_strip:
            self._draw_strip(ax, comparable, top)

        ax.set_xlim(0, 1)
        label_axes(ax, _COST_AXIS_LABEL, "Loss")
        draw_legend_above(ax, -0.09 * top if has_strip else -0.01 * top, top)

    def _draw_loss(self, ax: Axes) -> None:
        loss = cost_curve(self.curve, kind=self.kind, prevalence=self.prevalence)
        # The loss may jump at a breakpoint, so it is read on both sides of each.
        breaks = loss.x[thin_line(loss.x)]
        x = np.unique(np.r_[breaks, np.nextafter(breaks, 0), np.linspace(0, 1, 401)])

        style = next_line_style(ax, self.color, _LINESTYLES[self.kind])
        for earlier, source in _cost_lines(ax).items():
            if self.name is not None and source.name == self.name:
                # Another view of the same model, which uses up no colour.
                style["gid"] = None
                if self.color is None:
                    style["color"] = earlier.get_color()

        detail = f"{_TITLES[self.kind]}, mean {loss.integrate(0, 1):.3f}"
        (line,) = ax.plot(x, loss(x), label=legend_entry(self.name, detail), **style)
        _SOURCES[line] = _LineSource(self.curve, self.name, self.kind, self.prevalence)

    def _draw_strip(self, ax: Axes, curves: dict[Line2D, ROCCurve], top: float) -> None:
        """Colour each range of costs as the line that is clearly the cheapest in it."""
        ranges = cheapest_ranges(curves, kind=self.kind, prevalence=self.prevalence)
        losses = [
            cost_curve(curve, kind=self.kind, prevalence=self.prevalence)
            for curve in curves.values()
        ]
        # The sampling error of a loss is of the order of 1 / sqrt(n) of it.
        n_rows = min(_count_rows(curve) for curve in curves.values())
        min_lead = top * np.clip(n_rows**-0.5, _INVISIBLE_LEAD, _PLAIN_LEAD)

        line_colors = {line: line.get_color() for line in curves}
        colors = []
        for span in ranges:
            grid = np.linspace(span.low, span.high, 33)
            least, runner_up = np.sort([loss(grid) for loss in losses], axis=0)[:2]
            is_clear = len(span.models) == 1 and np.mean(runner_up - least) >= min_lead
            colors.append(line_colors[span.models[0]] if is_clear else _TIE_COLOR)

        ax.broken_barh(
            [(span.low, span.high - span.low) for span in ranges],
            (-0.07 * top, 0.045 * top),
            facecolors=colors,
            gid=_STRIP_GID,
        )
        label = "strip: the cheapest model (grey: too close)"
        ax.fill([], [], color=_TIE_COLOR, label=label, gid=_STRIP_GID)


def _count_rows(curve: ROCCurve) -> float:
    """Return a curve's total weight, or its number of points if that is greater."""
    return max(curve.fp[-1] + curve.tp[-1], len(curve.fp))


@dataclass(eq=False, repr=False, kw_only=True)
class CostWeightDisplay(CurveDisplay):
    """The weight that a model's AUC gives to each cost, beside the H-measure's prior.

    The AUC averages a model's least loss over costs whose weights depend on that
    model. This is Hand's objection to it. The H-measure's weights are fixed.

    Parameters
    ----------
    curve : ROCCurve
        The curve.
    severity_ratio, cost_prior, prevalence
        As in :func:`h_measure_score`.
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
    >>> from skroc import CostWeightDisplay
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> display = CostWeightDisplay.from_predictions(
    ...     y_true, y_score, severity_ratio=0.5
    ... )
    """

    severity_ratio: float | None = None
    cost_prior: str | tuple[float, float] | None = None
    prevalence: float | None = None
    name: str | None = None
    color: ColorType | None = None

    def _draw(self, ax: Axes) -> None:
        h_measure = HMeasure(self.prevalence, self.severity_ratio, self.cost_prior)
        prevalence = self.prevalence or self.curve.prevalence
        a, b = h_measure.prior(prevalence)
        _draw_beta_prior(ax, float(a), float(b))

        # Each side of the hull puts its share of the rows on the cost that equals its
        # share of positives (Hand, 2009).
        costs, weights = hull_segments(self.curve.convex_hull(), prevalence)
        style = next_line_style(ax, self.color, "none")
        label = legend_entry(self.name, "implied by the AUC")
        ax.vlines(costs, 0, weights, color=style["color"], linewidth=1.4)
        ax.plot(costs, weights, marker="o", markersize=5, label=label, **style)

        ax.set_xlim(-0.02, 1.02)
        label_axes(ax, _COST_AXIS_LABEL, "Share of the weight")
        draw_legend_above(ax, 0, 1.03 * ax.dataLim.y1)


def _draw_beta_prior(ax: Axes, a: float, b: float) -> None:
    """Draw the mass of Beta(a, b) in each tenth, once for all models that share it."""
    distribution = f"Beta({a:.3g}, {b:.3g})"
    gid = f"skroc-prior {distribution}"
    if find_artists(ax, gid):
        return
    tenths = np.linspace(0, 1, 11)
    masses = np.diff(betainc(a, b, tenths))
    label = f"H-measure: {distribution}, per tenth"
    ax.stairs(masses, tenths, fill=True, color=GREY, alpha=0.3, label=label, gid=gid)
