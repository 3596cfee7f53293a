"""A rule and its limits, as they would be put in a memo."""

from .._inputs._messages import in_a_row
from ._fitted import Decider, fitted_of

_LIMITS = {
    "min_tpr": "at most {rest} of the {label} cases are missed",
    "max_fpr": "at most {share} of the cases that are not {label} are {flagged}",
    "min_precision": "at least {share} of the cases {flagged} are {label}",
    "min_npv": "at most {rest} of the cases ruled out are {label}",
    "min_accuracy": "at least {share} of its decisions are right",
    "max_positive_rate": "at most {share} of the cases are flagged",
}


def rule_in_words(model: Decider) -> str:
    """Return one sentence, with no symbol and no option's name."""
    fitted = fitted_of(model)
    policy, stated = fitted.policy, fitted.stated(model.estimator_)
    label = None if policy.positive is None else policy.classes[policy.positive]
    score = {
        f"P({label})": f"the model's probability of {label!r}",
        "predict_proba": "the model's probabilities",
    }.get(stated.score, stated.score)
    if score.removeprefix("-") in ("decision_function", "predict"):
        score = "the model's score"
    if policy.abstains and not isinstance(policy.table.actions[-1], str):
        table = stated.table._replace(actions=[*policy.classes, "undecided"])
        stated = stated._replace(table=table)
    text = stated._replace(score=score, notes=[], is_spelt_out=True).sentence()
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
        text += f"; the aim is that {in_a_row(aims)}"
    return f"The rule: {text[0].lower()}{text[1:]}."
