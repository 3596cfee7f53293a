"""A report as HTML. Every piece of text is escaped as it goes in."""

import base64
from collections.abc import Mapping
from html import escape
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

_MOST_LINES = 400
_CLASSES = {True: "words", False: "number"}
_STYLE = """
.skroc table { border-collapse: collapse; margin: 0.6em 0 1em; }
.skroc th, .skroc td { padding: 0.2em 0.8em; text-align: left; white-space: pre-wrap; }
.skroc th { border-bottom: 2px solid #888; }
.skroc .number { text-align: right; font-variant-numeric: tabular-nums; }
.skroc .starts td { border-top: 1px solid #ccc; }
.skroc img { max-width: 100%; vertical-align: top; }
"""
_PAGE_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 56em;
  margin: 2em auto; padding: 0 1em; }
h2 { margin: 1.4em 0 0.3em; font-size: 1.2em; }
"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _table(grid: Grid) -> str:
    n_words, lines = n_labels(grid), []
    for position, row in enumerate(grid):
        kind = "td" if position else "th"
        cells = (
            f'<{kind} class="{_CLASSES[k < n_words]}">{escape(cell)}</{kind}>'
            for k, cell in enumerate(row)
        )
        lines.append(
            f'<tr class="{"starts" if row[0] else "goes-on"}">{"".join(cells)}</tr>'
        )
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _headlines(
    contents: Contents, tests: Mapping[str, Mapping[str, Any]], most_lines: int
) -> list[str]:
    grid, footnotes = figures(contents, contents.shown, most_lines)
    parts = [f"<p>{_tag('strong', alert)}</p>" for alert in contents.alerts]
    parts += [_tag("p", fact) for fact in contents.facts]
    parts += [_table(grid), *(_tag("p", text) for text in footnotes)]
    if tests:
        parts += [_table(differences(contents, tests)), _tag("p", UNADJUSTED)]
    return parts


def html_tables(contents: Contents, tests: Mapping[str, Mapping[str, Any]]) -> str:
    """Return what a notebook shows."""
    parts = [_tag("h4", contents.title), *_headlines(contents, tests, 30)]
    return f'<div class="skroc"><style>{_STYLE}</style>\n' + "\n".join(parts) + "</div>"


def html_page(
    contents: Contents,
    tests: Mapping[str, Mapping[str, Any]],
    methods: str,
    pictures: Mapping[str, bytes] | None,
) -> str:
    """Return a whole page. `pictures` maps captions to PNGs, if any can be drawn."""
    parts = [
        _tag("h1", contents.title),
        *_headlines(contents, tests, _MOST_LINES),
        _tag("h2", "Pictures"),
    ]
    if pictures is None:
        parts.append(_tag("p", "There are none, since matplotlib is not installed."))
    for caption, png in (pictures or {}).items():
        source = "data:image/png;base64," + base64.b64encode(png).decode()
        # They are drawn at twice their size, to stay sharp in print.
        parts.append(f'<img alt="{escape(caption)}" src="{source}" style="zoom: 0.5">')
    if contents.decisions is not None:
        parts.append(_tag("h2", "Counts"))
        parts += [
            _table(counts(contents, m)) for m in range(min(len(contents.models), 10))
        ]
        parts += [_tag("p", text) for text in about_counts(contents)]
    if rest := [name for name in contents.owners if name not in contents.shown]:
        grid, footnotes = figures(contents, rest, _MOST_LINES)
        parts += [_tag("h2", "Other measures"), _table(grid)]
        parts += [_tag("p", text) for text in footnotes]
    parts.append(_tag("h2", "Methods"))
    parts += [_tag("p", line) for line in methods.splitlines() if line]
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', contents.title)}\n"
        f"<style>{_PAGE_STYLE}{_STYLE}</style>\n</head>\n"
        '<body class="skroc">\n' + "\n".join(parts) + "\n</body>\n</html>\n"
    )
