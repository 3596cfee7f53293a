"""A report's estimates as tables of words, and those as text within 80 columns."""

import math
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, product, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from skroc._results.comparisons import PairTable
from skroc._results.measure_key import MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._validation.messages import head_and_tail, join_words

Grid: TypeAlias = list[list[str]]  # a heading, and then the rows

_REVERSED = (
    "* The whole interval lies below chance: is this score reversed? If low values "
    "are positive, negate it."
)
UNADJUSTED = (
    "p-values have Holm's correction for the pairs of models, but none for the "
    "measures or segments. Intervals are unadjusted."
)
# Below each size, the decimals that leave about three digits.
_DECIMALS = {0.01: 4, 10: 3, 100: 2, 1000: 1, math.inf: 0}

_WIDTH = 80
_MOST_LINES = 30
_MOST_ACTIONS = 8
_GAP, _NARROWEST = 2, 5


class _Line(NamedTuple):
    place: int
    measure: MeasureKey
    model: int


def number(value: float) -> str:
    """Round to about three digits, without an exponent where one can be avoided."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    value = 0.0 if abs(value) < 1e-14 else value  # what rounding left
    size = abs(value) or 1
    if not 1e-4 <= size < 1e8:
        return f"{value:.2e}"
    decimals = next(n for bound, n in _DECIMALS.items() if size < bound)
    return f"{value + 0.0:,.{decimals}f}"


def limits_in_words(
    low: float, high: float, write: Callable[[float], str] = number
) -> str:
    """Write an interval. That of a constant, or one that is unknown, is left empty."""
    if math.isnan(low) or math.isnan(high):
        return ""
    is_constant = math.isclose(low, high, abs_tol=1e-11)
    return "" if is_constant else f"{write(low)} to {write(high)}"


def _lines(
    table: EstimateTable, measures: Sequence[MeasureKey], most: int, n_segments: int
) -> tuple[list[_Line | None], int]:
    """Choose the lines, with None for a gap. Also count those that the gap hides."""
    shapes = np.array([table.shape(measure) for measure in measures])
    # Where each measure's lines start: on all rows, and within a segment.
    overall = np.cumsum(np.r_[0, shapes[:, 0]])
    within = np.cumsum(np.r_[0, shapes[:, 0] * (shapes[:, 1] > 1)])
    n_lines = int(overall[-1] + within[-1] * n_segments)

    def line_at(position: int) -> _Line:
        place, starts = 0, overall
        if position >= overall[-1]:
            segment, position = divmod(position - int(overall[-1]), int(within[-1]))
            place, starts = segment + 1, within
        k = int(starts.searchsorted(position, "right")) - 1
        return _Line(place, measures[k], position - int(starts[k]))

    # A table that is only somewhat long is shown whole.
    positions = head_and_tail(n_lines, n_lines if n_lines <= 3 * most else most)
    lines = [None if position is None else line_at(position) for position in positions]
    return lines, n_lines - len(lines) + 1


def figures(
    table: EstimateTable,
    measures: Sequence[MeasureKey],
    most_lines: int,
    by_segment: bool = True,
) -> tuple[Grid, list[str]]:
    """Return the estimates by segment, measure and model, and any footnote."""
    n_segments = len(table.segments) if by_segment else 0
    lines, n_hidden = _lines(table, measures, most_lines, n_segments)
    tables = {}
    for measure in {line.measure for line in lines if line}:
        own = [line for line in lines if line and line.measure == measure]
        models, places = [line.model for line in own], [line.place for line in own]
        tables[measure] = table.values(measure, models, places)

    interval = f"{100 * table.level:g}% interval"
    grid = [["Segment", "Measure", "Model", "Estimate", interval, "Apparent"]]
    footnotes, undefined = [], []
    for empty in filter(None, list(lines)):
        if np.isnan(tables[empty.measure][0, empty.model, empty.place]):
            lines.remove(empty)
            undefined.append(empty.measure)
    for previous, line in zip([None, *lines], lines, strict=False):
        if line is None:
            grid.append(["", "...", "...", "", f"({n_hidden:,} left out)", ""])
            continue
        place, measure, model = line
        value, low, high, _, apparent = tables[measure][:, model, place]
        segment = str(table.segments[place - 1]) if place else "all"
        limits = limits_in_words(low, high)
        if high < table.chance(measure):
            limits, footnotes = f"{limits} *", [_REVERSED]
        grid.append(
            [
                "" if previous and previous.place == place else segment,
                ""
                if previous and previous[:2] == line[:2]
                else table.indented_title(measure),
                str(table.models[model]),
                number(value),
                limits,
                number(apparent) if table.has_apparent(measure, model) else "",
            ]
        )
    has_apparent = any(row[-1] for row in grid[1:])
    has_models = any(table.shape(measure)[0] > 1 for measure in measures)
    kept = [bool(n_segments), True, has_models, True, True, has_apparent]
    return [list(compress(row, kept)) for row in grid], [
        *footnotes,
        *_about_undefined(table, undefined),
    ]


def _about_undefined(table: EstimateTable, measures: list[MeasureKey]) -> list[str]:
    """Say which figures were left out for having no estimate, and why."""
    titles: dict[str | None, list[str]] = {}
    for measure in dict.fromkeys(measures):
        reason = table.section(measure).why_undefined(measure)
        titles.setdefault(reason, []).append(table.title(measure))
    return [
        f"{join_words(own, 3)} {'are' if own[1:] else 'is'} undefined, and left out, "
        f"where {reason}."
        if reason
        else "A share of no rows is undefined, and left out."
        for reason, own in titles.items()
    ]


def paper_table(
    table: EstimateTable, measures: Sequence[MeasureKey], digits: int
) -> dict[str, list[str]]:
    """Return columns of text, with a row for each measure and segment."""

    def cell(measure: MeasureKey, place: int, model: int) -> str:
        if model >= (values := tables[measure]).shape[1]:
            return ""
        value, low, high = (f"{x:z,.{digits}f}" for x in values[:3, model, place])
        if "nan" in (value, low, high):
            return "" if value == "nan" else value
        return f"{value} ({low} to {high})"

    tables = {measure: table.values(measure) for measure in measures}
    rows = [row for m in measures for row in product([m], range(tables[m].shape[2]))]
    columns = {"measure": [table.title(measure) for measure, _ in rows]}
    if table.segments:
        names = ["all", *map(str, table.segments)]
        columns["segment"] = [names[place] for _, place in rows]
    for model, name in enumerate(map(str, table.models)):
        while name in columns:  # a model may be called "measure"
            name += " (model)"
        columns[name] = [cell(measure, place, model) for measure, place in rows]
    return columns


def differences(table: EstimateTable, tests: Mapping[str, PairTable]) -> Grid:
    """Return the paired differences."""
    interval = f"{100 * table.level:g}% interval"
    grid = [["Measure", "Models", "Difference", interval, "p"]]
    for title, columns in tests.items():
        pairs = [
            own for own in zip(*columns.values(), strict=True) if not math.isnan(own[2])
        ]
        for k, (a, b, gap, low, high, _, p) in enumerate(pairs):
            shown = "<0.0001" if p < 1e-4 else number(p)
            words = ["" if k else title, f"{a} - {b}"]
            grid.append([*words, number(gap), limits_in_words(low, high), shown])
    return grid


def counts(table: EstimateTable, model: int) -> Grid:
    """Return one model's confusion counts."""
    confusion, title = table.confusion(model, None), "true \\ decided"
    title = "expected \\ decided" if table.is_expected else title
    if len(table.models) > 1:
        title = f"{table.models[model]}: {title}"
    grid = [[title, *map(str, next(iter(confusion.values())))]]
    for label, row in confusion.items():
        grid.append([str(label), *map(_count, row.values())])
    return grid


def about_counts(table: EstimateTable) -> list[str]:
    """Say why the counts do not give the estimates above them, if they do not."""
    if (section := table.decisions) is None:
        return []
    if table.is_expected:
        return ["The counts of each class are expected, where outcomes are missing."]
    causes = []
    if section.corrections[0] is not None:
        causes.append("no optimism is taken off")
    if section.prevalence is not None:
        causes.append("they are not restated at the prevalence")
    return [f"The counts are as observed: {', and '.join(causes)}."] if causes else []


def _count(rows: float) -> str:
    is_whole = abs(rows - round(rows)) < 1e-6
    return f"{rows:,.0f}" if is_whole or rows > 1e3 else f"{rows:.1f}"


def n_labels(grid: Grid) -> int:
    """Count the columns of words, which come before those of numbers."""
    return next(
        (k for k, name in enumerate(grid[0]) if name in ("Estimate", "Difference")), 1
    )


def as_text(results: Results, tests: Mapping[str, PairTable]) -> str:
    """Return the facts, the few measures that most people want, and the differences."""
    table = results.table
    facts = [fact.text for fact in results.facts]
    grid, footnotes = figures(table, results.printed, _MOST_LINES)
    blocks = [
        _wrapped([results.title, *results.alerts, *facts]),
        _aligned(grid) + _wrapped(footnotes),
    ]
    if tests:
        blocks.append(_aligned(differences(table, tests)) + _wrapped([UNADJUSTED]))
    decisions = table.decisions
    if decisions is not None and len(decisions.actions) <= _MOST_ACTIONS:
        blocks.append(_aligned(counts(table, 0)) + _wrapped(about_counts(table)))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _wrapped(paragraphs: Sequence[str]) -> list[str]:
    return [line for text in paragraphs for line in textwrap.wrap(text, _WIDTH)]


def _aligned(grid: Grid) -> list[str]:
    """Line up the columns. A label that does not fit goes on below, and is not cut."""
    n_words = n_labels(grid)
    grid = [[re.sub(r"\s", " ", cell) for cell in row] for row in grid]
    widths, lines = _widths(grid, n_words), []
    for row in grid:
        parts = [
            textwrap.wrap(cell, width, subsequent_indent=" " * _hang(cell, width))
            for cell, width in zip(row, [max(w, 1) for w in widths], strict=True)
        ]
        for cells in zip_longest(*parts, fillvalue=""):
            padded = (
                cell.ljust(width) if k < n_words else cell.rjust(width)
                for k, (cell, width) in enumerate(zip(cells, widths, strict=True))
            )
            lines.append((" " * _GAP).join(padded).rstrip())
    return lines


def _hang(cell: str, width: int) -> int:
    """Indent a label's later lines as far as its first, where there is room."""
    return len(cell) - len(cell.lstrip()) if width > 2 * _NARROWEST else 0


def _widths(grid: Grid, n_words: int) -> list[int]:
    """Narrow the widest columns of words: first between words, and then within them."""
    columns = list(zip(*grid, strict=True))
    widths = [max(map(len, column)) for column in columns]
    words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    for floors in words, [_NARROWEST] * len(words):
        # The heading of a table of counts holds labels too, but no number is broken.
        least = [
            floor if k < n_words else max([floor, *map(len, columns[k][1:])])
            for k, floor in enumerate(floors)
        ]
        while sum(widths) + _GAP * (len(widths) - 1) > _WIDTH:
            if not (loose := [k for k, width in enumerate(widths) if width > least[k]]):
                break
            widths[max(loose, key=lambda k: widths[k] - least[k])] -= 1
    return widths
