"""A fitted rule's zones along the score, or its regions in a plane."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import distance_transform_edt

from skroc._plot.base import Display
from skroc._plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Axes,
    along,
    draw_legend,
    label_axes,
    legend_on_top,
    named,
    new_axes,
    of_class,
    plain,
    short,
    wrapped,
)
from skroc._results.plot_data import Plane, Regions, Zones
from skroc._validation.arrays import Array

# Left alone, in between, acted on, and any other.
_ZONE_LOOKS = (("#FFFFFF", ""), ("#E4E4E4", "///"), ("#FBEFD9", ""), ("#E3F1EA", ""))

_GRID = 300
_MARKERS = "oXs^Dv"
_COLORS = (SKY, ORANGE, PURPLE, GREEN, BLUE, VERMILION, GREY)

# The accuracy of fewer rows is mostly chance, and would set the scale.
_LEAST_SHARE = 0.02


def describe_zones(zones: Zones) -> str:
    """Say in words what the picture shows."""
    spans = zip(_zone_spans(zones), zones.sizes, strict=True)
    return (
        f"The spread of {zones.score}. Above the line: {zones.sides[1]}. "
        f"Below it: {zones.sides[0] or 'nothing'}. Each is scaled to its own "
        "total. From left to right: "
        f"{'; '.join(f'{name}, {size:.0%} of the rows' for name, size in spans)}."
    )


def _zone_spans(zones: Zones) -> list[str]:
    """Name each zone with its ends, so that no reader needs its colour."""
    if not (cuts := [short(cut, 6) for cut in zones.cuts]):
        return zones.names
    between = (f"{low} to {high}" for low, high in pairwise(cuts))
    spans = f"under {cuts[0]}", *between, f"over {cuts[-1]}"
    return [f"{span}: {name}" for span, name in zip(spans, zones.names, strict=True)]


def draw_zones(zones: Zones, ax: Axes) -> None:
    """Draw one side up and the other down, with each zone shaded behind."""
    if zones.is_log:
        ax.set_xscale("log")
    left, right = (
        min([zones.edges[0], *zones.cuts]),
        max([zones.edges[-1], *zones.cuts]),
    )
    ends = [left, *zones.cuts, right]
    for k, (name, size) in enumerate(zip(_zone_spans(zones), zones.sizes, strict=True)):
        color, hatch = _ZONE_LOOKS[zones.looks[k] % len(_ZONE_LOOKS)]
        look = {"facecolor": color, "hatch": hatch, "edgecolor": "0.75", "lw": 0.6}
        ax.axvspan(*ends[k : k + 2], label=named(name, f"{size:.0%}"), **look)
    top, bottom = (max(own.max(), 0.05) for own in zones.shares[::-1])
    for shares, name, sign, color, height in zip(
        zones.shares,
        zones.sides,
        (-1, 1),
        (BLUE, VERMILION),
        (bottom, top),
        strict=True,
    ):
        ax.stairs(sign * shares, zones.edges, fill=True, color=color, alpha=0.85)
        ax.text(
            0.01,
            sign * height * 1.04,
            wrapped(name),
            transform=ax.get_yaxis_transform(),
            va="bottom" if sign > 0 else "top",
            color=color,
            weight="bold",
            parse_math=False,
            bbox={"facecolor": "white", "linewidth": 0, "pad": 1},
        )
    room = 0.12 * (top + bottom)
    for k, cut in enumerate(zones.cuts):
        ax.axvline(cut, color=INK, linestyle="--", linewidth=1.2)
        ax.annotate(
            short(cut, 6),
            (cut, -bottom - room * (1.2 + 0.7 * (k % 2))),
            ha="center",
            va="top",
            fontsize="small",
            bbox={
                "facecolor": "white",
                "edgecolor": INK,
                "linewidth": 0.6,
                "pad": 2,
            },
        )
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.set_xlim(left, right)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(share):.3g}%")
    if zones.is_log:
        ax.xaxis.set_major_formatter(lambda value, _: short(value))
    label_axes(ax, plain(zones.score), "Share of each kind of row")
    depth = 2.0 + 0.7 * (len(zones.cuts) > 1)
    is_wide = ax.bbox.width > 5.5 * ax.figure.dpi
    legend_on_top(ax, -bottom - depth * room, top + room, 3 if is_wide else 1)


def describe_regions(regions: Regions) -> str:
    """Say in words what the picture shows."""
    parts = zip(regions.labels, regions.shares, strict=True)
    axes = " and ".join(filter(None, [regions.x_label, regions.y_label]))
    return (
        f"Each mark is a case, placed by {axes}{describe_sample(regions)}. "
        "Of all cases: "
        f"{'; '.join(f'{label}, {share:.0%}' for label, share in parts)}."
    )


def describe_sample(regions: Regions) -> str:
    """The words that say that not every row is drawn, if that is so."""
    if len(regions.x) == regions.n_rows:
        return ""
    how = ", with more of any rare class" if np.ptp(regions.codes) else ""
    return f" (a sample of {len(regions.x):,} of {regions.n_rows:,}{how})"


def draw_regions(regions: Regions, ax: Axes) -> None:
    """Draw the rows, and behind them the regions."""
    colors = [_COLORS[k % len(_COLORS)] for k in range(len(regions.labels))]
    y = regions.y
    if y is None:
        y = regions.codes + np.random.default_rng(0).uniform(
            -0.33, 0.33, len(regions.x)
        )
        names = [wrapped(str(label), 20) for label in regions.classes]
        ax.set_yticks(range(len(names)), names, parse_math=False)
    size = float(np.clip(3000 / len(regions.x), 5, 25))
    for k, (label, share) in enumerate(
        zip(regions.labels, regions.shares, strict=True)
    ):
        name = named(label, f"{share:.0%}")
        if regions.plane is None:  # each row shows its own action
            own = regions.actions == k
            _dots(ax, regions.x[own], y[own], size, colors[k], k, name)
        else:
            ax.fill([], [], color=colors[k], alpha=0.35, linewidth=0, label=name)
    if regions.plane is not None:
        _draw_classes(regions, ax, y, size)
    if not regions.y_label:
        _frame_triangle(ax, regions.classes, regions.x_label)
    else:
        label_axes(ax, plain(regions.x_label), plain(regions.y_label))
    if regions.plane is not None:
        _fill_regions(regions, ax, regions.plane, colors, min(y.min(), 0))
    bottom, top = ax.get_ylim()
    legend_on_top(ax, bottom, top, n_columns=3)


def _draw_classes(regions: Regions, ax: Axes, y: Array, size: float) -> None:
    # Each class was sampled apart, and the rarest is drawn last and boldest.
    for rank, code in enumerate(dict.fromkeys(regions.codes.tolist())):
        own = regions.codes == code
        color = "0.55" if rank == 0 else (INK, VERMILION)[(rank - 1) % 2]
        name = "no outcome yet" if code < 0 else plain(of_class(regions.classes[code]))
        label = None if regions.y is None else name
        _dots(
            ax, regions.x[own], y[own], size * (1.5 if rank else 1), color, rank, label
        )


def _fill_regions(
    regions: Regions, ax: Axes, plane: Plane, colors: list[str], least: float
) -> None:
    from matplotlib.colors import ListedColormap

    left, right, bottom, top = limits = *ax.get_xlim(), *ax.get_ylim()
    x, y = np.meshgrid(
        np.linspace(left, right, 2 * _GRID), np.linspace(bottom, top, _GRID)
    )
    # The figure's margin holds no negative costs.
    heights = y.ravel() if plane.sign is None else y.ravel().clip(least)
    actions = plane.decide(x.ravel(), heights).reshape(x.shape)
    ax.imshow(
        np.ma.masked_less(actions, 0),
        extent=limits,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0,
        cmap=ListedColormap(colors),
        vmin=-0.5,
        vmax=len(colors) - 0.5,
        alpha=0.35,
    )
    # Each region is named where it is widest, so that no reader needs its colour.
    for action in np.unique(actions[actions >= 0]):
        depth = distance_transform_edt(np.pad(actions == action, 1))[1:-1, 1:-1]
        at = np.unravel_index(depth.argmax(), depth.shape)
        ax.text(
            x[at],
            y[at],
            wrapped(str(regions.labels[action]), 20),
            ha="center",
            va="center",
            fontsize="small",
            weight="bold",
            parse_math=False,
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5},
        )


def _dots(
    ax: Axes, x: Array, y: Array, size: float, color: str, rank: int, label: str | None
) -> None:
    look = {"color": color, "marker": _MARKERS[rank % len(_MARKERS)], "linewidths": 0}
    ax.scatter(x, y, size, alpha=0.7, zorder=2, **look)
    if label is not None:
        ax.scatter([], [], 25, label=label, **look)


def _frame_triangle(ax: Axes, classes: Sequence[Any], title: str) -> None:
    places = [
        (0, -0.03, "left", "top"),
        (1, -0.03, "right", "top"),
        (0.5, 1.02, "center", "bottom"),
    ]
    for label, (x, y, ha, va) in zip(classes, places, strict=True):
        ax.text(
            x,
            y,
            wrapped(f"surely {label}", 30),
            ha=ha,
            va=va,
            fontsize="small",
            parse_math=False,
        )
    ax.plot([0, 1, 0.5, 0], [0, 0, 1, 0], color=GREY, linewidth=0.8)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.12, 1.12), xticks=[], yticks=[], xlabel=title)
    ax.spines[:].set_visible(False)


class ActionDisplay(Display):
    """The region of each action, with the held-out rows by true class.

    The classifier's ``plot`` draws it where there is no single threshold. Where two
    numbers do not settle a row's action, each row's mark shows its own instead. Of
    more than 2,000 rows in a class it draws a sample, and its title says so.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    def __init__(self, regions: Regions) -> None:
        self._regions = regions

    def _draw(self, ax: Axes) -> None:
        title = f"Held-out rows{describe_sample(self._regions)}"
        ax.set_title(wrapped(title), loc="left", fontsize="medium")
        draw_regions(self._regions, ax)


class TradeOff(NamedTuple):
    """The accuracy as ever less confident rows are decided, and the rule's own."""

    shares: Array
    accuracies: Array
    share: float
    accuracy: float
    floor: float | None


class AbstentionDisplay(Display):
    """The zones on the held-out scores, and the accuracy against the share decided.

    :meth:`SelectiveClassifier.plot` draws it. The line takes the rows in the order of
    their calibrated confidence. A rule with a floor on each side need not lie on it.

    Attributes
    ----------
    ax_ : ndarray of two Axes
        The panels.
    figure_ : Figure
        The figure.
    """

    def __init__(self, zones: Zones, trade_off: TradeOff) -> None:
        self._zones, self._trade_off = zones, trade_off

    def plot(self, ax: Any = None) -> Self:
        """Draw on two axes, or on a new figure, and set `ax_` and `figure_`."""
        if ax is None:
            ax = new_axes(2, (11.5, 4.4), width_ratios=[1.3, 1])
        if len(axes := np.ravel(ax)) != 2:
            raise ValueError(f"ax must hold two axes, one per panel; got {len(axes)}.")
        draw_zones(self._zones, axes[0])
        axes[0].set_title("Held-out rows", loc="left", fontsize="medium")
        self._draw(axes[1])
        self.ax_, self.figure_ = axes, axes[0].figure
        return self

    def _draw(self, ax: Axes) -> None:
        shares, accuracies, share, accuracy, floor = self._trade_off
        shown = along(shares)
        shown = shown[shares[shown] >= _LEAST_SHARE]
        label = "the most confident rows"
        ax.plot(shares[shown], accuracies[shown], color=BLUE, lw=1.8, label=label)
        if floor is not None:
            ax.axhline(floor, color=GREY, ls="--", lw=1, label=f"floor {floor:g}")
        if share:
            label = f"the rule: {share:.0%} decided, {accuracy:.1%} right"
            ax.plot(share, accuracy, "o", color=INK, label=label, clip_on=False)
        ax.set_xlim(0, 1)
        label_axes(ax, "Share decided", "Accuracy among the decided")
        draw_legend(ax, "best")
