"""The two kinds of rule, cuts and least cost, and the sentence that states either."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._rules.calibration import Calibrator
from skroc._validation.arrays import Array

RISK_RANGE = -1e-6, 1 + 1e-6  # with room for float32's rounding
_IN_WORDS = {">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}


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

    risks: Calibrator
    prevalence: float | None
    flags: bool  # whether the actions are two classes, which settles a tie
    prices: list[float] | None = None  # of a place in each action, under a budget

    def expected(self, scores: Array, table: CostTable) -> Array:
        """Return a column per action, given a table that has been read."""
        risks, costs = self.risks.reweighted(scores, self.prevalence), table.dense()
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


DecisionRule: TypeAlias = ScoreCuts | LeastCost


@stored_as("rule definition")
class RuleDefinition(NamedTuple):
    """A rule with its labels and its units."""

    classes: list[Any]
    positive: int | None
    table: CostTable  # only its actions, for cuts
    kind: DecisionRule
    score: str  # what the score is called
    sign: int  # -1 if low values of it are positive
    notes: list[str]
    abstains: bool = False  # whether the actions are the classes, and then no decision
    is_spelt_out: bool = False  # whether the sentence says "is at least" for ">="

    @property
    def reads_risks(self) -> bool:
        """Whether its scores are probabilities."""
        if self.positive is None:
            return self.score == "predict_proba"
        return self.score == f"P({self.classes[self.positive]})"

    def sentence(self) -> str:
        """Say what the rule does, and which limits decided it."""
        if isinstance(kind := self.kind, ScoreCuts):
            main = self._zones(kind) if self.abstains else self._cuts(kind)
        else:
            main = self._confident(kind) if self.abstains else self._least_cost()
        return "; ".join([main, *self.notes])

    def condition(self, threshold: float, is_reached: bool = True) -> str:
        """Write the test that a score reaches a threshold, or that it does not."""
        text, is_closed = _edge(threshold, self.sign)
        side = ">" if (self.sign > 0) == is_reached else "<"
        sign = f"{side}=" if is_closed == is_reached else side
        return f"{self.score} {_IN_WORDS[sign] if self.is_spelt_out else sign} {text}"

    def _zones(self, cuts: ScoreCuts) -> str:
        assert self.positive is not None
        label, undecided = self.classes[self.positive], self.table.actions[-1]
        verbs = {1 - self.positive: "out", self.positive: "in"}
        lowest, highest = verbs.get(cuts.actions[0]), verbs.get(cuts.actions[-1])
        if not cuts.thresholds:
            if lowest is None:
                return f"Give every row {undecided!r}"
            return f"Rule {lowest} {label!r} for every row"
        clauses = []
        if lowest:
            test = self.condition(cuts.thresholds[0], is_reached=False)
            clauses.append(f"Rule out {label!r} when {test}")
        if highest:
            start = "rule in" if lowest else f"Rule in {label!r}"
            clauses.append(f"{start} when {self.condition(cuts.thresholds[-1])}")
        if len(self.classes) in cuts.actions:
            clauses.append(f"else {undecided!r}")
        return "; ".join(clauses)

    def _confident(self, rule: LeastCost) -> str:
        doubt, undecided = (rule.prices or [0.0])[-1], self.table.actions[-1]
        if doubt < 0:
            return f"Give every row {undecided!r}"
        if doubt >= 1:
            return "Give every row its likeliest class"
        return (
            "Give a row its likeliest class when that has a calibrated probability "
            f"of at least {_edge(1 - doubt, 1)[0]}; else {undecided!r}"
        )

    def _cuts(self, cuts: ScoreCuts) -> str:
        labels = [self.table.actions[action] for action in cuts.actions]
        flags = self.table.actions == self.classes and cuts.actions[1:] == [
            self.positive
        ]
        if flags and math.isinf(cuts.thresholds[0]):
            who = "nobody" if cuts.thresholds[0] > 0 else "everybody"
            return f"Flag {who} as {labels[1]!r}"
        if not cuts.thresholds:
            return f"Choose {labels[0]!r} for every row"
        reached = [self.condition(threshold) for threshold in cuts.thresholds]
        if flags:
            return f"Flag {labels[1]!r} when {reached[0]}"
        steps = [
            f"{label!r} when {test}"
            for label, test in zip(labels[1:], reached, strict=True)
        ]
        return f"Choose {', else '.join([*steps[::-1], repr(labels[0])])}"

    def _least_cost(self) -> str:
        sources = (
            repr(source) if isinstance(source, str) else name
            for name, source in self.table.varying.values()
        )
        given = " and ".join(
            [self.score, *(f"its {s}" for s in dict.fromkeys(sources))]
        )
        *actions, last = map(repr, self.table.actions)
        return (
            "Give each row the action with the least expected cost, "
            f"{', '.join(actions)} or {last}, from {given}"
        )


def for_doubles(threshold: float) -> float:
    """Return the least double that would reach a threshold once rounded to float32.

    Then a float32 score gets the same action whether it is widened to a double, or
    written as a decimal and read as one.
    """
    with np.errstate(over="ignore"):
        rounded = np.float32(threshold)
    if not np.isfinite(rounded):
        return threshold
    middle = (float(rounded) + float(np.nextafter(rounded, np.float32(-np.inf)))) / 2
    return middle if np.float32(middle) == rounded else math.nextafter(middle, math.inf)


def _edge(threshold: float, sign: int) -> tuple[str, bool]:
    """Return a threshold as one would write it, and whether that value reaches it."""
    is_single = abs(threshold) < 1e38 and for_doubles(threshold) == threshold
    value = np.float32(threshold) if is_single else np.float64(threshold)
    below = np.nextafter(value, type(value)(-np.inf))
    # One that lies just above a round number is a strict inequality.
    is_closed = len(f"{below!s}") + 3 > len(f"{value!s}")
    shown = sign * float(str(value if is_closed else below)) + 0.0
    digits = max(6, len(f"{shown:.0f}") + 2)
    if 0.99 < shown < 1:  # probabilities crowd here, so keep the digits after the nines
        digits = min(17, 4 - math.floor(math.log10(1 - shown)))
    return f"{shown:.{digits}g}", is_closed
