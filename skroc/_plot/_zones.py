"""A rule's zones along a score, over the histogram of each class."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._persistence.records import stored_as
from ._canvas import (
    BLUE,
    INK,
    VERMILION,
    Axes,
    label_axes,
    legend_on_top,
    named,
    plain,
    short,
    wrapped,
)

_N_BINS = 40
# A marker whose top is this many times its median is drawn on a log scale.
_SKEWED = 20
# Left alone, in between, acted on, and any other.
_ZONE_LOOKS = (("#FFFFFF", ""), ("#E4E4E4", "///"), ("#FBEFD9", ""), ("#E3F1EA", ""))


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
            middles = grades[:-1] / 2 + grades[1:] / 2
            edges = np.r_[2 * low - middles[0], middles, 2 * high - middles[-1]]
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
