"""A fitted classifier's rule, laid out for drawing."""

import math
from typing import Any

import numpy as np

from .._folds._estimator import held_out_of
from .._folds._held_out import HeldOut
from .._folds._response import score_units
from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._inputs._decisions import Decisions, restated_weights
from .._inputs._messages import warn
from .._plot._abstention import AbstentionDisplay, TradeOff
from .._plot._actions import ActionDisplay, Regions
from .._plot._decision import DecisionDisplay
from .._plot._zones import Zones
from .._rules._abstaining import confidence_tally, doubts_of
from .._rules._calibration import Risks
from .._rules._kinds import LeastCost
from .._rules._policy import Policy
from ._fitted import Fitted, fitted_of


def draw_rule(model: Any, ax: Any) -> DecisionDisplay | ActionDisplay:
    """Draw a single threshold three ways, or else the region of each action."""
    fitted, held = fitted_of(model), held_out_of(model)
    policy, (name, sign) = fitted.policy, score_units(model.estimator_)
    if (held if model.threshold_ is None else model.curve_) is None:
        raise ValueError(
            "plot shows the rule on held-out rows, so it needs store_curve=True and a "
            "method other than 'bayes'. A model from skroc 1.0.0 kept them only for a "
            "single threshold."
        )
    if held is None or model.threshold_ is not None:
        options = model.__skroc_display__() | {
            "constraints": policy.constraints.options
        }
        del options["pos_label"]
        display = DecisionDisplay(
            model.curve_, score_name=name, greater_is_positive=sign > 0, **options
        )
        display.plot(ax).ax_[0].set_title(
            "Held-out rows", loc="left", fontsize="medium"
        )
        return display
    table = held.priced(policy.table, "A plot")
    for doubt in held.doubts(policy.table):
        warn(doubt)
    actions = {"model": fitted.kind.decide(held.scores, table)}
    rows = Decisions(
        held.classes,
        held.positive,
        table,
        held.codes,
        actions,
        held.weights,
        policy.prevalence,
    )
    if policy.positive is None:
        regions = _of_classes(fitted, held, table)
    else:
        regions = _of_scores(
            fitted, held, table, fitted.stated(model.estimator_).score, sign
        )
    return ActionDisplay(regions, rows).plot(ax)


def draw_abstentions(model: Any, ax: Any) -> AbstentionDisplay:
    """Draw a selective classifier's zones, and what leaving rows undecided gains."""
    fitted, held = fitted_of(model), held_out_of(model)
    if held is None:
        raise ValueError("plot shows the held-out rows, so it needs store_curve=True.")
    policy, kind = fitted.policy, fitted.kind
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


def zones_of(model: Any, rows: Decisions, scores: Array) -> Zones:
    """Lay out a rule of cuts on the score, or on the confidence among more classes."""
    fitted = fitted_of(model)
    policy, kind, stated = fitted.policy, fitted.kind, fitted.stated(model.estimator_)
    weights = restated_weights(rows.weights, rows.codes, rows.positive, rows.prevalence)
    actions, n_actions = next(iter(rows.actions.values())), len(policy.table.actions)
    sizes = np.bincount(actions, weights / weights.sum(), n_actions).tolist()
    if isinstance(kind, LeastCost):
        likeliest, doubts = doubts_of(policy, kind.risks, scores)
        score, values = "Probability of the likeliest class", 1 - doubts
        sides, is_up = ["it is right", "it is wrong"], likeliest != rows.codes
        cut = 1 - (kind.prices or [0])[-1]
        cuts = [cut if 0 < cut <= 1 else math.copysign(math.inf, cut - 1)]
        parts = [("undecided", sizes[-1], 1), ("decided", 1 - sizes[-1], 0)]
    else:
        assert rows.positive is not None
        score, sign = stated.score, stated.sign
        sides = [f"true {rows.classes[k]}" for k in (1 - rows.positive, rows.positive)]
        values, is_up = sign * scores.astype(float), rows.codes == rows.positive
        cuts = [sign * threshold for threshold in kind.thresholds][::sign]
        named = _named_zones(policy, kind.actions)
        parts = [(name, sizes[a], look) for a, (name, look) in named.items()][::sign]
    edges = [-math.inf, *cuts, math.inf]
    used = [k for k in range(len(parts)) if edges[k] < edges[k + 1]]
    return Zones.of(score, sides, values, is_up, weights)._replace(
        cuts=[edges[k] for k in used[1:]],
        names=[parts[k][0] for k in used],
        sizes=[parts[k][1] for k in used],
        looks=[parts[k][2] for k in used],
    )


def _named_zones(policy: Policy, actions: list[int]) -> dict[int, tuple[str, int]]:
    """Return the name and the shading of each action's zone."""
    if not policy.has_sides or policy.positive is None:
        return {a: (str(policy.table.actions[a]), k) for k, a in enumerate(actions)}
    low, high = (
        ("ruled out", "ruled in") if policy.abstains else ("not flagged", "flagged")
    )
    named = {
        1 - policy.positive: (low, 0),
        2: ("undecided", 1),
        policy.positive: (high, 2),
    }
    return {action: named[action] for action in actions}


def _strips(held: HeldOut) -> Array:
    return held.codes + np.random.default_rng(0).uniform(-0.33, 0.33, len(held.codes))


def _of_scores(
    fitted: Fitted, held: HeldOut, table: CostTable, score: str, sign: int
) -> Regions:
    """Set the score against the true class or, if the costs vary, against a cost."""
    x = sign * held.scores.astype(float)
    if not table.varying:
        return Regions(
            x,
            _strips(held),
            score,
            "True class",
            lambda x, _: fitted.kind.decide(sign * x, table),
            held.classes,
        )
    (name, amounts), *_ = table.varying.values()
    (_, source), *_ = fitted.policy.table.varying.values()
    # Costs that are all straight lines in the first, such as shares of one amount.
    design = np.column_stack([np.ones(len(x)), amounts])
    lines = {
        cell: np.linalg.lstsq(design, own)[0]
        for cell, (_, own) in table.varying.items()
    }
    is_planar = all(
        np.allclose(design @ lines[cell], own)
        for cell, (_, own) in table.varying.items()
    )

    least = min(amounts.min(), 0)

    def decide(x: Array, y: Array) -> Array:
        y = y.clip(least)  # the figure's margin holds no negative costs
        varying = {
            cell: (name, start + slope * y) for cell, (start, slope) in lines.items()
        }
        return fitted.kind.decide(sign * x, table._replace(varying=varying))

    return Regions(
        x,
        amounts,
        score,
        source if isinstance(source, str) else name,
        decide if is_planar else None,
    )


def _of_classes(fitted: Fitted, held: HeldOut, table: CostTable) -> Regions:
    """Place three classes' risks in a triangle, and more by that of the true class."""
    rule = fitted.kind
    assert isinstance(rule, LeastCost)
    risks = rule.risks(held.scores)
    if len(held.classes) > 3:
        own = risks[np.arange(len(risks)), held.codes]
        return Regions(
            own,
            _strips(held),
            "Risk of the row's own class",
            "True class",
            None,
            held.classes,
        )

    def decide(x: Array, y: Array) -> Array:
        points = np.column_stack([1 - x - y / 2, x - y / 2, y])
        actions = rule._replace(risks=Risks("as_given", None, None)).decide(
            points, table
        )
        return np.where(points.min(axis=1) >= 0, actions, -1)

    x, y = risks[:, 1] + risks[:, 2] / 2, risks[:, 2]
    return Regions(
        x,
        y,
        "Risks of the three classes",
        "",
        None if table.varying else decide,
        corners=held.classes,
    )
