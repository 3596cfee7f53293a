"""A report's estimates as a forest plot, or as a run chart over time."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from skroc._plot.canvas import (
    INK,
    PALETTE,
    Axes,
    draw_legend,
    escape_text,
    label_axes,
    new_figure,
    wrap_text,
)
from skroc._plot.forest import MODEL_MARKERS, ForestRow, draw_panel
from skroc._results.comparisons import pool_segments, pooling_link
from skroc._results.measure_key import THRESHOLD, TOTAL_COST, MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._validation.arrays import Array
from skroc._validation.messages import (
    counted,
    head_and_tail,
    join_words,
    segment_in_words,
)
from skroc._validation.options import check_flag
from skroc._validation.types import Label

if TYPE_CHECKING:
    from skroc._report.report import Report

_MAX_OVERLAID_MODELS = len(MODEL_MARKERS)

# Of a run chart
_MAX_PANELS = 12
_MAX_TICKS = 12

# Of a forest plot
_MAX_ROWS = 60
_MAX_ROWS_PER_MEASURE = 40
_MAX_NAME_LENGTH = 40
_LABEL_WIDTH = 48
_ELLIPSIS_ROW = ForestRow("...", np.empty((3, 0)))


class ReportDisplay:
    """A forest plot of a report, which :meth:`Report.plot` draws.

    Each line has its numbers beside it. Shares have one panel together, as have net
    benefits, and every other measure has its own. A dotted line marks guessing, or
    risks that are right, and ratios are on a log axis. Of more than about 60 lines,
    it shows the first and last of each measure. It counts the lines that it leaves
    out, among them any without an estimate.

    Segments that are dates or months are drawn as a run over time instead, with a
    panel for each measure and a line at any limit.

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

    Examples
    --------
    >>> from skroc import decision_report
    >>> report = decision_report([0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1])
    >>> display = report.plot(["sensitivity", "specificity"])
    """

    def __init__(
        self,
        report: Report,
        *,
        measures: str | Sequence[str] | None = None,
        pooled: bool = False,
    ) -> None:
        check_flag("pooled", pooled)
        self.report = report
        self.pooled = pooled
        self._results: Results = report._results
        self._table = self._results.table
        if measures is None:
            self._measures = self._default_measures()
        else:
            self._measures = self._table.find_measures(measures)
        self.measures = [measure.name for measure in self._measures]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _default_measures(self) -> list[MeasureKey]:
        printed = [
            measure
            for measure in self._results.printed
            if measure not in (TOTAL_COST, THRESHOLD) and len(measure.arguments) < 2
        ]
        if not self.pooled:
            return printed
        poolable = [key for key in printed if pooling_link(self._table, key)]
        return poolable or printed

    def plot(self, ax: Axes | Sequence[Axes] | Array | None = None) -> Self:
        """Draw on one axes, or one for each panel, and set `ax_` and `figure_`."""
        given = None if ax is None else np.ravel(ax)
        has_room = given is None or len(given) == len(self._measures)
        if has_room and not self.pooled and fits_run_chart(self._table, self._measures):
            axes = draw_run_chart(self._results, self._measures, given)
        else:
            axes = self._draw_forest(given)
        self.ax_ = axes[0] if len(axes) == 1 else axes
        self.figure_ = axes[0].figure
        return self

    def _draw_forest(self, axes: Array | None) -> Array:
        measures = self._measures[:_MAX_ROWS]
        has_one_axes = axes is not None and len(axes) == 1
        panels = [measures] if has_one_axes else self._group_into_panels(measures)
        max_rows = min(_MAX_ROWS // len(measures), _MAX_ROWS_PER_MEASURE)
        rows_by_panel = [self._panel_rows(panel, max_rows) for panel in panels]

        if axes is None:
            heights = [0.35 + sum(row.height for row in rows) for rows in rows_by_panel]
            figure = new_figure((7.2, sum(heights) + 0.5 * len(panels)))
            axes = np.ravel(figure.subplots(len(panels), height_ratios=heights))
        if len(axes) != len(panels):
            raise ValueError(
                f"ax must hold one axes, or {len(panels)}, one per panel; got "
                f"{len(axes)}."
            )
        for ax, panel, rows in zip(axes, panels, rows_by_panel, strict=True):
            self._draw_panel(ax, panel, rows)

        self._note_omitted_rows(axes[-1], rows_by_panel)
        if self._overlays_models:
            names_length = sum(len(str(name)) for name in self._table.models)
            ncols = 4 if names_length < 50 else 1
            draw_legend(
                axes[0],
                "lower right",
                bbox_to_anchor=(1, 1),
                ncols=ncols,
                frameon=False,
            )
        return axes

    def _group_into_panels(self, measures: list[MeasureKey]) -> list[list[MeasureKey]]:
        """Give each family a panel. Unless pooled, all shares go in one at the end."""
        by_family: dict[str, list[MeasureKey]] = {}
        shares = []
        for measure in measures:
            if self._table.is_share(measure) and not self.pooled:
                shares.append(measure)
            else:
                by_family.setdefault(measure.family, []).append(measure)
        return [panel for panel in (*by_family.values(), shares) if panel]

    def _draw_panel(
        self, ax: Axes, measures: list[MeasureKey], rows: list[ForestRow]
    ) -> None:
        table = self._table
        title = table.title(measures[0]) if len(measures) == 1 else "Estimate"
        references = {table.reference(measure) for measure in measures}
        draw_panel(
            ax,
            rows,
            table.models,
            xlabel=f"{title}, with {100 * table.level:g}% interval",
            reference=references.pop() if len(references) == 1 else None,
            is_log=all(table.is_ratio(measure) for measure in measures),
        )

    def _note_omitted_rows(
        self, ax: Axes, rows_by_panel: list[list[ForestRow]]
    ) -> None:
        """Count the lines that have no room, or no estimate."""
        n_rows = sum(self._count_rows(measure) for measure in self._measures)
        drawn = [row for rows in rows_by_panel for row in rows]
        n_drawn = sum(
            row is not _ELLIPSIS_ROW and row.role == "estimate" for row in drawn
        )
        n_omitted = n_rows - n_drawn
        if n_omitted:
            verb = "is" if n_omitted == 1 else "are"
            note = (
                f"{counted(n_omitted, 'line')} {verb} left out: no room, or no figure."
            )
            ax.set_xlabel(f"{ax.get_xlabel()}\n{note}")

    @property
    def _overlays_models(self) -> bool:
        """Whether a few models share each row, told apart by colour and marker."""
        has_several_rows = bool(self._table.segments) or len(self._measures) > 1
        return has_several_rows and 1 < len(self._table.models) <= _MAX_OVERLAID_MODELS

    @property
    def _names_models(self) -> bool:
        """Whether each row's label must say which model it is of."""
        return len(self._table.models) > 1 and not self._overlays_models

    def _count_rows(self, measure: MeasureKey) -> int:
        n_models, n_columns = self._table.shape(measure)
        return n_columns if self._overlays_models else n_models * n_columns

    def _panel_rows(self, measures: list[MeasureKey], max_rows: int) -> list[ForestRow]:
        """Return up to `max_rows` estimates of each measure, and any pooled rows."""
        rows = []
        for measure in measures:
            # A lone measure is named by the axis.
            prefix = [self._table.title(measure)] if len(measures) > 1 else []
            rows += self._estimate_rows(measure, prefix, max_rows)
            if self.pooled:
                rows += self._pooled_rows(measure, prefix)
        return rows

    def _estimate_rows(
        self, measure: MeasureKey, prefix: list[str], max_rows: int
    ) -> list[ForestRow]:
        """Return a row for each model and segment, unless it has no estimate."""
        table = self._table
        # The table's column 0 is of all rows, and column k + 1 of segment k.
        n_models, n_columns = table.shape(measure)
        n_rows = self._count_rows(measure)
        cells = [divmod(index, n_columns) for index in _select_rows(n_rows, max_rows)]
        models = {model for model, _ in cells}
        columns = {column for _, column in cells}

        # Only the estimates that are shown get computed.
        overlaid = range(n_models) if self._overlays_models else None
        values = table.values(measure, overlaid or models, columns)[:3]
        model_names = _shorten_names({k: table.models[k] for k in models})
        segment_names = _shorten_names({k: table.segments[k - 1] for k in columns if k})

        rows = []
        for model, column in cells:
            words = list(prefix)
            if self._names_models:
                words.append(model_names[model])
            if table.segments:
                words.append(segment_names.get(column, "all"))
            row_values = values[:, overlaid or [model], column]
            rows.append(ForestRow(_row_label(words), row_values))
        if 3 < len(rows) < n_rows:
            rows.insert(len(rows) // 2, _ELLIPSIS_ROW)
        return [
            row
            for row in rows
            if row is _ELLIPSIS_ROW or not np.isnan(row.values[0]).all()
        ]

    def _pooled_rows(self, measure: MeasureKey, prefix: list[str]) -> list[ForestRow]:
        """Return the pooled mean and the prediction interval of each model."""
        n_models, _ = self._table.shape(measure)
        if not self._names_models:
            return _pool_models(self._table, measure, range(n_models), prefix)
        names = _shorten_names(dict(enumerate(self._table.models)))
        rows = []
        for model in range(n_models):
            rows += _pool_models(self._table, measure, [model], [*prefix, names[model]])
        return rows


def _pool_models(
    table: EstimateTable, measure: MeasureKey, models: Sequence[int], prefix: list[str]
) -> list[ForestRow]:
    """Return the two rows that these models share: the mean, and the prediction."""
    means = []
    predictions = []
    i_squared = []
    omitted: list[str] = []
    for model in models:
        pooled, omitted_segments = pool_segments(table, measure, model)
        means.append((pooled.estimate, pooled.low, pooled.high))
        predictions.append(
            (pooled.estimate, pooled.prediction_low, pooled.prediction_high)
        )
        i_squared.append(f"{pooled.i_squared:.0%}")
        omitted += map(str, omitted_segments)

    description = f"pooled (I\N{SUPERSCRIPT TWO} = {', '.join(i_squared)})"
    if omitted:
        description += f", without {join_words(dict.fromkeys(omitted), 3)}"
    mean_label = _row_label([*prefix, description])
    prediction_label = _row_label([*prefix, "prediction interval"])
    return [
        ForestRow(mean_label, np.transpose(means), "pooled"),
        ForestRow(prediction_label, np.transpose(predictions), "prediction"),
    ]


def _row_label(words: list[str]) -> str:
    return wrap_text(", ".join(words), _LABEL_WIDTH)


def _select_rows(n_rows: int, max_rows: int) -> list[int]:
    """Return the first and last rows or, with little room, only the overall one."""
    if max_rows < min(n_rows, 4):
        return [0]
    return [index for index in head_and_tail(n_rows, max_rows) if index is not None]


def _shorten_names(names: dict[int, Label]) -> dict[int, str]:
    """Shorten long names, but never so that two of them read alike."""
    full = {key: str(name) for key, name in names.items()}
    shortened = {key: _elide_middle(name) for key, name in full.items()}
    if len(set(shortened.values())) == len(shortened):
        return shortened
    return {key: textwrap.fill(name, _MAX_NAME_LENGTH) for key, name in full.items()}


def _elide_middle(name: str) -> str:
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    n_head = _MAX_NAME_LENGTH // 2
    n_tail = n_head - len("...")
    return f"{name[:n_head]}...{name[-n_tail:]}"


# The run chart


def fits_run_chart(table: EstimateTable, measures: list[MeasureKey]) -> bool:
    """Tell whether the segments are times, and the estimates few enough to follow."""
    return (
        table.is_over_time
        and all(table.shape(measure)[1] > 1 for measure in measures)
        and len(measures) <= _MAX_PANELS
        and len(table.models) <= _MAX_OVERLAID_MODELS
    )


def draw_run_chart(
    results: Results, measures: list[MeasureKey], ax: Axes | Array | None
) -> Array:
    """Draw each measure over time in a panel of its own, and return the axes."""
    if ax is None:
        figure = new_figure((6.2, 0.9 + 1.5 * len(measures)))
        ax = figure.subplots(len(measures), sharex=True)
    axes = np.ravel(ax)
    for panel, measure in zip(axes, measures, strict=True):
        _draw_run_panel(panel, results, measure, is_first=panel is axes[0])
        _label_times(panel, results.table.segments)
    return axes


def _draw_run_panel(
    ax: Axes, results: Results, measure: MeasureKey, *, is_first: bool
) -> None:
    table = results.table
    n_models, _ = table.shape(measure)
    times = np.arange(len(table.segments))
    # The table's column 0 is of all rows, and is not drawn.
    values = table.values(measure, range(n_models), times + 1)[:3, :, 1:]
    values = np.where(np.isfinite(values), values, np.nan)
    for model in range(n_models):
        estimates, low, high = values[:, model]
        label = escape_text(table.models[model]) if n_models > 1 else None
        color = PALETTE[model]
        marker = MODEL_MARKERS[model]
        ax.plot(times, estimates, color=color, marker=marker, markersize=4, label=label)
        ax.fill_between(times, low, high, color=color, alpha=0.18, lw=0)

    limit = results.limits.get(measure.name)
    if limit is not None:
        ax.axhline(limit, color=INK, ls="--", lw=1, label=f"limit {limit:g}")
    if measure.family == "observed_over_expected":
        ax.axhline(1, color=INK, ls=":", lw=1)
    if limit is not None or (n_models > 1 and is_first):
        draw_legend(ax, "best", ncols=3)

    title = f"{table.title(measure)}, with {100 * table.level:g}% band"
    ax.set_title(wrap_text(title), loc="left", fontsize="medium", parse_math=False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    label_axes(ax, "", "")


def _label_times(ax: Axes, times: Sequence[Label]) -> None:
    step = math.ceil(len(times) / _MAX_TICKS)
    ticks = range(0, len(times), step)
    labels = [segment_in_words(times[tick]) for tick in ticks]
    tilt = {"rotation": 45, "ha": "right"} if len(labels[-1]) > 4 else {}
    ax.set_xticks(ticks, labels, fontsize="small", **tilt)
