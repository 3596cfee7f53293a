"""Choosing one threshold on a held-out curve, and saying how sure it is."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from skroc._costs.outcome_costs import Costs
from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import Cuts, best_cut, favoured_end, gains
from skroc._roc.tally import Tally, running_total
from skroc._rules.calibration import Calibrator
from skroc._rules.evidence import Evidence
from skroc._rules.policy import Policy
from skroc._stats.method_notes import LIMITS, note
from skroc._stats.result_types import Interval
from skroc._validation.arrays import Array

# Enough for the mean of the draws to be steady beside its own sampling error.
N_DRAWS = 200
# Cuts tried on either side of the best one, so that a draw costs the same at any size.
_N_CANDIDATES = 200
# The rule of three: where a sample holds no row of a class, up to 3 may be expected.
_UNSEEN_ROWS = 3
# In standard errors: how far a cut may trail the best one on the held-out rows, and
# how deep a dip must be to part two good cuts. The regret benchmark set the second.
_CLEARLY_WORSE, _DIP = 3.0, 0.5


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
    mid_rates = (edges[drawn] / 2 + edges[drawn + 1] / 2).clip(edges[-2], edges[1])
    low, high = min(edges[last + 1], threshold), max(edges[first], threshold)
    return Interval(threshold, float(low), float(high), float(mid_rates.std()))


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


def error_costs(
    costs: Costs, risks: Calibrator, prevalence: float | None
) -> tuple[float, float]:
    """Return what a false alarm and a miss add, at the balance of the risks."""
    sides = slice(None, None, 1 if risks.positive else -1)
    errors = np.array([[costs.false_alarm], [costs.miss]])[sides]
    false_alarm, miss = risks.at_prevalence(errors, prevalence)[sides, 0]
    return false_alarm, miss


class Smoother:
    """Chooses by the calibrated risks, and for method='smoothed' by draws as well."""

    def __init__(self, policy: Policy, evidence: Evidence) -> None:
        assert evidence.tally is not None
        assert evidence.risks is not None
        self.policy = policy._replace(constraints=Constraints({}, None))
        self.has_limits = bool(policy.constraints.limits)
        self.evidence, self.tally, self.risks = evidence, evidence.tally, evidence.risks
        self.cuts, self.rows = self.tally.cuts(policy.prevalence), evidence.as_rows()
        self.ranks = running_total(self.rows.negatives + self.rows.positives)

    def choose(self, allowed: Array) -> tuple[int, int]:
        """Return the cut that would be best without limits, and the one within them."""
        wanted = self._wanted()
        if self.policy.method == "calibrated":
            return wanted, _nearest(self.ranks, self.ranks[wanted], allowed)
        index = _nearest(self.ranks, self.ranks[wanted], allowed)
        if index != wanted and (bent := self._bent) is not None:
            # The limits may leave another hill higher than the flank of this one.
            heights = gains(self.policy.objective, bent, self.policy.costs)
            peak = int(
                np.where(allowed & ~np.isnan(heights), heights, -np.inf).argmax()
            )
            if self._shortfall(bent, index, peak) > _DIP:
                index = _nearest(self.ranks, self.ranks[self._smoothed(peak)], allowed)
        best = best_cut(self.policy.objective, self.cuts, self.policy.costs, allowed)
        if self._shortfall(self.cuts, index, best) > _CLEARLY_WORSE:
            return (best, best) if allowed[wanted] else (wanted, best)
        return wanted, index

    def _wanted(self) -> int:
        policy = self.policy
        if end := favoured_end(policy.objective):
            if self.has_limits:  # they alone decide, so use all that they allow
                return 0 if end == "nobody" else len(self.ranks) - 1
            return best_cut(policy.objective, self.cuts, policy.costs)
        if policy.objective == "cost":
            risk = self.risks(self.tally.scores)[:, policy.positive]
            pays = risk * self._errors.miss > (1 - risk) * self._errors.false_alarm
            calibrated = int(np.count_nonzero(pays))
        else:
            expected = self._expected(self.risks)
            calibrated = best_cut(policy.objective, expected, policy.costs)
        if policy.method == "calibrated":
            return _nearest(self.ranks, self.ranks[calibrated], self._eligible)
        return self._smoothed(calibrated)

    def _smoothed(self, calibrated: int) -> int:
        """Blend a cut with the draws' best ones on its own hill.

        The mean of the best cuts on two hills would lie in the dip between them.
        """
        policy, hill = self.policy, self._hill_of(calibrated)
        best = best_cut(policy.objective, self.cuts, policy.costs)
        near = best if hill[best] else calibrated
        drawn = drawn_cuts(policy, self.evidence, near, N_DRAWS, hill)
        rank = self.ranks[calibrated]
        if len(drawn):
            rank = _blend(rank, self.ranks[drawn], self.rows, self._errors)
        index = _nearest(self.ranks, rank, self._eligible)
        # A dip that is one grade wide can be too narrow for smooth risks to show.
        beside = np.clip([index - 1, index + 1], 0, len(hill) - 1)
        if all(self._shortfall(self.cuts, index, other) > _DIP for other in beside):
            heights = gains(policy.objective, self.cuts.take(beside), policy.costs)
            return int(beside[heights.argmax()])
        return index

    def _hill_of(self, peak: int) -> Array:
        """Mark the cuts that no clear dip in the objective parts from the best one."""
        hill = np.ones(len(self.ranks), dtype=bool)
        if (expected := self._bent) is None:
            return hill
        heights = gains(self.policy.objective, expected, self.policy.costs)
        for outward in np.arange(peak, -1, -1), np.arange(peak, len(hill)):
            # The greatest climb on the way down from the peak, and where it starts.
            own = heights[outward]
            with np.errstate(invalid="ignore"):
                top = np.nan_to_num(own - np.fmin.accumulate(own)).argmax()
            dip = np.nan_to_num(own[: top + 1], nan=np.inf).argmin()
            if self._shortfall(expected, outward[dip], outward[top]) > _DIP:
                hill[outward[dip + 1 :]] = False
        return hill

    @cached_property
    def _bent(self) -> Cuts | None:
        """The expected counts under risks that may fall, if those can show a dip."""
        knots, policy = self.risks.parameters, self.policy
        # Only risks that were levelled to keep them rising can hide one.
        if knots is None or np.diff(knots[1]).all() or favoured_end(policy.objective):
            return None
        assert policy.positive is not None
        return self._expected(
            self.evidence.calibration(policy.positive, is_monotone=False)
        )

    @cached_property
    def _errors(self) -> Costs:
        policy = self.policy
        if policy.objective != "cost":
            return Costs()
        return Costs(*error_costs(policy.costs, self.risks, policy.prevalence))

    @cached_property
    def _eligible(self) -> Array:
        # The user's own function need not prefer more hits and fewer false alarms.
        return _candidates(self.rows) | callable(self.policy.objective)

    def _expected(self, risks: Calibrator) -> Cuts:
        """Return the counts that some risks lead one to expect."""
        risk = risks(self.tally.scores)[:, self.policy.positive]
        sizes = self.tally.steps.sum(axis=0)
        expected = self.rows._replace(
            negatives=sizes * (1 - risk), positives=sizes * risk
        )
        return expected.cuts(self.policy.prevalence)

    def _shortfall(self, cuts: Cuts, index: int, other: int) -> float:
        """Return the standard errors by which one cut's objective trails another's.

        The variance is that of the rows between the two, were their risk the one that
        breaks even. So, as in Wilson's test, rows that did not occur are allowed for.
        """
        pair = cuts.take([index, other])
        one_fp = pair.n_negative / self.rows.negatives.sum()
        one_tp = pair.n_positive / self.rows.positives.sum()
        # The first cut again, with one false alarm or one hit more; or else fewer.
        fp, tp = pair.fp[0], pair.tp[0]
        other_fp = (
            fp + one_fp if fp + one_fp <= pair.n_negative else max(fp - one_fp, 0)
        )
        other_tp = (
            tp + one_tp if tp + one_tp <= pair.n_positive else max(tp - one_tp, 0)
        )
        probes = pair._replace(
            fp=np.r_[pair.fp, other_fp, fp], tp=np.r_[pair.tp, tp, other_tp]
        )
        values = gains(self.policy.objective, probes, self.policy.costs)
        n_between = abs(self.ranks[index] - self.ranks[other])
        with np.errstate(divide="ignore", invalid="ignore"):
            gap, *steps = values[1:] - values[0]
            return float(gap / np.sqrt(np.abs([*steps, n_between])).prod())


def drawn_cuts(
    policy: Policy,
    evidence: Evidence,
    near: int,
    n_draws: int,
    among: Array | None = None,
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
    if among is not None:
        is_usable &= among[cuts]
    return cuts[np.where(is_usable, values, -np.inf).argmax(axis=1)][
        is_usable.any(axis=1)
    ]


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
