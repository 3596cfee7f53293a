"""A report's estimates with their intervals, as a forest plot."""

import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from io import BytesIO
from typing import Any, Self

import numpy as np

from .._inputs._arrays import Array, refuse_empty
from .._reports._layout import head_and_tail
from ._canvas import (
    GREY,
    PALETTE,
    draw_legend,
    label_axes,
    new_axes,
    new_figure,
    off_screen,
    plain,
)
from ._display import Display
from ._roc import ROCDisplay

_MOST_LINES = 40


class ReportDisplay(Display):
    """A forest plot of a report, which :meth:`Report.plot` draws.

    Shares have one panel together, and every other measure has its own. A panel of
    more than 40 lines shows its first and last 20.

    Parameters
    ----------
    report : Report
        The figures.
    measures : str or list of str, optional
        By default, those that are printed, but for the total cost, the threshold and
        each action's class mix.

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes if there are several panels
        Where it was drawn.
    figure_ : Figure
        The figure.
    """

    def __init__(
        self, report: Any, *, measures: str | Sequence[str] | None = None
    ) -> None:
        self.report = report
        self._contents = contents = report.__skroc_display__()
        if measures is None:
            measures = [
                m
                for m in contents.shown
                if m not in ("total_cost", "threshold") and "|" not in m
            ]
        self.measures = [
            contents.measure(m)
            for m in ([measures] if isinstance(measures, str) else measures)
        ]
        refuse_empty("measures", len(self.measures))

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes, or one for each panel, and set `ax_` and `figure_`."""
        contents = self._contents
        known = contents.decisions.measures if contents.decisions else {}
        shares = [
            m for m in self.measures if m == "auc" or (m in known and known[m].cells)
        ]
        panels = [[m] for m in self.measures if m not in shares] + [shares] * bool(
            shares
        )
        if ax is not None and np.size(ax) == 1:
            panels = [self.measures]
        lines = [self._lines(measures) for measures in panels]
        if ax is None:
            heights = [
                0.35 + sum(0.12 + 0.13 * values.shape[1] for _, values in own)
                for own in lines
            ]
            ax = new_figure((6.2, sum(heights) + 0.5 * len(panels))).subplots(
                len(panels), height_ratios=heights
            )
        if len(axes := np.ravel(ax)) != len(panels):
            raise ValueError(
                f"ax must hold one axes, or {len(panels)}, one per panel; got "
                f"{len(axes)}."
            )
        for own, measures, drawn in zip(axes, panels, lines, strict=True):
            self._draw_panel(own, measures, drawn)
        if self._overlays_models:
            draw_legend(
                axes[0], "lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False
            )
        self.ax_, self.figure_ = axes[0] if len(axes) == 1 else axes, axes[0].figure
        return self

    @property
    def _overlays_models(self) -> bool:
        """Whether a few models share each line, told apart by colour and marker."""
        contents = self._contents
        return 1 < len(contents.models) <= 4 and bool(
            contents.segments or len(self.measures) > 1
        )

    def _lines(self, measures: list[str]) -> list[tuple[str, Array]]:
        """Return each line's label, and the estimate and limits of the models on it."""
        contents, lines = self._contents, []
        for measure in measures:
            table = contents.table(measure)
            shape = 1 if self._overlays_models else table.shape[1], table.shape[2]
            for place in head_and_tail(shape[0] * shape[1], _MOST_LINES):
                if place is None:
                    lines.append(("...", np.empty((3, 0))))
                    continue
                model, segment = divmod(place, shape[1])
                words = [contents.titles[measure].strip()] * (len(measures) > 1)
                words += [contents.models[model]] * (
                    len(contents.models) > 1 and not self._overlays_models
                )
                words += [contents.segments[segment - 1] if segment else "all"] * bool(
                    contents.segments
                )
                label = ", ".join(
                    textwrap.shorten(str(w), 40, placeholder="...")
                    if " " in str(w)
                    else str(w)[:40]
                    for w in words
                )
                lines.append(
                    (
                        label,
                        table[
                            :,
                            slice(None) if self._overlays_models else [model],
                            segment,
                        ],
                    )
                )
        return lines

    def _draw_panel(
        self, ax: Any, measures: list[str], lines: list[tuple[str, Array]]
    ) -> None:
        contents = self._contents
        finite = np.concatenate(
            [values[np.isfinite(values)] for _, values in lines] + [[]]
        )
        ends = (finite.min(), finite.max()) if len(finite) else (0, 1)
        for height, (_, values) in enumerate(lines):
            for model, (value, low, high) in enumerate(values.T):
                y = height + 0.7 * (model - (values.shape[1] - 1) / 2) / values.shape[1]
                ax.plot(
                    np.clip([low, high], *ends),
                    [y, y],
                    color=PALETTE[model],
                    linewidth=1.4,
                )
                label = plain(contents.models[model]) if height == 0 else None
                ax.plot(
                    value,
                    y,
                    "osD^"[model],
                    color=PALETTE[model],
                    markersize=4.5,
                    label=label,
                )
        chance = contents.owners[measures[0]].chance(measures[0])
        if len(measures) == 1 and ends[0] - 0.1 < chance:
            ax.axvline(chance, color=GREY, linestyle=":", linewidth=1)
        ax.set_yticks(
            range(len(lines)),
            [label for label, _ in lines],
            parse_math=False,
            fontsize="small",
        )
        ax.set_ylim(len(lines) - 0.4, -0.6)
        ax.grid(axis="x", color="0.9")
        title = (
            contents.titles[measures[0]].strip() if len(measures) == 1 else "Estimate"
        )
        label_axes(ax, plain(f"{title}, with {100 * contents.level:g}% interval"), "")


def pictures_of(report: Any) -> dict[str, bytes] | None:
    """Return the pictures of a report's page as PNG, or None without matplotlib."""
    if find_spec("matplotlib") is None:
        return None
    contents, pictures = report.__skroc_display__(), {}
    with off_screen():
        figures = {
            "The estimates with their intervals": ReportDisplay(report).plot().figure_
        }
        if curves := contents.drawn_curves():
            ax = new_axes(size=(4.6, 4.4))
            for name, curve in curves.items():
                ROCDisplay(curve, name=name, **contents.curve_options).plot(ax)
            figures["The ROC curve"] = ax.figure
    for caption, figure in figures.items():
        figure.savefig(
            buffer := BytesIO(), format="png", dpi=192, metadata={"Software": None}
        )
        pictures[caption] = buffer.getvalue()
    return pictures
