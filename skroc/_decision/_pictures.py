"""The classifiers' plots of their rules, on the held-out rows."""

from typing import Any

from .._folds._estimator import held_out_of
from .._folds._response import score_units
from .._inputs._decisions import restated_weights
from .._plot._abstention import AbstentionDisplay, TradeOff
from .._plot._actions import ActionDisplay
from .._plot._decision import DecisionDisplay
from .._rules._abstaining import confidence_tally
from .._rules._kinds import LeastCost
from ._fitted import fitted_of
from ._sketches import regions_of, zones_of

_MOST_DOTS = 2000  # of each class


def draw_rule(model: Any, ax: Any) -> DecisionDisplay | ActionDisplay:
    """Draw a single threshold three ways, or else the region of each action."""
    fitted, held = fitted_of(model), held_out_of(model)
    policy, name = fitted.policy, score_units(model.estimator_)[0]
    if policy.has_sides:
        policy.require_positive("plot")
    if (held if fitted.threshold is None else model.curve_) is None:
        raise ValueError(
            "plot shows the rule on held-out rows, so it needs store_curve=True and a "
            "method other than 'bayes'. A model from skroc 1.0.0 kept them only for a "
            "single threshold."
        )
    if held is None or fitted.threshold is not None:
        options = model.__skroc_display__() | {
            "constraints": policy.constraints.options
        }
        del options["pos_label"]
        display = DecisionDisplay(model.curve_, score_name=name, **options)
        scores = display.plot(ax).ax_[0]
        title = " ".join(filter(None, ["Held-out rows", scores.get_title("left")]))
        scores.set_title(title, loc="left", fontsize="medium")
        return display
    table = held.priced(policy.table, "A plot")
    rows = fitted.labelled(table, held.codes, held.weights, policy.prevalence)
    rows = rows._replace(actions={"model": fitted.kind.decide(held.scores, table)})
    return ActionDisplay(regions_of(model, rows, held.scores, _MOST_DOTS)).plot(ax)


def draw_abstentions(model: Any, ax: Any) -> AbstentionDisplay:
    """Draw a selective classifier's zones, and what leaving rows undecided gains."""
    fitted, held = fitted_of(model), held_out_of(model)
    if held is None:
        raise ValueError("plot shows the held-out rows, so it needs store_curve=True.")
    policy, kind = fitted.policy, fitted.kind
    policy.require_positive("plot")
    actions = kind.decide(held.scores, policy.table)
    rows = fitted.labelled(policy.table, held.codes, held.weights, policy.prevalence)
    zones = zones_of(model, rows._replace(actions={"model": actions}), held.scores)
    risks = kind.risks if isinstance(kind, LeastCost) else fitted.least_cost().risks
    cuts = confidence_tally(policy, risks, held).cuts().take(slice(1, None))
    weights = restated_weights(
        held.weights, held.codes, held.positive, policy.prevalence
    )
    decided = float(weights @ (actions != rows.abstention))
    trade_off = TradeOff(
        cuts.measure("positive_rate"),
        cuts.measure("precision"),
        decided / weights.sum(),
        weights @ (actions == held.codes) / (decided or 1),
        policy.constraints.limits.get("min_accuracy"),
    )
    return AbstentionDisplay(zones, trade_off).plot(ax)
