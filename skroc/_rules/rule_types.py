"""The two types of rule, cuts and least cost, and the sentence that states either."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._rules.calibration import Calibrator
from skroc._rules.rounding import MIN_DIGITS, WrittenCut, write_cut
from skroc._validation.arrays import Array
from skroc._validation.types import Label

RISK_RANGE = -1e-6, 1 + 1e-6  # with room for float32's rounding


@stored_as("score cuts")
class ScoreCuts(NamedTuple):
    """Cuts on the score, with one action between each two."""

    thresholds: list[float]  # rising
    actions: list[int]  # below them all, and from each one upward

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action."""
        n_reached = np.zeros(len(scores), dtype=np.intp)
        for threshold in self.thresholds:
            # NumPy compares here as it does in the user's own `scores >= threshold`.
            n_reached += scores >= threshold
        return np.array(self.actions)[n_reached]


@stored_as("least cost")
class LeastCost(NamedTuple):
    """The action with the least expected cost under calibrated risks (Elkan, 2001).

        action = argmin over a of (prices[a] + sum over k of risk[k] * cost[k, a])

    The methods take a `CostTable` whose costs per row have been read.
    """

    calibrator: Calibrator
    prevalence: float | None
    flags: bool  # whether the actions are two classes, which settles a tie
    prices: list[float] | None = None  # each action's shadow price

    def expected(self, scores: Array, table: CostTable) -> Array:
        """Return the expected costs without the prices, as a column per action."""
        risks = self.calibrator.reweighted(scores, self.prevalence)
        costs = table.dense()
        if len(costs) == 1:
            return risks @ costs[0]
        return np.einsum("nk,nka->na", risks, costs)

    def decide(self, scores: Array, table: CostTable) -> Array:
        """Return each row's action."""
        if self.prices is not None and any(self.prices):
            return np.argmin(self.expected(scores, table) + self.prices, axis=1)
        if self.flags and self.calibrator.positive is not None:
            return self._flag(scores, table, self.calibrator.positive)
        return np.argmin(self.expected(scores, table), axis=1)

    def _flag(self, scores: Array, table: CostTable, positive: int) -> Array:
        """Decide between two classes. A tie is flagged, unless nothing is at stake."""
        risks = self.calibrator(scores)
        costs = table.dense()  # row by class by action
        # Costs that both actions share would only drown a tiny risk.
        regrets = costs - np.minimum(costs[:, :, :1], costs[:, :, 1:])
        regrets = self.calibrator.reweight_costs(regrets, self.prevalence)
        expected = risks[:, :1] * regrets[:, 0] + risks[:, 1:] * regrets[:, 1]

        negative = 1 - positive
        is_flagged = expected[:, positive] <= expected[:, negative]
        has_stake = regrets.reshape(-1, 4) @ np.ones(4) > 0  # quicker than any()
        return np.where(is_flagged & has_stake, positive, negative)

    def as_cuts(self, table: CostTable, dtype: DTypeLike) -> ScoreCuts:
        """Return the same rule for two classes and fixed costs, as cuts on the score.

        The risk rises with the score, so each action holds one range of scores. Its
        end is found by bisection, to the very last digit of the scores' type.
        """
        knots = (
            [0, 1]
            if self.calibrator.parameters is None
            else self.calibrator.parameters[0]
        )
        float_type = np.promote_types(dtype, np.float32)
        start, end = np.array([knots[0], knots[-1]]).astype(float_type)
        # A knot need not be of the scores' type, and must not be rounded inward.
        if float(start) > knots[0]:
            start = np.nextafter(start, float_type.type(-np.inf))
        if float(end) < knots[-1]:
            end = np.nextafter(end, float_type.type(np.inf))

        def action_at(score: np.floating) -> int:
            return int(self.decide(np.array([score]), table)[0])

        def first_score_after(action: int, low: np.floating) -> np.floating:
            high = end
            while True:
                middle = low / 2 + high / 2
                if not low < middle < high:
                    return high
                if action_at(middle) == action:
                    low = middle
                else:
                    high = middle

        thresholds = []
        actions = [action_at(start)]
        last_action = action_at(end)
        while actions[-1] != last_action and len(actions) <= len(table.actions):
            start = first_score_after(actions[-1], start)
            thresholds.append(float(start))
            actions.append(action_at(start))
        return ScoreCuts(thresholds, actions)


DecisionRule: TypeAlias = ScoreCuts | LeastCost


@stored_as("rule definition")
class RuleDefinition(NamedTuple):
    """A rule with its labels and its units."""

    classes: list[Label]
    positive: int | None
    table: CostTable  # only its actions, for cuts
    decision_rule: DecisionRule
    score: str  # what the score is called
    sign: int  # -1 if low values of it are positive
    notes: list[str]
    abstains: bool = False  # whether the actions are the classes, and then no decision
    digits: int = MIN_DIGITS  # with which its cuts part the held-out rows as they do

    @property
    def takes_probabilities(self) -> bool:
        """Whether its scores are probabilities. The JSON format has only their name."""
        return self.score == name_of_probabilities(self.classes, self.positive)

    def sentence(self) -> str:
        """Say what the rule does, and which limits decided it."""
        return "; ".join([self._main_clause(), *self.notes])

    def written(self, threshold: float) -> WrittenCut:
        """Write one of its cuts, as its sentence and its pictures do."""
        return write_cut(threshold, self.sign, self.digits)

    def _main_clause(self) -> str:
        rule = self.decision_rule
        if isinstance(rule, LeastCost):
            if self.abstains:
                return self._describe_confidence(rule)
            return self._describe_least_cost()
        if self.abstains:
            return self._describe_zones(rule)
        if self.table.actions == self.classes and rule.actions[1:] == [self.positive]:
            return self._describe_flag(rule)
        return self._describe_cuts(rule)

    def _describe_flag(self, cuts: ScoreCuts) -> str:
        (threshold,) = cuts.thresholds
        label = self.table.actions[cuts.actions[1]]
        if math.isinf(threshold):
            who = "nobody" if threshold > 0 else "everybody"
            return f"Flag {who} as {label!r}"
        return f"Flag {label!r} when {self._condition(threshold)}"

    def _describe_cuts(self, cuts: ScoreCuts) -> str:
        lowest, *higher = (self.table.actions[action] for action in cuts.actions)
        if not cuts.thresholds:
            return f"Choose {lowest!r} for every row"
        branches = [
            f"{label!r} when {self._condition(threshold)}"
            for label, threshold in zip(higher, cuts.thresholds, strict=True)
        ]
        return f"Choose {', else '.join([*reversed(branches), repr(lowest)])}"

    def _describe_zones(self, cuts: ScoreCuts) -> str:
        assert self.positive is not None
        name = _class_name(self.classes[self.positive])
        abstain = len(self.classes)
        if cuts.actions == [abstain]:
            return f"Give every row {self._undecided}"
        if not cuts.thresholds:
            side = "in" if cuts.actions == [self.positive] else "out"
            return f"Rule {side} {name} for every row"

        clauses = []
        if cuts.actions[0] != abstain:
            condition = self._condition(cuts.thresholds[0], is_reached=False)
            clauses.append(f"Rule out {name} when {condition}")
        if cuts.actions[-1] != abstain:
            start = "rule in" if clauses else f"Rule in {name}"
            clauses.append(f"{start} when {self._condition(cuts.thresholds[-1])}")
        if abstain in cuts.actions:
            clauses.append(f"else {self._undecided}")
        return "; ".join(clauses)

    @property
    def _undecided(self) -> str:
        """The label of an undecided row, with its meaning if it is a mere number."""
        label = self.table.actions[-1]
        return repr(label) if isinstance(label, str) else f"no decision ({label})"

    def _describe_confidence(self, rule: LeastCost) -> str:
        max_error = rule.prices[-1] if rule.prices else 0.0  # the price of abstaining
        if max_error < 0:
            return f"Give every row {self._undecided}"
        if max_error >= 1:
            return "Give every row its most probable class"
        cut = self.written_confidence(1 - max_error)
        return (
            "Give a row its most probable class when that has a calibrated probability "
            f"of at least {cut.value}; else {self._undecided}"
        )

    def written_confidence(self, probability: float) -> WrittenCut:
        """Write a cut on the predicted class's probability, which has no sign."""
        return write_cut(probability, 1)._replace(reaches=True)

    def _describe_least_cost(self) -> str:
        row_costs = dict.fromkeys(
            repr(source) if isinstance(source, str) else name
            for name, source in self.table.varying.values()
        )
        inputs = " and ".join([self.score, *(f"its {cost}" for cost in row_costs)])
        *actions, last_action = map(repr, self.table.actions)
        return (
            "Give each row the action with the least expected cost, "
            f"{', '.join(actions)} or {last_action}, from {inputs}"
        )

    def _condition(self, threshold: float, *, is_reached: bool = True) -> str:
        """Write the test that a score reaches a threshold, or that it does not."""
        cut = self.written(threshold)
        return f"{self.score} {cut.operator(is_reached=is_reached)} {cut.value}"


def _class_name(label: Label) -> str:
    """Name a class so that it can follow "rule out"."""
    if isinstance(label, str):
        return repr(label)
    return "the positive class" if label is True else f"class {label}"


def name_of_probabilities(classes: list[Label], positive: int | None) -> str:
    """Return what a rule calls scores that come from `predict_proba`."""
    return "predict_proba" if positive is None else f"P({classes[positive]})"
