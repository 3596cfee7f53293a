"""From format 3 (release 1.2.0) to format 4.

Records get their lasting names. Defaults have changed, so each object is given
parameters that spell out what it did.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from skroc._costs.outcome_costs import DEFAULT_COSTS, is_fixed
from skroc._cv.positive_class import pos_label_of
from skroc._cv.response import score_units
from skroc._persistence.format_3_reports import report_from_3
from skroc._persistence.records import Migrations, Record, State
from skroc._roc.curve import ROCCurve, with_sign
from skroc._roc.operating_point import OperatingPoint
from skroc._rules.policy import LIMIT_PARAMETERS
from skroc._rules.snapshot import FitSetup
from skroc._validation.arrays import apply_sign, rescale_weights
from skroc._validation.labels import has_implied_positive

# Until now a record had the name of its class.
_RECORD_NAMES = {
    "AUC": "auc",
    "AUK": "auk",
    "AveragePrecision": "average precision",
    "Calibration": "calibration section",
    "Column": "estimates of a measure",
    "Constraints": "constraints",
    "CostTable": "cost table",
    "DecisionFigures": "decision section",
    "Dependence": "dependence",
    "Evidence": "evidence",
    "ExpectedFigures": "expected section",
    "Fitted": "fitted rule",
    "FoldRankings": "fold ranking section",
    "Forecast": "forecast",
    "Gini": "gini",
    "Grades": "grade section",
    "HMeasure": "h-measure",
    "HeldOut": "held-out rows",
    "LeastCost": "least cost",
    "NetBenefits": "net benefit section",
    "Note": "method note",
    "Outcomes": "cells",
    "PartialAUC": "partial auc",
    "PartialAUCAbove": "partial auc above",
    "Plane": "decision plane",
    "Policy": "policy",
    "Procedure": "ranking procedure",
    "Regions": "action regions",
    "Resampling": "resampling",
    "RiskCheck": "risk check section",
    "RiskError": "calibration error",
    "Risks": "calibrator",
    "ScoreCuts": "score cuts",
    "ScoreShift": "score shift section",
    "Segments": "segments",
    "SpecificityAtTPR": "specificity at tpr",
    "Stated": "rule definition",
    "TPRAtFPR": "tpr at fpr",
    "Tally": "tally",
    "TestSetRankings": "test set ranking section",
    "Threshold": "threshold section",
    "Units": "units",
    "Zones": "score zones",
}
# The fields that were renamed, by their record's lasting name.
_FIELD_NAMES = {
    "decision plane": {"kind": "decision_rule"},
    "evidence": {"risks": "calibrator", "is_for_another": "differs_from_folds"},
    "expected section": {"kinds": "cells", "error": "calibration_variance"},
    "fitted rule": {"kind": "decision_rule", "risks": "calibrator"},
    "fold ranking section": {"held": "held_out"},
    "forecast": {"spreads": "variance_ratios"},
    "least cost": {"risks": "calibrator"},
    "ranking procedure": {"plan": "resampling"},
    "rule definition": {"kind": "decision_rule"},
    "score shift section": {
        "held_shares": "reference_shares",
        "held_size": "reference_size",
    },
    "score zones": {"looks": "shadings"},
}


def _curve(state: State) -> State:
    """Name the class that was taken as positive, and the direction of a column."""
    classes = state["classes"]
    label = state["pos_label"]
    if label is None and len(classes) == 2:
        label = classes[-1]
    sign = -1 if state.pop("negated_column", None) else 1
    return state | {"pos_label": label, "sign": sign, "counts_rows": True}


def _point(state: State) -> State:
    """Put the threshold in the column's own units."""
    if state.pop("_negated_column", None):
        state["threshold"] = apply_sign(state["threshold"], -1)
        state["greater_is_positive"] = False
    if "prevalence" not in state and state["tp"]:
        # Format 1 did not store it, but the share of true positives tells.
        prevalence = state["precision"] * state["positive_rate"] / state["tpr"]
        n_positive = state["tp"] + state["fn"]
        observed = n_positive / (n_positive + state["fp"] + state["tn"])
        state["prevalence"] = None if np.isclose(prevalence, observed) else prevalence
    return state


def _scorer(state: State) -> State:
    """Name the metric, in place of its function and its factory."""
    metric = state["_name"].removeprefix("make_").removesuffix("_scorer")
    options = state["_kwargs"]
    if metric in ("cost", "savings") and _may_gain(options):
        options = {"fp_cost": 1.0, "fn_cost": 1.0} | options
    return {"_metric": metric, "_kwargs": options, "_requests": state["_requests"]}


def _aggregator(state: State) -> State:
    """Keep the same curves, and the same folds if it is fitted again."""
    state = {"groups": None, "weight_type": None, "random_state": 0} | state
    held_out = state.get("_held_out_")
    model = state["estimator"]
    if model is not None and isinstance(state["cv"], Integral):
        groups = state["groups"] if held_out is None else held_out["groups"]
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        state["cv"] = splitter(state["cv"])  # a number of folds was not shuffled
    if held_out is None:
        return state
    state["_setup_"] = _setup(state, seed=0)
    if held_out["positive"] is None:
        return state

    classes = held_out["classes"]
    if len(classes) == 2 and not _implies_positive_class(model, classes):
        state["pos_label"] = classes[held_out["positive"]]
    if model is not None and score_units(model)[1] < 0:
        state["curves_"] = [with_sign(curve, -1) for curve in state["curves_"]]
        if state["thresholds_"] is not None:
            state["thresholds_"] = apply_sign(state["thresholds_"], -1)
    return state


def _classifier(state: State) -> State:
    """Keep the same decisions, under parameters that say why."""
    state = {"groups": None, "weight_type": None} | state
    if "fp_cost" in state:  # a SelectiveClassifier has no costs
        state = {
            "threshold": None,
            "objective": "cost",
            "max_action_rate": None,
        } | state
        state |= _costs_that_were_not_set(state)
    if isinstance(state["cv"], Integral) and state["cv"] == 5:
        state["cv"] = None
    if "_fitted_" not in state:
        return state

    state["_summary_"] = None
    sign = score_units(state["estimator_"])[1]
    _name_the_positive_class(state)
    _undo_negated_thresholds(state, sign)
    if state["_evidence_"] is not None:
        _complete_evidence(state["_evidence_"], sign)
    seed = 0 if state["_evidence_"] is None else state["_evidence_"]["seed"]
    state["_setup_"] = _setup(state, seed)
    threshold = state.pop("threshold_", None)
    if threshold is not None and [threshold] != state["_fitted_"]["kind"].get(
        "thresholds"
    ):
        _adopt_assigned_threshold(state, float(threshold), sign)
    return state


def _setup(state: State, seed: int) -> Record:
    """Take the parameters as those of the fit, which was not noted then."""
    held_out = state["_held_out_"]
    has_groups = held_out is not None and held_out["groups"] is not None
    setup = FitSetup.of(state["estimator"], state["cv"], has_groups, seed)
    return Record("fit setup", **setup._asdict())


def _implies_positive_class(model: object, classes: list[Any]) -> bool:
    """Tell whether a new fit would take the greater label without being told."""
    return has_implied_positive(classes) and pos_label_of(model, classes) is None


def _name_the_positive_class(state: State) -> None:
    policy = state["_fitted_"]["policy"]
    if policy["positive"] is None:
        return
    policy["pos_label"] = policy["classes"][policy["positive"]]
    if not _implies_positive_class(state["estimator"], policy["classes"]):
        state["pos_label"] = policy["pos_label"]


def _undo_negated_thresholds(state: State, sign: int) -> None:
    """Format 2 did not mark the curve and the point of a column that was negated."""
    if state["curve_"] is not None:
        state["curve_"] = with_sign(state["curve_"], sign)
    point = state.get("operating_point_")
    if point is not None and sign < 0 and point.greater_is_positive:
        state["operating_point_"] = replace(
            point,
            threshold=apply_sign(point.threshold, sign),
            greater_is_positive=False,
        )


def _complete_evidence(evidence: Record, sign: int) -> None:
    """Add what `retune` now asks of the held-out rows."""
    evidence["sign"] = sign
    tally = evidence.get("tally")
    if tally is not None and evidence["response_method"] == "predict_proba":
        weights = rescale_weights(tally["negatives"] + tally["positives"])
        mean = float(np.average(tally["scores"], weights=weights))
        evidence["mean_score"] = mean, evidence["n_effective"]


def _adopt_assigned_threshold(state: State, cut: float, sign: int) -> None:
    """Make it the parameter `threshold`, in place of the limits that it overrode."""
    fitted = state["_fitted_"]
    policy = fitted["policy"]
    positive = fitted["policy"]["positive"]
    threshold = apply_sign(cut, sign)
    if state["curve_"] is None or policy["table"]["varying"]:
        state["operating_point_"] = None
    else:
        state["operating_point_"] = _point_at(state["curve_"], threshold, policy)

    if fitted["response_method"] == "predict_proba" and not 0 <= threshold <= 1:
        threshold = math.copysign(math.inf, threshold)  # which flags the same rows
    no_limits = Record("Constraints", limits={}, confidence_level=None)
    policy |= {"threshold": threshold, "constraints": no_limits, "caps": ()}
    cuts = Record("ScoreCuts", thresholds=[cut], actions=[1 - positive, positive])
    fitted |= {"kind": cuts, "notes": [], "no_guarantee": None}
    state |= dict.fromkeys(LIMIT_PARAMETERS)
    state["threshold"] = threshold


def _point_at(curve: ROCCurve, threshold: float, policy: Record) -> OperatingPoint:
    costs = policy["table"]["fixed"]
    positive = policy["positive"]
    negative = 1 - policy["positive"]
    return curve.at(
        threshold,
        fp_cost=costs[negative, positive],
        fn_cost=costs[positive, negative],
        tp_cost=costs[positive, positive],
        tn_cost=costs[negative, negative],
        prevalence=policy["prevalence"],
    )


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


def _held_out(record: Record) -> None:
    """Forget the amounts of a function that had been passed to `retune`."""
    checksums = record.pop("checksums", ())
    sources = record.get("sources", ())
    unknown = [
        source
        for (_, source), checksum in zip(sources, checksums, strict=False)
        if checksum == "unknown" and callable(source)
    ]
    if unknown and record["costs"] is not None:
        kept = [k for k, (_, source) in enumerate(sources) if source not in unknown]
        record["costs"] = record["costs"][:, kept]
        record["sources"] = tuple(sources[k] for k in kept)


def _rule_definition(record: Record) -> None:
    record.pop("is_spelt_out", None)


def _zones(record: Record) -> None:
    """Write the cuts out. Which zone held a cut itself was not stored."""
    cuts = [f"{cut + 0.0:.6g}" for cut in record["cuts"]]
    between = [f"{low} to {high}" for low, high in pairwise(cuts)]
    record["cut_labels"] = cuts
    record["spans"] = [f"under {cuts[0]}", *between, f"over {cuts[-1]}"] if cuts else []


# What changes the fields of a record, in place, by its old name.
_FIELD_CHANGES: dict[str, Callable[[Record], None]] = {
    "HeldOut": _held_out,
    "Stated": _rule_definition,
    "Zones": _zones,
}


def _upgrade_records(value: object, upgraded: dict[int, Record]) -> None:
    """Give each record within a value its new name and its new fields."""
    if type(value) is list:
        for item in value:
            _upgrade_records(item, upgraded)
    if not isinstance(value, dict) or id(value) in upgraded:
        return
    if isinstance(value, Record):
        upgraded[id(value)] = value
        if value.name in _FIELD_CHANGES:
            _FIELD_CHANGES[value.name](value)
        value.name = _RECORD_NAMES.get(value.name, value.name)
        for old, new in _FIELD_NAMES.get(value.name, {}).items():
            if old in value:
                value[new] = value.pop(old)
    for part in value.values():
        _upgrade_records(part, upgraded)


def _migrate(change: Callable[[State], State], state: State) -> State:
    state = change(state)
    _upgrade_records(state, {})
    return state


_STATE_CHANGES: Migrations = {
    "aggregator": _aggregator,
    "classifier": _classifier,
    "curve": _curve,
    "point": _point,
    "report": report_from_3,
    "rule": dict,
    "scorer": _scorer,
}
MIGRATIONS: Migrations = {
    kind: partial(_migrate, change) for kind, change in _STATE_CHANGES.items()
}
