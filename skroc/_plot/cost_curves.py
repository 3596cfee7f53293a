"""Views over all costs at once, for when ROC curves cross."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import betainc

from skroc._plot.base import CurveDisplay
from skroc._plot.canvas import (
    GREY,
    Axes,
    along,
    artists,
    label_axes,
    legend_on_top,
    model_style,
    named,
)
from skroc._roc.cost_curves import cheapest_ranges, cost_curve, hull_sides
from skroc._roc.curve import ROCCurve
from skroc._roc.ranking_metrics import HMeasure

_COST_AXIS = "fp_cost / (fp_cost + fn_cost)"
_KINDS = {
    "optimal": ("optimal", "-"),
    "rate_driven": ("rate-driven", "--"),
    "brier": ("Brier", ":"),
}
# Shares of the greatest loss: a lead that cannot be seen, and one that is plain.
_CLEAR_LEAD = 0.02, 0.1
# What lies behind each cost curve drawn, so that a later one can be set against it.
_DRAWN: "WeakKeyDictionary[Any, _Drawn]" = WeakKeyDictionary()


class _Drawn(NamedTuple):
    curve: ROCCurve
    name: str | None
    view: tuple[str, float | None]  # the kind and the prevalence


def _n_rows(curve: ROCCurve) -> float:
    """Count a curve's rows, or at the least its steps."""
    return max(curve.fp[-1] + curve.tp[-1], len(curve.fp))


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
    """

    kind: str = "optimal"
    prevalence: float | None = None
    name: str | None = None
    color: Any = None

    def _draw(self, ax: Axes) -> None:
        loss = cost_curve(self.curve, kind=self.kind, prevalence=self.prevalence)
        edges = loss.x[along(loss.x)]
        x = np.unique(np.r_[edges, np.nextafter(edges, 0), np.linspace(0, 1, 401)])
        title, dashes = _KINDS[self.kind]
        style = model_style(ax, self.color) | {"linestyle": dashes}
        for line in ax.lines:
            if (
                line in _DRAWN
                and self.name is not None
                and _DRAWN[line].name == self.name
            ):
                style |= {"color": self.color or line.get_color(), "gid": None}
        detail = f"{title}, mean {loss.integrate(0, 1):.3f}"
        (line,) = ax.plot(x, loss(x), label=named(self.name, detail), **style)
        _DRAWN[line] = _Drawn(self.curve, self.name, (self.kind, self.prevalence))
        top = max(line.get_ydata().max() for line in ax.lines if line in _DRAWN) or 1
        has_strip = self._draw_strip(ax, top)
        ax.set_xlim(0, 1)
        label_axes(ax, _COST_AXIS, "Loss")
        legend_on_top(ax, -0.09 * top if has_strip else -0.01 * top, top)

    def _draw_strip(self, ax: Axes, top: float) -> bool:
        """Colour the range where each model drawn this way is the cheapest."""
        for artist in artists(ax, "skroc-strip"):
            artist.remove()
        rivals = {
            line: _DRAWN[line].curve
            for line in ax.lines
            if line in _DRAWN and _DRAWN[line].view == (self.kind, self.prevalence)
        }
        if len(rivals) < 2:
            return False
        ranges = cheapest_ranges(rivals, kind=self.kind, prevalence=self.prevalence)
        losses = [
            cost_curve(c, kind=self.kind, prevalence=self.prevalence)
            for c in rivals.values()
        ]
        n_rows = min(_n_rows(curve) for curve in rivals.values())
        winners: list[Any] = []
        for span in ranges:
            least, second, *_ = np.sort(
                [loss(np.linspace(span.low, span.high, 33)) for loss in losses], axis=0
            )
            # The sampling error of a loss is of the order of 1 / sqrt(n) of it.
            is_clear = np.mean(second - least) >= top * np.clip(
                n_rows**-0.5, *_CLEAR_LEAD
            )
            winners.append(span.models if is_clear else ())
        ax.broken_barh(
            [(span.low, span.high - span.low) for span in ranges],
            (-0.07 * top, 0.045 * top),
            facecolors=[
                won[0].get_color() if len(won) == 1 else "0.85" for won in winners
            ],
            gid="skroc-strip",
        )
        title = "strip: the cheapest model (grey: too close)"
        ax.fill([], [], color="0.85", label=title, gid="skroc-strip")
        return True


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
    """

    severity_ratio: float | None = None
    cost_prior: str | tuple[float, float] | None = None
    prevalence: float | None = None
    name: str | None = None
    color: Any = None

    def _draw(self, ax: Axes) -> None:
        metric = HMeasure(self.prevalence, self.severity_ratio, self.cost_prior)
        p = self.prevalence or self.curve.prevalence
        a, b = metric.prior(p)
        prior = f"H-measure: Beta({a:.3g}, {b:.3g}), per tenth"
        if prior not in [artist.get_label() for artist in ax.patches]:
            tenths = np.linspace(0, 1, 11)
            ax.stairs(
                np.diff(betainc(a, b, tenths)),
                tenths,
                fill=True,
                color=GREY,
                alpha=0.3,
                label=prior,
            )
        costs, weights = hull_sides(self.curve.convex_hull(), p)
        style = model_style(ax, self.color) | {"linestyle": "none"}
        ax.vlines(costs, 0, weights, color=style["color"], linewidth=1.4)
        ax.plot(
            costs,
            weights,
            marker="o",
            markersize=5,
            label=named(self.name, "implied by the AUC"),
            **style,
        )
        ax.set_xlim(-0.02, 1.02)
        label_axes(ax, _COST_AXIS, "Share of the weight")
        legend_on_top(ax, 0, 1.03 * ax.dataLim.y1)
