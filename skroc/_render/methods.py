"""The paragraph on methods, from the notes that the computing code left."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from skroc._persistence.records import stored_as
from skroc._results.measure_key import MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable
from skroc._stats.method_notes import MethodNote, taking_notes
from skroc._validation.messages import join_words
from skroc._version import __version__


@stored_as("methods")
class Methods(NamedTuple):
    """How a report's estimates were made, and the sources of those methods."""

    lines: list[str]
    references: list[str]

    def as_text(self) -> str:
        """Return the lines, and then one for each reference."""
        references = ["", "References", *self.references] if self.references else []
        return "\n".join([*self.lines, *references])


def describe_methods(results: Results) -> Methods:
    """Gather the notes of every measure. That computes the whole table."""
    table = results.table
    titles_by_note = defaultdict(list)
    for measure in table.measures:
        for note in sorted({*table.notes(measure), *_notes_on_tests(table, measure)}):
            titles_by_note[note].append(table.title(measure))

    # Notes that apply to the same measures share a line.
    texts_by_titles = defaultdict(list)
    references = set(results.references)
    for note, titles in titles_by_note.items():
        texts_by_titles[tuple(titles)].append(note.text)
        references.update(note.references)

    lines = [_opening(results)]
    lines += [
        f"{join_words(titles)}: {' '.join(texts)}"
        for titles, texts in texts_by_titles.items()
    ]
    if len(table.models) > 1 or len(table.segments) > 1:
        lines.append(
            "Lists of pairs have Holm's correction within each measure. A joint test "
            "is Wald's on the differences, with Hotelling's p-value where the units "
            "are few; between segments, each has its variance at their common value."
        )
        references.add(
            "Holm (1979). A simple sequentially rejective multiple test procedure. "
            "Scandinavian Journal of Statistics 6, 65-70."
        )
    return Methods(lines, sorted(references))


def _opening(results: Results) -> str:
    sentences = [
        f"{results.title}, by skroc {__version__}.",
        *(fact.text for fact in results.facts),
        *results.background,
        f"Intervals are two-sided, at {100 * results.table.level:g}%.",
    ]
    return " ".join(sentences)


def _notes_on_tests(table: EstimateTable, measure: MeasureKey) -> set[MethodNote]:
    """Compare two models and two segments, if there are any, to collect the notes."""
    section = table.section(measure)
    first, second = np.array([0]), np.array([1])
    with taking_notes() as notes, np.errstate(all="ignore"):
        if section.n_models > 1:
            section.compare_models(measure, first, second, None)
        if section.has_segments and len(table.segments) > 1:
            section.compare_segments(measure, 0, first, second)
    return notes
