"""Some models' scores and decisions on labelled rows, and what each action costs."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._validation.arrays import Array, Rows
from skroc._validation.labels import Labels

Columns: TypeAlias = list[Array] | Array  # each model's scores

_NO_ACTIONS = CostTable(actions=[], fixed=np.zeros((0, 0)), varying={})


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Labelled rows, with each model's scores, or its decisions, or both.

    Models that have only decisions, such as baselines, come last.
    """

    labels: Labels
    models: list[Hashable] = field(default_factory=list)  # their names
    scores: Columns = field(default_factory=list)
    are_probabilities: bool = False

    # Each model's decisions, as positions in `costs.actions`.
    actions: list[Array] = field(default_factory=list)
    # Whether each model is known to give one action only, whatever the row.
    is_constant: list[bool] = field(default_factory=list)
    # The only actions that the first model can take, where they are known.
    possible_actions: list[int] | None = None
    costs: CostTable = _NO_ACTIONS
    is_priced: bool = True  # False where `costs` only lists the actions
    abstention: int | None = None  # the action that leaves a row undecided

    @property
    def has_decisions(self) -> bool:
        """Whether the models have decided, and not only scored."""
        return bool(self.actions)

    def with_decisions(
        self, model: Hashable, actions: Array, *, is_constant: bool = False
    ) -> Self:
        """Add one more model's decisions."""
        return replace(
            self,
            models=[*self.models, model],
            actions=[*self.actions, actions],
            is_constant=[*self.is_constant, is_constant],
        )

    def take(self, rows: Rows) -> Self:
        """Keep some of the rows, with a copy of their scores."""
        return replace(
            self,
            labels=self.labels.take(rows),
            scores=[column[rows].copy() for column in self.scores],
            actions=[actions[rows] for actions in self.actions],
            costs=self.costs.take(rows),
        )
