"""A report as a tidy table, within 80 columns."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ._contents import Contents
from ._layout import (
    UNADJUSTED,
    Grid,
    about_counts,
    counts,
    differences,
    figures,
    n_labels,
)

_WIDTH = 80
_MOST_LINES = 30
_MOST_ACTIONS = 8
_GAP = 2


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
    """Line up the columns, shortening the longest words until all fit."""
    n_words = n_labels(grid)
    grid = [[re.sub(r"\s", " ", cell) for cell in row] for row in grid]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    # The heading of a table of counts holds labels too.
    least = [
        4 if k < n_words else max(len(row[k]) for row in grid[1:])
        for k in range(len(widths))
    ]
    while sum(widths) + _GAP * (len(widths) - 1) > _WIDTH:
        if not (loose := [k for k, width in enumerate(widths) if width > least[k]]):
            break
        widths[max(loose, key=lambda k: widths[k] - least[k])] -= 1
    return [
        (" " * _GAP)
        .join(
            (str.ljust if k < n_words else str.rjust)(_shortened(cell, width), width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        .rstrip()
        for row in grid
    ]


def _shortened(text: str, width: int) -> str:
    """Cut out the middle, since long names tend to differ at their ends."""
    if len(text) <= width:
        return text
    return text[: width // 2] + "~" + text[len(text) - (width - 1) // 2 :]
