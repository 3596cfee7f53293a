"""Refusing a policy whose promise the evidence cannot keep."""

import math

from .._inputs._arrays import require_counts
from .._inputs._options import refuse_together
from ._evidence import Evidence
from ._policy import Policy


def refuse_unkept_limits(policy: Policy, evidence: Evidence) -> None:
    """Refuse limits and guarantees that would fail more often than they say."""
    limits = set(policy.constraints.limits)
    if evidence.recent is not None:  # where caps are priced on the ensemble itself
        limits.discard("max_positive_rate")
    if evidence.is_coarse and limits:
        raise refuse_together(
            "refit='ensemble'",
            "a limit on this model",
            "the limit is checked on single fold models, whose scores tie or saturate, "
            "and their mean falls between those scores. Use refit=True, or a model "
            "with finer scores",
        )
    if policy.constraints.confidence_level is None:
        return
    if evidence.is_sampled:
        raise refuse_together(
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
        raise refuse_together(
            "confidence_level",
            "min_accuracy at a prevalence",
            "a floor can be guaranteed only on rows that count alike. Leave one out, "
            "or use min_precision and min_npv",
        )


def refuse_other_base_rate(policy: Policy, evidence: Evidence) -> None:
    """Refuse to restate probabilities that plainly belong to another class balance."""
    if policy.method != "bayes" or policy.prevalence is None:
        return
    base_rate = evidence.trained_prevalence
    if evidence.mean_score is None or base_rate is None:
        return
    mean, n_rows = evidence.mean_score
    std_error = math.sqrt(base_rate * (1 - base_rate) / n_rows)
    if abs(mean - base_rate) > 4 * std_error + min(base_rate, 1 - base_rate) / 4:
        raise ValueError(
            "method='bayes' moves the model's probabilities from y's prevalence, "
            f"{base_rate:.3g}, to prevalence={policy.prevalence:g}. But they average "
            f"{mean:.3g}, so the model was made for another class balance. Use "
            "method='calibrated'."
        )
