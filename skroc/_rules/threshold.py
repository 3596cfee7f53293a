"""Choosing one threshold on a held-out ROC curve, and its confidence interval.

Cuts are numbered from the top: cut k flags the rows with the k highest distinct scores.
"""

import math
from dataclasses import replace

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import Cuts, best_cut
from skroc._rules.evidence import Evidence, design_effect_of_rates
from skroc._rules.policy import Policy
from skroc._rules.smoothing import Smoother, bootstrap_best_cuts
from skroc._stats.cross_validated import held_out_units
from skroc._stats.method_notes import LIMITS, note
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array

_N_INTERVAL_DRAWS = 1000


def choose_threshold(policy: Policy, evidence: Evidence) -> tuple[float, list[str]]:
    """Return the best threshold within the limits, and the limits that bind."""
    assert evidence.tally is not None
    tally = evidence.tally
    constraints = policy.constraints
    cuts = tally.cuts(policy.prevalence)
    effective_cuts = evidence.cuts_for_limits(tally, policy.prevalence, constraints)
    allowed = constraints.allowed(effective_cuts)

    if policy.method == "empirical":
        unconstrained = best_cut(policy.objective, cuts, policy.costs)
        chosen = best_cut(policy.objective, cuts, policy.costs, allowed)
    else:
        unconstrained, chosen = Smoother(policy, evidence).choose(allowed)
    binding = _binding_limits(constraints, effective_cuts, chosen, unconstrained)

    # For the very model that was scored, a guarantee holds right up to the order
    # statistic, so the threshold need not stop midway.
    is_exact = (
        constraints.confidence_level is not None and not evidence.differs_from_folds
    )
    if is_exact and chosen != unconstrained and policy.method != "empirical":
        return _at_order_statistic(evidence, chosen, unconstrained), binding
    return between_scores(tally.scores, chosen), binding


def _binding_limits(
    constraints: Constraints, cuts: Cuts, chosen: int, unconstrained: int
) -> list[str]:
    """Name the limits that forbid the next cut towards the unconstrained optimum.

    If none does, name those that forbid the optimum itself.
    """
    next_cut = chosen + np.sign(unconstrained - chosen)
    meets = constraints.meets(cuts.take([next_cut, unconstrained]))
    fail_at_next = [name for name, is_met in meets.items() if not is_met[0]]
    fail_at_optimum = [name for name, is_met in meets.items() if not is_met[1]]
    return fail_at_next or fail_at_optimum


def _at_order_statistic(evidence: Evidence, chosen: int, unconstrained: int) -> float:
    """Return the threshold of the chosen cut that is nearest the unconstrained one."""
    tally = evidence.effective_tally()
    scores = tally.scores
    is_optimum_above = chosen > unconstrained
    edge = chosen - 1 if is_optimum_above else chosen
    if round(tally.negatives[edge] + tally.positives[edge]) > 1:
        # Rounding could carry this whole block of ties across the threshold.
        return between_scores(scores, chosen)
    if is_optimum_above:
        return float(scores[edge])
    return float(np.nextafter(scores[edge], scores.dtype.type(np.inf)))


def note_order_statistic() -> None:
    """Say what a guarantee on a rate rests on, for a report's methods."""
    note(
        LIMITS,
        "The guarantee on a rate is from an order statistic (Tong, Feng and Li, 2018).",
        "Tong, Feng and Li (2018). Neyman-Pearson classification algorithms and NP "
        "receiver operating characteristics. Science Advances 4, eaao1659.",
    )


def between_scores(scores: Array, cut: int) -> float:
    """Return a threshold midway between the last score flagged and the next."""
    if cut == 0:
        return math.inf
    if cut == len(scores):
        return -math.inf

    last_flagged = scores[cut - 1]
    first_unflagged = scores[cut]
    # In the scores' own precision, so that no later rounding moves it across either.
    middle = last_flagged / 2 + first_unflagged / 2
    return float(middle if first_unflagged < middle <= last_flagged else last_flagged)


def threshold_on_recent_rows(
    policy: Policy, evidence: Evidence, recent: HeldOut
) -> tuple[float, list[str]]:
    """Meet `max_positive_rate` on recent rows, and other limits on held-out rows."""
    assert evidence.tally is not None
    constraints = policy.constraints
    cap = "max_positive_rate"
    # A cap of 1 rules nothing out, but keeps its part of the risk.
    uncapped = replace(constraints, limits=constraints.limits | {cap: 1.0})
    threshold, binding = choose_threshold(
        policy._replace(constraints=uncapped), evidence
    )

    recent_tally = recent.tally()
    within_cap = constraints.only(cap).allowed(recent_tally.cuts())
    last_within_cap = int(np.flatnonzero(within_cap)[-1])
    if np.count_nonzero(recent_tally.scores >= threshold) <= last_within_cap:
        return threshold, binding

    threshold = between_scores(recent_tally.scores, last_within_cap)
    cuts = evidence.cuts_for_limits(evidence.tally, policy.prevalence, uncapped)
    raised_cut = cuts.take([np.count_nonzero(evidence.tally.scores >= threshold)])
    for name, is_met in uncapped.meets(raised_cut).items():
        if not is_met:
            raise ValueError(
                f"No threshold meets both {cap}={constraints.limits[cap]:g} on the "
                f"rows that were passed to retune, and {name}="
                f"{constraints.limits[name]:g} on the held-out rows. Loosen one."
            )
    return threshold, [cap]


def threshold_interval(
    policy: Policy,
    evidence: Evidence,
    held_out: HeldOut | None,
    threshold: float,
    level: float,
    is_sampled: bool,
) -> Interval:
    """Return an interval for the threshold that is best on the whole population.

    Its limits are percentiles of the best cut over draws of the Bayesian bootstrap
    (Rubin, 1981), widened if need be to include `threshold`.
    """
    if evidence.recent and "max_positive_rate" in policy.constraints.limits:
        note(LIMITS, "There is no interval, since its cap was set on other rows.")
        return Interval(threshold, math.nan, math.nan, math.nan)
    note_threshold_interval()
    if held_out is not None:
        evidence = _at_effective_sizes(evidence, held_out, threshold, level, is_sampled)

    assert evidence.tally is not None
    scores = evidence.tally.scores
    without_guarantee = Constraints(policy.constraints.limits, None)
    drawn_cuts = bootstrap_best_cuts(
        policy._replace(constraints=without_guarantee),
        evidence,
        near=int(np.sum(scores >= threshold)),
        n_draws=_N_INTERVAL_DRAWS,
    )
    if not len(drawn_cuts):
        return Interval(threshold, -math.inf, math.inf, math.inf)

    # Any threshold between edges[k + 1] and edges[k] makes cut k.
    edges = np.r_[np.inf, scores, -np.inf].astype(float)
    tails = [(1 - level) / 2, (1 + level) / 2]
    top_cut, bottom_cut = np.quantile(drawn_cuts, tails, method="nearest")
    low = min(edges[bottom_cut + 1], threshold)
    high = max(edges[top_cut], threshold)

    midpoints = edges[drawn_cuts] / 2 + edges[drawn_cuts + 1] / 2
    std_error = midpoints.clip(edges[-2], edges[1]).std()  # the end cuts' are infinite
    return Interval(threshold, float(low), float(high), float(std_error))


def note_threshold_interval() -> None:
    """Say how the limits of a threshold are made, for a report's methods."""
    note(
        LIMITS,
        f"The interval is from percentiles of {_N_INTERVAL_DRAWS:,} "
        "Bayesian-bootstrap draws (Rubin, 1981).",
        "Rubin (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
    )


def _at_effective_sizes(
    evidence: Evidence,
    held_out: HeldOut,
    threshold: float,
    level: float,
    is_sampled: bool,
) -> Evidence:
    """Count each class as the independent, unweighted rows that it is worth."""
    is_dependent = evidence.has_groups or held_out.is_ordered
    if not (is_sampled or is_dependent):
        return evidence
    rows = held_out_units(held_out._replace(groups=None), is_sampled)
    sizes = rows.size(~held_out.is_positive), rows.size(held_out.is_positive)
    if is_dependent:
        design_effect = design_effect_of_rates(held_out, is_sampled, threshold)
        # Fewer than one row of a class could not be drawn.
        sizes = tuple(np.maximum(sizes / design_effect.rows_per_trial(level), 1))
    return evidence._replace(sizes=sizes)


def signed_margin(scores: Array, threshold: float) -> Array:
    """Return finite values that rise with the score, and are 0 or more if flagged."""
    scores = scores.astype(np.float64)
    if math.isfinite(threshold):
        return scores - threshold

    # All scores lie on one side of an infinite threshold, but ranking metrics still
    # need their order. So they are mapped monotonically into that half-line.
    side = math.copysign(1, threshold)
    oriented = side * scores
    return side * np.where(oriented < 0, oriented - 1, -1 / (1 + np.abs(oriented)))
