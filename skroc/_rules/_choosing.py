"""Choosing the rule that serves a policy, on the evidence."""

import math

import numpy as np

from .._inputs._arrays import Array, require_counts
from .._inputs._messages import warn
from ._calibration import Risks
from ._evidence import Evidence
from ._kinds import LeastCost, ScoreCuts
from ._policy import Policy
from ._thresholds import choose_threshold, error_costs


def choose_rule(policy: Policy, evidence: Evidence) -> ScoreCuts | LeastCost:
    """Turn costs and constraints into a threshold, or into calibrated risks."""
    risks = choose_risks(policy, evidence)
    if not policy.has_threshold:
        return LeastCost(risks, policy.prevalence)
    if policy.method == "bayes":
        false_alarm, miss = error_costs(policy, risks)
        return single_cut(
            policy, false_alarm / (false_alarm + miss) if miss else math.inf
        )
    if policy.constraints.confidence_level is not None:
        _check_independence(evidence)
    return single_cut(policy, choose_threshold(policy, evidence))


def single_cut(policy: Policy, threshold: float) -> ScoreCuts:
    """Return the rule that flags the scores from `threshold` upward."""
    assert policy.positive is not None
    return ScoreCuts([float(threshold)], [1 - policy.positive, policy.positive])


def choose_risks(policy: Policy, evidence: Evidence) -> Risks:
    """Return the calibration, or with method='bayes' the model's own probabilities."""
    if policy.method == "bayes":
        _require_probabilities(evidence.response_method)
        if evidence.tally is not None:
            refuse_improper(evidence.tally.scores)
            _check_base_rate(policy.prevalence, evidence)
        return Risks("as_given", None, policy.positive, evidence.trained_prevalence)
    if evidence.risks is None:
        raise ValueError(
            f"method={policy.method!r} needs held-out scores, which a fit with "
            "method='bayes' does not make. Fit again with the new method."
        )
    return evidence.risks


def _require_probabilities(response_method: str) -> None:
    if response_method != "predict_proba":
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


def _check_base_rate(prevalence: float | None, evidence: Evidence) -> None:
    """Warn if the probabilities plainly belong to another class balance than y's."""
    if prevalence is None:
        return
    tally = evidence.as_rows()
    actual = tally.positives.sum() / (tally.negatives + tally.positives).sum()
    mean = np.average(tally.scores, weights=tally.negatives + tally.positives)
    std_error = math.sqrt(actual * (1 - actual) / evidence.n_effective)
    if abs(mean - actual) > 4 * std_error + min(actual, 1 - actual) / 4:
        warn(
            "method='bayes' moves the model's probabilities from y's prevalence, "
            f"{actual:.3g}, to prevalence={prevalence:g}. But they average "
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
