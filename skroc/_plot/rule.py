"""A fitted rule's zones along the score, or its regions in a plane."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.ndimage import distance_transform_edt

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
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
from skroc._rules.definition import DecisionRule
from skroc._validation.arrays import Array

_N_BINS = 40
# A marker whose top is this many times its median is drawn on a log scale.
_SKEWED = 20
# Left alone, in between, acted on, and any other.
_ZONE_LOOKS = (("#FFFFFF", ""), ("#E4E4E4", "///"), ("#FBEFD9", ""), ("#E3F1EA", ""))

_GRID = 300
_MARKERS = "oXs^Dv"
_COLORS = (SKY, ORANGE, PURPLE, GREEN, BLUE, VERMILION, GREY)

# The accuracy of fewer rows is mostly chance, and would set the scale.
_LEAST_SHARE = 0.02


@stored_as("score zones")
class Zones(NamedTuple):
    """All that the picture needs, which holds no single row."""

    score: str
    sides: list[str]  # the rows drawn downward, and those drawn upward
    edges: Array  # of the bins, in the score's own units
    shares: Array  # side by bin: the share of that side's rows
    is_log: bool
    cuts: list[float]  # rising
    names: list[str]  # of the zones that they part
    sizes: list[float]  # each zone's share of all rows
    looks: list[int]  # each one's place among the shadings

    @classmethod
    def of(
        cls, score: str, sides: list[str], values: Array, is_up: Array, weights: Array
    ) -> "Zones":
        """Bin some scores, as yet without zones."""
        low, high = float(values.min()), float(values.max())
        is_log = bool(low > 0 and high > max(1, _SKEWED * np.median(values)))
        edges = np.linspace(low, high, _N_BINS + 1)
        if high - low <= 1e-12 * abs(high):  # too close together for an axis
            edges = low + np.array([-0.1, 0.1]) * (abs(low) or 1)
        elif is_log:
            edges = np.geomspace(low, high, _N_BINS + 1)
        elif 1 < len(grades := np.unique(values)) <= _N_BINS:
            # A bar for each grade, which no cut passes through.
            mid_rates = grades[:-1] / 2 + grades[1:] / 2
            edges = np.r_[2 * low - mid_rates[0], mid_rates, 2 * high - mid_rates[-1]]
        elif high - low > _N_BINS and np.array_equal(grades, grades.round()):
            step = math.ceil((high - low) / _N_BINS)  # as many whole numbers in each
            edges = low - 0.5 + step * np.arange((high - low) // step + 2)
        counts = np.array(
            [
                np.histogram(values, edges, weights=weights * own)[0]
                for own in (~is_up, is_up)
            ]
        )
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
        return cls(score, sides, edges, shares, is_log, [], [], [], [])

    def description(self) -> str:
        """Say in words what the picture shows."""
        zones = zip(self._spans(), self.sizes, strict=True)
        return (
            f"The spread of {self.score}. Above the line: {self.sides[1]}. "
            f"Below it: {self.sides[0] or 'nothing'}. Each is scaled to its own "
            "total. From left to right: "
            f"{'; '.join(f'{name}, {size:.0%} of the rows' for name, size in zones)}."
        )

    def _spans(self) -> list[str]:
        """Name each zone with its ends, so that no reader needs its colour."""
        if not (cuts := [short(cut, 6) for cut in self.cuts]):
            return self.names
        between = (f"{low} to {high}" for low, high in pairwise(cuts))
        spans = f"under {cuts[0]}", *between, f"over {cuts[-1]}"
        return [f"{span}: {name}" for span, name in zip(spans, self.names, strict=True)]

    def draw(self, ax: Axes) -> None:
        """Draw one side up and the other down, with each zone shaded behind."""
        if self.is_log:
            ax.set_xscale("log")
        left, right = (
            min([self.edges[0], *self.cuts]),
            max([self.edges[-1], *self.cuts]),
        )
        ends = [left, *self.cuts, right]
        for k, (name, size) in enumerate(zip(self._spans(), self.sizes, strict=True)):
            color, hatch = _ZONE_LOOKS[self.looks[k] % len(_ZONE_LOOKS)]
            look = {"facecolor": color, "hatch": hatch, "edgecolor": "0.75", "lw": 0.6}
            ax.axvspan(*ends[k : k + 2], label=named(name, f"{size:.0%}"), **look)
        top, bottom = (max(own.max(), 0.05) for own in self.shares[::-1])
        for shares, name, sign, color, height in zip(
            self.shares,
            self.sides,
            (-1, 1),
            (BLUE, VERMILION),
            (bottom, top),
            strict=True,
        ):
            ax.stairs(sign * shares, self.edges, fill=True, color=color, alpha=0.85)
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
        for k, cut in enumerate(self.cuts):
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
        if self.is_log:
            ax.xaxis.set_major_formatter(lambda value, _: short(value))
        label_axes(ax, plain(self.score), "Share of each kind of row")
        depth = 2.0 + 0.7 * (len(self.cuts) > 1)
        is_wide = ax.bbox.width > 5.5 * ax.figure.dpi
        legend_on_top(ax, -bottom - depth * room, top + room, 3 if is_wide else 1)


@stored_as("decision plane")
class Plane(NamedTuple):
    """A rule that gives an action to any point: a score and an amount, or 3 risks."""

    kind: DecisionRule
    table: CostTable  # each cost that varies holds its intercept and slope in y
    sign: int | None  # that of the score; None for the triangle of risks

    def decide(self, x: Array, y: Array) -> Array:
        """Return each point's action, or -1 outside the triangle."""
        if self.sign is None:
            risks = np.column_stack([1 - x - y / 2, x - y / 2, y])
            return np.where(
                risks.min(axis=1) >= 0, self.kind.decide(risks, self.table), -1
            )
        varying = {
            cell: (name, line[0] + line[1] * y)
            for cell, (name, line) in self.table.varying.items()
        }
        return self.kind.decide(self.sign * x, self.table._replace(varying=varying))


@stored_as("action regions")
class Regions(NamedTuple):
    """Some rows as points, with their classes and actions."""

    codes: Array  # -1 where there is no outcome
    actions: Array
    classes: list[Any]
    labels: list[Any]  # of the actions
    shares: Array  # of each action, among all the rows
    n_rows: int  # from which these were drawn
    x: Array
    x_label: str
    y: Array | None = None  # None for a strip for each class
    y_label: str = "True class"  # empty for the triangle of three classes' risks
    plane: Plane | None = None  # None if the two numbers do not settle the action

    def description(self) -> str:
        """Say in words what the picture shows."""
        parts = zip(self.labels, self.shares, strict=True)
        axes = " and ".join(filter(None, [self.x_label, self.y_label]))
        return (
            f"Each mark is a case, placed by {axes}{self.sample}. Of all cases: "
            f"{'; '.join(f'{label}, {share:.0%}' for label, share in parts)}."
        )

    @property
    def sample(self) -> str:
        """The words that say that not every row is drawn, if that is so."""
        if len(self.x) == self.n_rows:
            return ""
        how = ", with more of any rare class" if np.ptp(self.codes) else ""
        return f" (a sample of {len(self.x):,} of {self.n_rows:,}{how})"

    def draw(self, ax: Axes) -> None:
        """Draw the rows, and behind them the regions."""
        colors = [_COLORS[k % len(_COLORS)] for k in range(len(self.labels))]
        y = self.y
        if y is None:
            y = self.codes + np.random.default_rng(0).uniform(-0.33, 0.33, len(self.x))
            names = [wrapped(str(label), 20) for label in self.classes]
            ax.set_yticks(range(len(names)), names, parse_math=False)
        size = float(np.clip(3000 / len(self.x), 5, 25))
        for k, (label, share) in enumerate(zip(self.labels, self.shares, strict=True)):
            name = named(label, f"{share:.0%}")
            if self.plane is None:  # each row shows its own action
                own = self.actions == k
                _dots(ax, self.x[own], y[own], size, colors[k], k, name)
            else:
                ax.fill([], [], color=colors[k], alpha=0.35, linewidth=0, label=name)
        if self.plane is not None:
            self._draw_classes(ax, y, size)
        if not self.y_label:
            _frame_triangle(ax, self.classes, self.x_label)
        else:
            label_axes(ax, plain(self.x_label), plain(self.y_label))
        if self.plane is not None:
            self._fill(ax, self.plane, colors, min(y.min(), 0))
        bottom, top = ax.get_ylim()
        legend_on_top(ax, bottom, top, n_columns=3)

    def _draw_classes(self, ax: Axes, y: Array, size: float) -> None:
        # Each class was sampled apart, and the rarest is drawn last and boldest.
        for rank, code in enumerate(dict.fromkeys(self.codes.tolist())):
            own = self.codes == code
            color = "0.55" if rank == 0 else (INK, VERMILION)[(rank - 1) % 2]
            name = "no outcome yet" if code < 0 else plain(of_class(self.classes[code]))
            label = None if self.y is None else name
            _dots(
                ax, self.x[own], y[own], size * (1.5 if rank else 1), color, rank, label
            )

    def _fill(self, ax: Axes, plane: Plane, colors: list[str], least: float) -> None:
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
                wrapped(str(self.labels[action]), 20),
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
        title = f"Held-out rows{self._regions.sample}"
        ax.set_title(wrapped(title), loc="left", fontsize="medium")
        self._regions.draw(ax)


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
        self._zones.draw(axes[0])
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
