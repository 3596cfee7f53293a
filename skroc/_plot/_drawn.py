"""What the displays of a report need of it."""

from collections.abc import Iterable
from typing import Any, Protocol

from .._inputs._arrays import Array


class Drawn(Protocol):
    """What a report hands to its display."""

    models: list[Any]
    segments: list[Any]
    shown: list[str]
    titles: dict[str, str]
    level: float
    limits: dict[str, float]
    is_expected: bool

    def measure(self, name: str) -> str:
        """Return a measure's own name."""

    def shape(self, measure: str) -> tuple[int, int]:
        """Count its models, and its places: all rows, and then each segment."""

    def table(
        self, measure: str, models: Iterable[int], places: Iterable[int]
    ) -> Array:
        """Return the estimates and limits by model and place, at least those named."""

    def is_share(self, measure: str) -> bool:
        """Tell whether it belongs in the panel of shares."""

    def is_ratio(self, measure: str) -> bool:
        """Tell whether it belongs on a log axis."""

    def reference(self, measure: str) -> float | None:
        """Return its value for guessing, or for risks that are right."""
