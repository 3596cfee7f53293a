"""From format 1 (release 1.0.0) to format 2: the estimators' plain dicts to records."""

from typing import Any

import numpy as np

from skroc._costs.outcome_costs import is_fixed
from skroc._persistence.records import Migrations, Record, State
from skroc._roc.constraints import CONSTRAINT_NAMES
from skroc._roc.curve import tally_of
from skroc._rules.calibration import calibrate
from skroc._validation.arrays import Array

# What that release added to each probability before it took the logarithm.
_PROBABILITY_FLOOR = 1e-3
_MOST_CALIBRATED_ROWS = 1e9


def _aggregator(state: State) -> State:
    """Gather the folds' rows and scores into one held-out record."""
    old = state.pop("_predictions_")
    weights = old["weights"]
    groups = old["groups"]
    rows = []
    scores = []
    for fold_rows, fold_scores in zip(old["rows"], old["scores"], strict=True):
        order = np.argsort(fold_rows, kind="stable")
        if weights is not None:
            order = order[weights[fold_rows[order]] > 0]
        if len(order):
            rows.append(fold_rows[order])
            scores.append(fold_scores[order])

    tested = np.concatenate(rows)
    held_out = Record(
        "HeldOut",
        classes=state["classes_"].tolist(),
        positive=old["positive"],
        n_rows=len(old["codes"]),
        fold=np.repeat(np.arange(len(rows)), list(map(len, rows))),
        rows=tested,
        codes=old["codes"][tested],
        scores=np.concatenate(scores),
        weights=None if weights is None else weights[tested],
        groups=None if groups is None else groups[tested],
    )
    fold_names = list(range(len(old["rows"])))
    return state | {"_held_out_": held_out, "fold_names_": fold_names}


def _classifier(state: State) -> State:
    """Split the old rule into a policy, a calibration and a way to decide."""
    rule = state.pop("_rule_")
    policy = _policy(state, rule)
    evidence = _evidence(state, rule["positive"])
    is_flagging = rule["positive"] is not None

    risks: Record | None = _risks(state, rule)
    decision = Record(
        "LeastCost", risks=risks, prevalence=rule["prevalence"], flags=is_flagging
    )
    if is_flagging and not policy["table"]["varying"]:
        # The point is that of the fit, even if `threshold_` was assigned afterwards.
        point = state["operating_point_"]
        tuned = state["threshold_"] if point is None else point.threshold
        actions = [1 - rule["positive"], rule["positive"]]
        decision = Record("ScoreCuts", thresholds=[float(tuned)], actions=actions)
        if state["method_"] != "bayes":
            risks = None if evidence is None else evidence["risks"]

    extremes = None if evidence is None else evidence["extremes"]
    names = state.get("feature_names_in_")
    fitted = Record(
        "Fitted",
        policy=policy,
        kind=decision,
        notes=[],
        risks=risks,
        response_method=state["response_method_"],
        is_float32=extremes is not None and extremes.dtype == np.float32,
        columns=None if names is None else list(names),
    )
    return state | {"_fitted_": fitted, "_evidence_": evidence, "_held_out_": None}


def _policy(state: State, rule: State) -> Record:
    given = rule["constraints"]
    limits = {n: float(given[n]) for n in CONSTRAINT_NAMES if given.get(n) is not None}
    level = given.get("confidence_level")
    return Record(
        "Policy",
        classes=state["classes_"].tolist(),
        positive=rule["positive"],
        pos_label=rule["pos_label"],
        table=_cost_table(state, rule),
        method=state["method_"],
        prevalence=rule["prevalence"],
        constraints=Record("Constraints", limits=limits, confidence_level=level),
    )


def _cost_table(state: State, rule: State) -> Record:
    classes = state["classes_"].tolist()
    positive = rule["positive"]
    if positive is None:
        return Record("CostTable", actions=classes, fixed=rule["matrix"], varying={})

    negative = 1 - positive
    cells = {
        "fp_cost": (negative, positive),
        "fn_cost": (positive, negative),
        "tp_cost": (positive, positive),
        "tn_cost": (negative, negative),
    }
    fixed = np.zeros((2, 2))
    varying = {}
    for name, source in (rule["costs"] | dict.fromkeys(state["array_costs_"])).items():
        if is_fixed(source):
            fixed[cells[name]] = source
        else:
            varying[cells[name]] = name, source
    return Record("CostTable", actions=classes, fixed=fixed, varying=varying)


def _evidence(state: State, positive: int | None) -> Record | None:
    """Calibrate the held-out curve, which that release did only when it had to."""
    if state["_evidence_"] is None:
        return None
    evidence = Record("Evidence", **state["_evidence_"], risks=None, extremes=None)
    curve = evidence.pop("curve")
    class_calibration = evidence.pop("class_calibration")
    if curve is not None:
        tally = tally_of(curve)
        n_rows = min(evidence["n_effective"], _MOST_CALIBRATED_ROWS)
        evidence["risks"] = Record(
            "Risks",
            kind="curve",
            parameters=calibrate(tally.scaled(n_rows, tally.total)),
            positive=positive,
            base_rate=curve.prevalence,
        )
        evidence["extremes"] = tally.scores[[-1, 0]]
        evidence["tally"] = Record(
            "Tally",
            scores=tally.scores,
            ceilings=tally.ceilings,
            negatives=tally.negatives,
            positives=tally.positives,
        )
    elif class_calibration is not None:
        evidence["risks"] = _softmax_risks(state, class_calibration)
    return evidence


def _risks(state: State, rule: State) -> Record:
    """Return the calibration that the stored rule decided by."""
    calibration: Any = rule["calibration"]
    if calibration is not None and rule["positive"] is None:
        return _softmax_risks(state, calibration)
    return Record(
        "Risks",
        kind="as_given" if calibration is None else "curve",
        parameters=None if calibration is None else np.array(calibration),
        positive=rule["positive"],
        base_rate=rule["base_rate"],
    )


def _softmax_risks(state: State, slope_and_offsets: Array) -> Record:
    """Write the one softmax fit as a mixture of one."""
    floor = _PROBABILITY_FLOOR if state["response_method_"] == "predict_proba" else 0
    mixture = np.r_[1, floor, slope_and_offsets][None]
    return Record("Risks", kind="softmax", parameters=mixture, positive=None)


MIGRATIONS: Migrations = {"aggregator": _aggregator, "classifier": _classifier}
