"""The rules that pick one threshold from a held-out curve."""

import math

import numpy as np

from .._curve._tally import Tally, running_total
from .._inputs._arrays import Array
from .._inputs._costs import Costs
from ._calibration import Risks
from ._evidence import Evidence
from ._policy import Policy

_N_DRAWS = 200
# The rule of three: where a sample holds no row of a class, up to 3 may be expected.
_UNSEEN_ROWS = 3


def error_costs(policy: Policy, risks: Risks) -> tuple[float, float]:
    """Return what a false alarm and a miss add, at the balance of the risks."""
    costs, sides = policy.costs, slice(None, None, 1 if policy.positive else -1)
    errors = np.array([[costs.false_alarm], [costs.miss]])[sides]
    false_alarm, miss = risks.at_prevalence(errors, policy.prevalence)[sides, 0]
    return false_alarm, miss


def choose_threshold(policy: Policy, evidence: Evidence) -> float:
    """Return the method's threshold, moved as little as the constraints demand."""
    assert evidence.tally is not None
    assert evidence.risks is not None
    cuts, scores = evidence.tally.cuts(policy.prevalence), evidence.tally.scores
    allowed = policy.constraints.allowed(cuts)
    if policy.method == "empirical":
        return _between_scores(scores, cuts.cheapest(policy.costs, allowed))
    tally, errors = evidence.as_rows(), Costs(*error_costs(policy, evidence.risks))
    ranks = running_total(tally.negatives + tally.positives)
    risk = evidence.risks(scores)[:, policy.positive]
    rank = ranks[np.count_nonzero(risk * errors.miss > (1 - risk) * errors.false_alarm)]
    if policy.method == "smoothed":
        best = cuts.cheapest(policy.costs)
        drawn = ranks[_bootstrap_cuts(tally, errors, best, evidence.seed)]
        rank = _blend(rank, drawn, tally, errors)
    index = _nearest(ranks, rank, _candidates(tally))
    nearest = _nearest(ranks, ranks[index], allowed)
    if allowed[index] or policy.constraints.confidence_level is None:
        return _between_scores(scores, index if allowed[index] else nearest)
    # The guarantee holds right up to the order statistic: no margin is needed.
    return _at_the_edge(scores, nearest, index)


def _bootstrap_cuts(tally: Tally, errors: Costs, best: int, seed: int) -> Array:
    """Return the cheapest cut of each Bayesian-bootstrap draw of the curve."""
    n_steps = len(tally.scores)
    # Candidates are every cut near the best one, and ever sparser away from it.
    reach = np.geomspace(1, n_steps, 200).astype(np.intp)
    spread = np.linspace(0, n_steps, 200).astype(np.intp)
    cuts = np.unique(
        np.concatenate([spread, best - reach, [best], best + reach]).clip(0, n_steps)
    )
    pooled = tally.pooled(cuts[:-1])
    # The random weights of k rows add up to a Gamma(k).
    rng, shape = np.random.default_rng(seed), (_N_DRAWS, len(cuts) - 1)
    change = errors.false_alarm * rng.standard_gamma(pooled.negatives, shape)
    change -= errors.miss * rng.standard_gamma(pooled.positives, shape)
    return cuts[running_total(change).argmin(axis=1)]


def _overlap(tally: Tally) -> tuple[int, int]:
    """Return the cuts above the first negative, and below the last positive."""
    return np.flatnonzero(tally.negatives)[0], np.flatnonzero(tally.positives)[-1] + 1


def _blend(calibrated: float, drawn: Array, tally: Tally, errors: Costs) -> float:
    """Return a rank between the calibrated cut and the bootstrap's mean."""
    low, high = np.quantile(drawn, [0.025, 0.975])
    # The draws keep the smooth fit from straying where the data are decisive.
    rank = (drawn.mean() + np.clip(calibrated, low, high)) / 2
    # But no draw can pass the last positive, or stop before the first negative. Once
    # they reach one, the fit leads, as far as a few unseen rows could pay for.
    first, last = running_total(tally.negatives + tally.positives)[[*_overlap(tally)]]
    with np.errstate(divide="ignore", over="ignore"):
        ratio = np.divide(errors.miss, errors.false_alarm)
        if high >= last and calibrated > rank and ratio > 1:
            return float(min(calibrated, last + _UNSEEN_ROWS * ratio))
        if low <= first and calibrated < rank and ratio < 1:
            return float(max(calibrated, first - _UNSEEN_ROWS / ratio))
    return float(rank)


def _candidates(tally: Tally) -> Array:
    """Mark the thresholds that no adjacent one dominates, and those past the overlap.

    Past it, only the calibration knows of the rows that a larger sample would hold.
    """
    eligible = np.append(True, tally.positives > 0) & np.append(
        tally.negatives > 0, True
    )
    first, last = _overlap(tally)
    if first < last:
        eligible[:first] = eligible[last:] = True
    return eligible


def _nearest(ranks: Array, rank: float, eligible: Array) -> int:
    return int(np.argmin(np.where(eligible, np.abs(ranks - rank), np.inf)))


def _between_scores(scores: Array, index: int) -> float:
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
