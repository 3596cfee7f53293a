"""The two kinds of rule. Each turns scores and costs into positions of actions."""

from typing import NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._inputs._storing import storable
from ._calibration import Risks


@storable
class ScoreCuts(NamedTuple):
    """Cuts on the score, with one action between each two."""

    thresholds: list[float]  # rising
    actions: list[int]  # below them all, and from each one upward

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action."""
        # NumPy compares here as it does in the user's own `scores >= threshold`.
        return np.array(self.actions)[sum(scores >= t for t in self.thresholds)]


@storable
class LeastCost(NamedTuple):
    """The action with the least expected cost, under calibrated risks."""

    risks: Risks
    prevalence: float | None

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action, given a table that has been read."""
        risks, costs, positive = self.risks(scores), table.dense(), self.risks.positive
        if positive is None:
            return np.argmin(risks @ costs[0], axis=1)
        # Costs that both actions share would only drown a tiny risk.
        regrets = costs - costs.min(axis=2, keepdims=True)
        regrets = self.risks.at_prevalence(regrets, self.prevalence)
        expected = risks[:, :1] * regrets[:, 0] + risks[:, 1:] * regrets[:, 1]
        # A tie is flagged, unless nothing is at stake.
        flagged = expected[:, positive] <= expected[:, 1 - positive]
        return np.where(flagged & regrets.any(axis=(1, 2)), positive, 1 - positive)
