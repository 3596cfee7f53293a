"""What releases up to 1.2.0 stored, under the defaults that they had."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from .._curve._constraints import Constraints
from .._curve._roc import with_sign
from .._decision._fitted import Fitted, held_out_point
from .._folds._held_out import HeldOut
from .._folds._nested import pos_label_of
from .._folds._response import score_units
from .._inputs._arrays import in_units
from .._inputs._costs import DEFAULT_COSTS, is_fixed
from .._inputs._positive import is_implied
from .._inputs._storing import SHAPES, State, unpack
from .._rules._choosing import single_cut
from .._rules._evidence import Evidence
from .._rules._policy import LIMIT_PARAMETERS

_COST_SCORERS = ("make_cost_scorer", "make_savings_scorer")


def curve_from_3(state: State) -> State:
    """Return a state in the column's own units, which names the class that it took."""
    classes, label = state["classes"], state["pos_label"]
    if label is None and len(classes) == 2:
        label = classes[-1]
    sign = -1 if state.get("negated_column") else 1
    return state | {"pos_label": label, "sign": sign, "counts_rows": True}


def point_from_3(state: State) -> State:
    """Return a state in the column's own units. Points do not note their format."""
    state = dict(state)
    if state.pop("_negated_column", None):
        state["threshold"] = in_units(state["threshold"], -1)
        state["greater_is_positive"] = False
    if "prevalence" not in state and state["tp"]:
        # Format 1 did not store it, but the restated share of true positives tells.
        restated = state["precision"] * state["positive_rate"] / state["tpr"]
        n_positive, n_negative = state["tp"] + state["fn"], state["fp"] + state["tn"]
        own = n_positive / (n_positive + n_negative)
        state["prevalence"] = None if np.isclose(restated, own) else restated
    return state


def report_from_3(state: State) -> State:
    """Return a state with the same figures."""
    return _unpacked(state)


def scorer_from_3(state: State) -> State:
    """Return a state that gives the same scores."""
    state = _unpacked(state)
    if "_score_func" in state:  # format 1, which scorers did not note
        state["_metric"] = state.pop("_score_func")
    options = state["_kwargs"]
    if state["_name"] in _COST_SCORERS and _may_gain(options):
        state["_kwargs"] = {"fp_cost": 1.0, "fn_cost": 1.0} | options
    return state


def aggregator_from_3(state: State) -> State:
    """Return a state with the same curves, and the same folds if it is fitted again."""
    state = _unpacked(state)
    held, model = state.get("_held_out_"), state["estimator"]
    if model is not None and isinstance(state["cv"], Integral):
        has_groups = state.get("groups") if held is None else held.groups
        splitter = StratifiedKFold if has_groups is None else StratifiedGroupKFold
        state["cv"] = splitter(state["cv"])  # a number of folds was not shuffled
    if held is None or len(held.classes) > 2:
        return state
    if not is_implied(held.classes) or pos_label_of(model, held.classes) is not None:
        state["pos_label"] = held.classes[held.positive]
    if model is not None and score_units(model)[1] < 0:
        state["curves_"] = [with_sign(curve, -1) for curve in state["curves_"]]
        if state["thresholds_"] is not None:
            state["thresholds_"] = in_units(state["thresholds_"], -1)
    return state


def classifier_from_3(state: State) -> State:
    """Return a state that makes the same decisions, and whose parameters say why."""
    state = _unpacked(state)
    if "fp_cost" in state:  # a SelectiveClassifier has no costs
        state.setdefault("objective", "cost")
        state |= _costs_that_were_not_set(state)
    if isinstance(state["cv"], Integral) and state["cv"] == 5:
        state["cv"] = None
    if "_fitted_" not in state:
        return state
    sign = score_units(state["estimator_"])[1]
    state |= _class_that_was_taken(
        state["_fitted_"], state["estimator"]
    ) | _in_own_units(state, sign)
    if state["_evidence_"] is not None:
        state["_evidence_"] = _completed(state["_evidence_"], sign)
    threshold = state.pop("threshold_", None)
    if threshold not in (None, state["_fitted_"].threshold):
        state |= _threshold_that_was_assigned(state, float(threshold), sign)
    return state


def _completed(evidence: Evidence, sign: int) -> Evidence:
    """Add what `retune` now asks of the held-out rows."""
    evidence = evidence._replace(sign=sign)
    if evidence.tally is not None and evidence.response_method == "predict_proba":
        weights = evidence.tally.steps.sum(axis=0)
        mean = float(np.average(evidence.tally.scores, weights=weights))
        evidence = evidence._replace(mean_score=(mean, evidence.n_effective))
    return evidence


def _class_that_was_taken(fitted: Fitted, model: Any) -> State:
    policy = fitted.policy
    if policy.positive is None:
        return {}
    label = policy.classes[policy.positive]
    state = {"_fitted_": fitted._replace(policy=policy._replace(pos_label=label))}
    is_plain = (
        is_implied(policy.classes) and pos_label_of(model, policy.classes) is None
    )
    return state if is_plain else state | {"pos_label": label}


def _in_own_units(state: State, sign: int) -> State:
    """Format 2 did not mark a curve or a point whose thresholds were negated."""
    found, point = {}, state.get("operating_point_")
    if state["curve_"] is not None:
        found["curve_"] = with_sign(state["curve_"], sign)
    if point is not None and sign < 0 and point.greater_is_positive:
        own = in_units(point.threshold, sign)
        point = replace(point, threshold=own, greater_is_positive=False)
        found["operating_point_"] = point
    return found


def _threshold_that_was_assigned(state: State, threshold: float, sign: int) -> State:
    """Make it the parameter `threshold`, in place of the limits that it overrode."""
    fitted, evidence, own = (
        state["_fitted_"],
        state["_evidence_"],
        in_units(threshold, sign),
    )
    if fitted.response_method == "predict_proba" and not 0 <= own <= 1:
        own = math.copysign(math.inf, own)  # which flags the same rows
    policy = fitted.policy._replace(
        threshold=own, constraints=Constraints({}, None), caps=()
    )
    kind = single_cut(policy, threshold)
    fitted = fitted._replace(policy=policy, kind=kind, notes=[], no_guarantee=None)
    return dict.fromkeys(LIMIT_PARAMETERS) | {
        "threshold": own,
        "_fitted_": fitted,
        "operating_point_": evidence and held_out_point(fitted, evidence),
    }


def _costs_that_were_not_set(state: State) -> dict[str, None]:
    """Write a default cost as None, unless a gain needs it spelt out."""
    arrays = dict.fromkeys(state.get("array_costs_", ()), "an array")
    kept = {"fp_cost", "fn_cost"} - set(arrays) if _may_gain(state | arrays) else ()
    return {
        name: None
        for name, default in DEFAULT_COSTS.items()
        if name not in kept and is_fixed(state[name]) and state[name] == default
    }


def _may_gain(costs: Mapping[str, Any]) -> bool:
    right_answers = (costs.get(name, 0) for name in ("tp_cost", "tn_cost"))
    return any(not is_fixed(cost) or cost < 0 for cost in right_answers)


def _unpacked(state: State) -> State:
    shapes = SHAPES | {"HeldOut": _held_out}
    return {name: unpack(value, shapes) for name, value in state.items()}


def _held_out(checksums: tuple[str | None, ...] = (), **fields: Any) -> HeldOut:
    """Forget the amounts of a function that had been passed to `retune`."""
    held = HeldOut(**fields)
    pairs = zip(held.sources, checksums, strict=False)
    return held.without_amounts_of(s for (_, s), own in pairs if own == "unknown")
