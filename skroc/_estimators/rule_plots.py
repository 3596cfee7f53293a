"""What the classifiers' `plot` draws: the rule on the held-out rows."""

from typing import Any

from skroc._costs.pricing import weights_in_use
from skroc._cv.response import score_units
from skroc._plot.canvas import Axes
from skroc._plot.rule import AbstentionDisplay, ActionDisplay, TradeOff
from skroc._plot.threshold import DecisionDisplay
from skroc._report.pictures import action_regions, score_zones
from skroc._roc.curve import ROCCurve
from skroc._rules.abstention import confidence_tally
from skroc._rules.definition import LeastCost
from skroc._rules.fitted import FittedClassifier

_MOST_DOTS = 2000  # of each class
_NEEDS_HELD_OUT_ROWS = (
    "plot shows the rule on held-out rows, so it needs store_curve=True and a method "
    "other than 'bayes'. If the model was stored without them, fit it again."
)


def draw_threshold(
    model: FittedClassifier,
    curve: ROCCurve | None,
    options: dict[str, Any],
    ax: Axes | None,
) -> DecisionDisplay:
    """Draw a single threshold three ways. `options` hold it, and its costs."""
    if curve is None:
        raise ValueError(_NEEDS_HELD_OUT_ROWS)
    score_name, _ = score_units(model.estimator)
    limits = model.policy.constraints.options
    display = DecisionDisplay(
        curve, score_name=score_name, constraints=limits, **options
    )
    panel_of_scores = display.plot(ax).ax_[0]
    title = f"Held-out rows {panel_of_scores.get_title('left')}".strip()
    panel_of_scores.set_title(title, loc="left", fontsize="medium")
    return display


def draw_actions(model: FittedClassifier, ax: Axes | None) -> ActionDisplay:
    """Draw the region of each action, for a rule without a single threshold."""
    held_out, policy = model.held_out, model.policy
    if held_out is None:
        raise ValueError(_NEEDS_HELD_OUT_ROWS)
    costs = held_out.priced(policy.table, "A plot")
    predictions = model.rule.predictions(
        held_out.scores, held_out.codes, held_out.weights, costs
    )
    regions = action_regions(model, predictions, policy.prevalence, _MOST_DOTS)
    return ActionDisplay(regions).plot(ax)


def draw_abstentions(model: FittedClassifier, ax: Axes | None) -> AbstentionDisplay:
    """Draw a selective classifier's zones, and what leaving rows undecided gains."""
    rule, held_out, policy = model.rule, model.held_out, model.policy
    if held_out is None:
        raise ValueError("plot shows the held-out rows, so it needs store_curve=True.")
    policy.require_positive("plot")
    predictions = rule.predictions(
        held_out.scores, held_out.codes, held_out.weights, policy.table
    )
    zones = score_zones(model, predictions, policy.prevalence)

    # As ever less confident rows are decided, their precision is the accuracy.
    calibrated = rule.kind if isinstance(rule.kind, LeastCost) else rule.least_cost()
    by_confidence = confidence_tally(policy, calibrated.risks, held_out)
    cuts = by_confidence.cuts().take(slice(1, None))
    (actions,) = predictions.actions
    weights = weights_in_use(predictions.labels, policy.prevalence)
    decided = float(weights @ (actions != predictions.abstention))
    right = float(weights @ (actions == held_out.codes))
    trade_off = TradeOff(
        shares=cuts.measure("positive_rate"),
        accuracies=cuts.measure("precision"),
        share=decided / weights.sum(),
        accuracy=right / (decided or 1),
        floor=policy.constraints.limits.get("min_accuracy"),
    )
    return AbstentionDisplay(zones, trade_off).plot(ax)
