"""A rule's threshold, as an estimate of its own."""

from dataclasses import dataclass

from skroc._persistence.records import stored_as
from skroc._results.measure_key import THRESHOLD, MeasureKey
from skroc._results.section import Section
from skroc._stats.method_notes import MethodNote, note
from skroc._validation.arrays import Array


@stored_as("threshold section")
@dataclass
class ThresholdSection(Section):
    """One model's threshold, in the units of its scores."""

    interval: Array  # the fields of an `Interval`
    notes: list[MethodNote]  # on how it was computed
    level: float

    def __post_init__(self) -> None:
        self.titles = {THRESHOLD: "Threshold"}
        self.n_models = 1
        self.has_segments = False

    def variance_falls_with_rows(self, measure: MeasureKey) -> bool:
        """Return False: it rests on the held-out rows, and not on the report's."""
        return False

    def estimates(
        self, measure: MeasureKey, models: Array, segments: Array | None
    ) -> Array:
        """Return the interval, and repeat the notes on how it was computed."""
        for stored in self.notes:
            note(stored.step, stored.text, *stored.references)
        return self.interval[:, None, None]
