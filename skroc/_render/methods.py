"""The paragraph on methods, from the notes that the computing code left."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from skroc._persistence.records import stored_as
from skroc._results.comparisons import compared_measures, printed_pairs
from skroc._results.measure_key import MeasureKey
from skroc._results.results import Results
from skroc._results.table import EstimateTable, title_in_sentence
from skroc._stats.method_notes import MethodNote, taking_notes
from skroc._validation.messages import join_words

_HOLM = (
    "Holm (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6, 65-70."
)
# What all the measures from one source are called, once listed or if they are many.
_NAMES_OF_SOURCES = {
    "decisions": "decision measures",
    "ranking": "ranking metrics",
    "calibration": "calibration",
    "monitoring": "checks on new rows",
}
_MAX_LISTED = 7


@stored_as("methods")
class Methods(NamedTuple):
    """How a report's estimates were made, and the sources of those methods."""

    lines: list[str]
    references: list[str]

    def as_text(self) -> str:
        """Return the lines, and then one for each reference."""
        references = ["", "References", *self.references] if self.references else []
        return "\n".join([*self.lines, *references])


def describe_methods(results: Results, measures: list[MeasureKey]) -> Methods:
    """Gather the notes of some measures into one paragraph."""
    table = results.table
    measures = list(dict.fromkeys(measures))
    measures_by_note = defaultdict(list)
    for measure in measures:
        for note in sorted({*table.notes(measure), *_notes_on_tests(results, measure)}):
            measures_by_note[note].append(measure)

    # Notes that apply to the same measures follow one mention of those.
    texts_by_measures = defaultdict(list)
    references = set(results.references)
    for note, noted in measures_by_note.items():
        texts_by_measures[tuple(noted)].append(note.text)
        references.update(note.references)

    sentences = [
        *results.background,
        f"Intervals are two-sided, at {100 * table.level:g}%.",
    ]
    listed: set[MeasureKey] = set()
    for shared, (first, *others) in texts_by_measures.items():
        subject = _name_measures(table, shared, measures, listed)
        listed.update(shared)
        article = "" if subject.startswith("Youden") else "the "
        sentences += [f"For {article}{subject}, {first[0].lower()}{first[1:]}", *others]
    if any(_count_printed_pairs(results, measure) > 1 for measure in measures):
        sentences.append("Pairs of models have the correction of Holm (1979).")
        references.add(_HOLM)
    sentences.append("skroc's documentation lists the constants.")
    return Methods([" ".join(sentences)], sorted(references))


def _name_measures(
    table: EstimateTable,
    named: tuple[MeasureKey, ...],
    covered: list[MeasureKey],
    listed: set[MeasureKey],
) -> str:
    """List some measures, or name their source where they are all that it has."""
    names = []
    for source in dict.fromkeys(measure.source for measure in named):
        part = [measure for measure in named if measure.source == source]
        is_whole = len(part) == sum(measure.source == source for measure in covered)
        is_long = len(part) > _MAX_LISTED or (len(part) > 2 and listed >= set(part))
        if is_whole and is_long:
            names.append(_NAMES_OF_SOURCES[source])
        else:
            names += [title_in_sentence(table.title(measure)) for measure in part]
    return join_words(names, _MAX_LISTED + 1)


def _count_printed_pairs(results: Results, measure: MeasureKey) -> int:
    is_compared = measure in compared_measures(results)
    pairs = printed_pairs(results, measure) if is_compared else None
    return 0 if pairs is None else len(pairs[0])


def _notes_on_tests(results: Results, measure: MeasureKey) -> set[MethodNote]:
    """Compare two models, if that is printed, to collect the notes."""
    section = results.table.section(measure)
    with taking_notes() as notes, np.errstate(all="ignore"):
        if _count_printed_pairs(results, measure):
            section.compare_models(measure, np.array([0]), np.array([1]), None)
    return notes
