"""The two kinds of rule. Each turns scores and costs into positions of actions."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._persistence.records import stored_as
from ._calibration import Risks


@stored_as("score cuts")
class ScoreCuts(NamedTuple):
    """Cuts on the score, with one action between each two."""

    thresholds: list[float]  # rising
    actions: list[int]  # below them all, and from each one upward

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action."""
        # NumPy compares here as it does in the user's own `scores >= threshold`.
        passed = sum(
            (scores >= t for t in self.thresholds), np.zeros(len(scores), np.intp)
        )
        return np.array(self.actions)[passed]


@stored_as("least cost")
class LeastCost(NamedTuple):
    """The action with the least expected cost, under calibrated risks."""

    risks: Risks
    prevalence: float | None
    flags: bool  # whether the actions are two classes, which settles a tie
    prices: list[float] | None = None  # of a place in each action, under a budget

    def expected(self, scores: Array, table: CostTable) -> Array:
        """Return a column per action, given a table that has been read."""
        risks, costs = self.risks.restated(scores, self.prevalence), table.dense()
        return (
            risks @ costs[0]
            if len(costs) == 1
            else np.einsum("nk,nka->na", risks, costs)
        )

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action, given a table that has been read."""
        if self.prices is not None and any(self.prices):
            return np.argmin(self.expected(scores, table) + self.prices, axis=1)
        if not self.flags or (positive := self.risks.positive) is None:
            return np.argmin(self.expected(scores, table), axis=1)
        risks, costs = self.risks(scores), table.dense()
        # Costs that both actions share would only drown a tiny risk.
        regrets = costs - np.minimum(costs[:, :, :1], costs[:, :, 1:])
        regrets = self.risks.at_prevalence(regrets, self.prevalence)
        expected = risks[:, :1] * regrets[:, 0] + risks[:, 1:] * regrets[:, 1]
        # A tie is flagged, unless nothing is at stake.
        flagged = expected[:, positive] <= expected[:, 1 - positive]
        has_stake = regrets.reshape(-1, 4) @ np.ones(4) > 0  # quicker than any()
        return np.where(flagged & has_stake, positive, 1 - positive)

    def as_cuts(self, table: CostTable, dtype: Any) -> ScoreCuts:
        """Return the same rule for two classes and fixed costs, as cuts on the score.

        The risk rises with the score, so each action holds one range of scores. Its
        end is found by bisection, to the very last digit of the scores' type.
        """
        knots = [0, 1] if self.risks.parameters is None else self.risks.parameters[0]
        low, top = np.array([knots[0], knots[-1]]).astype(
            np.promote_types(dtype, np.float32)
        )

        def action(score: Any) -> int:
            return int(self.decide(np.array([score]), table)[0])

        thresholds, actions = [], [action(low)]
        while actions[-1] != action(top) and len(actions) <= len(table.actions):
            high = top
            while low < (middle := low / 2 + high / 2) < high:
                low, high = (
                    (middle, high) if action(middle) == actions[-1] else (low, middle)
                )
            thresholds.append(float(low := high))
            actions.append(action(high))
        return ScoreCuts(thresholds, actions)


Kind: TypeAlias = ScoreCuts | LeastCost
