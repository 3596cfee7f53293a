"""The rules that pick one threshold from a held-out curve."""

import math

import numpy as np

from .._curve._constraints import Constraints
from .._curve._roc import ROCCurve, tally_of
from .._curve._tally import Tally, running_total
from .._inputs._arrays import Array
from .._inputs._costs import Costs
from ._calibration import calibrate, calibrated_risk

_N_DRAWS = 200
# The rule of three: where a sample holds no row of a class, up to 3 may be expected.
_UNSEEN_ROWS = 3
# Beyond this many rows nothing is left to smooth, and the fits lose precision.
_MOST_ROWS = 1e9


def as_rows(curve: ROCCurve, n_effective: float) -> Tally:
    """Rescale a curve's weights to add up to the rows that they are worth."""
    total, size = curve.fp[-1] + curve.tp[-1], min(n_effective, _MOST_ROWS)
    tally = tally_of(curve)
    if total == size:
        return tally
    return tally._replace(
        negatives=tally.negatives / total * size,
        positives=tally.positives / total * size,
    )


def at_prevalence(costs: Costs, trained: float | None, deployed: float | None) -> Costs:
    """Fold a change of prevalence into the two error costs, as Elkan does."""
    if deployed is None or trained is None:
        return Costs(costs.false_alarm, costs.miss)
    return Costs(
        costs.false_alarm * (1 - deployed) / (1 - trained),
        costs.miss * deployed / trained,
    )


def choose_threshold(
    curve: ROCCurve,
    method: str,
    costs: Costs,
    prevalence: float | None,
    constraints: Constraints,
    n_effective: float,
    seed: int,
) -> float:
    """Return the threshold of `method`, moved as little as the constraints demand."""
    cuts = tally_of(curve).cuts(prevalence)
    allowed = constraints.allowed(cuts)
    if method == "empirical":
        return _between_scores(curve, cuts.cheapest(costs, allowed))
    tally = as_rows(curve, n_effective)
    errors = at_prevalence(costs, curve.prevalence, prevalence)
    ranks = running_total(tally.negatives + tally.positives)
    rank = ranks[_calibrated_cut(tally, errors)]
    if method == "smoothed":
        drawn = ranks[_bootstrap_cuts(tally, errors, cuts.cheapest(costs), seed)]
        rank = _blend(rank, drawn, tally, errors)
    index = _nearest(ranks, rank, _candidates(tally))
    nearest = _nearest(ranks, ranks[index], allowed)
    if allowed[index] or constraints.confidence_level is None:
        return _between_scores(curve, index if allowed[index] else nearest)
    # The guarantee holds right up to the order statistic: no margin is needed.
    return _at_the_edge(curve, nearest, index)


def _calibrated_cut(tally: Tally, errors: Costs) -> int:
    """Return the cut that flags the rows whose calibrated risk is worth it."""
    risk = calibrated_risk(tally.scores, *calibrate(tally))
    return int(np.count_nonzero(risk * errors.miss > (1 - risk) * errors.false_alarm))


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


def _between_scores(curve: ROCCurve, index: int) -> float:
    """Return a threshold midway between the last score flagged and the next."""
    scores = tally_of(curve).scores
    if index in (0, len(scores)):
        return math.inf if index == 0 else -math.inf
    # In the scores' own precision, so that no later rounding moves it across one.
    middle = scores[index - 1] / 2 + scores[index] / 2
    return float(
        middle if scores[index] < middle <= scores[index - 1] else scores[index - 1]
    )


def _at_the_edge(curve: ROCCurve, index: int, wanted: int) -> float:
    """Return the threshold of cut `index` that lies closest to the cut `wanted`."""
    scores = tally_of(curve).scores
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
