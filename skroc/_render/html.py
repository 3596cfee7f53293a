"""A report as HTML: a whole page, or the tables that a notebook shows."""

from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from skroc._render.methods import Methods
from skroc._render.page_pictures import page_pictures
from skroc._render.summary import Summary, segment_in_words, summarize
from skroc._render.tables import (
    Bracketed,
    Differences,
    Table,
    confusion_table,
    differences_table,
    estimates_table,
    format_limits,
    notes_on_counts,
    number,
)
from skroc._results.calibration import CALIBRATION_TITLES
from skroc._results.comparisons import ratio_of_segments
from skroc._results.drift import RiskCheckSection
from skroc._results.measure_key import BRIER, SCORE_SHIFT, MeasureKey, decision_key
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._validation.arrays import Array

if TYPE_CHECKING:
    from skroc._report.report import Report

# Tables of up to three times as many lines are shown whole.
_PAGE_LINES = 100
_NOTEBOOK_LINES = 30

_MAX_SEGMENTS = 12
_MAX_PERIODS = 24
_MAX_CONFUSION_TABLES = 5
_MAX_ACTIONS = 12


def html_tables(results: Results, tests: Differences) -> str:
    """Return what a notebook shows."""
    tables = _main_tables(results, tests, _NOTEBOOK_LINES)
    template = _templates().get_template("notebook.html")
    return template.render(results=results, tables=tables)


def html_page(
    report: "Report", results: Results, tests: Differences, methods: Methods
) -> str:
    """Return a whole page. The `report` is only passed on to its display."""
    table = results.table
    summary = summarize(results, tests)
    full_tables = [
        *_main_tables(results, tests, _PAGE_LINES),
        *_confusion_tables(table),
        *_other_tables(results),
    ]

    measures_over_time = summary.segment_measures()
    if SCORE_SHIFT in table:
        measures_over_time.append(SCORE_SHIFT)
    can_draw = find_spec("matplotlib") is not None

    template = _templates().get_template("page.html")
    with np.errstate(all="ignore"):
        pictures = {}
        if can_draw:
            pictures = page_pictures(report, results, measures_over_time)
        return template.render(
            results=results,
            summary=summary,
            has_brier=BRIER in table,
            is_over_time=table.is_over_time,
            can_draw=can_draw,
            pictures=pictures,
            segment_tables=_segment_tables(summary),
            calibration_table=_calibration_table(table),
            grade_table=_grade_table(summary),
            full_tables=full_tables,
            methods=methods,
        )


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _main_tables(results: Results, tests: Differences, max_lines: int) -> list[Table]:
    estimates = estimates_table(results.table, results.printed, max_lines)
    differences = differences_table(results.table, tests)
    return [estimates, differences] if differences.rows else [estimates]


def _other_tables(results: Results) -> list[Table]:
    table = results.table
    others = [measure for measure in table.measures if measure not in results.printed]
    if not others:
        return []
    return [estimates_table(table, others, _PAGE_LINES, caption="Other measures")]


def _confusion_tables(table: EstimateTable) -> list[Table]:
    if table.decisions is None:
        return []
    if len(table.decisions.actions) > _MAX_ACTIONS:
        note = "They are left out, since there are so many."
        return [Table(caption="Counts", notes=[note])]

    n_shown = min(len(table.models), _MAX_CONFUSION_TABLES)
    n_hidden = len(table.models) - n_shown
    tables = [confusion_table(table, model) for model in range(n_shown)]
    tables[-1].notes = notes_on_counts(table)
    if n_hidden:
        tables[-1].notes.append(f"Those of {n_hidden:,} more rules are left out.")
    return tables


def _calibration_table(table: EstimateTable) -> Table | None:
    measures = [
        measure
        for measure in table.measures
        if measure in CALIBRATION_TITLES
        or isinstance(table.section(measure), RiskCheckSection)
    ]
    if not measures:
        return None
    return estimates_table(
        table, measures, _NOTEBOOK_LINES, caption="On all cases", by_segment=False
    )


def _grade_table(summary: Summary) -> Table | None:
    mean_risks = [key for key in summary.table.measures if key.family == "expected"]
    if not mean_risks:
        return None

    rows: list[list[str | Bracketed]] = []
    for mean_risk in filter(summary.is_defined, mean_risks):
        (grade,) = mean_risk.arguments
        share = summary.formatted(decision_key("share", grade))
        risk = summary.formatted(mean_risk)
        observed = summary.formatted(decision_key("observed", grade))
        rows.append([grade, share.value, risk.value, observed])
    return Table(
        caption="Each grade's risk, and what happened",
        heading=["Grade", "Share of cases", "Mean risk", "Observed rate"],
        rows=rows,
    )


def _segment_tables(summary: Summary) -> list[Table]:
    sizes = summary.table.segment_sizes
    if sizes is None:
        return []
    return [
        _segment_table(summary, measure, sizes)
        for measure in summary.segment_measures()
    ]


def _segment_table(summary: Summary, measure: MeasureKey, sizes: Array) -> Table:
    """Show the latest periods, or the largest segments against the very largest."""
    table = summary.table
    heading = ["Segment", "Cases", "Figure"]
    if table.is_over_time:
        shown = list(range(len(sizes))[-_MAX_PERIODS:])
        the_rest = "earlier periods"
    else:
        shown = sorted(np.argsort(-sizes, kind="stable")[:_MAX_SEGMENTS].tolist())
        the_rest = "more segments, none larger,"
        heading.append("Ratio")
    largest = int(sizes.argmax())

    rows = []
    for segment in shown:
        if not summary.is_defined(measure, segment):
            continue
        row: list[str | Bracketed] = [
            segment_in_words(table.segments[segment]),
            f"{sizes[segment]:,.0f}",
            summary.formatted(measure, segment),
        ]
        if not table.is_over_time:
            row.append(_ratio_cell(table, measure, summary.model, segment, largest))
        rows.append(row)

    notes = []
    if len(shown) < len(sizes):
        notes.append(f"{len(sizes) - len(shown):,} {the_rest} are left out.")
    if len(rows) < len(shown):
        notes.append(f"In {len(shown) - len(rows):,} of them it is undefined.")
    caption = summary.caption(measure)
    return Table(caption=caption, heading=heading, rows=rows, notes=notes)


def _ratio_cell(
    table: EstimateTable, measure: MeasureKey, model: int, segment: int, largest: int
) -> str | Bracketed:
    """Write a segment's estimate over that of the largest, where that makes sense."""
    if segment == largest:
        return Bracketed("1", "the largest")
    numerator = table.interval(measure, model, segment).estimate
    denominator = table.interval(measure, model, largest).estimate
    if not (numerator >= 0 and denominator > 0):
        return ""

    ratio = ratio_of_segments(table, measure, model, segment, largest)
    format_value = "{:.2f}".format if ratio.high < 10 else number
    limits = format_limits(ratio.low, ratio.high, format_value)
    return Bracketed(f"{ratio.estimate:.2f}", limits)
