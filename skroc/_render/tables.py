"""A report's estimates as tables of formatted values, and those as plain text."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from skroc._results.comparisons import PairTable, defined_differences
from skroc._results.measure_key import MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._validation.arrays import Array
from skroc._validation.messages import counted, head_and_tail, join_words

# The tests that a report prints, each under its heading.
Differences: TypeAlias = Mapping[str, PairTable]

_REVERSED_NOTE = "* The whole interval lies below chance: is this score reversed?"
_ADJUSTMENT_NOTE = (
    "p-values have Holm's correction for the pairs of models, but none for the "
    "measures or segments. Intervals are unadjusted."
)
# Below each size, the decimals that leave about three digits.
_DECIMALS = {0.01: 4, 10: 3, 100: 2, 1000: 1, math.inf: 0}

# For plain text.
_TEXT_WIDTH = 80
_COLUMN_GAP = 2
_MIN_COLUMN_WIDTH = 5
_MAX_LINES = 30
_MAX_ACTIONS = 8


@dataclass(frozen=True)
class Bracketed:
    """A formatted value, and what follows it in brackets: usually its limits."""

    value: str
    brackets: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.brackets})" if self.brackets else self.value


@dataclass(kw_only=True)
class Table:
    """Formatted cells. The columns of labels come first, and then those of numbers."""

    caption: str
    heading: Sequence[str] = ()
    rows: Sequence[Sequence[str | Bracketed]] = ()
    n_label_columns: int = 1
    notes: list[str] = field(default_factory=list)


class _Line(NamedTuple):
    """Where to find the estimate for one line of a table."""

    slot: int  # 0 for all rows, and k + 1 for segment k
    measure: MeasureKey
    model: int


def number(value: float) -> str:
    """Round to about three digits, without an exponent where one can be avoided."""
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return str(value)
    if abs(value) < 1e-14:  # rounding error, or a negative zero
        return "0.000"

    size = abs(value)
    if not 1e-4 <= size < 1e8:
        return f"{value:.2e}"
    decimals = next(n for bound, n in _DECIMALS.items() if size < bound)
    return f"{value:,.{decimals}f}"


def format_limits(
    low: float, high: float, format_value: Callable[[float], str] = number
) -> str:
    """Write an interval. That of a constant, or one that is unknown, is left empty."""
    if math.isnan(low) or math.isnan(high) or math.isclose(low, high, abs_tol=1e-11):
        return ""
    return f"{format_value(low)} to {format_value(high)}"


def estimates_table(
    table: EstimateTable,
    measures: Sequence[MeasureKey],
    max_lines: int,
    *,
    caption: str = "Main measures",
    by_segment: bool = True,
) -> Table:
    """Return the estimates by segment, measure and model.

    A table of more than 3 * `max_lines` is cut down to its first and last lines.
    """
    n_segments = len(table.segments) if by_segment else 0
    lines, n_hidden = _choose_lines(table, measures, max_lines, n_segments)
    values = _values_of(table, lines)
    undefined = [line for line, (estimate, *_) in values.items() if np.isnan(estimate)]
    for line in undefined:
        lines.remove(line)

    rows = []
    previous = None
    has_reversed = has_apparent = False
    for shown in lines:
        if shown is None:
            rows.append(["", "...", "...", "", f"({n_hidden:,} left out)", ""])
        else:
            estimate, low, high, _, apparent = values[shown]
            is_reversed = high < table.chance(shown.measure)
            is_validated = table.has_apparent(shown.measure, shown.model)
            numbers = [
                number(estimate),
                format_limits(low, high) + (" *" if is_reversed else ""),
                number(apparent) if is_validated else "",
            ]
            rows.append(_labels_of(table, shown, previous) + numbers)
            has_reversed |= is_reversed
            has_apparent |= is_validated
        previous = shown

    has_models = any(table.section(measure).n_models > 1 for measure in measures)
    label_columns = {"Segment": n_segments > 0, "Measure": True, "Model": has_models}
    columns = label_columns | {
        "Estimate": True,
        _interval_heading(table): True,
        "Uncorrected": has_apparent,
    }
    notes = [_REVERSED_NOTE] if has_reversed else []
    return Table(
        caption=caption,
        heading=[name for name, is_shown in columns.items() if is_shown],
        rows=[list(compress(row, columns.values())) for row in rows],
        n_label_columns=sum(label_columns.values()),
        notes=notes + _notes_on_undefined(table, [line.measure for line in undefined]),
    )


def _choose_lines(
    table: EstimateTable,
    measures: Sequence[MeasureKey],
    max_lines: int,
    n_segments: int,
) -> tuple[list[_Line | None], int]:
    """Choose the lines, with None for a gap. Also count those that the gap hides."""
    # There may be millions, so each is found from its position, and none is listed.
    n_models, n_slots = np.transpose([table.shape(measure) for measure in measures])
    # Where each measure's lines start: on all rows, and within a segment.
    overall_starts = np.cumsum(np.r_[0, n_models])
    segment_starts = np.cumsum(np.r_[0, n_models * (n_slots > 1)])
    n_overall = int(overall_starts[-1])
    n_per_segment = int(segment_starts[-1])
    n_lines = n_overall + n_per_segment * n_segments

    def line_within(slot: int, starts: Array, offset: int) -> _Line:
        index = int(starts.searchsorted(offset, "right")) - 1
        return _Line(slot, measures[index], model=offset - int(starts[index]))

    def line_at(position: int) -> _Line:
        if position < n_overall:
            return line_within(0, overall_starts, position)
        segment, offset = divmod(position - n_overall, n_per_segment)
        return line_within(segment + 1, segment_starts, offset)

    # A table that is only somewhat long is shown whole.
    n_shown = n_lines if n_lines <= 3 * max_lines else max_lines
    positions = head_and_tail(n_lines, n_shown)
    lines = [None if position is None else line_at(position) for position in positions]
    return lines, n_lines - sum(line is not None for line in lines)


def _values_of(table: EstimateTable, lines: list[_Line | None]) -> dict[_Line, Array]:
    """Compute only the estimates that are shown, in one call for each measure."""
    shown = [line for line in lines if line is not None]
    by_measure = {}
    for measure in dict.fromkeys(line.measure for line in shown):
        models = [line.model for line in shown if line.measure == measure]
        slots = [line.slot for line in shown if line.measure == measure]
        by_measure[measure] = table.values(measure, models, slots)
    return {line: by_measure[line.measure][:, line.model, line.slot] for line in shown}


def _labels_of(table: EstimateTable, line: _Line, previous: _Line | None) -> list[str]:
    """Name a line's segment, measure and model, but not again below the same one."""
    segment = _slot_name(table, line.slot)
    title = table.indented_title(line.measure)
    if previous is not None and previous.slot == line.slot:
        segment = ""
        if previous.measure == line.measure:
            title = ""
    return [segment, title, str(table.models[line.model])]


def _slot_name(table: EstimateTable, slot: int) -> str:
    return "all" if slot == 0 else str(table.segments[slot - 1])


def _interval_heading(table: EstimateTable) -> str:
    return f"{100 * table.level:g}% interval"


def _notes_on_undefined(table: EstimateTable, measures: list[MeasureKey]) -> list[str]:
    """Say which measures were left out for having no estimate, and why."""
    titles_by_reason = defaultdict(list)
    for measure in dict.fromkeys(measures):
        reason = table.section(measure).why_undefined(measure)
        titles_by_reason[reason].append(table.title(measure))

    notes = []
    for reason, titles in titles_by_reason.items():
        if reason is None:
            notes.append("A rate is undefined where its denominator is 0.")
            continue
        subject = f"{join_words(titles, 3)} {'are' if len(titles) > 1 else 'is'}"
        notes.append(f"{subject} undefined where {reason}.")
    if measures:
        verb = "is" if len(measures) == 1 else "are"
        notes.append(f"So {counted(len(measures), 'line')} {verb} left out.")
    return notes


def differences_table(table: EstimateTable, tests: Differences) -> Table:
    """Return the paired differences between models."""
    rows = []
    for title, pairs in tests.items():
        for index, pair in enumerate(defined_differences(pairs)):
            pvalue = pair.adjusted_pvalue
            rows.append(
                [
                    title if index == 0 else "",
                    f"{pair.a} - {pair.b}",
                    number(pair.value),
                    format_limits(pair.low, pair.high),
                    "<0.0001" if pvalue < 1e-4 else number(pvalue),
                ]
            )
    return Table(
        caption="Differences",
        heading=["Measure", "Models", "Difference", _interval_heading(table), "p"],
        rows=rows,
        n_label_columns=2,
        notes=[_ADJUSTMENT_NOTE],
    )


def confusion_table(table: EstimateTable, model: int) -> Table:
    """Return one model's confusion counts."""
    corner = "expected \\ decided" if table.is_expected else "true \\ decided"
    if len(table.models) > 1:
        corner = f"{table.models[model]}: {corner}"

    confusion = table.confusion(model, None)
    actions = next(iter(confusion.values())).keys()
    rows = [
        [str(label), *map(_format_count, counts.values())]
        for label, counts in confusion.items()
    ]
    return Table(caption="Counts", heading=[corner, *map(str, actions)], rows=rows)


def notes_on_counts(table: EstimateTable) -> list[str]:
    """Say why the counts do not give the estimates above them, if they do not."""
    decisions = table.decisions
    if decisions is None:
        return []
    if table.is_expected:
        return ["The counts of each class are expected, where outcomes are missing."]

    causes = []
    if decisions.corrections[0] is not None:
        causes.append("not corrected for optimism")
    if decisions.prevalence is not None:
        causes.append("not reweighted to the prevalence")
    return [f"The counts are as observed: {', and '.join(causes)}."] if causes else []


def _format_count(count: float) -> str:
    is_whole = abs(count - round(count)) < 1e-6
    return f"{count:,.0f}" if is_whole or count > 1e3 else f"{count:.1f}"


def paper_table(
    table: EstimateTable, measures: Sequence[MeasureKey], digits: int
) -> dict[str, list[str]]:
    """Return the columns of `Report.table`, with a row for each measure and segment."""
    values = {measure: table.values(measure) for measure in measures}
    rows = []
    for measure in measures:
        _, n_slots = table.shape(measure)
        rows += [(measure, slot) for slot in range(n_slots)]

    def rounded(value: float) -> str:
        return f"{value:z,.{digits}f}"

    def cell(measure: MeasureKey, model: int, slot: int) -> str:
        if model >= table.section(measure).n_models:
            return ""
        estimate, low, high, *_ = values[measure][:, model, slot].tolist()
        if math.isnan(estimate):
            return ""
        if math.isnan(low) or math.isnan(high):
            return rounded(estimate)
        return f"{rounded(estimate)} ({rounded(low)} to {rounded(high)})"

    columns = {"measure": [table.title(measure) for measure, _ in rows]}
    if table.segments:
        columns["segment"] = [_slot_name(table, slot) for _, slot in rows]
    for model, name in enumerate(map(str, table.models)):
        while name in columns:  # a model may be called "measure"
            name += " (model)"
        columns[name] = [cell(measure, model, slot) for measure, slot in rows]
    return columns


def as_text(results: Results, tests: Differences) -> str:
    """Return the facts, the few measures that most people want, and the differences."""
    table = results.table
    facts = [fact.text for fact in results.facts]
    blocks = [
        _wrap([results.title, *results.alerts, *facts]),
        _text_lines(estimates_table(table, results.printed, _MAX_LINES)),
    ]
    if tests:
        blocks.append(_text_lines(differences_table(table, tests)))
    if table.decisions is not None and len(table.decisions.actions) <= _MAX_ACTIONS:
        counts = confusion_table(table, model=0)
        counts.notes = notes_on_counts(table)
        blocks.append(_text_lines(counts))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _wrap(paragraphs: Sequence[str]) -> list[str]:
    return [line for text in paragraphs for line in textwrap.wrap(text, _TEXT_WIDTH)]


def _text_lines(table: Table) -> list[str]:
    """Align the columns, and add the notes. A long label is wrapped, and never cut."""
    # A tab or a line break within a label would upset the columns.
    rows = [
        [re.sub(r"\s", " ", str(cell)) for cell in row]
        for row in [table.heading, *table.rows]
    ]
    widths = _column_widths(rows, table.n_label_columns)

    lines = []
    for row in rows:
        for parts in zip_longest(*map(_wrap_cell, row, widths), fillvalue=""):
            padded = (
                part.ljust(width) if k < table.n_label_columns else part.rjust(width)
                for k, (part, width) in enumerate(zip(parts, widths, strict=True))
            )
            lines.append((" " * _COLUMN_GAP).join(padded).rstrip())
    return lines + _wrap(table.notes)


def _wrap_cell(cell: str, width: int) -> list[str]:
    """Wrap a cell. Its later lines are indented like its first, where there is room."""
    has_room = width > 2 * _MIN_COLUMN_WIDTH
    indent = len(cell) - len(cell.lstrip()) if has_room else 0
    return textwrap.wrap(cell, max(width, 1), subsequent_indent=" " * indent)


def _column_widths(rows: list[list[str]], n_label_columns: int) -> list[int]:
    """Narrow the columns until they fit: first between words, and then within them."""
    columns = list(zip(*rows, strict=True))
    widths = [_longest(column) for column in columns]
    # The heading of a table of counts holds labels too, but no number is broken.
    number_widths = [
        0 if k < n_label_columns else _longest(cells)
        for k, (_, *cells) in enumerate(columns)
    ]
    word_widths = [_longest(" ".join(column).split()) for column in columns]

    widths = _narrowed(widths, np.maximum(number_widths, word_widths))
    return _narrowed(widths, np.maximum(number_widths, _MIN_COLUMN_WIDTH))


def _narrowed(widths: list[int], min_widths: Array) -> list[int]:
    """Take one character at a time from the column that has the most to spare."""
    available = _TEXT_WIDTH - _COLUMN_GAP * (len(widths) - 1)
    spare = (widths - min_widths).tolist()
    widths = list(widths)
    while sum(widths) > available and max(spare) > 0:
        loosest = spare.index(max(spare))
        widths[loosest] -= 1
        spare[loosest] -= 1
    return widths


def _longest(texts: Sequence[str]) -> int:
    return max(map(len, texts), default=0)
