"""One threshold from a held-out curve, and how sure it is."""

import math
from dataclasses import replace

import numpy as np

from .._curve._constraints import Constraints
from .._curve._objective import best_cut
from .._folds._held_out import HeldOut
from .._inference._notes import LIMITS, note
from .._inference._results import Interval
from .._inputs._arrays import Array
from ._evidence import Evidence
from ._policy import Policy
from ._smoothing import N_DRAWS, Smoother, drawn_cuts


def choose_threshold(policy: Policy, evidence: Evidence) -> tuple[float, list[str]]:
    """Return the threshold, moved as little as the limits demand, and which did."""
    assert evidence.tally is not None
    constraints, scores = policy.constraints, evidence.tally.scores
    cuts = evidence.tally.cuts(policy.prevalence)
    counted_cuts = evidence.cuts_for_limits(
        evidence.tally, policy.prevalence, constraints
    )
    allowed = constraints.allowed(counted_cuts)
    if policy.method == "empirical":
        wanted, index = (
            best_cut(policy.objective, cuts, policy.costs, a) for a in (True, allowed)
        )
    else:
        wanted, index = Smoother(policy, evidence).choose(allowed)
    # The limits that stop the very next step towards the cut that was wanted.
    beyond = counted_cuts.take([index + np.sign(wanted - index), wanted])
    meets = constraints.meets(beyond)
    binding = [n for n in meets if not meets[n][0]] or [
        n for n in meets if not meets[n][1]
    ]
    if (
        index == wanted
        or constraints.confidence_level is None
        or policy.method == "empirical"
        or evidence.is_for_another
    ):
        return between_scores(scores, index), binding
    # For the very model that was scored, the guarantee holds right up to the order
    # statistic. But rounding could carry a whole block of ties across that edge.
    edge, rows = index - (index > wanted), evidence.as_rows()
    if round(rows.negatives[edge] + rows.positives[edge]) > 1:
        return between_scores(scores, index), binding
    return _at_the_edge(scores, index, wanted), binding


def threshold_on_recent_rows(
    policy: Policy, evidence: Evidence, recent: HeldOut
) -> tuple[float, list[str]]:
    """Keep the cap on recent rows, and any other limits on the held-out ones."""
    assert evidence.tally is not None
    constraints, cap = policy.constraints, "max_positive_rate"
    # A cap of 1 rules nothing out, but keeps its part of the risk.
    others = replace(constraints, limits=constraints.limits | {cap: 1.0})
    threshold, binding = choose_threshold(policy._replace(constraints=others), evidence)
    tally = recent.tally()
    n_places = int(np.flatnonzero(constraints.only(cap).allowed(tally.cuts()))[-1])
    if n_places >= np.count_nonzero(tally.scores >= threshold):
        return threshold, binding
    threshold = between_scores(tally.scores, n_places)
    cuts = evidence.cuts_for_limits(evidence.tally, policy.prevalence, others)
    cut = cuts.take([np.count_nonzero(evidence.tally.scores >= threshold)])
    if failed := [name for name, is_met in others.meets(cut).items() if not is_met]:
        raise ValueError(
            f"No threshold meets both {cap}={constraints.limits[cap]:g} on the rows "
            f"that were passed to retune, and {failed[0]}="
            f"{constraints.limits[failed[0]]:g} on the held-out rows. Loosen one."
        )
    return threshold, [cap]


def threshold_interval(
    policy: Policy, evidence: Evidence, threshold: float, level: float
) -> Interval:
    """Return limits for the threshold that would be best on the whole population."""
    if policy.method == "bayes" or evidence.tally is None:
        note(LIMITS, "It follows from the costs, and is not estimated.")
        return Interval(threshold, threshold, threshold, 0.0)
    if evidence.recent and "max_positive_rate" in policy.constraints.limits:
        note(LIMITS, "It has no limits, since its cap was priced on other rows.")
        return Interval(threshold, math.nan, math.nan, math.nan)
    note(
        LIMITS,
        f"It was chosen by method={policy.method!r}. The limits are percentiles of the "
        f"best threshold over {5 * N_DRAWS:,} Bayesian-bootstrap draws of the "
        "held-out rows.",
        "Rubin (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
    )
    scores = evidence.tally.scores
    plain = policy._replace(constraints=Constraints(policy.constraints.limits, None))
    drawn = drawn_cuts(plain, evidence, int(np.sum(scores >= threshold)), 5 * N_DRAWS)
    if not len(drawn):
        return Interval(threshold, -math.inf, math.inf, math.inf)
    first, last = np.quantile(
        drawn, [(1 - level) / 2, (1 + level) / 2], method="nearest"
    )
    # Any threshold between a cut's two scores makes that cut.
    edges = np.r_[np.inf, scores, -np.inf].astype(float)
    middles = (edges[drawn] / 2 + edges[drawn + 1] / 2).clip(edges[-2], edges[1])
    low, high = min(edges[last + 1], threshold), max(edges[first], threshold)
    return Interval(threshold, float(low), float(high), float(middles.std()))


def between_scores(scores: Array, index: int) -> float:
    """Return a threshold midway between the last score flagged and the next."""
    if index in (0, len(scores)):
        return math.inf if index == 0 else -math.inf
    # In the scores' own precision, so that no later rounding moves it across one.
    middle = scores[index - 1] / 2 + scores[index] / 2
    return float(
        middle if scores[index] < middle <= scores[index - 1] else scores[index - 1]
    )


def _at_the_edge(scores: Array, index: int, wanted: int) -> float:
    """Return the threshold of cut `index` that lies closest to the cut `wanted`."""
    if index > wanted:
        return float(scores[index - 1])
    return float(np.nextafter(scores[index], scores.dtype.type(np.inf)))


def signed_margin(scores: Array, threshold: float) -> Array:
    """Return finite values that rise with the score, and are 0 or more if flagged."""
    scores = scores.astype(np.float64)
    if math.isfinite(threshold):
        return scores - threshold
    # No score reaches an infinite threshold. Metrics still need the rows' order.
    side = math.copysign(1, threshold)
    ahead = side * scores
    return side * np.where(ahead < 0, ahead - 1, -1 / (1 + np.abs(ahead)))
