"""A steadier cut than the empirical optimum, from calibrated risks and a bootstrap.

The objective is flat near its optimum, so the best cut moves a lot between samples.
See "Choosing a rule" in docs/methods.md. Three terms are used throughout:

- Cut k flags the rows with the k highest distinct scores.
- A cut's *rank* is the effective number of rows that it flags.
- A *hill* is a run of cuts with no clear dip in the objective. A graded or bimodal
  score can have several.
"""

from functools import cached_property

import numpy as np

from skroc._costs.outcome_costs import Costs
from skroc._roc.constraints import Constraints
from skroc._roc.operating_point import Cuts, best_cut, favoured_end, objective_values
from skroc._roc.tally import Tally, running_total
from skroc._rules.calibration import Calibrator
from skroc._rules.evidence import Evidence
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array

# Enough for the mean of the draws to be steady beside its own sampling error.
_N_DRAWS = 200
# Cuts tried on either side of the best one, so that a draw costs the same at any size.
_N_CANDIDATES = 200
# The rule of three: where a sample holds no row of a class, up to 3 may be expected.
_UNSEEN_ROWS = 3
# How far a cut may trail the best one on the held-out rows, in standard errors.
_MAX_SHORTFALL = 3.0
# How deep a dip must be to part two hills, in standard errors. The regret benchmark
# set it.
_MIN_DIP = 0.5


class Smoother:
    """Chooses a cut for method='calibrated' and method='smoothed'."""

    def __init__(self, policy: Policy, evidence: Evidence) -> None:
        assert evidence.tally is not None
        assert evidence.calibrator is not None
        self.has_limits = bool(policy.constraints.limits)
        # The draws ignore the limits, which are applied to the smoothed cut.
        self.policy = policy._replace(constraints=Constraints({}, None))
        self.evidence = evidence
        self.calibrator = evidence.calibrator
        self.tally = evidence.tally
        self.cuts = self.tally.cuts(policy.prevalence)
        self.effective_tally = evidence.effective_tally()
        self.ranks = running_total(
            self.effective_tally.negatives + self.effective_tally.positives
        )

    def choose(self, allowed: Array) -> tuple[int, int]:
        """Return the best cut without limits, and the best of the allowed cuts."""
        unconstrained = self._unconstrained_cut()
        chosen = self._nearest_cut(self.ranks[unconstrained], allowed)
        if self.policy.method == "calibrated":
            return unconstrained, chosen
        if chosen != unconstrained:
            chosen = self._move_to_higher_hill(chosen, allowed)

        empirical = self._best_cut(self.cuts, allowed)
        if self._shortfall(self.cuts, chosen, empirical) > _MAX_SHORTFALL:
            chosen = empirical
            if allowed[unconstrained]:  # so no limit is reported as binding
                unconstrained = empirical
        return unconstrained, chosen

    def _unconstrained_cut(self) -> int:
        end = favoured_end(self.policy.objective)
        if end and self.has_limits:  # they alone decide, so use all that they allow
            return 0 if end == "nobody" else len(self.ranks) - 1
        if end:
            return self._best_cut(self.cuts)

        calibrated = self._calibrated_cut()
        if self.policy.method == "calibrated":
            return self._nearest_cut(self.ranks[calibrated], self._eligible)
        return self._smoothed_cut(calibrated)

    def _calibrated_cut(self) -> int:
        """Return the cut that is best if the calibrated risks are right.

        For costs, it flags each risk p with p * miss > (1 - p) * false_alarm
        (Elkan, 2001).
        """
        if self.policy.objective != "cost":
            return self._best_cut(self._expected_cuts(self.calibrator))
        risks = self.calibrator(self.tally.scores)[:, self.policy.positive]
        costs = self._error_costs
        is_worth_flagging = risks * costs.miss > (1 - risks) * costs.false_alarm
        return int(np.count_nonzero(is_worth_flagging))

    def _smoothed_cut(self, calibrated: int) -> int:
        """Blend a calibrated cut with the bootstrap's best cuts on the same hill.

        The mean of the best cuts on two hills would lie in the dip between them.
        """
        hill = self._hill_around(calibrated)
        empirical = self._best_cut(self.cuts)
        drawn_cuts = bootstrap_best_cuts(
            self.policy,
            self.evidence,
            near=empirical if hill[empirical] else calibrated,
            n_draws=_N_DRAWS,
            among=hill,
        )

        rank = self.ranks[calibrated]
        if len(drawn_cuts):
            rank = self._blend(rank, self.ranks[drawn_cuts])
        return self._leave_narrow_dip(self._nearest_cut(rank, self._eligible))

    def _blend(self, calibrated_rank: float, drawn_ranks: Array) -> float:
        """Return a rank between that of the calibrated cut and the bootstrap's mean."""
        low, high = np.quantile(drawn_ranks, [0.025, 0.975])
        # The draws keep the smooth fit from straying where the data are decisive.
        rank = (drawn_ranks.mean() + np.clip(calibrated_rank, low, high)) / 2

        # But no draw can pass the last positive, or stop before the first negative.
        # Once they reach one, the fit leads, as far as a few unseen rows could pay for.
        start, end = self.ranks[list(_overlap(self.effective_tally))]
        costs = self._error_costs
        with np.errstate(divide="ignore", over="ignore"):
            cost_ratio = np.divide(costs.miss, costs.false_alarm)
            if high >= end and calibrated_rank > rank and cost_ratio > 1:
                return float(min(calibrated_rank, end + _UNSEEN_ROWS * cost_ratio))
            if low <= start and calibrated_rank < rank and cost_ratio < 1:
                return float(max(calibrated_rank, start - _UNSEEN_ROWS / cost_ratio))
        return float(rank)

    def _leave_narrow_dip(self, cut: int) -> int:
        """Step to the better neighbour of a cut that clearly trails both.

        A dip that is one grade wide can be too narrow for smooth risks to show.
        """
        neighbours = np.clip([cut - 1, cut + 1], 0, len(self.ranks) - 1)
        shortfalls = (self._shortfall(self.cuts, cut, other) for other in neighbours)
        if all(shortfall > _MIN_DIP for shortfall in shortfalls):
            return int(neighbours[self._gains(self.cuts.take(neighbours)).argmax()])
        return cut

    def _move_to_higher_hill(self, cut: int, allowed: Array) -> int:
        """Leave the flank of a hill, if the limits allow a clearly higher one."""
        expected = self._non_monotone_cuts
        if expected is None:
            return cut
        peak = int(_argmax_among(self._gains(expected), allowed))
        if self._shortfall(expected, cut, peak) > _MIN_DIP:
            return self._nearest_cut(self.ranks[self._smoothed_cut(peak)], allowed)
        return cut

    def _hill_around(self, peak: int) -> Array:
        """Mark the cuts that no clear dip in the objective parts from `peak`."""
        hill = np.ones(len(self.ranks), dtype=bool)
        expected = self._non_monotone_cuts
        if expected is None:
            return hill

        heights = self._gains(expected)
        for path in np.arange(peak, -1, -1), np.arange(peak, len(hill)):
            # Find the greatest climb on the way from the peak, and where it starts.
            profile = heights[path]
            with np.errstate(invalid="ignore"):
                climbs = profile - np.fmin.accumulate(profile)
            top = np.nan_to_num(climbs).argmax()
            dip = np.nan_to_num(profile[: top + 1], nan=np.inf).argmin()
            if self._shortfall(expected, path[dip], path[top]) > _MIN_DIP:
                hill[path[dip + 1 :]] = False
        return hill

    @cached_property
    def _non_monotone_cuts(self) -> Cuts | None:
        """The expected counts under risks that may fall, if those can show a dip."""
        curve = self.calibrator.parameters
        if curve is None or favoured_end(self.policy.objective):
            return None
        _, risks = curve
        if np.diff(risks).all():
            return None  # only a stretch that isotonic regression levelled hides a dip

        assert self.policy.positive is not None
        evidence = self.evidence
        if evidence.non_monotone is None:  # a stored model may lack it
            evidence = evidence.with_risk_curves(self.policy.positive)
        assert evidence.non_monotone is not None
        return self._expected_cuts(evidence.non_monotone)

    @cached_property
    def _error_costs(self) -> Costs:
        """The costs of the two errors, which are equal for any other objective."""
        if self.policy.objective != "cost":
            return Costs()
        return Costs(
            *self.calibrator.error_costs(self.policy.costs, self.policy.prevalence)
        )

    @cached_property
    def _eligible(self) -> Array:
        """Mark the cuts that no adjacent one dominates, and those past the overlap."""
        if callable(self.policy.objective):
            # The user's own function need not prefer more hits and fewer false alarms.
            return np.ones(len(self.ranks), dtype=bool)

        tally = self.effective_tally
        follows_positive = np.append(True, tally.positives > 0)
        precedes_negative = np.append(tally.negatives > 0, True)
        eligible = follows_positive & precedes_negative

        # Past the overlap, only the calibration knows what a larger sample would hold.
        start, end = _overlap(tally)
        if start < end:
            eligible[:start] = True
            eligible[end:] = True
        return eligible

    def _expected_cuts(self, calibrator: Calibrator) -> Cuts:
        """Count each row with risk p as p of a positive and 1 - p of a negative."""
        risks = calibrator(self.tally.scores)[:, self.policy.positive]
        sizes = self.tally.steps.sum(axis=0)
        expected = self.tally._replace(
            negatives=sizes * (1 - risks), positives=sizes * risks
        )
        return expected.cuts(self.policy.prevalence)

    def _shortfall(self, cuts: Cuts, cut: int, other: int) -> float:
        """Return by how many standard errors the objective at `cut` trails `other`.

            z = gap / sqrt(n * |a| * |b|)

        Here n rows lie between the two cuts, and one false positive or one true
        positive moves the objective by a or b. So the variance is that of those rows at
        the break-even risk. As in a score test, it is the variance under the null, and
        so is not 0 where those rows are all of one class.
        """
        pair = cuts.take([cut, other])
        fp = pair.fp[0]
        tp = pair.tp[0]
        tally = self.effective_tally
        moved_fp = _move_by_one_row(fp, pair.n_negative, tally.negatives.sum())
        moved_tp = _move_by_one_row(tp, pair.n_positive, tally.positives.sum())

        # One call of the objective: at both cuts, and at the first with each move.
        probes = pair._replace(
            fp=np.r_[pair.fp, moved_fp, fp], tp=np.r_[pair.tp, tp, moved_tp]
        )
        values = self._gains(probes)
        n_between = abs(self.ranks[cut] - self.ranks[other])
        with np.errstate(divide="ignore", invalid="ignore"):
            gap, fp_effect, tp_effect = values[1:] - values[0]
            std_error = np.sqrt(np.abs([fp_effect, tp_effect, n_between])).prod()
            return float(gap / std_error)

    def _gains(self, cuts: Cuts) -> Array:
        return objective_values(self.policy.objective, cuts, self.policy.costs)

    def _best_cut(self, cuts: Cuts, allowed: Array | bool = True) -> int:
        return best_cut(self.policy.objective, cuts, self.policy.costs, allowed)

    def _nearest_cut(self, rank: float, among: Array) -> int:
        return int(np.argmin(np.where(among, np.abs(self.ranks - rank), np.inf)))


def bootstrap_best_cuts(
    policy: Policy,
    evidence: Evidence,
    *,
    near: int,
    n_draws: int,
    among: Array | None = None,
) -> Array:
    """Return the best allowed cut of each draw that has one.

    This is the Bayesian bootstrap (Rubin, 1981): each row gets an Exponential(1)
    weight. Those of k rows add up to a Gamma(k), so the rows between two candidate cuts
    take one random number for each class.
    """
    assert evidence.tally is not None
    tally = evidence.effective_tally()
    candidates = _candidate_cuts(len(tally.scores), near)
    binned = tally.pooled(candidates[:-1])
    rng = np.random.default_rng(evidence.seed)
    shape = n_draws, len(binned.scores)
    drawn_negatives = rng.standard_gamma(binned.negatives, shape)
    drawn_positives = rng.standard_gamma(binned.positives, shape)

    # The draws are in effective rows. Scale each class back to its observed weight.
    negatives, positives = evidence.tally.steps
    drawn_negatives *= negatives.sum() / binned.negatives.sum()
    drawn_positives *= positives.sum() / binned.positives.sum()
    is_allowed = True if among is None else among[candidates]

    is_plain_cost = policy.objective == "cost" and policy.prevalence is None
    if is_plain_cost and not policy.constraints.limits:
        # The usual case needs one running total, of what each step saves.
        costs = policy.costs
        scale = max(costs.miss, costs.false_alarm) or 1
        drawn_positives *= costs.miss / scale
        drawn_negatives *= costs.false_alarm / scale
        savings = running_total(drawn_positives - drawn_negatives)
        return candidates[np.where(is_allowed, savings, -np.inf).argmax(axis=1)]

    fp = running_total(drawn_negatives)
    tp = running_total(drawn_positives)
    with np.errstate(invalid="ignore"):  # a class of tiny weight can be drawn as none
        draws = Cuts(fp, tp, fp[:, -1:], tp[:, -1:], policy.prevalence)
        values = objective_values(policy.objective, draws, policy.costs)
        meets_limits = policy.constraints.meets(draws).values()
    is_usable = np.all([~np.isnan(values), *meets_limits], axis=0) & is_allowed

    best_cuts = candidates[_argmax_among(values, is_usable)]
    return best_cuts[is_usable.any(axis=1)]


def _candidate_cuts(n_scores: int, near: int) -> Array:
    """Return an even grid, and cuts that lie ever denser towards the cut `near`."""
    grid = np.linspace(0, n_scores, _N_CANDIDATES).astype(np.intp)
    offsets = np.geomspace(1, n_scores, _N_CANDIDATES).astype(np.intp)
    cuts = np.concatenate([grid, near - offsets, [near], near + offsets])
    return np.unique(cuts.clip(0, n_scores))


def _argmax_among(values: Array, among: Array) -> Array:
    """Find the greatest marked value along the last axis, ignoring NaN."""
    return np.where(among & ~np.isnan(values), values, -np.inf).argmax(axis=-1)


def _overlap(tally: Tally) -> tuple[int, int]:
    """Return the cuts just above the first negative, and below the last positive."""
    return np.flatnonzero(tally.negatives)[0], np.flatnonzero(tally.positives)[-1] + 1


def _move_by_one_row(count: float, class_weight: float, n_rows: float) -> float:
    """Add one row's weight to a count, or take it off where the class has no more."""
    one_row = class_weight / n_rows
    if count + one_row <= class_weight:
        return count + one_row
    return max(count - one_row, 0)
