"""The other policies that a report sets beside a model's."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.check_decisions import decision_column, is_one_label, read_baseline
from skroc._costs.cost_table import refuse_unpriced_abstention
from skroc._costs.predictions import Predictions
from skroc._cv.response import last_step
from skroc._rules.public_rule import Rule
from skroc._rules.snapshot import ClassifierSnapshot, snapshot_of
from skroc._validation.arrays import Array, Rows
from skroc._validation.labels import encode_labels
from skroc._validation.messages import listed
from skroc._validation.options import conflict_error


def named_baselines(
    baseline: object, taken: Collection[Hashable]
) -> dict[Hashable, Any]:
    """Return the baselines by name, none of which may be `taken` by a model."""
    if baseline is None:
        return {}
    named = dict(baseline) if isinstance(baseline, Mapping) else {"baseline": baseline}
    for name in named:
        if name is None or name in taken:
            raise conflict_error(
                f"A baseline named {name!r}", "a model of that name", "rename one"
            )
    return named


def is_model(baseline: object) -> bool:
    """Tell a fitted model from decisions."""
    return hasattr(baseline, "fit") and hasattr(baseline, "predict")


def decisions_on(
    baseline: Any, actions: list[Any], X: object, costs: Mapping[str, ArrayLike]
) -> object:
    """Return a baseline's label or decisions for the rows of X."""
    if not is_model(baseline):
        return read_baseline(baseline, actions, X)
    decider = last_step(baseline)
    refuse_unpriced_abstention(decider, actions)
    passed = {}
    fitted = snapshot_of(decider)
    if isinstance(fitted, ClassifierSnapshot):
        wanted = [name for name, _ in fitted.policy.table.varying.values()]
        passed = {name: costs[name] for name in wanted if name in costs}
    model = getattr(baseline, "best_estimator_", baseline)
    return model.predict(X, **passed)


def with_baseline(
    predictions: Predictions, name: Hashable, baseline: object, n_rows: int, rows: Rows
) -> Predictions:
    """Add a label, or a decision for each of the user's `n_rows`, as one more model.

    `rows` are the positions of the predictions' rows among the user's.
    """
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
    column = decision_column(baseline, option, n_rows, may_be_scalar=True)
    known_actions = predictions.costs.actions
    if isinstance(baseline, float) and baseline not in known_actions:
        raise ValueError(
            f"{option}={baseline!r} is none of the labels {listed(known_actions)}. To "
            f"compare with a threshold, pass model.retune(threshold={baseline!r})."
        )
    if not is_one_label(baseline):
        actions = encode_labels(column, known_actions, option)
        return predictions.with_decisions(name, actions[rows])
    action = encode_labels(column[:1], known_actions, option)
    actions = np.repeat(action, predictions.labels.n_rows)
    return predictions.with_decisions(name, actions, is_constant=True)


def refuse_informed_baselines(
    baselines: Mapping[Hashable, object],
    predictions: Predictions,
    classifier: ClassifierSnapshot,
) -> None:
    """Without outcomes, refuse baselines that decide on more than the model's scores.

    The model's risks cannot credit them with what they know, so it would always win.
    """
    actions = dict(zip(predictions.models, predictions.actions, strict=True))
    informed = [
        name
        for name, baseline in baselines.items()
        if not _has_same_scores(baseline, classifier)
        and not _is_by_cuts(actions[name], predictions.scores[0])
    ]
    if informed:
        raise ValueError(
            f"The baselines {listed(informed)} cannot be compared without outcomes. "
            "Such rows are judged by the model's own risks, which miss whatever else "
            "those baselines know, and so favour the model. Wait for the outcomes, or "
            "use a baseline on the same scores, such as a copy from retune."
        )


def _has_same_scores(baseline: object, classifier: ClassifierSnapshot) -> bool:
    """Recognise a retuned copy, or another fit of the same model on the same rows."""
    other = snapshot_of(baseline)
    if not isinstance(other, ClassifierSnapshot):
        return False
    if classifier.held_out is None or other.held_out is None:
        return other.estimator is classifier.estimator
    return np.array_equal(classifier.held_out.scores, other.held_out.scores)


def _is_by_cuts(actions: Array, scores: Array) -> bool:
    """Tell whether each action has a range of the scores to itself."""
    used = np.flatnonzero(np.bincount(actions))
    if len(used) == 1 or scores.ndim > 1:
        return len(used) == 1
    by_action = [scores[actions == action] for action in used]
    ranges = np.array(sorted((part.min(), part.max()) for part in by_action))
    return bool(np.all(ranges[:-1, 1] < ranges[1:, 0]))
