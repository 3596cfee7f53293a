"""A report as a tidy table, within 80 columns."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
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
_GAP, _NARROWEST = 2, 5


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
