"""A rule without a single threshold: each action's region, under a sample of rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._persistence.records import stored_as
from .._rules._kinds import Kind
from ._canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Axes,
    label_axes,
    legend_on_top,
    named,
    of_class,
    plain,
    wrapped,
)

_GRID = 300
_MARKERS = "oXs^Dv"
_COLORS = (SKY, ORANGE, PURPLE, GREEN, BLUE, VERMILION, GREY)


@stored_as("decision plane")
class Plane(NamedTuple):
    """A rule that gives an action to any point: a score and an amount, or 3 risks."""

    kind: Kind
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
