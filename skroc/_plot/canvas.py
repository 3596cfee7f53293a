"""Figures, colours, legends and text, as every display uses them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from skroc._validation.arrays import Array
from skroc._validation.types import Label

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend
    from matplotlib.typing import ColorType as ColorType
    from matplotlib.typing import LineStyleType as LineStyleType
else:
    Axes = ColorType = LineStyleType = Any  # matplotlib is imported only on drawing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
INK = "#222222"
GREY = "#8C8C8C"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
LINESTYLES = ("-", "--", ":", "-.")

# Displays that share an axes find each other's artists by matplotlib's group id.
MODEL_GID = "skroc-model"
CHANCE_GID = "skroc-chance"

MAX_LINE_POINTS = 2000
_ESCAPE_MARK = "\N{ZERO WIDTH SPACE}"

# A rising curve never enters the quadrants below right and above left of its points.
_LABEL_OFFSETS = (
    {"xytext": (7, -5), "ha": "left", "va": "top"},
    {"xytext": (-7, 5), "ha": "right", "va": "bottom"},
)

_is_off_screen: ContextVar[bool] = ContextVar("is_off_screen", default=False)


# Figures and axes


@contextmanager
def off_screen() -> Iterator[None]:
    """Make new figures without pyplot, so that none is shown or left open."""
    token = _is_off_screen.set(True)
    try:
        yield
    finally:
        _is_off_screen.reset(token)


def new_figure(size: tuple[float, float]) -> Figure:
    """Open a figure, or say how to get matplotlib."""
    try:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install skroc with its 'plot' extra, skroc[plot]."
        ) from error
    if _is_off_screen.get():
        return FigureCanvasAgg(Figure(figsize=size, layout="constrained")).figure
    return pyplot.figure(figsize=size, layout="constrained")


def new_axes(size: tuple[float, float] = (6.2, 5.0)) -> Axes:
    """Open a figure with one axes."""
    return new_figure(size).subplots()


def find_artists(ax: Axes, gid: str) -> list[Artist]:
    """Return what earlier displays have drawn on these axes under this group id."""
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def label_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Name the axes, and hide the top and the right of the frame."""
    ax.set(xlabel=wrap_text(xlabel), ylabel=wrap_text(ylabel))
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=6)  # leaves room for long numbers
    ax.spines[["top", "right"]].set_visible(False)


# Lines and bands


class LineStyle(TypedDict):
    """The arguments of `Axes.plot` that set a model's line apart."""

    color: ColorType
    linestyle: LineStyleType
    linewidth: float
    gid: str | None


def next_line_style(
    ax: Axes, color: ColorType | None = None, linestyle: LineStyleType | None = None
) -> LineStyle:
    """Return a style that no model on these axes has yet, unless the user chose it."""
    n_models = len(find_artists(ax, MODEL_GID))
    n_cycles, color_index = divmod(n_models, len(PALETTE))
    return {
        "color": PALETTE[color_index] if color is None else color,
        "linestyle": linestyle or LINESTYLES[n_cycles % len(LINESTYLES)],
        "linewidth": 1.8,
        "gid": MODEL_GID,
    }


def thin_line(distance: Array, max_points: int = MAX_LINE_POINTS) -> Array:
    """Return the indices of enough points to draw a line, evenly spaced along it.

    `distance` is any measure of the way along the line that never falls.
    """
    if len(distance) <= max_points:
        return np.arange(len(distance))
    grid = np.linspace(distance[0], distance[-1], max_points // 2)
    stops = np.searchsorted(distance, grid)
    last = len(distance) - 1
    # Both ends of each step are kept, so that a long, straight side stays in place.
    return np.unique(np.r_[stops - 1, stops, last].clip(0, last))


def shade(ax: Axes, x: Array, y: Array, color: ColorType, label: str) -> None:
    """Fill an outline. Models that are shaded alike share one entry in the legend.

    Overlapping fills are hard to read, so two or more are drawn by their edges alone.
    """
    area_gid = f"skroc-shade {label}"
    earlier = find_artists(ax, area_gid)
    added = ax.fill(x, y, color=color, alpha=0.18, linewidth=0, gid=area_gid)
    if not earlier:
        added[0].set_label(label)
        return

    for area in [*earlier, *added]:
        area.set(fill=False, alpha=0.8, linewidth=0.6, label=None)
    # The legend's entry is drawn anew, so that it comes after those of the models.
    key_gid = f"skroc-key {label}"
    for key in find_artists(ax, key_gid):
        key.remove()
    ax.plot([], [], color=INK, linewidth=0.6, label=label, gid=key_gid)


def shade_between(
    ax: Axes, x: Array, first: Array, second: Array, color: ColorType, label: str
) -> None:
    """Shade between two curves over the same `x`, as `shade` does."""
    shade(ax, np.r_[x, x[::-1]], np.r_[first, second[::-1]], color, label)


# Text


def escape_text(value: object) -> str:
    """Keep matplotlib from reading a `$` as maths or a leading `_` as hidden."""
    text = str(value)
    if "$" in text or text.startswith("_"):
        return _ESCAPE_MARK + text.replace("$", r"\$")
    return text


def wrap_text(text: str, width: int = 60) -> str:
    """Break a long label into lines, or it would squeeze the axes to nothing."""
    return textwrap.fill(text, width) if len(text) > width else text


def describe_class(label: Label) -> str:
    """Name the rows of a true class."""
    return f"true {label}" if isinstance(label, str) else f"class {label}"


def format_number(number: float, digits: int = 3) -> str:
    """Round for a label, without making a probability near 1 look like 1."""
    number = float(number) + 0.0  # turns -0.0 into 0.0
    while f"{number:.{digits}g}" == "1" and number != 1 and digits < 17:
        digits += 1
    if 10**digits - 0.5 <= abs(number) < 1e9:
        return f"{number:,.0f}"  # "g" would write an exponent
    return f"{number:.{digits}g}"


# Legends


def legend_entry(name: Label | None, detail: str) -> str:
    """Return a legend entry such as 'forest (AUC 0.85)'."""
    return escape_text(detail if name is None else f"{name} ({detail})")


def draw_legend(ax: Axes, loc: str, **options: object) -> Legend:
    """Draw the legend anew, with the user's names exactly as they were typed."""
    options = {"fontsize": "small", "framealpha": 0.9, "edgecolor": "0.85", **options}
    handles, labels = ax.get_legend_handles_labels()
    if labels:
        options["handles"] = handles
        options["labels"] = [wrap_text(label) for label in labels]
    legend = ax.legend(loc=loc, **options)

    # Narrow axes, as in a figure for a journal's column, need a smaller font.
    room = 0.9 * ax.get_window_extent().width
    excess = legend.get_window_extent().width / room
    if excess > 1 and legend.get_texts():
        options["fontsize"] = max(legend.get_texts()[0].get_fontsize() / excess, 6)
        legend = ax.legend(loc=loc, **options)

    for text in legend.get_texts():
        if text.get_text().startswith(_ESCAPE_MARK):
            unescaped = text.get_text().removeprefix(_ESCAPE_MARK).replace(r"\$", "$")
            text.set(text=unescaped, parse_math=False)
    return legend


def draw_legend_above(ax: Axes, low: float, high: float, n_columns: int = 1) -> None:
    """Show the data from `low` to `high`, with clear room above for the legend."""
    for ncols in range(n_columns, 0, -1):
        legend = draw_legend(ax, "upper center", ncols=ncols)
        if legend.get_window_extent().width <= ax.get_window_extent().width:
            break
    legend_share = legend.get_window_extent().height / ax.get_window_extent().height
    data_share = max(0.95 - legend_share, 0.3)
    ax.set_ylim(low, low + (high - low) / data_share)


def label_points(ax: Axes, points: Array, texts: Sequence[str]) -> Array:
    """Label the points of a rising curve in order, skipping those without room.

    Return the points that got a label.
    """
    # This settles the layout, so that sizes are final. A SubFigure cannot do it.
    ax.figure.canvas.figure.draw_without_rendering()
    frame = ax.get_window_extent()
    occupied = [artist.get_window_extent() for artist in (ax.get_legend(), *ax.texts)]
    paths = [line.get_path().transformed(line.get_transform()) for line in ax.lines]

    labelled = []
    for point, text in zip(points, texts, strict=True):
        candidates = []
        n_crossings = []
        for offset in _LABEL_OFFSETS:
            label = ax.annotate(
                text, point, textcoords="offset points", fontsize=8, color=INK, **offset
            )
            box = label.get_window_extent()
            label.remove()
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            if is_inside and not box.padded(2).count_overlaps(occupied):
                candidates.append((label, box))
                crosses = [path.intersects_bbox(box, filled=False) for path in paths]
                n_crossings.append(sum(crosses))
        if not candidates:
            continue

        label, box = candidates[np.argmin(n_crossings)]
        # A patch of white keeps the digits clear where a guide line must cross.
        label.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0.6})
        ax.add_artist(label).set_in_layout(False)
        occupied.append(box)
        labelled.append(point)
    return np.reshape(labelled, (-1, 2))
