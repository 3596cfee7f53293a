"""A report's estimates with their intervals, as a forest plot."""

import textwrap
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._inputs._arrays import Array, refuse_empty
from .._inputs._messages import head_and_tail, in_a_row
from .._inputs._options import check_flag
from ._canvas import (
    draw_legend,
    new_figure,
    wrapped,
)
from ._display import Display
from ._drawn import Drawn
from ._forest_panel import Line, Panel
from ._run import draw_run, is_run

_MOST_LINES, _MOST_OF_ONE = 60, 40
_LONGEST_NAME, _WIDEST = 40, 48


class ReportDisplay(Display):
    """A forest plot of a report, which :meth:`Report.plot` draws.

    Each line has its numbers beside it. Shares have one panel together, as have net
    benefits, and every other measure has its own. A dotted line marks guessing, or
    risks that are right, and ratios are on a log axis. A figure with no estimate is
    left out. Of more than about 60 lines, it shows the first and last of each measure,
    and says how many are left out.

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
    pooled : bool, default=False
        Add each figure's :meth:`Report.pooled` mean as a diamond, and its prediction
        interval as a bar. The measures are then by default those that can be pooled.

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes if there are several panels
        Where it was drawn.
    figure_ : Figure
        The figure.
    """

    def __init__(
        self,
        report: Any,
        *,
        measures: str | Sequence[str] | None = None,
        pooled: bool = False,
    ) -> None:
        check_flag("pooled", pooled)
        self.report, self.pooled = report, pooled
        contents: Drawn = report.__skroc_display__()
        self._contents = contents
        if measures is None:
            measures = [
                m
                for m in contents.shown
                if m not in ("total_cost", "threshold") and "|" not in m
            ]
            if pooled:
                measures = list(filter(report._can_pool, measures)) or measures
        self.measures = [
            contents.measure(m)
            for m in ([measures] if isinstance(measures, str) else measures)
        ]
        refuse_empty("measures", len(self.measures))

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes, or one for each panel, and set `ax_` and `figure_`."""
        contents = self._contents
        fits_a_run = ax is None or np.size(ax) == len(self.measures)
        is_a_run = fits_a_run and not self.pooled and is_run(contents, self.measures)
        axes = draw_run(contents, self.measures, ax) if is_a_run else self._forest(ax)
        self.ax_, self.figure_ = axes[0] if len(axes) == 1 else axes, axes[0].figure
        return self

    def _forest(self, ax: Any) -> Array:
        contents, measures = self._contents, self.measures[:_MOST_LINES]
        kinds: dict[str, list[str]] = {}
        for measure in (
            measures if self.pooled else sorted(measures, key=contents.is_share)
        ):
            is_share = contents.is_share(measure) and not self.pooled
            kind = "share" if is_share else measure.partition("[")[0]
            kinds.setdefault(kind, []).append(measure)
        panels = list(kinds.values())
        if ax is not None and np.size(ax) == 1:
            panels = [measures]
        most = min(_MOST_LINES // len(measures), _MOST_OF_ONE)
        lines = [self._lines(own, most) for own in panels]
        if ax is None:
            heights = [0.35 + sum(line.height for line in own) for own in lines]
            ax = new_figure((7.2, sum(heights) + 0.5 * len(panels))).subplots(
                len(panels), height_ratios=heights
            )
        if len(axes := np.ravel(ax)) != len(panels):
            raise ValueError(
                f"ax must hold one axes, or {len(panels)}, one per panel; got "
                f"{len(axes)}."
            )
        for own, named, drawn in zip(axes, panels, lines, strict=True):
            self._panel(named, drawn).draw(own, contents.models)
        counts = [self._n_lines(measure) for measure in self.measures]
        shown = sum(len(_kept(count, most)) for count in counts[: len(measures)])
        if shown < sum(counts):
            note = f"{sum(counts) - shown:,} lines are left out. Name fewer measures."
            if len(self.measures) == 1:
                note = f"{sum(counts) - shown:,} lines are left out."
            axes[-1].set_xlabel(f"{axes[-1].get_xlabel()}\n{note}")
        if self._overlays_models:
            n_columns = 4 if sum(len(str(name)) for name in contents.models) < 50 else 1
            place = {"bbox_to_anchor": (1, 1), "ncols": n_columns, "frameon": False}
            draw_legend(axes[0], "lower right", **place)
        return axes

    @property
    def _overlays_models(self) -> bool:
        """Whether a few models share each line, told apart by colour and marker."""
        contents = self._contents
        return 1 < len(contents.models) <= 4 and bool(
            contents.segments or len(self.measures) > 1
        )

    def _n_lines(self, measure: str) -> int:
        n_models, n_places = self._contents.shape(measure)
        return n_places if self._overlays_models else n_models * n_places

    def _lines(self, measures: list[str], most: int) -> list[Line]:
        """Return the lines of some measures, up to so many of each."""
        contents, lines = self._contents, []
        for measure in measures:
            n_models, n_places = contents.shape(measure)
            positions = _kept(n_lines := self._n_lines(measure), most)
            cells = [divmod(k, n_places) for k in positions]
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
                own.append(
                    Line(
                        wrapped(", ".join(words), _WIDEST),
                        table[:, overlaid or [model], place],
                    )
                )
            if 3 < len(positions) < n_lines:
                own.insert(len(own) // 2, Line("...", np.empty((3, 0))))
            lines += [
                line
                for line in own
                if line.label == "..." or not np.isnan(line.values[0]).all()
            ]
            if self.pooled:
                title = [contents.titles[measure].strip()] if len(measures) > 1 else []
                lines += self._pooled_lines(measure, title)
        return lines

    def _pooled_lines(self, measure: str, title: list[str]) -> list[Line]:
        """Return the mean and the prediction interval of each model."""
        contents, lines = self._contents, []
        every = list(range(contents.shape(measure)[0]))
        names = _short_names(dict(enumerate(contents.models)))
        is_named = len(contents.models) > 1 and not self._overlays_models
        for models in [every] if self._overlays_models else [[k] for k in every]:
            found = [self.report._pool(measure, model) for model in models]
            table = np.transpose([pooled for pooled, _ in found])
            words = [*title, names[models[0]]] if is_named else title
            shares = ", ".join(f"{share:.0%}" for share in table[-1])
            mean = f"pooled (I\N{SUPERSCRIPT TWO} = {shares})"
            if left_out := dict.fromkeys(str(n) for _, own in found for n in own):
                mean += f", without {in_a_row(left_out, 3)}"
            new = ", ".join([*words, "prediction interval"])
            lines += [
                Line(wrapped(", ".join([*words, mean]), _WIDEST), table[:3], "pooled"),
                Line(wrapped(new, _WIDEST), table[[0, 3, 4]], "prediction"),
            ]
        return lines

    def _panel(self, measures: list[str], lines: list[Line]) -> Panel:
        contents = self._contents
        references = {contents.reference(measure) for measure in measures}
        return Panel(
            lines,
            contents.titles[measures[0]].strip() if len(measures) == 1 else "Estimate",
            contents.level,
            references.pop() if len(references) == 1 else None,
            all(map(contents.is_ratio, measures)),
        )


def _kept(n_lines: int, most: int) -> list[int]:
    """Return the first and last lines or, with little room, the one of all rows."""
    if most < min(n_lines, 4):
        return [0]
    return [k for k in head_and_tail(n_lines, most) if k is not None]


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
