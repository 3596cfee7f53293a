"""The paragraph on methods, from the notes that the computing code left."""

import numpy as np

from skroc._results.results import Contents
from skroc._stats.method_notes import MethodNote, taking_notes
from skroc._validation.messages import join_words
from skroc._version import __version__


def describe_methods(contents: Contents) -> str:
    """Return the paragraph, and then a line for each reference."""
    users: dict[MethodNote, list[str]] = {}
    for measure in contents.owners:
        contents.table(measure)
        for note in sorted(
            {*contents.columns[measure].notes, *_of_tests(contents, measure)}
        ):
            users.setdefault(note, []).append(contents.titles[measure].strip())
    steps: dict[tuple[str, ...], list[str]] = {}
    for note, titles in users.items():
        steps.setdefault(tuple(titles), []).append(note.text)

    sentences = [f"{contents.title}, by skroc {__version__}.", *contents.facts]
    sentences += contents.setting
    sentences.append(f"Intervals are two-sided, at {100 * contents.level:g}%.")
    lines = [" ".join(sentences)]
    lines += [f"{join_words(titles)}: {' '.join(own)}" for titles, own in steps.items()]
    references = {reference for note in users for reference in note.references}
    references.update(contents.references)
    if len(contents.models) > 1 or len(contents.segments) > 1:
        lines.append(
            "Lists of pairs have Holm's correction within each measure. A joint test "
            "is Wald's on the differences, with Hotelling's p-value where the units "
            "are few; between segments, each has its variance at their common value."
        )
        references.add(
            "Holm (1979). A simple sequentially rejective multiple test procedure. "
            "Scandinavian Journal of Statistics 6, 65-70."
        )
    if references:
        lines += ["", "References", *sorted(references)]
    return "\n".join(lines)


def _of_tests(contents: Contents, measure: str) -> set[MethodNote]:
    """Run a comparison of each kind that the measure allows, to hear how it is made."""
    section, (n_models, n_places) = contents.owners[measure], contents.shape(measure)
    first, second = np.array([[0], [1]])
    with taking_notes() as taken, np.errstate(all="ignore"):
        if n_models > 1:
            section.compare_models(measure, first, second, None)
        if n_places > 2:
            section.compare_segments(measure, 0, first, second)
    return taken
