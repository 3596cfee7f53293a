"""One panel of a forest plot: a row for each estimate, with its interval."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from skroc._plot.canvas import GREY, PALETTE, Axes, escape_text, label_axes
from skroc._validation.arrays import Array
from skroc._validation.types import Label

MODEL_MARKERS = "osD^"
_RATIO_TICKS = (1, 2, 5)


class ForestRow(NamedTuple):
    """A label, with the estimate and the interval of each model that shares it."""

    label: str
    values: Array  # of shape (3, n_models): the estimates, lower and upper limits
    role: Literal["estimate", "pooled", "prediction"] = "estimate"

    @property
    def n_models(self) -> int:
        """How many models share the row."""
        return self.values.shape[1]

    @property
    def height(self) -> float:
        """The inches that it needs, for its label or for its models."""
        n_lines = max(self.n_models, 1.2 * self.label.count("\n") + 1)
        return 0.1 + 0.15 * n_lines


def draw_panel(
    ax: Axes,
    rows: Sequence[ForestRow],
    model_names: Sequence[Label],
    *,
    xlabel: str,
    reference: float | None,
    is_log: bool,
) -> None:
    """Draw rows that share an axis, between their labels and their numbers."""
    x_range = _x_range(rows, reference, is_log)
    decimals = _choose_decimals(rows)
    heights = []
    texts = []
    for position, row in enumerate(rows):
        for model in range(row.n_models):
            y = position + 0.86 * (model - (row.n_models - 1) / 2) / row.n_models
            legend_label = escape_text(model_names[model]) if position == 0 else None
            _draw_interval(ax, row, model, x_range, y, legend_label)
            heights.append(y)
            texts.append(_format_interval(row, model, decimals))
    if reference is not None:
        ax.axvline(reference, color=GREY, linestyle=":", linewidth=1.2)
    if is_log:
        _use_log_axis(ax, x_range)

    labels = [row.label for row in rows]
    ax.set_yticks(range(len(rows)), labels, parse_math=False, fontsize="small")
    ax.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    numbers_axis = ax.secondary_yaxis("right")
    numbers_axis.set_yticks(heights, texts, fontsize="small")
    numbers_axis.spines["right"].set_visible(False)
    for axis in (ax, numbers_axis):
        axis.tick_params(axis="y", length=0, pad=8)
    ax.spines["left"].set_visible(False)
    label_axes(ax, escape_text(xlabel), "")


def _x_range(
    rows: Sequence[ForestRow], reference: float | None, is_log: bool
) -> tuple[float, float]:
    """Return the range of the values that fit on the axis. Others go at its ends."""
    values = np.concatenate([[], *(row.values.ravel() for row in rows)])
    values = values[np.isfinite(values)]
    if is_log:
        values = values[values > 0]
    if reference is not None:
        values = np.append(values, reference)
    if not len(values):
        return 0.0, 1.0
    return values.min(), values.max()


def _draw_interval(
    ax: Axes,
    row: ForestRow,
    model: int,
    x_range: tuple[float, float],
    y: float,
    legend_label: str | None,
) -> None:
    """Draw a pooled mean as a diamond, a prediction as a bar, and else a point."""
    color = PALETTE[model]
    unclipped = row.values[:, model]
    x, low, high = np.clip(unclipped, *x_range)
    if row.role == "pooled":
        half_height = min(0.2, 0.4 / row.n_models)
        corners = y + np.array([0, half_height, 0, -half_height])
        ax.fill([low, x, high, x], corners, color=color)
        return
    if row.role == "prediction":
        bar = {"linewidth": 4, "alpha": 0.45, "solid_capstyle": "butt"}
        ax.plot([low, high], [y, y], color=color, **bar)
        return

    # An arrow stands for a value that lies beyond the axis.
    estimate, true_low, true_high = unclipped
    marker = MODEL_MARKERS[model]
    if estimate < x:
        marker = "<"
    elif estimate > x:
        marker = ">"
    ax.plot([low, high], [y, y], color=color, linewidth=1.4)
    ax.plot(x, y, marker, color=color, markersize=4.5, label=legend_label)
    for limit, clipped, arrow in ((true_low, low, "<"), (true_high, high, ">")):
        if abs(limit - clipped) > 0:  # unlike !=, this is false for NaN
            ax.plot(clipped, y, arrow, color=color, markersize=3.5)


def _use_log_axis(ax: Axes, x_range: tuple[float, float]) -> None:
    """Write the ticks as plain numbers, as many as the range has room for."""
    from matplotlib import ticker

    low, high = x_range
    decades = math.log10(high / low)
    if decades < 0.8:
        locator = ticker.MaxNLocator(5, steps=_RATIO_TICKS)
    elif decades < 2.5:
        locator = ticker.LogLocator(subs=_RATIO_TICKS)
    else:
        locator = ticker.LogLocator(subs=(1,))
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _choose_decimals(rows: Sequence[ForestRow]) -> int:
    """Return the decimals that give a panel's estimates about three digits."""
    sizes = np.abs(np.concatenate([[], *(row.values[0] for row in rows)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-12)]
    if not len(sizes):
        return 3
    typical = min(np.median(sizes), 10 * sizes.min())
    return int(np.clip(2 - math.floor(math.log10(typical)), 0, 8))


def _format_interval(row: ForestRow, model: int, decimals: int) -> str:
    """Return the numbers to write beside a row, such as '0.81 (0.75 to 0.86)'."""

    def text(value: float) -> str:
        return f"{value:,.{decimals}f}".replace("inf", "\N{INFINITY}")

    estimate, low, high = row.values[:, model]
    interval = f"{text(low)} to {text(high)}"
    if row.role == "prediction":
        return interval
    if np.isnan(estimate):
        return ""
    if np.isnan(low) or np.isnan(high) or low == high:
        return text(estimate)
    return f"{text(estimate)} ({interval})"
