"""The options that single out a threshold, for the displays that mark one.

Pictures are laid out on *rising* scores, which are higher for the positive class, as
those of a curve's tally always are. `score_sign` mirrors them into the user's units.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from skroc._costs.outcome_costs import DEFAULT_COSTS, check_fixed_costs, given_costs
from skroc._plot.canvas import escape_text
from skroc._roc.curve import ROCCurve, tally_of, with_sign
from skroc._roc.operating_point import Objective, OperatingPoint, check_objective
from skroc._rules.rounding import digits_that_part, widen_float32_threshold, write_cut
from skroc._validation.arrays import Array, apply_sign
from skroc._validation.options import check_flag

# The options that a fitted classifier can fill in, to describe its threshold.
RULE_OPTIONS = frozenset(
    {"threshold", "objective", "prevalence", "score_name", *DEFAULT_COSTS}
)


class ThresholdOptions(Protocol):
    """The attributes of such a display, which `ScoreDisplay` documents."""

    curve: ROCCurve
    threshold: float | None
    fp_cost: float | None
    fn_cost: float | None
    tp_cost: float | None
    tn_cost: float | None
    prevalence: float | None
    objective: Objective
    greater_is_positive: bool | None
    costs: dict[str, float]  # those of the four that were given


def resolve_options(
    display: ThresholdOptions, limit_names: Collection[str] = ()
) -> None:
    """Check the options, and set the display's direction, costs and objective.

    The limits decide what ``objective="auto"`` stands for, unless a cost is given.
    """
    display.curve = orient_curve(display.curve, display.greater_is_positive)
    if display.greater_is_positive is None:
        display.greater_is_positive = display.curve.greater_is_positive

    display.costs = given_costs(
        display.fp_cost, display.fn_cost, display.tp_cost, display.tn_cost
    )
    check_fixed_costs(display.costs)

    if display.costs:
        limit_names = ()
    # Costs choose nothing beside a given threshold, so no objective clashes with them.
    cost_names = list(display.costs) if display.threshold is None else []
    display.objective = check_objective(display.objective, cost_names, limit_names)


def chosen_point(display: ThresholdOptions, **limits: object) -> OperatingPoint:
    """Return the outcome at the given or else the best threshold, on rising scores."""
    options: dict[str, Any] = {**display.costs, "prevalence": display.prevalence}
    if display.threshold is None:
        options.update(limits, objective=display.objective)
        return with_sign(display.curve, 1).best(**options)
    point = display.curve.at(display.threshold, **options)
    rising_threshold = apply_sign(point.threshold, score_sign(display.curve))
    return replace(point, threshold=rising_threshold, greater_is_positive=True)


def mean_costs(display: ThresholdOptions) -> Array:
    """Return the mean cost per row at each of the curve's thresholds."""
    cuts = tally_of(display.curve).cuts(display.prevalence)
    return cuts.mean_cost(check_fixed_costs(display.costs))


def orient_curve(curve: ROCCurve, greater_is_positive: bool | None) -> ROCCurve:
    """Return the curve in the direction that the user names, if any."""
    if greater_is_positive is None:
        return curve
    check_flag("greater_is_positive", greater_is_positive)
    if greater_is_positive and not curve.greater_is_positive:
        raise ValueError(
            "greater_is_positive is True, but the curve's low values are positive."
        )
    return with_sign(curve, 1 if greater_is_positive else -1)


def score_sign(curve: ROCCurve) -> int:
    """Return 1 if the curve's high scores are the positive ones, and else -1."""
    return 1 if curve.greater_is_positive else -1


# The axis of scores. Each `threshold` below is on rising scores.


def score_limits(curve: ROCCurve, threshold: float) -> tuple[float, float]:
    """Return the ends of an axis that holds the rising scores and the threshold."""
    low, high, margin = _score_span(curve, threshold)
    return low - margin, high + margin


def threshold_position(curve: ROCCurve, threshold: float) -> float:
    """Return where to draw a threshold, in the user's units.

    An infinite one is drawn in the margin, beyond all the scores.
    """
    low, high, margin = _score_span(curve, threshold)
    position = np.clip(float(threshold), low - margin / 2, high + margin / 2)
    return score_sign(curve) * float(position)


def _score_span(curve: ROCCurve, threshold: float) -> tuple[float, float, float]:
    """Return the least and the greatest finite value, and a margin to put around."""
    scores = tally_of(curve).scores
    values = [float(scores[0]), float(scores[-1]), float(threshold)]
    finite = [value for value in values if np.isfinite(value)]
    low, high = min(finite), max(finite)
    width = high - low
    if width <= 1e-12 * abs(high):  # the scores are all alike
        width = abs(high) or 1
    return low, high, 0.06 * width


def step_edges(curve: ROCCurve, threshold: float) -> Array:
    """Return the distinct rising scores, in order, between the ends of their axis."""
    low, high = score_limits(curve, threshold)
    return np.r_[low, tally_of(curve).scores[::-1].astype(float), high]


def describe_threshold(curve: ROCCurve, threshold: float) -> str:
    """Return a legend entry for a threshold, as a rule's sentence writes it."""
    if np.isinf(float(threshold)):
        return "flag nobody" if threshold > 0 else "flag everybody"
    threshold = float(threshold)
    scores = tally_of(curve).scores[::-1]
    if scores.dtype == np.float32:
        threshold = widen_float32_threshold(threshold)
    sign = score_sign(curve)
    cut = write_cut(threshold, sign, digits_that_part(threshold, sign, scores))
    if cut.reaches:
        return f"threshold {cut.value}"
    return f"threshold {cut.operator()} {cut.value}"


def threshold_axis_label(score_name: str | None) -> str:
    """Name an axis of thresholds."""
    if score_name is None:
        return "Threshold"
    return escape_text(f"Threshold on {score_name}")
