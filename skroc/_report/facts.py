"""The sentences above a report's table: which rule, rows, costs and segments."""

from typing import Any

import numpy as np

from skroc._costs.pricing import Decisions
from skroc._render.tables import number
from skroc._report.predictions import Predictions
from skroc._rules.fitted import Decider, fitted_of
from skroc._stats.design import Design
from skroc._validation.arrays import rescale_weights, weights_or_ones
from skroc._validation.messages import counted, join_words

_MOST_LISTED = 12
_MOST_COSTS = 16
_OUTCOMES = {
    "fp_cost": "a false alarm",
    "fn_cost": "a miss",
    "tp_cost": "a right flag",
    "tn_cost": "a right pass",
}

_LIMITS = {
    "min_tpr": "at most {rest} of the {label} cases are missed",
    "max_fpr": "at most {share} of the cases that are not {label} are {flagged}",
    "min_precision": "at least {share} of the cases {flagged} are {label}",
    "min_npv": "at most {rest} of the cases ruled out are {label}",
    "min_accuracy": "at least {share} of its decisions are right",
    "max_positive_rate": "at most {share} of the cases are flagged",
}


def describe_rows(design: Design, predictions: Predictions) -> str:
    """Count the observed rows. What sampling weights make of them is said apart."""
    counts, rows = design.counts, predictions.decisions
    text = counted(round(counts.sum()))
    if design.groups is not None:
        text += f" in {counted(design.units.number(), 'independent group')}"
    if not (is_known := predictions.codes >= 0).all():
        n_known = f"{counts @ is_known:,.0f}" if is_known.any() else "none"
        text += f"; {n_known} with an outcome."
        if rows is not None and rows.positive is not None and rows.is_positive_known:
            text += f" The positive class is {rows.classes[rows.positive]!r}."
    elif predictions.positive is not None:
        n_positive = np.bincount(predictions.codes, counts, 2)[predictions.positive]
        text += f"; {n_positive:,.0f} of "
        if rows is None:
            text += "them positive."
        elif not rows.is_positive_known:
            text += f"the class {rows.classes[predictions.positive]!r}."
        else:
            text += f"the positive class, {rows.classes[predictions.positive]!r}."
    elif rows is None:
        text += (
            f"; {len(np.unique(predictions.codes))} classes, "
            f"{predictions.multi_class} with a {predictions.average} average."
        )
    else:
        text += f"; {len(rows.classes)} classes."
    if design.is_sampled:
        weights = counts * design.weights
        relative = design.weights / design.weights.max()
        worth = (counts @ relative) ** 2 / (counts @ relative**2)
        text += (
            " All figures and counts use their sampling weights, which total "
            f"{weights.sum():,.6g} and are worth {worth:,.0f} unweighted rows."
        )
    if design.prevalence is not None:
        text += f" Restated at a prevalence of {design.prevalence:g}."
    return text


def describe_costs(rows: Decisions, is_flagging: bool) -> list[str]:
    """State the costs, unless they only count errors or are too many."""
    table = rows.table
    if not rows.is_priced or table.counts_errors or table.fixed.size > _MOST_COSTS:
        return []
    if is_flagging and rows.positive is not None:
        sides = dict.fromkeys(["fp_cost", "tn_cost"], 1 - rows.positive)
        sides |= dict.fromkeys(["fn_cost", "tp_cost"], rows.positive)
        named = [
            f"{_OUTCOMES[name]} costs {_amount(cost, rows, sides[name])}"
            for name, cost in table.four(rows.positive)._asdict().items()
            if np.any(cost)
        ]
        return [f"{join_words(named).capitalize()}."] if named else []
    sentences = []
    for code, label in enumerate(rows.classes):
        costs = [
            table.varying[code, k][1] if (code, k) in table.varying else fixed
            for k, fixed in enumerate(table.fixed[code])
        ]
        named = [
            f"{action!r} costs {_amount(cost, rows, code)}"
            for action, cost in zip(table.actions, costs, strict=True)
        ]
        sentences.append(f"If the truth is {label!r}, {join_words(named)}.")
    return sentences


def _amount(cost: Any, rows: Decisions, code: int) -> str:
    """Write a cost. One that varies has its mean in the class that would pay it."""
    if np.ndim(cost):
        weights = weights_or_ones(rescale_weights(rows.weights), len(rows.codes))
        if (own := rows.codes == code).any() and rows.codes.min() >= 0:
            weights = weights * own
        mean = np.average(cost, weights=weights)
        return f"an amount that varies ({number(mean)} on average)"
    return f"{cost:,.10g}"


def describe_segments(design: Design) -> list[str]:
    """List the segments with their rows, if they are few."""
    if design.segments is None:
        return []
    sentences = []
    if len(design.names) <= _MOST_LISTED:
        sizes = zip(design.names, design.segments.totals(design.counts), strict=True)
        named = ", ".join(f"{name} ({size:,.0f})" for name, size in sizes)
        sentences.append(f"Segments: {named}.")
    if design.segments.are_groups:
        sentences.append(
            "Each segment lies within one group, so its limits are for that group "
            "alone, and take its rows as independent."
        )
    return sentences


def rule_in_words(model: Decider) -> str:
    """Return one sentence, with no symbol and no option's name."""
    fitted = fitted_of(model)
    policy, definition = fitted.policy, fitted.definition(model.estimator_)
    label = None if policy.positive is None else policy.classes[policy.positive]
    score = {
        f"P({label})": f"the model's probability of {label!r}",
        "predict_proba": "the model's probabilities",
    }.get(definition.score, definition.score)
    if score.removeprefix("-") in ("decision_function", "predict"):
        score = "the model's score"
    if policy.abstains and not isinstance(policy.table.actions[-1], str):
        table = definition.table._replace(actions=[*policy.classes, "undecided"])
        definition = definition._replace(table=table)
    text = definition._replace(score=score, notes=[], is_spelt_out=True).sentence()
    aims = [
        f"at most {100 * cap:g}% of the cases get {policy.table.actions[action]!r}"
        for action, cap in policy.caps
    ] or [
        _LIMITS[name].format(
            share=f"{100 * limit:g}%",
            rest=f"{100 - 100 * limit:g}%",
            label=repr(label),
            flagged="ruled in" if policy.abstains else "flagged",
        )
        for name, limit in policy.constraints.limits.items()
    ]
    if aims:
        text += f"; the aim is that {join_words(aims)}"
    return f"The rule: {text[0].lower()}{text[1:]}."
