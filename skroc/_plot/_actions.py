"""Where each action is taken, for a rule without a single threshold."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._inputs._decisions import Decisions, restated_weights
from ._canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    label_axes,
    legend_on_top,
    named,
    plain,
)
from ._display import Display

_MOST_DOTS = 2000
_GRID = 300
_MARKERS = "oXs^Dv"


class Regions(NamedTuple):
    """Rows as points in a plane, and a rule that gives an action to any point of it."""

    x: Array
    y: Array
    x_label: str
    y_label: str
    # From points to positions of actions. None if the plane does not settle the action.
    decide: Callable[[Array, Array], Array] | None
    y_ticks: Sequence[Any] = ()
    corners: Sequence[
        Any
    ] = ()  # the three classes, if the plane is that of their risks


class ActionDisplay(Display):
    """The region of each action, with the held-out rows by true class.

    The classifier's ``plot`` draws it where there is no single threshold. Where two
    numbers do not settle a row's action, the rows take its colour instead.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    def __init__(self, regions: Regions, rows: Decisions) -> None:
        self._regions, self._rows = regions, rows

    def _draw(self, ax: Any) -> None:
        regions, rows = self._regions, self._rows
        (actions,), labels = rows.actions.values(), rows.table.actions
        weights = restated_weights(
            rows.weights, rows.codes, rows.positive, rows.prevalence
        )
        shares = np.bincount(actions, weights, len(labels)) / weights.sum()
        colors = [
            (SKY, ORANGE, PURPLE, GREEN, BLUE, VERMILION, GREY)[a % 7]
            for a in range(len(labels))
        ]
        for label, share, color in zip(labels, shares, colors, strict=True):
            ax.fill(
                [],
                [],
                color=color,
                alpha=0.35 if regions.decide else 1,
                linewidth=0,
                label=named(label, f"{share:.0%}"),
            )
        order = np.random.default_rng(0).permutation(len(actions))
        size = float(np.clip(3000 / len(order), 5, 25))
        for rank, code in enumerate(
            np.argsort(-np.bincount(rows.codes, minlength=len(rows.classes)))
        ):
            own = order[rows.codes[order] == code][:_MOST_DOTS]
            shade = "0.55" if rank == 0 else (INK, VERMILION)[(rank - 1) % 2]
            look = {
                "marker": _MARKERS[rank % len(_MARKERS)],
                "linewidths": 0,
                "zorder": 2,
            }
            paint = shade if regions.decide else [colors[a] for a in actions[own]]
            ax.scatter(
                regions.x[own],
                regions.y[own],
                size * (1 + 0.5 * bool(rank)),
                paint,
                alpha=0.7,
                **look,
            )
            if not len(regions.y_ticks):
                ax.scatter(
                    [], [], 25, shade, label=plain(f"true {rows.classes[code]}"), **look
                )
        if len(regions.corners):
            self._frame_triangle(ax)
        else:
            label_axes(ax, plain(regions.x_label), plain(regions.y_label))
        if len(regions.y_ticks):
            ax.set_yticks(
                range(len(regions.y_ticks)),
                list(map(str, regions.y_ticks)),
                parse_math=False,
            )
        if regions.decide is not None:
            self._fill(ax, regions.decide, colors)
        ax.set_title("Held-out rows", loc="left", fontsize="medium")
        bottom, top = ax.get_ylim()
        legend_on_top(ax, bottom, top, n_columns=3)

    def _fill(
        self, ax: Any, decide: Callable[[Array, Array], Array], colors: list[str]
    ) -> None:
        from matplotlib.colors import ListedColormap

        left, right, bottom, top = limits = *ax.get_xlim(), *ax.get_ylim()
        x, y = np.meshgrid(
            np.linspace(left, right, 2 * _GRID), np.linspace(bottom, top, _GRID)
        )
        actions = np.ma.masked_less(decide(x.ravel(), y.ravel()), 0).reshape(x.shape)
        look = {
            "cmap": ListedColormap(colors),
            "vmin": -0.5,
            "vmax": len(colors) - 0.5,
            "alpha": 0.35,
        }
        ax.imshow(
            actions,
            extent=limits,
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            zorder=0,
            **look,
        )

    def _frame_triangle(self, ax: Any) -> None:
        places = [
            (0, -0.03, "left", "top"),
            (1, -0.03, "right", "top"),
            (0.5, 1.02, "center", "bottom"),
        ]
        for label, (x, y, ha, va) in zip(self._regions.corners, places, strict=True):
            ax.text(
                x,
                y,
                f"surely {label}",
                ha=ha,
                va=va,
                fontsize="small",
                parse_math=False,
            )
        ax.plot([0, 1, 0.5, 0], [0, 0, 1, 0], color=GREY, linewidth=0.8)
        ax.set(
            xlim=(-0.03, 1.03),
            ylim=(-0.12, 1.12),
            xticks=[],
            yticks=[],
            xlabel=self._regions.x_label,
        )
        ax.spines[:].set_visible(False)
