"""How a method says that it was used, so that a report can describe its figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from skroc._persistence.records import stored_as

# The order in which a paragraph on methods takes the steps.
ESTIMATE, VARIANCE, LIMITS, ADJUSTMENT, TEST = range(5)


@stored_as("method note")
class MethodNote(NamedTuple):
    """Whole sentences on one step of a method."""

    step: int
    text: str
    references: tuple[str, ...]


_TAKEN: ContextVar[set[MethodNote] | None] = ContextVar("notes", default=None)


def note(step: int, text: str, *references: str) -> None:
    """Record a step, from the code that takes it."""
    if (taken := _TAKEN.get()) is not None:
        taken.add(MethodNote(step, text, references))


@contextmanager
def taking_notes() -> Iterator[set[MethodNote]]:
    """Collect the notes of all that is computed inside."""
    taken: set[MethodNote] = set()
    token = _TAKEN.set(taken)
    try:
        yield taken
    finally:
        _TAKEN.reset(token)
