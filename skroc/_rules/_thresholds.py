"""The rules that pick one threshold from a held-out curve."""

import math

import numpy as np

from .._curve._constraints import Constraints
from .._curve._objective import best_cut, favoured_end, gains
from .._curve._operating import Cuts
from .._curve._tally import Tally, running_total
from .._inference._notes import LIMITS, note
from .._inference._results import Interval
from .._inputs._arrays import Array
from .._inputs._costs import Costs
from ._calibration import Risks
from ._evidence import Evidence
from ._policy import Policy

# Enough for the mean of the draws to be steady beside its own sampling error.
_N_DRAWS = 200
# Cuts tried on either side of the best one, so that a draw costs the same at any size.
_N_CANDIDATES = 200
# The rule of three: where a sample holds no row of a class, up to 3 may be expected.
_UNSEEN_ROWS = 3


def error_costs(
    costs: Costs, risks: Risks, prevalence: float | None
) -> tuple[float, float]:
    """Return what a false alarm and a miss add, at the balance of the risks."""
    sides = slice(None, None, 1 if risks.positive else -1)
    errors = np.array([[costs.false_alarm], [costs.miss]])[sides]
    false_alarm, miss = risks.at_prevalence(errors, prevalence)[sides, 0]
    return false_alarm, miss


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
        ranks = running_total(np.add(*evidence.as_rows()[2:]))
        wanted = _smoothed_cut(policy, evidence, cuts, ranks)
        index = wanted if allowed[wanted] else _nearest(ranks, ranks[wanted], allowed)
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
        return _between_scores(scores, index), binding
    # For the very model that was scored, the guarantee holds right up to the order
    # statistic: no margin is needed.
    return _at_the_edge(scores, index, wanted), binding


def _smoothed_cut(policy: Policy, evidence: Evidence, cuts: Cuts, ranks: Array) -> int:
    """Return the cut that would be best on new rows, were there no limits."""
    assert evidence.tally is not None
    assert evidence.risks is not None
    if end := favoured_end(policy.objective):
        if policy.constraints.limits:  # they alone decide, so use all that they allow
            return 0 if end == "nobody" else len(ranks) - 1
        return best_cut(policy.objective, cuts, policy.costs)
    rows = evidence.as_rows()
    risk = evidence.risks(evidence.tally.scores)[:, policy.positive]
    if policy.objective == "cost":
        errors = Costs(*error_costs(policy.costs, evidence.risks, policy.prevalence))
        index = int(
            np.count_nonzero(risk * errors.miss > (1 - risk) * errors.false_alarm)
        )
    else:
        # The counts that the calibrated risks lead one to expect.
        errors, sizes = Costs(), evidence.tally.steps.sum(axis=0)
        expected = rows._replace(negatives=sizes * (1 - risk), positives=sizes * risk)
        index = best_cut(policy.objective, expected.cuts(policy.prevalence), errors)
    rank = ranks[index]
    if policy.method == "smoothed":
        best = best_cut(policy.objective, cuts, policy.costs)
        drawn = _bootstrap_cuts(
            policy._replace(constraints=Constraints({}, None)), evidence, best, _N_DRAWS
        )
        rank = _blend(rank, ranks[drawn], rows, errors) if len(drawn) else rank
    # The user's own function need not prefer more hits and fewer false alarms.
    return _nearest(ranks, rank, _candidates(rows) | callable(policy.objective))


def _bootstrap_cuts(
    policy: Policy, evidence: Evidence, near: int, n_draws: int
) -> Array:
    """Return the best allowed cut of each Bayesian-bootstrap draw that has one."""
    assert evidence.tally is not None
    tally = evidence.as_rows()
    n_steps = len(tally.scores)
    # Candidates are every cut near one, and ever sparser away from it.
    reach = np.geomspace(1, n_steps, _N_CANDIDATES).astype(np.intp)
    spread = np.linspace(0, n_steps, _N_CANDIDATES).astype(np.intp)
    cuts = np.unique(
        np.concatenate([spread, near - reach, [near], near + reach]).clip(0, n_steps)
    )
    # The random weights of k rows add up to a Gamma(k).
    rng, shape = np.random.default_rng(evidence.seed), (n_draws, len(cuts) - 1)
    fp, tp = (
        running_total(rng.standard_gamma(side, shape)) * (whole.sum() / side.sum())
        for side, whole in zip(
            tally.pooled(cuts[:-1])[2:], evidence.tally.steps, strict=True
        )
    )
    with np.errstate(invalid="ignore"):  # a class of tiny weight can be drawn as none
        drawn = Cuts(fp, tp, fp[:, -1:], tp[:, -1:], policy.prevalence)
        values = gains(policy.objective, drawn, policy.costs)
        is_usable = np.all(
            [~np.isnan(values), *policy.constraints.meets(drawn).values()], axis=0
        )
    return cuts[np.where(is_usable, values, -np.inf).argmax(axis=1)][
        is_usable.any(axis=1)
    ]


def threshold_interval(
    policy: Policy, evidence: Evidence, threshold: float, level: float
) -> Interval:
    """Return limits for the threshold that would be best on the whole population."""
    if policy.method == "bayes" or evidence.tally is None:
        note(LIMITS, "It follows from the costs, and is not estimated.")
        return Interval(threshold, threshold, threshold, 0.0)
    note(
        LIMITS,
        f"It was chosen by method={policy.method!r}. The limits are percentiles of the "
        f"best threshold over {5 * _N_DRAWS:,} Bayesian-bootstrap draws of the "
        "held-out rows.",
        "Rubin (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
    )
    scores = evidence.tally.scores
    plain = policy._replace(constraints=Constraints(policy.constraints.limits, None))
    drawn = _bootstrap_cuts(
        plain, evidence, int(np.sum(scores >= threshold)), 5 * _N_DRAWS
    )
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
