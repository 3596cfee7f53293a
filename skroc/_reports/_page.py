"""A report as HTML. The template escapes every piece of text as it goes in."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from .._inference._results import Interval
from .._plot._run import are_times
from ._calibration import CALIBRATION
from ._contents import Contents
from ._layout import (
    UNADJUSTED,
    Grid,
    about_counts,
    counts,
    differences,
    figures,
    limits_in_words,
    n_labels,
    number,
)
from ._page_pictures import page_pictures
from ._summary import Differences, Summary, time_in_words
from ._summary_of_rules import summary_of_rules
from ._summary_of_scores import RankingSummary, RiskSummary

# Tables of up to three times as many lines are shown whole.
_PAGE_LINES, _NOTEBOOK_LINES = 100, 30
_MOST_SEGMENTS, _MOST_COUNTED, _MOST_LABELS = 12, 5, 12


class Reported(Protocol):
    """What the page asks of a report, beyond its contents."""

    def methods(self) -> str:
        """Return the paragraph and its references."""

    def ratio(self, measure: str, *, segments: Sequence[Any], model: Any) -> Interval:
        """Return one segment's figure over another's."""


class Table(NamedTuple):
    """Rows of text, of which the first is the heading."""

    caption: str
    grid: Grid
    notes: Sequence[str] = ()

    @property
    def n_labels(self) -> int:
        """The columns of words, which come before those of numbers."""
        return n_labels(self.grid)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def html_tables(contents: Contents, tests: Differences) -> str:
    """Return what a notebook shows."""
    tables = _main_tables(contents, tests, _NOTEBOOK_LINES)
    template = _templates().get_template("notebook.html")
    return template.render(contents=contents, tables=tables)


def html_page(report: Reported, contents: Contents, tests: Differences) -> str:
    """Return a whole page."""
    methods, _, references = report.methods().partition("\n\nReferences\n")
    summary = _summary(contents, tests)
    can_draw = find_spec("matplotlib") is not None
    followed = summary.by_segment() + [
        m for m in ["score_shift"] if m in contents.owners
    ]
    calibration = [
        m for m in contents.owners if m in CALIBRATION or "observed_over" in m
    ]
    rest = [name for name in contents.owners if name not in contents.shown]
    tables = _main_tables(contents, tests, _PAGE_LINES) + _count_tables(contents)
    if rest:
        tables.append(Table("Other measures", *figures(contents, rest, _PAGE_LINES)))
    with np.errstate(all="ignore"):
        return (
            _templates()
            .get_template("page.html")
            .render(
                contents=contents,
                summary=summary,
                can_draw=can_draw,
                pictures=page_pictures(report, contents, followed) if can_draw else {},
                segments=_segment_tables(report, summary),
                is_run=are_times(contents),
                calibration=_overall(contents, calibration),
                grades=_grade_table(summary),
                tables=tables,
                methods=methods.splitlines(),
                references=references.splitlines(),
            )
        )


def _summary(contents: Contents, tests: Differences) -> Summary:
    if contents.decisions is not None:
        return summary_of_rules(contents, tests, contents.decisions)
    has_risks = "brier" in contents.shown
    return (RiskSummary if has_risks else RankingSummary)(contents, tests)


def _main_tables(contents: Contents, tests: Differences, most: int) -> list[Table]:
    tables = [Table("Main measures", *figures(contents, contents.shown, most))]
    if len(grid := differences(contents, tests)) > 1:
        tables.append(Table("Differences", grid, [UNADJUSTED]))
    return tables


def _count_tables(contents: Contents) -> list[Table]:
    if (section := contents.decisions) is None:
        return []
    if len(section.rows.table.actions) > _MOST_LABELS:
        return [Table("Counts", [], ["They are left out, since there are so many."])]
    notes = about_counts(contents)
    if (n_more := len(contents.models) - _MOST_COUNTED) > 0:
        notes.append(f"Those of {n_more:,} more rules are left out.")
    *others, last = (
        counts(contents, k) for k in range(len(contents.models))[:_MOST_COUNTED]
    )
    return [*(Table("Counts", grid) for grid in others), Table("Counts", last, notes)]


def _overall(contents: Contents, measures: list[str]) -> Table | None:
    """Return some measures on all rows."""
    if not measures:
        return None
    return Table("On all cases", *figures(contents, measures, _NOTEBOOK_LINES, False))


def _grade_table(summary: Summary) -> Table | None:
    names = [m for m in summary.contents.owners if m.startswith("expected[")]
    grid = [["Grade", "Share of cases", "Mean risk", "Observed rate"]]
    for grade in (name.removeprefix("expected[")[:-1] for name in names):
        share, risk = (
            summary.card(f"{m}[{grade}]").value for m in ("share", "expected")
        )
        if risk:
            grid.append([grade, share, risk, summary.stated(f"observed[{grade}]")])
    return Table("Each grade's risk, and what happened", grid) if names else None


def _segment_tables(report: Reported, summary: Summary) -> list[Table]:
    """Set the largest segments against the very largest; or else show the latest."""
    contents, sizes = summary.contents, summary.contents.sizes
    if sizes is None:
        return []
    names, by_size = contents.segments, np.argsort(-sizes, kind="stable").tolist()
    shown, largest, which = (
        sorted(by_size[:_MOST_SEGMENTS]),
        by_size[0],
        "more segments, none larger,",
    )
    heading = ["Segment", "Cases", "Figure", "Ratio"]
    if is_run := are_times(contents):
        shown, which = list(range(len(names)))[-2 * _MOST_SEGMENTS :], "earlier periods"
    notes = []
    if n_hidden := len(names) - len(shown):
        notes = [f"{n_hidden:,} {which} are left out."]

    def ratio(measure: str, segment: int) -> str:
        pair = [
            contents.figure(measure, summary.model, k)[0] for k in (segment, largest)
        ]
        if segment == largest or not (pair[0] >= 0 and pair[1] > 0):
            return "1 (the largest)" if segment == largest else ""
        value, low, high, _ = report.ratio(
            measure,
            segments=(names[segment], names[largest]),
            model=contents.models[summary.model],
        )
        limits = limits_in_words(low, high, "{:.2f}".format if high < 10 else number)
        return f"{value:.2f} ({limits})" if limits else f"{value:.2f}"

    tables = []
    for measure in summary.by_segment():
        grid = [heading[:3] if is_run else heading]
        for k in shown:
            if summary.card(measure, segment=k).value:
                row = [
                    time_in_words(names[k]),
                    f"{sizes[k]:,.0f}",
                    summary.stated(measure, k),
                ]
                grid.append(row if is_run else [*row, ratio(measure, k)])
        lacking = len(shown) + 1 - len(grid)
        own = [f"In {lacking:,} of them it is undefined."] if lacking else []
        tables.append(Table(summary.caption(measure), grid, notes + own))
    return tables
