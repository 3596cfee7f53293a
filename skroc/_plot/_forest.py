"""A report's estimates with their intervals, as a forest plot."""

import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from io import BytesIO
from typing import Any, Self

import numpy as np

from .._inputs._arrays import Array, refuse_empty
from .._inputs._messages import head_and_tail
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
from ._drawn import Drawn
from ._roc import ROCDisplay
from ._run import draw_run, is_run

_MOST_LINES = 40
_LONGEST_NAME = 40


class ReportDisplay(Display):
    """A forest plot of a report, which :meth:`Report.plot` draws.

    Shares have one panel together, and every other measure has its own. A panel of
    more than 40 lines shows its first and last 20.

    Segments that are dates or months are drawn as a run over time instead, with a
    panel for each measure and a line at any limit. So are numbered segments, where
    outcomes are missing.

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
        contents: Drawn = report.__skroc_display__()
        self._contents = contents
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
        fits_a_run = ax is None or np.size(ax) == len(self.measures)
        is_a_run = fits_a_run and is_run(contents, self.measures)
        axes = draw_run(contents, self.measures, ax) if is_a_run else self._forest(ax)
        self.ax_, self.figure_ = axes[0] if len(axes) == 1 else axes, axes[0].figure
        return self

    def _forest(self, ax: Any) -> Array:
        contents = self._contents
        shares = [m for m in self.measures if contents.is_share(m)]
        panels = [[m] for m in self.measures if m not in shares]
        if shares:
            panels.append(shares)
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
        return axes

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
            n_models, n_places = contents.shape(measure)
            n_lines = n_places if self._overlays_models else n_models * n_places
            positions = head_and_tail(n_lines, _MOST_LINES)
            cells = [divmod(k, n_places) for k in positions if k is not None]
            models, places = map(set, zip(*cells, strict=True))
            overlaid = range(n_models) if self._overlays_models else None
            table = contents.table(measure, overlaid or models, places)[:3]
            of_model = _short_names({k: contents.models[k] for k in models})
            of_place = _short_names({k: contents.segments[k - 1] for k in places if k})
            own = []
            for model, place in cells:
                words = [contents.titles[measure].strip()] if len(measures) > 1 else []
                if len(contents.models) > 1 and overlaid is None:
                    words.append(of_model[model])
                if contents.segments:
                    words.append(of_place.get(place, "all"))
                own.append((", ".join(words), table[:, overlaid or [model], place]))
            if None in positions:
                own.insert(positions.index(None), ("...", np.empty((3, 0))))
            lines += own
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
        chance = contents.chance(measures[0])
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


def _short_names(names: dict[int, Any]) -> dict[int, str]:
    """Shorten long names, but never so that two of them read alike."""
    whole = {key: str(name) for key, name in names.items()}
    half = _LONGEST_NAME // 2
    short = {
        key: name
        if len(name) <= _LONGEST_NAME
        else f"{name[:half]}...{name[3 - half :]}"
        for key, name in whole.items()
    }
    if len(set(short.values())) == len(short):
        return short
    return {key: textwrap.fill(name, _LONGEST_NAME) for key, name in whole.items()}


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
