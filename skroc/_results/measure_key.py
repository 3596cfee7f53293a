"""What identifies a measure within a report."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from skroc._persistence.records import stored_as

Source: TypeAlias = Literal["decisions", "ranking", "calibration", "monitoring", "rule"]


@stored_as("measure key")
@dataclass(frozen=True)
class MeasureKey:
    """Where a measure comes from, what it is, and of which class, action or grade.

    Code reads these fields. The `name` is made from them for users, and never parsed.
    """

    source: Source
    family: str  # such as "tpr", "share" or "net_benefit"
    arguments: tuple[str, ...] = ()  # the classes, actions, grade or threshold

    @classmethod
    def of(cls, source: Source, family: str, *arguments: object) -> "MeasureKey":
        """Return a key whose arguments are labels of any type."""
        return cls(source, family, tuple(map(str, arguments)))

    @property
    def name(self) -> str:
        """The public name, such as "tpr", "share[review]" or "share[bad|review]"."""
        if not self.arguments:
            return self.family
        return f"{self.family}[{'|'.join(self.arguments)}]"


def decision_key(family: str, *arguments: object) -> MeasureKey:
    """Return the key of a measure of decisions."""
    return MeasureKey.of("decisions", family, *arguments)


def calibration_key(family: str, *arguments: object) -> MeasureKey:
    """Return the key of a measure of a model's own probabilities."""
    return MeasureKey.of("calibration", family, *arguments)


MEAN_COST = decision_key("cost")
TOTAL_COST = decision_key("total_cost")
BRIER = calibration_key("brier")
OBSERVED_OVER_EXPECTED = calibration_key("observed_over_expected")
CALIBRATION_INTERCEPT = calibration_key("calibration_intercept")
CALIBRATION_SLOPE = calibration_key("calibration_slope")
SCORE_SHIFT = MeasureKey("monitoring", "score_shift")
THRESHOLD = MeasureKey("rule", "threshold")
