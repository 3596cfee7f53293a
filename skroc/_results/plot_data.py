"""The numbers behind the pictures of a rule. `_plot` draws them."""

import math
from typing import NamedTuple

import numpy as np

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import stored_as
from skroc._roc.curve import ROCCurve
from skroc._rules.rule_types import DecisionRule
from skroc._validation.arrays import Array
from skroc._validation.types import Label

_N_BINS = 40
# A score whose maximum is this many times its median is drawn on a log scale.
_LOG_SCALE_RATIO = 20


@stored_as("score zones")
class Zones(NamedTuple):
    """Two histograms of a score, and the zones of a rule. It holds no single row."""

    score: str  # the label of the axis
    sides: list[str]  # the rows drawn downward, and those drawn upward
    edges: Array  # of the bins, in the score's own units
    shares: Array  # side by bin: the share of that side's rows
    is_log: bool
    cuts: list[float]  # rising
    cut_labels: list[str]  # as the rule's sentence writes them
    names: list[str]  # of the zones between the cuts
    spans: list[str]  # the scores that each zone holds, if there are any cuts
    sizes: list[float]  # each zone's share of all rows
    shadings: list[int]  # the index of each zone's shading

    @classmethod
    def of(
        cls, score: str, sides: list[str], values: Array, is_up: Array, weights: Array
    ) -> "Zones":
        """Bin some scores, as yet without zones."""
        is_skewed = float(values.max()) > max(1, _LOG_SCALE_RATIO * np.median(values))
        is_log = bool(values.min() > 0 and is_skewed)
        edges = _bin_edges(values, is_log)

        counts_down, _ = np.histogram(values, edges, weights=weights * ~is_up)
        counts_up, _ = np.histogram(values, edges, weights=weights * is_up)
        counts = np.array([counts_down, counts_up])
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
        return cls(
            score,
            sides,
            edges,
            shares,
            is_log,
            cuts=[],
            cut_labels=[],
            names=[],
            spans=[],
            sizes=[],
            shadings=[],
        )


def _bin_edges(values: Array, is_log: bool) -> Array:
    low = float(values.min())
    high = float(values.max())
    if high - low <= 1e-12 * abs(high):  # too close together for an axis
        return low + np.array([-0.1, 0.1]) * (abs(low) or 1)
    if is_log:
        return np.geomspace(low, high, _N_BINS + 1)

    distinct = np.unique(values)
    if 1 < len(distinct) <= _N_BINS:
        # A bar for each value, which no cut passes through.
        midpoints = distinct[:-1] / 2 + distinct[1:] / 2
        return np.r_[2 * low - midpoints[0], midpoints, 2 * high - midpoints[-1]]
    if high - low > _N_BINS and np.array_equal(distinct, distinct.round()):
        # Every bin holds the same number of integers.
        step = math.ceil((high - low) / _N_BINS)
        return low - 0.5 + step * np.arange((high - low) // step + 2)
    return np.linspace(low, high, _N_BINS + 1)


@stored_as("decision plane")
class Plane(NamedTuple):
    """A rule that gives an action to any point: a score and an amount, or 3 risks."""

    decision_rule: DecisionRule
    table: CostTable  # each cost that varies holds its intercept and slope in y
    sign: int | None  # that of the score; None for the triangle of risks

    def decide(self, x: Array, y: Array) -> Array:
        """Return each point's action, or -1 outside the triangle."""
        if self.sign is None:
            risks = np.column_stack([1 - x - y / 2, x - y / 2, y])
            is_inside = risks.min(axis=1) >= 0
            return np.where(is_inside, self.decision_rule.decide(risks, self.table), -1)

        varying = {
            cell: (name, intercept + slope * y)
            for cell, (name, (intercept, slope)) in self.table.varying.items()
        }
        return self.decision_rule.decide(
            self.sign * x, self.table._replace(varying=varying)
        )


@stored_as("action regions")
class Regions(NamedTuple):
    """Some rows as points, with their classes and actions."""

    codes: Array  # each row's class; -1 where there is no outcome
    actions: Array
    classes: list[Label]
    labels: list[Label]  # of the actions
    shares: Array  # of each action, among all the rows
    n_rows: int  # from which these were drawn
    x: Array
    x_label: str
    y: Array | None = None  # None for a strip for each class
    y_label: str = "True class"  # empty for the triangle of three classes' risks
    plane: Plane | None = None  # None if x and y do not determine the action


@stored_as("roc picture")
class RocPicture(NamedTuple):
    """One classifier's ROC curve, and the threshold to mark on it."""

    curve: ROCCurve  # of scores that rise with the risk
    name: str | None  # of the column, if the scores are one
    threshold: float | None  # in the column's own units
    greater_is_positive: bool
