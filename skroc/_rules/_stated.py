"""All that a rule needs without its model, and the sentence that states it."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._inputs._cost_table import CostTable
from .._inputs._storing import storable
from ._kinds import Kind, ScoreCuts


@storable
class Stated(NamedTuple):
    """A rule with its labels and its units."""

    classes: list[Any]
    positive: int | None
    table: CostTable  # only its actions, for cuts
    kind: Kind
    score: str  # what the score is called
    sign: int  # -1 if low values of it are positive
    notes: list[str]

    def sentence(self) -> str:
        """Say what the rule does, and which limits decided it."""
        main = (
            self._cuts(self.kind)
            if isinstance(self.kind, ScoreCuts)
            else self._least_cost()
        )
        return "; ".join([main, *self.notes])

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
        edges = [_edge(threshold, self.sign) for threshold in cuts.thresholds]
        reached = [
            f"{self.score} {'<>'[self.sign > 0]}{'=' * is_closed} {text}"
            for text, is_closed in edges
        ]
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
        given = " and ".join([self.score, *dict.fromkeys(sources)])
        *actions, last = map(repr, self.table.actions)
        return (
            "Give each row the action with the least expected cost, "
            f"{', '.join(actions)} or {last}, from its {given}"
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
    value = (
        np.float32(threshold)
        if for_doubles(threshold) == threshold
        else np.float64(threshold)
    )
    below = np.nextafter(value, type(value)(-np.inf))
    # One that lies just above a round number is a strict inequality.
    is_closed = len(f"{below!s}") + 3 > len(f"{value!s}")
    shown = sign * float(str(value if is_closed else below)) + 0.0
    digits = max(6, len(f"{shown:.0f}") + 2)
    if 0.99 < shown < 1:  # probabilities crowd here, so keep the digits after the nines
        digits = min(17, 4 - math.floor(math.log10(1 - shown)))
    return f"{shown:.{digits}g}", is_closed
