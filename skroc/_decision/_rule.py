"""The fitted rule: made from a policy and evidence, and applied to new scores."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._curve._operating import OperatingPoint
from .._curve._roc import ROCCurve, tally_of
from .._inputs._arrays import Array, require_counts
from .._inputs._costs import Costs, check_costs
from .._inputs._messages import warn
from ._calibration import calibrate, calibrated_risk, class_probabilities
from ._evidence import Evidence
from ._policy import Policy
from ._thresholds import as_rows, at_prevalence, choose_threshold


class Rule(NamedTuple):
    """All that a decision needs. Fitted models store it as a dict of these fields."""

    positive: int | None
    costs: dict[str, Any]
    matrix: Array | None
    base_rate: float | None  # the prevalence at which the risks are right
    prevalence: float | None
    constraints: dict[str, float]  # as the options of ROCCurve.best
    pos_label: Any  # None if the user has neither chosen it nor been warned of it
    threshold: float | None = None
    calibration: Any = None  # None trusts the model's own probabilities

    def cheapest_classes(self, scores: Array, response_method: str) -> Array:
        """Return the class with the least expected cost, for each row."""
        if self.calibration is not None:
            mixture = self.calibration
            if mixture.ndim == 1:  # as release 1.0.0 stored it
                floor = 1e-3 * (response_method == "predict_proba")
                mixture = np.r_[1, floor, mixture][None]
            scores = class_probabilities(scores, mixture)
        return np.argmin(scores @ self.matrix, axis=1)

    def flags(self, scores: Array, costs: Costs) -> Array:
        """Mark the rows for which flagging is expected to cost no more than passing."""
        risk = scores.astype(np.float64)
        if self.calibration is not None:
            risk = calibrated_risk(scores, *self.calibration)
        # No risk is quite certain, so an action that cannot lose always wins.
        risk = risk.clip(1e-300, 1 - 1e-16)
        errors = at_prevalence(costs, self.base_rate, self.prevalence)
        can_pay = (errors.miss > 0) | (errors.false_alarm < 0)
        return can_pay & (risk * errors.miss >= (1 - risk) * errors.false_alarm)

    def operating_point(self, curve: ROCCurve | None) -> OperatingPoint | None:
        """Describe the threshold on the held-out rows."""
        if curve is None or self.threshold is None:
            return None
        return curve.at(
            self.threshold,
            **{n: np.float64(c) for n, c in self.costs.items()},
            prevalence=self.prevalence,
        )


def make_rule(policy: Policy, evidence: Evidence) -> Rule:
    """Turn costs and constraints into a threshold, or into calibrated risks."""
    rule = Rule(
        policy.positive,
        policy.costs,
        policy.matrix,
        evidence.trained_prevalence,
        policy.prevalence,
        policy.constraints.options,
        policy.pos_label,
    )
    require_probabilities(policy, evidence.response_method)
    if policy.method == "bayes":
        if evidence.curve is not None:
            refuse_improper(tally_of(evidence.curve).scores)
        _check_base_rate(rule, evidence)
        return rule._replace(threshold=_elkan(rule)) if policy.has_threshold else rule
    if evidence.class_calibration is not None:
        return rule._replace(calibration=evidence.class_calibration)
    if evidence.curve is None:
        raise ValueError(
            f"method={policy.method!r} needs held-out scores, which a fit with "
            "method='bayes' does not make. Fit again with the new method."
        )
    if policy.per_row:
        tally = as_rows(evidence.curve, evidence.n_effective)
        return rule._replace(
            calibration=calibrate(tally), base_rate=evidence.curve.prevalence
        )
    if policy.constraints.confidence_level is not None:
        _check_independence(evidence)
    threshold = choose_threshold(
        evidence.curve,
        policy.method,
        check_costs(policy.costs, 0),
        policy.prevalence,
        policy.constraints,
        evidence.n_effective,
        evidence.seed,
    )
    return rule._replace(threshold=threshold)


def require_probabilities(policy: Policy, response_method: str) -> None:
    """Refuse to read margins as probabilities."""
    if policy.method == "bayes" and response_method != "predict_proba":
        raise ValueError(
            "method='bayes' needs predict_proba, but the scores come from "
            f"{response_method}. Use method='calibrated', or another response_method."
        )


def refuse_improper(scores: Array) -> None:
    """Refuse to apply Elkan's rule to numbers that cannot be probabilities."""
    if scores.min() < -1e-6 or scores.max() > 1 + 1e-6:  # beyond float32's rounding
        raise ValueError(
            "method='bayes' needs probabilities, but predict_proba runs from "
            f"{scores.min():.4g} to {scores.max():.4g}. Use method='calibrated'."
        )


def _elkan(rule: Rule) -> float:
    costs = check_costs(rule.costs, 0)
    errors = at_prevalence(costs, rule.base_rate, rule.prevalence)
    if errors.miss == 0:
        return math.inf
    return float(errors.false_alarm / (errors.false_alarm + errors.miss))


def _check_base_rate(rule: Rule, evidence: Evidence) -> None:
    """Warn if the probabilities plainly belong to another class balance than y's."""
    if rule.prevalence is None or evidence.curve is None:
        return
    tally, actual = (
        as_rows(evidence.curve, evidence.n_effective),
        evidence.curve.prevalence,
    )
    mean = np.average(tally.scores, weights=tally.negatives + tally.positives)
    std_error = math.sqrt(actual * (1 - actual) / evidence.n_effective)
    if abs(mean - actual) > 4 * std_error + min(actual, 1 - actual) / 4:
        warn(
            "method='bayes' moves the model's probabilities from y's prevalence, "
            f"{actual:.3g}, to prevalence={rule.prevalence:g}. But they average "
            f"{mean:.3g}, so the model was made for another class balance. Use "
            "method='calibrated'."
        )


def _check_independence(evidence: Evidence) -> None:
    require_counts(evidence.counts_rows, "confidence_level")
    if evidence.has_groups:
        warn(
            "confidence_level assumes independent rows, but groups holds several rows "
            "per group, so the constraint may fail more often than stated. For the "
            "guarantee, keep one row per group."
        )
