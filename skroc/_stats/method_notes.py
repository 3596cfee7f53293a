"""Notes on the statistical steps that were taken, from which `methods()` is written.

The code that takes a step calls `note`. So a report describes just the methods that
gave its estimates, and a description sits beside the code that it describes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from skroc._persistence.records import stored_as

# The steps, in the order in which a paragraph on methods states them.
ESTIMATE, VARIANCE, LIMITS, ADJUSTMENT, TEST = range(5)


@stored_as("method note")
class MethodNote(NamedTuple):
    """A short sentence that names a method and its source, and no tuned constant.

    Its first word must be a common one, since it may follow "For the AUC, ".
    """

    step: int
    text: str
    references: tuple[str, ...]


_ACTIVE_NOTES: ContextVar[set[MethodNote] | None] = ContextVar("notes", default=None)


def note(step: int, text: str, *references: str) -> None:
    """Record a step. Outside `taking_notes`, do nothing."""
    notes = _ACTIVE_NOTES.get()
    if notes is not None:
        notes.add(MethodNote(step, text, references))


@contextmanager
def taking_notes() -> Iterator[set[MethodNote]]:
    """Collect the notes of all that is computed inside the `with` block."""
    notes: set[MethodNote] = set()
    token = _ACTIVE_NOTES.set(notes)
    try:
        yield notes
    finally:
        _ACTIVE_NOTES.reset(token)
