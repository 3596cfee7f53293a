"""A report's figures as tables of words, which text and HTML both show."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from ._contents import Contents

Grid: TypeAlias = list[list[str]]  # a heading, and then the rows

REVERSED = (
    "* The whole interval lies below chance: is this score reversed? If low values "
    "are positive, negate it."
)
UNADJUSTED = (
    "p-values have Holm's correction within each measure; intervals are unadjusted."
)


def number(value: float) -> str:
    """Round to about three digits, without an exponent where one can be avoided."""
    size = abs(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if size >= 1e8 or 0 < size < 1e-4:
        return f"{value:.2e}"
    decimals = (
        4
        if 0 < size < 0.01
        else 3
        if size < 10
        else 2
        if size < 100
        else 1
        if size < 1000
        else 0
    )
    return f"{value + 0.0:,.{decimals}f}"


def _limits(low: float, high: float) -> str:
    return (
        ""
        if math.isnan(low + high) and not math.isinf(low)
        else f"{number(low)} to {number(high)}"
    )


def head_and_tail(count: int, most: int) -> list[int | None]:
    """Return positions, with None in place of the middle of a long run."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def figures(contents: Contents, measures: Sequence[str], most_lines: int) -> Grid:
    """Return the estimates: by segment, then by measure, then by model."""
    tables = {measure: contents.table(measure) for measure in measures}
    per_segment = np.array(
        [[t.shape[1] * (s < t.shape[2]) for t in tables.values()] for s in (0, 1)]
    )
    first, each = per_segment.sum(axis=1)
    n_lines = first + each * len(contents.segments)
    heading = [
        "Segment",
        "Measure",
        "Model",
        "Estimate",
        f"{100 * contents.level:g}% interval",
        "Apparent",
    ]
    grid, previous = [heading], None
    # A table that is only somewhat long is shown whole.
    for line in head_and_tail(
        n_lines, max(most_lines, n_lines * (n_lines <= 3 * most_lines))
    ):
        if line is None:
            grid.append(
                ["", "...", "...", "", f"({n_lines - most_lines // 2 * 2:,} more)", ""]
            )
            previous = None
            continue
        segment, place = (
            (-1, line) if line < first else divmod(int(line - first), int(each))
        )
        starts = np.cumsum(np.r_[0, per_segment[int(segment >= 0)]])
        measure = measures[position := int(starts.searchsorted(place, "right")) - 1]
        model = place - starts[position]
        value, low, high = tables[measure][:, model, segment + 1]
        apparent = contents.apparent(measure, model, None if segment < 0 else segment)
        is_new = bool(previous is None or previous[0] != segment)
        grid.append(
            [
                ("all" if segment < 0 else str(contents.segments[segment])) * is_new,
                contents.titles[measure] * (is_new or previous != (segment, measure)),
                str(contents.models[model]),
                number(value),
                _limits(low, high)
                + " *" * bool(high < contents.owners[measure].chance(measure)),
                "" if apparent is None else number(apparent),
            ]
        )
        previous = segment, measure
    has_apparent = any(row[-1] for row in grid[1:])
    kept = [
        bool(contents.segments),
        True,
        len(contents.models) > 1,
        True,
        True,
        has_apparent,
    ]
    return [list(compress(row, kept)) for row in grid]


def reversed_note(contents: Contents, measures: Sequence[str]) -> list[str]:
    """Explain the mark on a score that ranks worse than guessing, if there is one."""
    count = sum(
        int(np.sum(contents.table(m)[2] < contents.owners[m].chance(m)))
        for m in measures
    )
    return [REVERSED + f" That is so for {count:,} figures." * (count > 1)] * bool(
        count
    )


def differences(contents: Contents, tests: Mapping[str, Mapping[str, Any]]) -> Grid:
    """Return the paired differences."""
    grid = [
        ["Measure", "Models", "Difference", f"{100 * contents.level:g}% interval", "p"]
    ]
    for title, columns in tests.items():
        for k, (a, b, gap, low, high, _, p) in enumerate(
            zip(*columns.values(), strict=True)
        ):
            shown = "<0.0001" if p < 1e-4 else number(p)
            grid.append(
                [
                    title * (k == 0),
                    f"{a} - {b}",
                    number(gap),
                    _limits(low, high),
                    shown,
                ]
            )
    return grid


def counts(contents: Contents, model: int) -> Grid:
    """Return one model's confusion counts."""
    table = contents.confusion(model, None)
    title = (
        f"{contents.models[model]}: " * (len(contents.models) > 1) + "true \\ decided"
    )
    heading = [title, *map(str, next(iter(table.values())))]
    return [heading] + [
        [
            str(label),
            *(
                f"{n:,.0f}" if n % 1 < 1e-6 or n > 1e3 else f"{n:.1f}"
                for n in row.values()
            ),
        ]
        for label, row in table.items()
    ]


def n_labels(grid: Grid) -> int:
    """Count the columns of words, which come before those of numbers."""
    return next(
        (k for k, name in enumerate(grid[0]) if name in ("Estimate", "Difference")), 1
    )
