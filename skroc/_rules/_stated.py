"""All that a rule needs without its model, and the sentence that states it."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._inputs._cost_table import CostTable
from .._persistence.records import stored_as
from ._kinds import Kind, LeastCost, ScoreCuts

RISK_RANGE = -1e-6, 1 + 1e-6  # with room for float32's rounding
_IN_WORDS = {">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}


@stored_as("rule definition")
class Stated(NamedTuple):
    """A rule with its labels and its units."""

    classes: list[Any]
    positive: int | None
    table: CostTable  # only its actions, for cuts
    kind: Kind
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
