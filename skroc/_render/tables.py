"""A report's estimates as tables of words, and those as text within 80 columns."""

import math
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, product, zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skroc._results.results import Contents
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
    measure: str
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
    contents: Contents, measures: Sequence[str], most: int, n_segments: int
) -> tuple[list[_Line | None], int]:
    """Choose the lines, with None for a gap. Also count those that the gap hides."""
    shapes = np.array([contents.shape(measure) for measure in measures])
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
    contents: Contents,
    measures: Sequence[str],
    most_lines: int,
    by_segment: bool = True,
) -> tuple[Grid, list[str]]:
    """Return the estimates by segment, measure and model, and any footnote."""
    n_segments = len(contents.segments) if by_segment else 0
    lines, n_hidden = _lines(contents, measures, most_lines, n_segments)
    tables = {}
    for measure in {line.measure for line in lines if line}:
        own = [line for line in lines if line and line.measure == measure]
        models, places = [line.model for line in own], [line.place for line in own]
        tables[measure] = contents.table(measure, models, places)

    interval = f"{100 * contents.level:g}% interval"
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
        segment = str(contents.segments[place - 1]) if place else "all"
        limits = limits_in_words(low, high)
        if high < contents.chance(measure):
            limits, footnotes = f"{limits} *", [_REVERSED]
        grid.append(
            [
                "" if previous and previous.place == place else segment,
                ""
                if previous and previous[:2] == line[:2]
                else contents.titles[measure],
                str(contents.models[model]),
                number(value),
                limits,
                number(apparent) if contents.has_apparent(measure, model) else "",
            ]
        )
    has_apparent = any(row[-1] for row in grid[1:])
    has_models = any(contents.shape(measure)[0] > 1 for measure in measures)
    kept = [bool(n_segments), True, has_models, True, True, has_apparent]
    return [list(compress(row, kept)) for row in grid], [
        *footnotes,
        *_about_undefined(contents, undefined),
    ]


def _about_undefined(contents: Contents, measures: list[str]) -> list[str]:
    """Say which figures were left out for having no estimate, and why."""
    titles: dict[str | None, list[str]] = {}
    for measure in dict.fromkeys(measures):
        reason = contents.owners[measure].why_undefined(measure)
        titles.setdefault(reason, []).append(contents.titles[measure].strip())
    return [
        f"{join_words(own, 3)} {'are' if own[1:] else 'is'} undefined, and left out, "
        f"where {reason}."
        if reason
        else "A share of no rows is undefined, and left out."
        for reason, own in titles.items()
    ]


def paper_table(
    contents: Contents, measures: Sequence[str], digits: int
) -> dict[str, list[str]]:
    """Return columns of text, with a row for each measure and segment."""

    def cell(measure: str, place: int, model: int) -> str:
        if model >= (table := tables[measure]).shape[1]:
            return ""
        value, low, high = (f"{x:z,.{digits}f}" for x in table[:3, model, place])
        if "nan" in (value, low, high):
            return "" if value == "nan" else value
        return f"{value} ({low} to {high})"

    tables = {measure: contents.table(measure) for measure in measures}
    rows = [row for m in measures for row in product([m], range(tables[m].shape[2]))]
    columns = {"measure": [contents.titles[measure].strip() for measure, _ in rows]}
    if contents.segments:
        names = ["all", *map(str, contents.segments)]
        columns["segment"] = [names[place] for _, place in rows]
    for model, name in enumerate(contents.models):
        while (name := str(name)) in columns:  # a model may be called "measure"
            name += " (model)"
        columns[name] = [cell(measure, place, model) for measure, place in rows]
    return columns


def differences(contents: Contents, tests: Mapping[str, Mapping[str, Any]]) -> Grid:
    """Return the paired differences."""
    interval = f"{100 * contents.level:g}% interval"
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


def counts(contents: Contents, model: int) -> Grid:
    """Return one model's confusion counts."""
    table, title = contents.confusion(model, None), "true \\ decided"
    title = "expected \\ decided" if contents.is_expected else title
    if len(contents.models) > 1:
        title = f"{contents.models[model]}: {title}"
    grid = [[title, *map(str, next(iter(table.values())))]]
    for label, row in table.items():
        grid.append([str(label), *map(_count, row.values())])
    return grid


def about_counts(contents: Contents) -> list[str]:
    """Say why the counts do not give the estimates above them, if they do not."""
    if (section := contents.decisions) is None:
        return []
    if contents.is_expected:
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


def as_text(contents: Contents, tests: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the facts, the few measures that most people want, and the differences."""
    grid, footnotes = figures(contents, contents.shown, _MOST_LINES)
    blocks = [
        _wrapped([contents.title, *contents.alerts, *contents.facts]),
        _aligned(grid) + _wrapped(footnotes),
    ]
    if tests:
        blocks.append(_aligned(differences(contents, tests)) + _wrapped([UNADJUSTED]))
    decisions = contents.decisions
    if decisions is not None and len(decisions.rows.table.actions) <= _MOST_ACTIONS:
        blocks.append(_aligned(counts(contents, 0)) + _wrapped(about_counts(contents)))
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
