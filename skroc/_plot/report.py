"""A report's estimates as a forest plot, or as a run chart over time."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skroc._plot.base import Display
from skroc._plot.canvas import (
    GREY,
    INK,
    PALETTE,
    Axes,
    draw_legend,
    label_axes,
    new_figure,
    plain,
    wrapped,
)
from skroc._results.comparisons import pool_segments, pooling_scale
from skroc._results.measure_key import THRESHOLD, TOTAL_COST, MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._validation.arrays import Array
from skroc._validation.messages import head_and_tail, join_words
from skroc._validation.options import check_flag

_MARKERS = "osD^"
_RATIO_TICKS = (1, 2, 5)

_MOST_PANELS, _MOST_MODELS, _MOST_TICKS = 12, 4, 12

_MOST_LINES, _MOST_OF_ONE = 60, 40
_LONGEST_NAME, _WIDEST = 40, 48


class Line(NamedTuple):
    """A label, with the estimate and the limits of each model that shares it."""

    label: str
    values: Array
    kind: str = "figure"  # or "pooled", or "prediction"

    @property
    def height(self) -> float:
        """The inches that it needs, for its label or for its models."""
        n_rows = max(self.values.shape[1], 1.2 * self.label.count("\n") + 1)
        return 0.1 + 0.15 * n_rows


class Panel(NamedTuple):
    """Lines that share an axis."""

    lines: Sequence[Line]
    title: str
    level: float
    reference: float | None
    is_log: bool

    def draw(self, ax: Axes, names: Sequence[Any]) -> None:
        """Draw the lines. `names` are those of the models that share each."""
        ends, texts = self._ends(), {}
        write = _writer(self.lines)
        for place, line in enumerate(self.lines):
            n_models = line.values.shape[1]
            for model, figures in enumerate(line.values.T):
                y = place + 0.86 * (model - (n_models - 1) / 2) / n_models
                name = plain(names[model]) if place == 0 else None
                _draw_mark(ax, line, model, ends, y, name)
                texts[y] = _in_words(line.kind, figures, write)
        if self.reference is not None:
            ax.axvline(self.reference, color=GREY, linestyle=":", linewidth=1.2)
        if self.is_log:
            _use_log_axis(ax, ends)
        labels = [line.label for line in self.lines]
        ax.set_yticks(range(len(labels)), labels, parse_math=False, fontsize="small")
        ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
        numbers = ax.secondary_yaxis("right")
        numbers.set_yticks(list(texts), list(texts.values()), fontsize="small")
        numbers.spines["right"].set_visible(False)
        for axis in (ax, numbers):
            axis.tick_params(axis="y", length=0, pad=8)
        ax.spines["left"].set_visible(False)
        label_axes(ax, plain(f"{self.title}, with {100 * self.level:g}% interval"), "")

    def _ends(self) -> tuple[float, float]:
        """Return the range, at whose ends any limit beyond the axis is drawn."""
        values = np.concatenate([[], *(line.values.ravel() for line in self.lines)])
        values = values[np.isfinite(values) & ((values > 0) | (not self.is_log))]
        if self.reference is not None:
            values = np.append(values, self.reference)
        return (values.min(), values.max()) if len(values) else (0.0, 1.0)


def _draw_mark(
    ax: Axes,
    line: Line,
    model: int,
    ends: tuple[float, float],
    y: float,
    name: str | None,
) -> None:
    figures, color = line.values[:, model], PALETTE[model]
    value, low, high = np.clip(figures, *ends)
    if line.kind == "pooled":
        half = min(0.2, 0.4 / line.values.shape[1])
        ax.fill([low, value, high, value], y + np.r_[0, half, 0, -half], color=color)
    elif line.kind == "prediction":
        ax.plot(
            [low, high],
            [y, y],
            color=color,
            linewidth=4,
            alpha=0.45,
            solid_capstyle="butt",
        )
    else:
        ax.plot([low, high], [y, y], color=color, linewidth=1.4)
        # An arrow stands for what lies beyond the axis.
        marker = (
            "<"
            if figures[0] < value
            else ">"
            if figures[0] > value
            else _MARKERS[model]
        )
        ax.plot(value, y, marker, color=color, markersize=4.5, label=name)
        for limit, drawn, arrow in zip(figures[1:], (low, high), "<>", strict=True):
            if abs(limit - drawn) > 0:
                ax.plot(drawn, y, arrow, color=color, markersize=3.5)


def _use_log_axis(ax: Axes, ends: tuple[float, float]) -> None:
    """Write the ticks as plain numbers, as many as the range has room for."""
    from matplotlib import ticker

    ax.set_xscale("log")
    decades = math.log10(ends[1] / ends[0])
    locator = (
        ticker.MaxNLocator(5, steps=_RATIO_TICKS)
        if decades < 0.8
        else ticker.LogLocator(subs=_RATIO_TICKS if decades < 2.5 else (1,))
    )
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _writer(lines: Sequence[Line]) -> str:
    """Return one format for a panel's numbers, with about three digits."""
    sizes = np.abs(np.concatenate([[], *(line.values[0] for line in lines)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 1e-12)]
    if not len(sizes):
        return "{:.3f}"
    typical = min(np.median(sizes), 10 * sizes.min())
    decimals = int(np.clip(2 - math.floor(math.log10(typical)), 0, 8))
    return f"{{:,.{decimals}f}}"


def _in_words(kind: str, figures: Array, number: str) -> str:
    value, low, high = (
        number.format(own).replace("inf", "\N{INFINITY}") for own in figures
    )
    if kind == "prediction":
        return f"{low} to {high}"
    if np.isnan(figures[0]):
        return ""
    has_limits = not np.isnan(figures[1:]).any() and figures[1] != figures[2]
    return f"{value} ({low} to {high})" if has_limits else value


def is_run(table: EstimateTable, measures: list[MeasureKey]) -> bool:
    """Tell whether the segments are times, and the figures few enough to follow."""
    return (
        table.is_over_time
        and all(table.shape(measure)[1] > 1 for measure in measures)
        and len(measures) <= _MOST_PANELS
        and len(table.models) <= _MOST_MODELS
    )


def draw_run(results: Results, measures: list[MeasureKey], ax: Any) -> Array:
    """Draw each measure in a panel of its own, and return the axes."""
    table = results.table
    if ax is None:
        figure = new_figure((6.2, 0.9 + 1.5 * len(measures)))
        ax = figure.subplots(len(measures), sharex=True)
    axes, times = np.ravel(ax), np.arange(len(table.segments))
    for own, measure in zip(axes, measures, strict=True):
        models = range(table.shape(measure)[0])
        values = table.values(measure, models, times + 1)[:3, :, 1:]
        for model in models:
            value, low, high = np.where(np.isfinite(values), values, np.nan)[:, model]
            name = plain(table.models[model]) if len(models) > 1 else None
            style = {"color": PALETTE[model], "marker": "osD^"[model], "markersize": 4}
            own.plot(times, value, label=name, **style)
            own.fill_between(times, low, high, color=PALETTE[model], alpha=0.18, lw=0)
        if (limit := results.limits.get(measure.name)) is not None:
            own.axhline(limit, color=INK, ls="--", lw=1, label=f"limit {limit:g}")
        if measure.family == "observed_over_expected":
            own.axhline(1, color=INK, ls=":", lw=1)
        if limit is not None or (len(models) > 1 and own is axes[0]):
            draw_legend(own, "best", ncols=3)
        title = f"{table.title(measure)}, with {100 * table.level:g}% band"
        own.set_title(wrapped(title), loc="left", fontsize="medium", parse_math=False)
        own.grid(color="0.92")
        own.set_axisbelow(True)
        label_axes(own, "", "")
        shown = times[:: -(-len(times) // _MOST_TICKS)]
        labels = [str(table.segments[k]).removesuffix(" 00:00:00") for k in shown]
        tilt = {"rotation": 45, "ha": "right"} if len(labels[-1]) > 4 else {}
        own.set_xticks(shown, labels, fontsize="small", **tilt)
    return axes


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
        self._results: Results = report._results
        self._table = self._results.table
        if measures is None:
            self._measures = self._default_measures()
        else:
            self._measures = self._table.find_measures(measures)
        self.measures = [measure.name for measure in self._measures]

    def _default_measures(self) -> list[MeasureKey]:
        measures = [
            measure
            for measure in self._results.printed
            if measure not in (TOTAL_COST, THRESHOLD) and len(measure.arguments) < 2
        ]
        if not self.pooled:
            return measures
        return [m for m in measures if pooling_scale(self._table, m)] or measures

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes, or one for each panel, and set `ax_` and `figure_`."""
        table = self._table
        fits_a_run = ax is None or np.size(ax) == len(self._measures)
        is_a_run = fits_a_run and not self.pooled and is_run(table, self._measures)
        axes = (
            draw_run(self._results, self._measures, ax)
            if is_a_run
            else self._forest(ax)
        )
        self.ax_, self.figure_ = axes[0] if len(axes) == 1 else axes, axes[0].figure
        return self

    def _forest(self, ax: Any) -> Array:
        table, measures = self._table, self._measures[:_MOST_LINES]
        kinds: dict[str, list[MeasureKey]] = {}
        for measure in (
            measures if self.pooled else sorted(measures, key=table.is_share)
        ):
            is_share = table.is_share(measure) and not self.pooled
            kind = "share" if is_share else measure.family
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
            self._panel(named, drawn).draw(own, table.models)
        counts = [self._n_lines(measure) for measure in self._measures]
        shown = sum(len(_kept(count, most)) for count in counts[: len(measures)])
        if shown < sum(counts):
            note = f"{sum(counts) - shown:,} lines are left out. Name fewer measures."
            if len(self._measures) == 1:
                note = f"{sum(counts) - shown:,} lines are left out."
            axes[-1].set_xlabel(f"{axes[-1].get_xlabel()}\n{note}")
        if self._overlays_models:
            n_columns = 4 if sum(len(str(name)) for name in table.models) < 50 else 1
            place = {"bbox_to_anchor": (1, 1), "ncols": n_columns, "frameon": False}
            draw_legend(axes[0], "lower right", **place)
        return axes

    @property
    def _overlays_models(self) -> bool:
        """Whether a few models share each line, told apart by colour and marker."""
        table = self._table
        return 1 < len(table.models) <= 4 and bool(
            table.segments or len(self._measures) > 1
        )

    def _n_lines(self, measure: MeasureKey) -> int:
        n_models, n_places = self._table.shape(measure)
        return n_places if self._overlays_models else n_models * n_places

    def _lines(self, measures: list[MeasureKey], most: int) -> list[Line]:
        """Return the lines of some measures, up to so many of each."""
        table, lines = self._table, []
        for measure in measures:
            n_models, n_places = table.shape(measure)
            positions = _kept(n_lines := self._n_lines(measure), most)
            cells = [divmod(k, n_places) for k in positions]
            models, places = map(set, zip(*cells, strict=True))
            overlaid = range(n_models) if self._overlays_models else None
            values = table.values(measure, overlaid or models, places)[:3]
            of_model = _short_names({k: table.models[k] for k in models})
            of_place = _short_names({k: table.segments[k - 1] for k in places if k})
            own = []
            for model, place in cells:
                words = [table.title(measure)] if len(measures) > 1 else []
                if len(table.models) > 1 and overlaid is None:
                    words.append(of_model[model])
                if table.segments:
                    words.append(of_place.get(place, "all"))
                own.append(
                    Line(
                        wrapped(", ".join(words), _WIDEST),
                        values[:, overlaid or [model], place],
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
                title = [table.title(measure)] if len(measures) > 1 else []
                lines += self._pooled_lines(measure, title)
        return lines

    def _pooled_lines(self, measure: MeasureKey, title: list[str]) -> list[Line]:
        """Return the mean and the prediction interval of each model."""
        table, lines = self._table, []
        every = list(range(table.shape(measure)[0]))
        names = _short_names(dict(enumerate(table.models)))
        is_named = len(table.models) > 1 and not self._overlays_models
        for models in [every] if self._overlays_models else [[k] for k in every]:
            found = [pool_segments(table, measure, model) for model in models]
            values = np.transpose([pooled for pooled, _ in found])
            words = [*title, names[models[0]]] if is_named else title
            shares = ", ".join(f"{share:.0%}" for share in values[-1])
            mean = f"pooled (I\N{SUPERSCRIPT TWO} = {shares})"
            if left_out := dict.fromkeys(str(n) for _, own in found for n in own):
                mean += f", without {join_words(left_out, 3)}"
            new = ", ".join([*words, "prediction interval"])
            lines += [
                Line(wrapped(", ".join([*words, mean]), _WIDEST), values[:3], "pooled"),
                Line(wrapped(new, _WIDEST), values[[0, 3, 4]], "prediction"),
            ]
        return lines

    def _panel(self, measures: list[MeasureKey], lines: list[Line]) -> Panel:
        table = self._table
        references = {table.reference(measure) for measure in measures}
        return Panel(
            lines,
            table.title(measures[0]) if len(measures) == 1 else "Estimate",
            table.level,
            references.pop() if len(references) == 1 else None,
            all(map(table.is_ratio, measures)),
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
