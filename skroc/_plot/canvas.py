"""Figures, colours, legends and text, as every display uses them."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from skroc._validation.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # matplotlib is imported only on drawing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INK, GREY = "#E69F00", "#56B4E9", "#222222", "#8C8C8C"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
_DASHES = ("-", "--", ":", "-.")

MODEL_LINE = "skroc-model"
_MOST_POINTS = 2000
_ZERO_WIDTH_SPACE = "\u200b"


_detached: ContextVar[bool] = ContextVar("detached", default=False)

# A rising curve never enters the quadrants below right and above left of its points.
_PLACES = (
    {"xytext": (7, -5), "ha": "left", "va": "top"},
    {"xytext": (-7, 5), "ha": "right", "va": "bottom"},
)


@contextmanager
def off_screen() -> Iterator[None]:
    """Make new figures without pyplot, so that none is shown or left open."""
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


def new_figure(size: tuple[float, float]) -> Any:
    """Open a figure, or say how to get matplotlib."""
    try:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install skroc with its 'plot' extra, skroc[plot]."
        ) from error
    if _detached.get():
        return FigureCanvasAgg(Figure(figsize=size, layout="constrained")).figure
    return pyplot.figure(figsize=size, layout="constrained")


def new_axes(
    n_panels: int = 1, size: tuple[float, float] = (6.2, 5.0), **options: Any
) -> Any:
    """Open a figure with panels side by side."""
    return new_figure(size).subplots(1, n_panels, **options)


def artists(ax: Axes, gid: str) -> list[Any]:
    """Return what earlier displays have drawn on these axes under this name."""
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def model_style(ax: Axes, color: Any = None, linestyle: Any = None) -> dict[str, Any]:
    """Return a look that no model on these axes has yet."""
    lap, place = divmod(len(artists(ax, MODEL_LINE)), len(PALETTE))
    return {
        "color": PALETTE[place] if color is None else color,
        "linestyle": linestyle or _DASHES[lap % len(_DASHES)],
        "linewidth": 1.8,
        "gid": MODEL_LINE,
    }


def plain(text: Any) -> str:
    """Keep matplotlib from reading a `$` as maths or a leading `_` as hidden."""
    text = str(text)
    if "$" in text or text.startswith("_"):
        return _ZERO_WIDTH_SPACE + text.replace("$", r"\$")
    return text


def wrapped(text: str, width: int = 60) -> str:
    """Break a long label into lines, or it would squeeze the axes to nothing."""
    return textwrap.fill(text, width) if len(text) > width else text


def named(name: Any, detail: str) -> str:
    """Return a legend entry such as 'forest (AUC 0.85)'."""
    return plain(detail if name is None else f"{name} ({detail})")


def of_class(label: Any) -> str:
    """Name the rows of a true class."""
    return f"true {label}" if isinstance(label, str) else f"class {label}"


def draw_legend(ax: Axes, loc: str, **options: Any) -> Any:
    """Draw the legend anew, with the user's names exactly as they were typed."""
    style: dict[str, Any] = {
        "fontsize": "small",
        "framealpha": 0.9,
        "edgecolor": "0.85",
    }
    handles, labels = ax.get_legend_handles_labels()
    if labels:
        style |= {"handles": handles, "labels": list(map(wrapped, labels))}
    legend = ax.legend(loc=loc, **style | options)
    room = ax.get_window_extent().width
    if (
        excess := legend.get_window_extent().width / (0.9 * room)
    ) > 1 and legend.get_texts():
        # As in a figure for a journal's column.
        size = max(legend.get_texts()[0].get_fontsize() / excess, 6)
        legend = ax.legend(loc=loc, **style | options | {"fontsize": size})
    for text in legend.get_texts():
        if text.get_text().startswith(_ZERO_WIDTH_SPACE):
            text.set(text=text.get_text()[1:].replace(r"\$", "$"), parse_math=False)
    return legend


def legend_on_top(ax: Axes, low: float, high: float, n_columns: int = 1) -> None:
    """Show the data from `low` to `high`, with clear room above for the legend."""
    for columns in range(n_columns, 0, -1):
        legend = draw_legend(ax, "upper center", ncols=columns)
        if legend.get_window_extent().width <= ax.get_window_extent().width:
            break
    share = legend.get_window_extent().height / ax.get_window_extent().height
    ax.set_ylim(low, low + (high - low) / max(0.95 - share, 0.3))


def label_axes(ax: Axes, x: str, y: str) -> None:
    """Name the axes, and leave out the frame's two idle sides."""
    ax.set(xlabel=wrapped(x), ylabel=wrapped(y))
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=6)  # leaves room for long numbers
    ax.spines[["top", "right"]].set_visible(False)


def roc_axes(ax: Axes, pos_label: Any = None, margin: float = 0.02) -> None:
    """Lay out ROC space, with one chance line however many models share it."""
    if not artists(ax, "skroc-chance"):
        ax.plot(
            [0, 1], [0, 1], ":", color=GREY, linewidth=1, gid="skroc-chance", zorder=1
        )
        ax.set(xlim=(0, 1), ylim=(0, 1))
    margin = max(margin, -ax.get_xlim()[0])
    ax.set(xlim=(-margin, 1 + margin), ylim=(-margin, 1 + margin), aspect="equal")
    which = "" if pos_label in (None, 1) else f" (positive: {pos_label})"
    label_axes(ax, "False positive rate", plain(f"True positive rate{which}"))


def roc_legend(ax: Axes, auc: float) -> Any:
    """Put the legend in the corner that the curve leaves empty."""
    return draw_legend(ax, "lower right" if auc >= 0.5 else "upper left")


def shade(ax: Axes, x: Array, y: Array, color: Any, label: str) -> None:
    """Fill an outline. Models that are shaded alike share one entry in the legend.

    Overlaid fills turn to mud, so from the second on each is drawn by its edge alone.
    """
    areas = artists(ax, f"skroc-shade {label}")
    areas += ax.fill(
        x,
        y,
        color=color,
        alpha=0.18,
        linewidth=0,
        gid=f"skroc-shade {label}",
        label=None if areas else label,
    )
    if len(areas) > 1:
        areas[0].set_label(None)
        for key in artists(ax, f"skroc-key {label}"):  # so that it follows the models
            key.remove()
        ax.plot([], [], color=INK, linewidth=0.6, label=label, gid=f"skroc-key {label}")
    for area in areas if len(areas) > 1 else ():
        area.set(fill=False, alpha=0.8, linewidth=0.6)


def along(progress: Array, most: int = _MOST_POINTS) -> Array:
    """Pick enough indices to draw a line, evenly along a rising measure of it."""
    if len(progress) <= most:
        return np.arange(len(progress))
    stops = np.searchsorted(progress, np.linspace(progress[0], progress[-1], most // 2))
    # Both ends of each step are kept, so that a long, straight side stays in place.
    return np.unique(
        np.r_[stops - 1, stops, len(progress) - 1].clip(0, len(progress) - 1)
    )


def describe_threshold(threshold: float, sign: int = 1) -> str:
    """Return a legend entry for a threshold, in its own units if `sign` negated it."""
    if np.isinf(float(threshold)):
        return "flag nobody" if threshold > 0 else "flag everybody"
    return f"threshold {short(sign * threshold)}"


def short(number: float, digits: int = 3) -> str:
    """Round for a label, without making a probability near 1 look like 1."""
    number = float(number)
    while f"{number:.{digits}g}" == "1" and number != 1 and digits < 17:
        digits += 1
    return (
        f"{number:,.0f}"
        if 10**digits - 0.5 <= abs(number) < 1e9
        else f"{number + 0.0:.{digits}g}"
    )


def threshold_texts(thresholds: Sequence[Any]) -> list[str]:
    """Use the fewest digits that tell the thresholds apart."""
    for digits in range(2 if len(thresholds) > 1 else 3, 18):
        texts = [short(value, digits).replace("inf", "∞") for value in thresholds]
        if len(set(texts)) == len(texts):
            break
    return texts


def label_points(ax: Axes, points: Array, texts: Sequence[str]) -> Array:
    """Label the points in order, leaving out those for which there is no room.

    Return the points that got a label.
    """
    # This settles the layout, so that sizes are final. A SubFigure cannot do it.
    ax.figure.canvas.figure.draw_without_rendering()
    frame = ax.get_window_extent()
    taken = [artist.get_window_extent() for artist in (ax.get_legend(), *ax.texts)]
    lines = [line.get_path().transformed(line.get_transform()) for line in ax.lines]
    labelled = []
    for point, text in zip(points, texts, strict=True):
        candidates = []
        for place in _PLACES:
            label = ax.annotate(
                text, point, textcoords="offset points", fontsize=8, color=INK, **place
            )
            box = label.get_window_extent()
            label.remove()
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            if is_inside and not box.padded(2).count_overlaps(taken):
                crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
                candidates.append((crossed, label, box))
        if candidates:
            _, label, box = candidates[np.argmin([c[0] for c in candidates])]
            # A patch of white keeps the digits clear where a guide line must cross.
            label.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0.6})
            ax.add_artist(label).set_in_layout(False)
            taken.append(box)
            labelled.append(point)
    return np.reshape(labelled, (-1, 2))
