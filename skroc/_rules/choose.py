"""Choosing the rule that serves a policy on the evidence, or refusing to."""

import math

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._rules.abstention import choose_zones
from skroc._rules.budgets import choose_prices, name_of_cap
from skroc._rules.calibration import Calibrator
from skroc._rules.evidence import Evidence
from skroc._rules.knots import with_few_knots
from skroc._rules.policy import Policy
from skroc._rules.rule_types import RISK_RANGE, DecisionRule, LeastCost, ScoreCuts
from skroc._rules.threshold import choose_threshold, threshold_on_recent_rows
from skroc._validation.arrays import apply_sign, require_counts
from skroc._validation.messages import counted
from skroc._validation.options import conflict_error

# Of a risk curve that decides, and so goes into JSON and SQL.
_DECIDING_KNOTS = 16
# Of one that only gives risks, in a model that is to hold no row's score.
_PRIVATE_KNOTS = 24
_NOT_BINDING = "is met without changing the rule"


def choose_rule(
    policy: Policy, evidence: Evidence, held_out: HeldOut | None
) -> tuple[DecisionRule, list[str]]:
    """Return the rule, and for each limit a clause that says whether it was binding."""
    calibrator = choose_calibrator(policy, evidence)
    if policy.threshold is not None:
        return rule_from_threshold(policy, evidence.response_method, evidence.sign), []
    if policy.abstains:
        assert held_out is not None
        return choose_zones(policy, evidence, held_out)
    if not policy.has_threshold:
        return _least_cost_rule(policy, evidence, held_out, calibrator)
    if policy.method == "bayes":
        return _bayes_cut(policy, calibrator), []
    return _tuned_cut(policy, evidence)


def choose_calibrator(
    policy: Policy, evidence: Evidence, *, keeps_rows: bool = True
) -> Calibrator:
    """Return the calibration, or with method='bayes' the model's own probabilities.

    The full curve has its knots at the rows' scores, so it stays only beside the rows.
    """
    if policy.method == "bayes":
        _require_probabilities(evidence)
        base_rate = evidence.trained_prevalence
        return Calibrator("as_given", None, policy.positive, base_rate)
    if evidence.calibrator is None:
        raise ValueError(
            f"method={policy.method!r} needs held-out scores, which a fit with "
            "method='bayes' does not make. Fit again with the new method."
        )
    if evidence.tally is None:  # more classes have no knots
        return evidence.calibrator
    if policy.table.varying and not policy.has_threshold:  # no cuts can stand for it
        return with_few_knots(evidence.calibrator, evidence.tally, _DECIDING_KNOTS)
    if keeps_rows:
        return evidence.calibrator
    return with_few_knots(evidence.calibrator, evidence.tally, _PRIVATE_KNOTS)


def rule_from_threshold(policy: Policy, response_method: str, sign: int) -> ScoreCuts:
    """Return the rule of the user's own threshold."""
    assert policy.threshold is not None
    is_outside = math.isfinite(policy.threshold) and not 0 <= policy.threshold <= 1
    if is_outside and response_method == "predict_proba":
        raise ValueError(
            f"threshold={policy.threshold:g} cuts predict_proba, so it must be from 0 "
            "to 1. Write 30% as 0.3. To cut margins, set "
            "response_method='decision_function'."
        )
    return _single_cut(policy, apply_sign(policy.threshold, sign))


def _bayes_cut(policy: Policy, calibrator: Calibrator) -> ScoreCuts:
    """Cut the probabilities at false_alarm / (false_alarm + miss) (Elkan, 2001)."""
    false_alarm, miss = calibrator.error_costs(policy.costs, policy.prevalence)
    threshold = false_alarm / (false_alarm + miss) if miss else math.inf
    return _single_cut(policy, threshold)


def _tuned_cut(policy: Policy, evidence: Evidence) -> tuple[ScoreCuts, list[str]]:
    limits = policy.constraints.limits
    if evidence.recent and "max_positive_rate" in limits:
        threshold, binding = threshold_on_recent_rows(policy, evidence, evidence.recent)
    else:
        threshold, binding = choose_threshold(policy, evidence)

    notes = []
    for name, limit in limits.items():
        outcome = "decided the threshold" if name in binding else _NOT_BINDING
        if name == "max_positive_rate":
            outcome += _on_recent_rows(evidence)
        notes.append(_limit_clause(policy, name, limit, outcome))
    return _single_cut(policy, threshold), notes


def _single_cut(policy: Policy, threshold: float) -> ScoreCuts:
    """Return the rule that flags the scores from `threshold` upward."""
    assert policy.positive is not None
    return ScoreCuts([float(threshold)], [1 - policy.positive, policy.positive])


def _least_cost_rule(
    policy: Policy, evidence: Evidence, held_out: HeldOut | None, calibrator: Calibrator
) -> tuple[DecisionRule, list[str]]:
    """Return the rule of least expected cost, as cuts on the score where it can be."""
    rule = LeastCost(calibrator, policy.prevalence, flags=policy.is_flagging)
    notes = []
    if policy.caps:
        rows = evidence.recent or held_out
        if rows is None:
            raise ValueError(
                "A cap is kept by a price that is learnt on the held-out rows, which "
                "this model was stored without. Use set_params and fit."
            )
        prices = choose_prices(policy, evidence, rows, rule)
        rule = rule._replace(prices=prices)
        notes = _cap_clauses(policy, evidence, prices)

    if policy.positive is None or policy.table.varying:
        return rule, notes
    dtype = np.float64 if evidence.extremes is None else evidence.extremes.dtype
    return rule.as_cuts(policy.table, dtype), notes


def _cap_clauses(policy: Policy, evidence: Evidence, prices: list[float]) -> list[str]:
    clauses = []
    for action, cap in policy.caps:
        label = policy.table.actions[action]
        price = prices[action]
        if price == 0:
            outcome = _NOT_BINDING
        elif cap == 0:
            outcome = f"rules out {label!r}"
        else:
            outcome = (
                f"decided a shadow price of {price:.4g} for each row given {label!r}"
            )
        outcome += _on_recent_rows(evidence)
        clauses.append(_limit_clause(policy, name_of_cap(policy, action), cap, outcome))
    return clauses


def _limit_clause(policy: Policy, name: str, limit: float, outcome: str) -> str:
    return f"the limit {name}={limit:g}{policy.constraints.confidence_phrase} {outcome}"


def _on_recent_rows(evidence: Evidence) -> str:
    if evidence.recent is None:
        return ""
    return f", on {counted(evidence.recent.n_rows, 'new row')}"


def _require_probabilities(evidence: Evidence) -> None:
    """Refuse to apply Elkan's rule to scores that cannot be probabilities."""
    if evidence.response_method != "predict_proba":
        raise ValueError(
            "method='bayes' needs predict_proba, but the scores come from "
            f"{evidence.response_method}. Use method='calibrated', or another "
            "response_method."
        )
    if evidence.extremes is None:
        return

    least = evidence.extremes.min()
    greatest = evidence.extremes.max()
    low, high = RISK_RANGE
    if least < low or greatest > high:
        raise ValueError(
            "method='bayes' needs probabilities, but predict_proba runs from "
            f"{least:.4g} to {greatest:.4g}. Use method='calibrated'."
        )


def refuse_unreliable_limits(policy: Policy, evidence: Evidence) -> None:
    """Refuse limits and guarantees that would fail more often than they say."""
    limits = set(policy.constraints.limits)
    if evidence.recent is not None:  # where caps are priced on the ensemble itself
        limits.discard("max_positive_rate")
    if evidence.is_coarse and limits:
        raise conflict_error(
            "refit='ensemble'",
            "a limit on this model",
            "the limit is checked on single fold models, whose scores tie or saturate, "
            "and their mean falls between those scores. Use refit=True, or a model "
            "with finer scores",
        )
    if policy.constraints.confidence_level is None:
        return

    if evidence.is_out_of_bag:
        raise conflict_error(
            "confidence_level",
            "cv='oob'",
            "out-of-bag scores are noisier than the model's own, so a limit would fail "
            "more often than stated. Fit with a number of folds",
        )
    if evidence.is_sampled:
        raise conflict_error(
            "confidence_level",
            "sampling weights",
            "a limit can be guaranteed only on rows that count alike. Leave it out, "
            "and read the report's intervals. If only the classes were sampled at "
            "different rates, pass prevalence in place of the weights",
        )
    require_counts(evidence.counts_rows, "confidence_level")
    if evidence.has_groups and evidence.dependence is None:
        raise ValueError(
            "confidence_level needs the sizes of the groups, which this model did not "
            "keep. Use set_params and fit."
        )
    if policy.prevalence is not None and "min_accuracy" in limits:
        raise conflict_error(
            "confidence_level",
            "min_accuracy at a prevalence",
            "a floor can be guaranteed only on rows that count alike. Leave one out, "
            "or use min_precision and min_npv",
        )


def refuse_other_base_rate(policy: Policy, evidence: Evidence) -> None:
    """Refuse to reweight probabilities that plainly belong to another class balance.

    Their mean may miss the base rate by four binomial standard errors, plus a quarter
    of the rarer class's share.
    """
    if policy.method != "bayes" or policy.prevalence is None:
        return
    base_rate = evidence.trained_prevalence
    if evidence.mean_score is None or base_rate is None:
        return

    mean, n_rows = evidence.mean_score
    std_error = math.sqrt(base_rate * (1 - base_rate) / n_rows)
    tolerance = 4 * std_error + min(base_rate, 1 - base_rate) / 4
    if abs(mean - base_rate) > tolerance:
        raise ValueError(
            "method='bayes' moves the model's probabilities from y's prevalence, "
            f"{base_rate:.3g}, to prevalence={policy.prevalence:g}. But they average "
            f"{mean:.3g}, so the model was made for another class balance. Use "
            "method='calibrated'."
        )
