"""One panel of a forest plot: a line for each figure, with its numbers beside it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array
from ._canvas import GREY, PALETTE, Axes, label_axes, plain

_MARKERS = "osD^"
_RATIO_TICKS = (1, 2, 5)


class Line(NamedTuple):
    """A label, with the estimate and the limits of each model that shares it."""

    label: str
    values: Array
    kind: str = "figure"  # or "pooled", or "prediction"

    @property
    def height(self) -> float:
        """The inches that it needs, for its label or for its models."""
        n_rows = max(self.values.shape[1], 1.2 * self.label.count("\n") + 1)
        return 0.1 + 0.15 * n_rows


class Panel(NamedTuple):
    """Lines that share an axis."""

    lines: Sequence[Line]
    title: str
    level: float
    reference: float | None
    is_log: bool

    def draw(self, ax: Axes, names: Sequence[Any]) -> None:
        """Draw the lines. `names` are those of the models that share each."""
        ends, texts = self._ends(), {}
        write = _writer(self.lines)
        for place, line in enumerate(self.lines):
            n_models = line.values.shape[1]
            for model, figures in enumerate(line.values.T):
                y = place + 0.86 * (model - (n_models - 1) / 2) / n_models
                name = plain(names[model]) if place == 0 else None
                _draw_mark(ax, line, model, ends, y, name)
                texts[y] = _in_words(line.kind, figures, write)
        if self.reference is not None:
            ax.axvline(self.reference, color=GREY, linestyle=":", linewidth=1.2)
        if self.is_log:
            _use_log_axis(ax, ends)
        labels = [line.label for line in self.lines]
        ax.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
        ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
        numbers = ax.secondary_yaxis("right")
        numbers.set_yticks(list(texts), list(texts.values()), fontsize="small")
        numbers.spines["right"].set_visible(False)
        for axis in (ax, numbers):
            axis.tick_params(axis="y", length=0, pad=8)
        ax.spines["left"].set_visible(False)
        label_axes(ax, plain(f"{self.title}, with {100 * self.level:g}% interval"), "")

    def _ends(self) -> tuple[float, float]:
        """Return the range, at whose ends any limit beyond the axis is drawn."""
        values = np.concatenate([[], *(line.values.ravel() for line in self.lines)])
        values = values[np.isfinite(values) & ((values > 0) | (not self.is_log))]
        if self.reference is not None:
            values = np.append(values, self.reference)
        return (values.min(), values.max()) if len(values) else (0.0, 1.0)


def _draw_mark(
    ax: Axes,
    line: Line,
    model: int,
    ends: tuple[float, float],
    y: float,
    name: str | None,
) -> None:
    figures, color = line.values[:, model], PALETTE[model]
    value, low, high = np.clip(figures, *ends)
    if line.kind == "pooled":
        half = min(0.2, 0.4 / line.values.shape[1])
        ax.fill([low, value, high, value], y + np.r_[0, half, 0, -half], color=color)
    elif line.kind == "prediction":
        ax.plot(
            [low, high],
            [y, y],
            color=color,
            linewidth=4,
            alpha=0.45,
            solid_capstyle="butt",
        )
    else:
        ax.plot([low, high], [y, y], color=color, linewidth=1.4)
        # An arrow stands for what lies beyond the axis.
        marker = (
            "<"
            if figures[0] < value
            else ">"
            if figures[0] > value
            else _MARKERS[model]
        )
        ax.plot(value, y, marker, color=color, markersize=4.5, label=name)
        for limit, drawn, arrow in zip(figures[1:], (low, high), "<>", strict=True):
            if abs(limit - drawn) > 0:
                ax.plot(drawn, y, arrow, color=color, markersize=3.5)


def _use_log_axis(ax: Axes, ends: tuple[float, float]) -> None:
    """Write the ticks as plain numbers, as many as the range has room for."""
    from matplotlib import ticker

    ax.set_xscale("log")
    decades = math.log10(ends[1] / ends[0])
    locator = (
        ticker.MaxNLocator(5, steps=_RATIO_TICKS)
        if decades < 0.8
        else ticker.LogLocator(subs=_RATIO_TICKS if decades < 2.5 else (1,))
    )
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _writer(lines: Sequence[Line]) -> str:
    """Return one format for a panel's numbers, with about three digits."""
    sizes = np.abs(np.concatenate([[], *(line.values[0] for line in lines)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-12)]
    if not len(sizes):
        return "{:.3f}"
    typical = min(np.median(sizes), 10 * sizes.min())
    decimals = int(np.clip(2 - math.floor(math.log10(typical)), 0, 8))
    return f"{{:,.{decimals}f}}"


def _in_words(kind: str, figures: Array, number: str) -> str:
    value, low, high = (
        number.format(own).replace("inf", "\N{INFINITY}") for own in figures
    )
    if kind == "prediction":
        return f"{low} to {high}"
    if np.isnan(figures[0]):
        return ""
    has_limits = not np.isnan(figures[1:]).any() and figures[1] != figures[2]
    return f"{value} ({low} to {high})" if has_limits else value
