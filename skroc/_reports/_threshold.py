"""The threshold as a figure of its own."""

from dataclasses import dataclass

import numpy as np

from .._inference._results import Comparison, Interval
from .._inputs._storing import storable
from ._section import Estimates, Section, Segments


@storable
@dataclass
class Thresholds(Section):
    """Each model's threshold and its limits, in the units of its scores."""

    intervals: list[Interval]
    level: float
    segments: Segments | None = None

    @property
    def titles(self) -> dict[str, str]:
        """Map the one measure to its name in words."""
        return {"threshold": "Threshold"}

    @property
    def n_models(self) -> int:
        """How many models there are."""
        return len(self.intervals)

    def _estimate(self, measure: str, model: int, by_segment: bool) -> Estimates:
        return Estimates(*np.array([*self.intervals[model], np.nan])[:, None])

    def _pair(
        self, measure: str, first: int, second: int, segment: int | None
    ) -> tuple[Comparison, float]:
        raise ValueError(
            "Thresholds are on each model's own scale, and do not compare."
        )
