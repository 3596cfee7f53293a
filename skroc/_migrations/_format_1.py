"""The fitted state of the estimators from release 1.0.0, in today's shapes."""

import numpy as np

from .._curve._constraints import Constraints
from .._curve._roc import tally_of
from .._decision._fitted import Fitted
from .._folds._held_out import HeldOut
from .._inputs._arrays import Array
from .._inputs._cost_table import CostTable
from .._inputs._labels import Target
from .._inputs._storing import State
from .._rules._calibration import Risks
from .._rules._choosing import single_cut
from .._rules._evidence import Evidence
from .._rules._kinds import Kind, LeastCost
from .._rules._policy import Policy

# What that release added to each probability before it took the logarithm.
_OLD_FLOOR = 1e-3


def aggregator_from_1(state: State) -> State:
    """Return a state with the same folds, as a held-out record."""
    old = state.pop("_predictions_")
    target = Target(state["classes_"], old["codes"], old["weights"], old["groups"])
    folds = zip(old["rows"], old["scores"], strict=True)
    state["fold_names_"] = list(range(len(old["rows"])))
    return state | {"_held_out_": HeldOut.collect(target, old["positive"], folds)}


def classifier_from_1(state: State) -> State:
    """Return a state that makes the same decisions."""
    rule, old = state.pop("_rule_"), state["_evidence_"]
    classes, positive = state["classes_"].tolist(), rule["positive"]
    if positive is None:
        table = CostTable(classes, rule["matrix"], {})
    else:
        costs = rule["costs"] | dict.fromkeys(state["array_costs_"])
        table = CostTable(classes, np.zeros((2, 2)), {}).replaced(costs, positive)
    limits = Constraints.checked(rule["constraints"])
    policy = Policy(
        classes,
        positive,
        rule["pos_label"],
        table,
        state["method_"],
        rule["prevalence"],
        limits,
    )

    def softmax_risks(parameters: Array) -> Risks:
        floor = _OLD_FLOOR * (state["response_method_"] == "predict_proba")
        return Risks("softmax", np.r_[1, floor, parameters][None], None)

    evidence = None
    if old is not None:
        curve, calibration = old.pop("curve"), old.pop("class_calibration")
        evidence = Evidence(**old)
        if curve is not None:
            evidence = evidence._replace(
                tally=(tally := tally_of(curve)), extremes=tally.scores[[-1, 0]]
            ).calibrated(positive)
        elif calibration is not None:
            evidence = evidence._replace(risks=softmax_risks(calibration))
    risks = Risks("as_given", None, positive, rule["base_rate"])
    if rule["calibration"] is not None and positive is None:
        risks = softmax_risks(rule["calibration"])
    elif rule["calibration"] is not None:
        risks = risks._replace(kind="curve", parameters=np.array(rule["calibration"]))
    kind: Kind = LeastCost(risks, policy.prevalence, policy.is_flagging)
    known: Risks | None = risks
    if policy.has_threshold:
        # The point is that of the fit, even if `threshold_` was assigned afterwards.
        point = state["operating_point_"]
        tuned = state["threshold_"] if point is None else point.threshold
        kind = single_cut(policy, tuned)
        if policy.method != "bayes":
            known = evidence and evidence.risks
    is_float32 = (
        evidence is not None
        and evidence.extremes is not None
        and evidence.extremes.dtype == np.float32
    )
    columns = list(state["feature_names_in_"]) if "feature_names_in_" in state else None
    fitted = Fitted(
        policy, kind, [], known, state["response_method_"], is_float32, columns
    )
    return state | {"_fitted_": fitted, "_evidence_": evidence, "_held_out_": None}
