"""What the classifiers' `plot` draws: the rule on the held-out rows."""

from typing import Any

from skroc._costs.predictions import Predictions
from skroc._costs.pricing import deployment_weights
from skroc._cv.held_out import HeldOut
from skroc._cv.response import score_units
from skroc._plot.canvas import Axes
from skroc._plot.rule import AbstentionDisplay, ActionDisplay, CoverageCurve
from skroc._plot.threshold import DecisionDisplay
from skroc._report.build_plot_data import action_regions, score_zones
from skroc._roc.curve import ROCCurve
from skroc._rules.abstention import confidence_tally
from skroc._rules.rule_types import LeastCost
from skroc._rules.snapshot import ClassifierSnapshot

_MAX_DOTS_PER_CLASS = 2000
_NEEDS_HELD_OUT_ROWS = (
    "plot shows the rule on held-out rows, so it needs store_curve=True and a method "
    "other than 'bayes'. If the model was stored without them, fit it again."
)


def draw_threshold(
    model: ClassifierSnapshot,
    curve: ROCCurve | None,
    options: dict[str, Any],
    ax: Axes | None,
) -> DecisionDisplay:
    """Draw a single threshold three ways. `options` hold it, and its costs."""
    if curve is None:
        raise ValueError(_NEEDS_HELD_OUT_ROWS)
    score_name, _ = score_units(model.estimator)
    constraints = model.policy.constraints.options
    display = DecisionDisplay(
        curve, score_name=score_name, constraints=constraints, **options
    )
    display.plot(ax)

    # The panel's title may already say that only a sample is drawn.
    score_ax = display.ax_[0]
    title = f"Held-out rows {score_ax.get_title('left')}".strip()
    score_ax.set_title(title, loc="left", fontsize="medium")
    return display


def draw_actions(model: ClassifierSnapshot, ax: Axes | None) -> ActionDisplay:
    """Draw the region of each action, for a rule without a single threshold."""
    held_out = model.held_out
    if held_out is None:
        raise ValueError(_NEEDS_HELD_OUT_ROWS)
    costs = held_out.priced(model.policy.table, "A plot")
    predictions = model.rule.predictions(
        held_out.scores, held_out.codes, held_out.weights, costs
    )
    regions = action_regions(
        model, predictions, model.policy.prevalence, _MAX_DOTS_PER_CLASS
    )
    return ActionDisplay(regions).plot(ax)


def draw_abstentions(model: ClassifierSnapshot, ax: Axes | None) -> AbstentionDisplay:
    """Draw a selective classifier's zones, and what leaving rows undecided gains."""
    held_out = model.held_out
    policy = model.policy
    if held_out is None:
        raise ValueError("plot shows the held-out rows, so it needs store_curve=True.")
    policy.require_positive("plot")
    predictions = model.rule.predictions(
        held_out.scores, held_out.codes, held_out.weights, policy.table
    )
    zones = score_zones(model, predictions, policy.prevalence)
    coverage_curve = _coverage_curve(model, held_out, predictions)
    return AbstentionDisplay(zones, coverage_curve).plot(ax)


def _coverage_curve(
    model: ClassifierSnapshot, held_out: HeldOut, predictions: Predictions
) -> CoverageCurve:
    """Return the accuracy at each share of rows decided, and at the rule's own."""
    rule = model.rule
    policy = model.policy
    calibrated = (
        rule.decision_rule
        if isinstance(rule.decision_rule, LeastCost)
        else rule.least_cost()
    )
    # The tally ranks rows by confidence, and takes a right answer as a positive. So at
    # each cut the positive rate is the coverage, and the precision is the accuracy.
    by_confidence = confidence_tally(policy, calibrated.calibrator, held_out)
    cuts = by_confidence.cuts().take(slice(1, None))  # the first decides no row

    (actions,) = predictions.actions
    weights = deployment_weights(predictions.labels, policy.prevalence)
    decided_weight = float(weights @ (actions != predictions.abstention))
    correct_weight = float(weights @ (actions == held_out.codes))
    return CoverageCurve(
        coverages=cuts.measure("positive_rate"),
        accuracies=cuts.measure("precision"),
        rule_coverage=decided_weight / weights.sum(),
        rule_accuracy=correct_weight / (decided_weight or 1),
        min_accuracy=policy.constraints.limits.get("min_accuracy"),
    )
