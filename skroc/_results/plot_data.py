"""The numbers behind the pictures of a rule. `_plot` draws them."""

import math
from typing import Any, NamedTuple

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.curve import ROCCurve
from skroc._rules.definition import DecisionRule
from skroc._validation.arrays import Array

_N_BINS = 40
# A marker whose top is this many times its median is drawn on a log scale.
_SKEWED = 20


@stored_as("score zones")
class Zones(NamedTuple):
    """All that the picture needs, which holds no single row."""

    score: str
    sides: list[str]  # the rows drawn downward, and those drawn upward
    edges: Array  # of the bins, in the score's own units
    shares: Array  # side by bin: the share of that side's rows
    is_log: bool
    cuts: list[float]  # rising
    names: list[str]  # of the zones that they part
    sizes: list[float]  # each zone's share of all rows
    looks: list[int]  # each one's place among the shadings

    @classmethod
    def of(
        cls, score: str, sides: list[str], values: Array, is_up: Array, weights: Array
    ) -> "Zones":
        """Bin some scores, as yet without zones."""
        low, high = float(values.min()), float(values.max())
        is_log = bool(low > 0 and high > max(1, _SKEWED * np.median(values)))
        edges = np.linspace(low, high, _N_BINS + 1)
        if high - low <= 1e-12 * abs(high):  # too close together for an axis
            edges = low + np.array([-0.1, 0.1]) * (abs(low) or 1)
        elif is_log:
            edges = np.geomspace(low, high, _N_BINS + 1)
        elif 1 < len(grades := np.unique(values)) <= _N_BINS:
            # A bar for each grade, which no cut passes through.
            mid_rates = grades[:-1] / 2 + grades[1:] / 2
            edges = np.r_[2 * low - mid_rates[0], mid_rates, 2 * high - mid_rates[-1]]
        elif high - low > _N_BINS and np.array_equal(grades, grades.round()):
            step = math.ceil((high - low) / _N_BINS)  # as many whole numbers in each
            edges = low - 0.5 + step * np.arange((high - low) // step + 2)
        counts = np.array(
            [
                np.histogram(values, edges, weights=weights * own)[0]
                for own in (~is_up, is_up)
            ]
        )
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
        return cls(score, sides, edges, shares, is_log, [], [], [], [])


@stored_as("decision plane")
class Plane(NamedTuple):
    """A rule that gives an action to any point: a score and an amount, or 3 risks."""

    kind: DecisionRule
    table: CostTable  # each cost that varies holds its intercept and slope in y
    sign: int | None  # that of the score; None for the triangle of risks

    def decide(self, x: Array, y: Array) -> Array:
        """Return each point's action, or -1 outside the triangle."""
        if self.sign is None:
            risks = np.column_stack([1 - x - y / 2, x - y / 2, y])
            return np.where(
                risks.min(axis=1) >= 0, self.kind.decide(risks, self.table), -1
            )
        varying = {
            cell: (name, line[0] + line[1] * y)
            for cell, (name, line) in self.table.varying.items()
        }
        return self.kind.decide(self.sign * x, self.table._replace(varying=varying))


@stored_as("action regions")
class Regions(NamedTuple):
    """Some rows as points, with their classes and actions."""

    codes: Array  # -1 where there is no outcome
    actions: Array
    classes: list[Any]
    labels: list[Any]  # of the actions
    shares: Array  # of each action, among all the rows
    n_rows: int  # from which these were drawn
    x: Array
    x_label: str
    y: Array | None = None  # None for a strip for each class
    y_label: str = "True class"  # empty for the triangle of three classes' risks
    plane: Plane | None = None  # None if the two numbers do not settle the action


@stored_as("roc picture")
class RocPicture(NamedTuple):
    """One classifier's ROC curve, and the threshold to mark on it."""

    curve: ROCCurve  # of scores that rise with the risk
    name: str | None  # of the column, if the scores are one
    threshold: float | None  # in the column's own units
    greater_is_positive: bool
