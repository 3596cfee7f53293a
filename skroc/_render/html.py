"""A report as HTML: a whole page, or the tables that a notebook shows."""

from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from skroc._render.methods import Methods
from skroc._render.page_pictures import page_pictures
from skroc._render.summary import Summary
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
from skroc._results.decisions import NetBenefitSection
from skroc._results.drift import RiskCheckSection
from skroc._results.measure_key import BRIER, SCORE_SHIFT, MeasureKey, decision_key
from skroc._results.results import Results
from skroc._results.table import EstimateTable, title_in_sentence
from skroc._validation.arrays import Array
from skroc._validation.messages import counted, segment_in_words
from skroc._validation.types import Label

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
    report: "Report",
    results: Results,
    tests: Differences,
    methods: Methods,
    title: str | None,
) -> str:
    """Return a whole page. The `report` is only passed on to its display."""
    table = results.table
    summary = Summary(results, tests)
    full_tables = [
        *_main_tables(results, tests, _PAGE_LINES),
        *_confusion_tables(table),
        *_other_tables(results),
    ]

    measures_over_time = summary.segment_measures
    if SCORE_SHIFT in table:
        measures_over_time.append(SCORE_SHIFT)
    can_draw = find_spec("matplotlib") is not None

    template = _templates().get_template("page.html")
    with np.errstate(all="ignore"):
        pictures = {}
        if can_draw:
            pictures = page_pictures(report, results, measures_over_time, summary.model)
        return template.render(
            results=results,
            title=title,
            summary=summary,
            action_table=_action_table(summary),
            benefit_table=_benefit_table(table),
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
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "quoted": repr,
        "model": _model_in_words,
        "counted": counted,
        "segment": segment_in_words,
        "in_sentence": title_in_sentence,
    }
    return environment


def _model_in_words(name: Label) -> str:
    """Name a model, so that one that is numbered is not read as a figure."""
    return repr(name) if isinstance(name, str) else f"model {name}"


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
        note = f"Those of the {len(table.decisions.actions):,} actions are left out."
        return [Table(caption="Counts", notes=[note])]

    n_shown = min(len(table.models), _MAX_CONFUSION_TABLES)
    n_hidden = len(table.models) - n_shown
    tables = [confusion_table(table, model) for model in range(n_shown)]
    tables[-1].notes = notes_on_counts(table)
    if n_hidden:
        tables[-1].notes.append(
            f"Those of {counted(n_hidden, 'more rule')} are left out."
        )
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
        table, measures, _NOTEBOOK_LINES, caption="On all rows", by_segment=False
    )


def _action_table(summary: Summary) -> Table | None:
    """Show each action's share, and with two classes the positives among its rows."""
    decisions = summary.table.decisions
    if decisions is None or summary.subject not in ("actions", "zones"):
        return None
    names = {action: str(action) for action in decisions.actions}
    heading = ["Action", "Share of rows"]
    if decisions.positive is not None:
        expected = "expected to be " if summary.table.is_expected else ""
        heading.append(f"Of those, {expected}{summary.positive_name}")
        positive = decisions.classes[decisions.positive]
        if decisions.abstention is not None:
            names = {
                decisions.classes[1 - decisions.positive]: "ruled out",
                decisions.actions[decisions.abstention]: "undecided",
                positive: "ruled in",
            }

    rows = []
    for action, name in list(names.items())[:_PAGE_LINES]:
        share = summary.formatted(decision_key("share", action))
        row: list[str | Bracketed] = [name, share]
        if decisions.positive is not None:
            rate = decision_key("share", positive, action)
            row.append(
                summary.formatted(rate) if summary.is_defined(rate) else "no rows"
            )
        rows.append(row)
    notes = _left_out(len(names) - len(rows), "more action")
    return Table(caption="What the rows get", heading=heading, rows=rows, notes=notes)


def _benefit_table(table: EstimateTable) -> Table | None:
    measures = [
        m for m in table.measures if isinstance(table.section(m), NetBenefitSection)
    ]
    if not measures:
        return None
    return estimates_table(
        table, measures, _NOTEBOOK_LINES, caption="On all rows", by_segment=False
    )


def _left_out(count: int, noun: str, reason: str = "") -> list[str]:
    if not count:
        return []
    return [f"{counted(count, noun)} {'is' if count == 1 else 'are'} left out{reason}."]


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
    name = summary.table.models[summary.model]
    whose = f", under {name}" if len(summary.table.models) > 1 else ""
    return Table(
        caption=f"Each grade's risk{whose}, and what happened",
        notes=_left_out(len(mean_risks) - len(rows), "empty grade"),
        heading=["Grade", "Share of rows", "Mean risk", "Observed rate"],
        rows=rows,
    )


def _segment_tables(summary: Summary) -> list[Table]:
    sizes = summary.table.segment_sizes
    if sizes is None:
        return []
    return [
        _segment_table(summary, measure, sizes) for measure in summary.segment_measures
    ]


def _segment_table(summary: Summary, measure: MeasureKey, sizes: Array) -> Table:
    """Show the latest periods, or the largest segments against the very largest."""
    table = summary.table
    heading = ["Period" if table.is_over_time else "Segment", "Rows", "Figure"]
    if table.is_over_time:
        shown = list(range(len(sizes))[-_MAX_PERIODS:])
        notes = _left_out(len(sizes) - len(shown), "earlier period")
    else:
        shown = sorted(np.argsort(-sizes, kind="stable")[:_MAX_SEGMENTS].tolist())
        notes = _left_out(
            len(sizes) - len(shown), "more segment", ", none of them larger"
        )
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

    noun = "period" if table.is_over_time else "segment"
    notes += _left_out(len(shown) - len(rows), noun, ", where it is undefined")
    caption = table.title(measure)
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
