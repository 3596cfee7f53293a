"""The other policies that a report sets beside a model's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skroc._costs.cost_table import refuse_unpriced_abstention
from skroc._costs.pricing import Decisions, decision_column, is_one_label, read_baseline
from skroc._cv.response import last_step
from skroc._rules.fitted import fitted_of
from skroc._rules.rule import Rule
from skroc._validation.arrays import Rows
from skroc._validation.labels import encode_labels
from skroc._validation.options import refuse_together


def named_baselines(baseline: Any, taken: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the baselines by name, none of which may be `taken` by a model."""
    if baseline is None:
        return {}
    named = dict(baseline) if isinstance(baseline, Mapping) else {"baseline": baseline}
    for name in named:
        if name is None or name in taken:
            raise refuse_together(
                f"A baseline named {name!r}", "a model of that name", "rename one"
            )
    return named


def is_model(baseline: Any) -> bool:
    """Tell a fitted model from decisions."""
    return hasattr(baseline, "fit") and hasattr(baseline, "predict")


def decisions_on(
    baseline: Any, actions: list[Any], X: Any, costs: dict[str, Any]
) -> Any:
    """Return a baseline's label or decisions for the rows of X."""
    if not is_model(baseline):
        return read_baseline(baseline, actions, X)
    refuse_unpriced_abstention(last_step(baseline), actions)
    wanted = []
    if hasattr(step := last_step(baseline), "rule_"):
        wanted = [name for name, _ in fitted_of(step).policy.table.varying.values()]
    model = getattr(baseline, "best_estimator_", baseline)
    return model.predict(X, **{name: costs[name] for name in wanted if name in costs})


def with_baseline(
    rows: Decisions, name: Any, baseline: Any, n_rows: int, places: Rows
) -> Decisions:
    """Add a label, or a decision for each of the user's `n_rows`, as one more rule."""
    option = "baseline" if name == "baseline" else f"baseline[{name!r}]"
    if isinstance(baseline, Rule):
        raise ValueError(
            f"{option} is a Rule, which has no scores. Pass its model, or what its "
            "decide returns."
        )
    if callable(baseline):
        raise ValueError(
            f"{option} is a function, but there is no X here. Pass its decisions."
        )
    column = decision_column(baseline, option, n_rows, may_repeat=True)
    if is_one_label(baseline):
        code = encode_labels(column[:1], rows.table.actions, option)
        codes = np.repeat(code, len(rows.codes))
        rows = rows._replace(constants=[*rows.constants, name])
    else:
        codes = encode_labels(column, rows.table.actions, option)[places]
    return rows._replace(actions=rows.actions | {name: codes})


def describe_pricing(baselines: Mapping[Any, Any], model: Any) -> list[str]:
    """Say whose costs count, where a baseline may have its own."""
    if len(baselines) < 2 and not any(map(is_model, baselines.values())):
        return []
    return [f"All are priced at the costs of {model!r}, whatever their own."]
