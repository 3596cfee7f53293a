"""The paragraph on methods, from the notes that the computing code left."""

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
    users: dict[MethodNote, list[str]] = {}
    for measure in table.measures:
        for note in sorted({*table.notes(measure), *_of_tests(table, measure)}):
            users.setdefault(note, []).append(table.title(measure))
    steps: dict[tuple[str, ...], list[str]] = {}
    for note, titles in users.items():
        steps.setdefault(tuple(titles), []).append(note.text)

    sentences = [
        f"{results.title}, by skroc {__version__}.",
        *(fact.text for fact in results.facts),
    ]
    sentences += results.background
    sentences.append(f"Intervals are two-sided, at {100 * table.level:g}%.")
    lines = [" ".join(sentences)]
    lines += [f"{join_words(titles)}: {' '.join(own)}" for titles, own in steps.items()]
    references = {reference for note in users for reference in note.references}
    references.update(results.references)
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


def _of_tests(table: EstimateTable, measure: MeasureKey) -> set[MethodNote]:
    """Run a comparison of each kind that the measure allows, to hear how it is made."""
    section, (n_models, n_places) = table.section(measure), table.shape(measure)
    first, second = np.array([[0], [1]])
    with taking_notes() as taken, np.errstate(all="ignore"):
        if n_models > 1:
            section.compare_models(measure, first, second, None)
        if n_places > 2:
            section.compare_segments(measure, 0, first, second)
    return taken
