"""What models said of some labelled rows, whichever call it came from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skroc._costs.pricing import Decisions
from skroc._cv.held_out import HeldOut
from skroc._stats.many_aucs import Columns
from skroc._validation.arrays import Array


class Correction(NamedTuple):
    """Signed shares of rows and actions, which take a rule's optimism off its table."""

    rows: Array
    actions: Array
    shares: Array


@dataclass(frozen=True)
class Predictions:
    """The labels of a `Design`'s rows, and each model's decisions or scores.

    Any models that have decisions alone come last.
    """

    models: list[Any]
    codes: Array  # each row's class
    positive: int | None  # None for more than two classes
    decisions: Decisions | None = None  # with the costs
    # By name, for the rules of held-out rows. None if the rows had no part in one.
    corrections: dict[Any, Correction | None] = field(default_factory=dict)
    scores: Columns = field(default_factory=list)
    are_probabilities: bool = False
    folds: list[HeldOut] = field(default_factory=list)  # if each had its own model
    multi_class: str = "ovr"
    average: str = "macro"
    shows_shares: bool = False  # of each action, even if the actions are the classes
    thresholds: list[float] = field(default_factory=list)  # rising, for net benefit
    grades: dict[Any, float] = field(default_factory=dict)  # with each one's top risk
    checksums: Array | None = None  # of scores that were too many to copy

    @property
    def lacks_positive_class(self) -> bool:
        """Whether `positive` is only the greater of two labels."""
        return self.decisions is not None and not self.decisions.is_positive_known
