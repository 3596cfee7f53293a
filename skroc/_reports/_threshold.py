"""The threshold as a figure of its own."""

from dataclasses import dataclass

from .._inference._notes import Note, note
from .._inputs._arrays import Array
from .._persistence.records import stored_as
from ._section import Section


@stored_as("threshold section")
@dataclass
class Threshold(Section):
    """One model's threshold, in the units of its scores."""

    interval: Array  # the fields of an `Interval`
    notes: list[Note]  # of the code that found them
    level: float

    def __post_init__(self) -> None:
        self.titles = {"threshold": "Threshold"}
        self.n_models, self.has_segments = 1, False

    def shrinks(self, measure: str) -> bool:
        """Say no: it rests on the held-out rows."""
        return False

    def estimates(self, measure: str, models: Array, segments: Array | None) -> Array:
        """Return the interval."""
        for step, text, references in self.notes:
            note(step, text, *references)
        return self.interval[:, None, None]
