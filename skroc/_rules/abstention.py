"""Rules that abstain: which zones of rows meet their floors, perhaps with a guarantee.

Floors on the rates of two classes give a zone that rules out, at the low scores, and
one that rules in, at the high scores. `min_accuracy` gives one zone, of the most
confident rows. Cut k has the k highest distinct scores above it. A guarantee's
`risk` is the chance that it fails, which the literature calls delta.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import BOUNDED_RATES, Constraints
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally, count_scores, running_total
from skroc._rules.calibration import Calibrator, calibrate
from skroc._rules.evidence import (
    REFIT_VARIANCE_FACTOR,
    Evidence,
    count_each_row_once,
    first_occurrences,
    fit_softmax_calibrator,
)
from skroc._rules.policy import RULING_IN, RULING_OUT, Policy
from skroc._rules.rule_types import DecisionRule, LeastCost, ScoreCuts
from skroc._rules.threshold import between_scores, note_order_statistic
from skroc._stats.method_notes import LIMITS, TEST, note
from skroc._validation.arrays import (
    Array,
    effective_size,
    kish_size,
    rescale_weights,
    weights_or_ones,
)
from skroc._validation.messages import counted, warn

# The sequences of tests start at this many sizes, up to half of the rows. The first
# has a few times the fewest rows that could pass, so that one error does not end it,
# unless that is a large part of all rows. The abstention benchmark compares others.
_N_STARTS = 3
_ROOM_FOR_ERRORS = 3.0
_LATEST_FIRST_START = 1 / 8
# Among many rows, each zone that is tested is this much larger than the last.
_ZONE_GROWTH = 1.002
# The largest sample that a warning suggests.
_MAX_ROWS_NEEDED = 1e9
# Under a guarantee on accuracy, this share of the rows calibrates, and is not tested.
_CALIBRATION_SHARE = 0.25
# Error probabilities tie at this many decimals, so that no rounding moves a row across
# the cut.
_DECIMALS = 9
# These rates are monotone in the cut, so an order statistic guarantees them.
_ORDER_STATISTIC_FLOORS = {"min_tpr", "max_fpr"}
# With two classes, the position of the action that decides nothing.
_ABSTAIN = 2


class ZoneSide(NamedTuple):
    """The zones that grow from one end of a curve, and the floors that bound them."""

    cuts: Cuts  # counted in the rows that a guarantee may rest on
    limits: Mapping[str, float]
    risk: float | None  # the chance that each floor may fail
    refit_factor: float = 1.0  # an order statistic counts this many times fewer rows

    @property
    def rules_out(self) -> bool:
        """Whether its zones lie below the cuts."""
        return any(name in RULING_OUT for name in self.limits)

    @property
    def is_unmet(self) -> bool:
        """Whether it has floors that no zone meets."""
        return bool(self.limits) and not self.allowed().any()

    def allowed(self) -> Array:
        """Mark the cuts whose zones meet every floor, and hold some rows."""
        allowed = np.full(len(self.cuts.tp), bool(self.limits))
        for name, limit in self.limits.items():
            if name in _ORDER_STATISTIC_FLOORS:
                allowed &= self._meets_class_rate(name, limit)
            else:
                allowed &= self._meets_predictive_value(name, limit)
        empty_zone = -1 if self.rules_out else 0
        allowed[empty_zone] = False
        return allowed

    def _meets_class_rate(self, name: str, limit: float) -> Array:
        """Test a TPR or an FPR, by its order statistic (Tong, Feng and Li, 2018)."""
        level = None if self.risk is None else 1 - self.risk
        cuts = _scale_cuts(self.cuts, 1 / self.refit_factor)
        return Constraints({name: limit}, level).meets(cuts)[name]

    def _meets_predictive_value(self, name: str, limit: float) -> Array:
        """Test the share of a zone that is right: its precision, NPV or accuracy.

        By Bayes' rule, a prevalence multiplies the odds of that share by a constant.
        So the floor is moved to the rows' own class balance, and the counts stay whole.
        """
        cuts = self.cuts
        prevalence = cuts.deployed_prevalence
        odds_ratio = 1.0
        if prevalence is not None:
            sample_odds = cuts.n_positive / cuts.n_negative
            odds_ratio = sample_odds * (1 - prevalence) / prevalence

        if name == "min_npv":
            hits = cuts.tn
            errors = cuts.fn
            odds_ratio = 1 / odds_ratio
            growing = slice(None, None, -1)
        else:
            hits = cuts.tp
            errors = cuts.fp
            growing = slice(None)

        floor = limit * odds_ratio / (limit * odds_ratio + 1 - limit)
        if self.risk is None:
            return hits >= floor * (hits + errors) * (1 - 1e-12)
        return certified(hits[growing], errors[growing], floor, self.risk)[growing]

    def strictest_floor(self, name: str) -> float | None:
        """Return the strictest value of a floor, to three decimals, that is met."""
        _, is_minimum = BOUNDED_RATES[name]
        thousandths = range(999, 0, -1) if is_minimum else range(1, 1000)

        def is_met(value: int) -> bool:
            limits = {**self.limits, name: value / 1000}
            return not self._replace(limits=limits).is_unmet

        index = bisect_left(thousandths, True, key=is_met)
        return thousandths[index] / 1000 if index < len(thousandths) else None

    def sample_size_factor(self) -> float | None:
        """Return how many times these rows a guarantee needs, if any number does."""
        if self._replace(risk=None).is_unmet:
            return None
        n_rows = self.cuts.n_negative + self.cuts.n_positive
        factor = 1.2
        while factor * n_rows < _MAX_ROWS_NEEDED:
            if not self._replace(cuts=_scale_cuts(self.cuts, factor)).is_unmet:
                return factor
            factor *= 1.2
        return None


def _scale_cuts(cuts: Cuts, factor: float) -> Cuts:
    return cuts._replace(
        fp=factor * cuts.fp,
        tp=factor * cuts.tp,
        n_negative=factor * cuts.n_negative,
        n_positive=factor * cuts.n_positive,
    )


def certified(hits: Array, errors: Array, floor: float, risk: float) -> Array:
    """Mark the growing zones whose share of hits is guaranteed to be `floor` or more.

    A zone's p-value is that of the exact binomial test:

        P(Binomial(hits + errors, floor) >= hits) = betainc(hits, errors + 1, floor)

    Zones are tested in a fixed sequence, which ends at its first failure (Learn then
    Test: Angelopoulos and others, 2021). The risk is split among several starts. A
    sequence that reaches the next start hands its part on (Wiens, 2003).
    """
    sizes = hits + errors
    n_rows = sizes[-1]
    n_starts = _N_STARTS
    if n_rows < 4 * math.log(risk / n_starts, floor):
        n_starts = 1  # they would lie too close together to be worth their price
    risk_per_start = risk / n_starts

    # Which zones are tested rests on their sizes alone, and never on their outcomes.
    min_passing_size = math.log(risk_per_start, floor)
    first_size = min(_ROOM_FOR_ERRORS * min_passing_size, _LATEST_FIRST_START * n_rows)
    first_size = max(min_passing_size, first_size)
    tested = _zones_to_test(len(sizes))
    starts = sizes[tested].searchsorted(np.geomspace(first_size, n_rows / 2, n_starts))

    pvalues = betainc(hits[tested].clip(1e-9), errors[tested] + 1, floor)
    is_certified = np.zeros(len(sizes), dtype=bool)
    alpha = 0.0
    for start, stop in pairwise([*starts, len(tested)]):
        alpha += risk_per_start
        has_passed = np.logical_and.accumulate(pvalues[start:stop] <= alpha)
        is_certified[tested[start:stop]] = has_passed
        if not has_passed.all():
            alpha = 0.0
    return is_certified


def _zones_to_test(n_zones: int) -> Array:
    """Thin out many zones symmetrically, so that both sides test the same cuts."""
    n_per_end = int(math.log(n_zones) / math.log(_ZONE_GROWTH)) + 2
    if n_zones <= 2 * n_per_end:
        return np.arange(n_zones)
    last = n_zones - 1
    offsets = np.geomspace(1, last, n_per_end).astype(np.intp)
    return np.unique([offsets, last - offsets])


def choose_zones(
    policy: Policy, evidence: Evidence, held_out: HeldOut
) -> tuple[DecisionRule, list[str]]:
    """Return the rule, and a clause for each side whose floors cannot be met."""
    limits = policy.constraints.limits
    if limits and "min_accuracy" not in limits:
        return _choose_two_zones(policy, evidence)
    return _choose_by_confidence(policy, evidence, held_out)


def _choose_two_zones(
    policy: Policy, evidence: Evidence
) -> tuple[DecisionRule, list[str]]:
    """Rule in above one cut and out below another."""
    assert evidence.tally is not None
    assert policy.positive is not None
    out_side = _zone_side(policy, evidence, RULING_OUT)
    in_side = _zone_side(policy, evidence, RULING_IN)
    may_rule_out = out_side.allowed()
    may_rule_in = in_side.allowed()
    notes = [
        _unmet_clause(policy, side)
        for side, allowed in [(out_side, may_rule_out), (in_side, may_rule_in)]
        if side.limits and not allowed.any()
    ]

    shared_cuts = np.flatnonzero(may_rule_out & may_rule_in)
    if len(shared_cuts):  # the zones meet, so every row is decided
        lower = upper = _nearest_even_odds(policy, evidence, shared_cuts)
    else:
        cuts = evidence.tally.cuts(policy.prevalence)
        lower, upper = _narrowest_gap(cuts, may_rule_out, may_rule_in)

    scores = evidence.tally.scores
    lower_threshold = between_scores(scores, lower)
    upper_threshold = between_scores(scores, upper)
    zones = [
        (-math.inf, lower_threshold, 1 - policy.positive),
        (lower_threshold, upper_threshold, _ABSTAIN),
        (upper_threshold, math.inf, policy.positive),
    ]
    starts = [start for start, end, _ in zones if start < end]
    actions = [action for start, end, action in zones if start < end]
    return ScoreCuts(starts[1:], actions), notes


def _zone_side(policy: Policy, evidence: Evidence, names: Collection[str]) -> ZoneSide:
    """Return the side for those of the named floors that are set."""
    assert evidence.tally is not None
    all_limits = policy.constraints.limits
    limits = {name: all_limits[name] for name in names if name in all_limits}
    risk = policy.constraints.risk
    if risk is None:
        return ZoneSide(evidence.tally.cuts(policy.prevalence), limits, risk)

    inflation = evidence.variance_inflation(limits, risk)
    cuts = evidence.effective_cuts(evidence.tally, policy.prevalence, inflation)
    refit_factor = REFIT_VARIANCE_FACTOR if evidence.differs_from_folds else 1.0
    return ZoneSide(cuts, limits, risk, refit_factor)


def _nearest_even_odds(policy: Policy, evidence: Evidence, cuts: Array) -> int:
    """Return the one of some cuts that is fewest rows away from a risk of 1/2."""
    assert evidence.tally is not None
    assert evidence.calibrator is not None
    risks = evidence.calibrator.reweighted(evidence.tally.scores, policy.prevalence)
    even_cut = np.count_nonzero(risks[:, policy.positive] > 0.5)
    rows_above = running_total(evidence.tally.steps.sum(axis=0))
    return int(cuts[np.abs(rows_above[cuts] - rows_above[even_cut]).argmin()])


def _narrowest_gap(
    cuts: Cuts, may_rule_out: Array, may_rule_in: Array
) -> tuple[int, int]:
    """Return the lower and upper cuts that leave the fewest rows undecided."""
    # Pair each lower cut with the largest zone above it. Either zone may be empty.
    n_cuts = len(may_rule_in)
    lowers = np.r_[np.flatnonzero(may_rule_out), n_cuts - 1]
    uppers = np.maximum.accumulate(np.arange(n_cuts) * may_rule_in)[lowers]
    above_lower = cuts.take(lowers).measure("positive_rate")
    above_upper = cuts.take(uppers).measure("positive_rate")
    best = np.argmin(above_lower - above_upper)
    return int(lowers[best]), int(uppers[best])


def _choose_by_confidence(
    policy: Policy, evidence: Evidence, held_out: HeldOut
) -> tuple[DecisionRule, list[str]]:
    """Give each row its most probable class, unless that is too likely to be wrong.

    This is Chow's (1970) rule: an error costs 1, and abstaining costs the greatest
    error probability that is allowed.
    """
    assert evidence.calibrator is not None
    calibrator = evidence.calibrator
    max_error = 1.0
    notes = []
    if policy.constraints.limits:
        calibrator, tally, side = _confidence_side(policy, evidence, held_out)
        # The last cut that is allowed, from deciding no row to deciding all.
        cut = int(np.flatnonzero(side.allowed()).max(initial=0))
        max_error = float(np.clip(-between_scores(tally.scores, cut), -1, 1))
        if cut == 0:
            notes.append(_unmet_clause(policy, side))
    elif evidence.response_method == "predict_proba" and policy.prevalence is None:
        # With nothing asked of it, the model keeps its own decisions.
        calibrator = Calibrator("as_given", None, policy.positive)

    prices = [0.0] * len(policy.classes) + [max_error]
    rule = LeastCost(calibrator, policy.prevalence, flags=False, prices=prices)
    if policy.positive is None:
        return rule, notes
    return rule.as_cuts(policy.table, held_out.scores.dtype), notes


def _confidence_side(
    policy: Policy, evidence: Evidence, held_out: HeldOut
) -> tuple[Calibrator, Tally, ZoneSide]:
    """Return the calibrator that ranks the rows, their tally, and its zones."""
    assert evidence.calibrator is not None
    limits = policy.constraints.limits
    risk = policy.constraints.risk
    if risk is None:
        tally = confidence_tally(policy, evidence.calibrator, held_out)
        return evidence.calibrator, tally, ZoneSide(tally.cuts(), limits, risk)

    # An order that was fitted to the tested outcomes would flatter them.
    calibration_rows, test_rows = _calibration_split(held_out, evidence)
    calibrator = _fit_calibrator(calibration_rows, evidence.response_method)
    tally = confidence_tally(policy, calibrator, test_rows)
    if evidence.is_sampled or policy.prevalence is not None:
        # `fit` refuses a guarantee on such rows, but a stored model may ask for one.
        n_rows = _kish_size_of(test_rows, policy.prevalence, evidence.is_sampled)
        tally = tally.scaled(n_rows, tally.total)

    inflation = evidence.with_worst_dependence().variance_inflation(limits, risk)
    tally = tally.scaled(1, inflation)
    return calibrator, tally, ZoneSide(tally.cuts(), limits, risk)


def predict_with_error_probability(
    policy: Policy, calibrator: Calibrator, scores: Array
) -> tuple[Array, Array]:
    """Return each row's most probable class, and the probability that it is wrong."""
    rule = LeastCost(calibrator, policy.prevalence, flags=False)
    errors = rule.expected(scores, policy.table)[:, :-1]  # the last action abstains
    return errors.argmin(axis=1), errors.min(axis=1).round(_DECIMALS)


def confidence_tally(
    policy: Policy, calibrator: Calibrator, held_out: HeldOut
) -> Tally:
    """Count right predictions as positives, from the most confident row down."""
    predicted, error_probabilities = predict_with_error_probability(
        policy, calibrator, held_out.scores
    )
    weights = None
    if held_out.weights is not None or policy.prevalence is not None:
        weights = _reweighted(held_out, policy.prevalence)
    tally = count_scores(predicted == held_out.codes, -error_probabilities, weights)
    return count_each_row_once(held_out, tally)


def _reweighted(rows: HeldOut, prevalence: float | None) -> Array:
    if rows.codes.min() == rows.codes.max():  # a part of the rows may lack a class
        prevalence = None
    return reweight_to_prevalence(rows.weights, rows.codes, rows.positive, prevalence)


def _kish_size_of(rows: HeldOut, prevalence: float | None, is_sampled: bool) -> float:
    """Return Kish's effective number of rows, once reweighted to a prevalence."""
    first = first_occurrences(rows)
    weights = rescale_weights(_reweighted(rows, prevalence)[first])
    # A frequency weight of k stands for k rows, which share the new weight.
    given = weights_or_ones(rows.weights, len(rows.codes))
    copies = 1.0 if is_sampled else given[first]
    return kish_size(weights.sum(), np.sum(weights**2 / copies))


def _calibration_split(
    held_out: HeldOut, evidence: Evidence
) -> tuple[HeldOut, HeldOut]:
    """Split into calibration and test rows, without a look at their outcomes."""
    # A stream of its own: the seed's first one may have simulated the outcomes.
    (rng,) = np.random.default_rng(evidence.seed).spawn(1)
    weights = weights_or_ones(held_out.weights, len(held_out.rows))
    ids = held_out.rows if held_out.groups is None else held_out.groups
    _, first, unit_of_row = np.unique(ids, return_index=True, return_inverse=True)

    # A group goes to one part whole. A frequency weight of k is k rows, dealt singly.
    counts = np.ones(len(first), dtype=np.int64)
    if held_out.groups is None and not evidence.is_sampled:
        counts = weights[first].round().astype(np.int64)
    shares = (rng.binomial(counts, _CALIBRATION_SHARE) / counts)[unit_of_row]
    if (shares == 0).all() or (shares == 1).all():  # a handful of rows
        shares = (unit_of_row == 0).astype(float)

    def part(row_shares: Array) -> HeldOut:
        return held_out._replace(weights=weights * row_shares).take(row_shares > 0)

    return part(shares), part(1 - shares)


def _fit_calibrator(rows: HeldOut, response_method: str) -> Calibrator:
    """Calibrate on some rows, which may lack a class."""
    weights = weights_or_ones(rescale_weights(rows.weights), len(rows.codes))
    n_effective = effective_size(weights, len(weights))
    if rows.positive is None:
        return fit_softmax_calibrator(rows, response_method, n_effective)

    tally = rows.tally()
    prevalence = float(np.average(rows.is_positive, weights=weights))
    if not tally.has_both_classes:
        flat = np.array([[0, 1], [prevalence, prevalence]])
        return Calibrator("curve", flat, rows.positive)
    curve = calibrate(tally.scaled(n_effective, tally.total))
    return Calibrator("curve", curve, rows.positive, prevalence)


def describe_floors(policy: Policy, side: ZoneSide | None = None) -> str:
    """Write all the floors, or one side's, as the user typed them."""
    limits = policy.constraints.limits if side is None else side.limits
    floors = " and ".join(f"{name}={limit:g}" for name, limit in limits.items())
    return floors + policy.constraints.confidence_phrase


def _unmet_clause(policy: Policy, side: ZoneSide) -> str:
    return f"{describe_floors(policy, side)} cannot be met"


def warn_of_floors(policy: Policy, evidence: Evidence, held_out: HeldOut) -> None:
    """Warn of each side that decides nothing."""
    if "min_accuracy" in policy.constraints.limits:
        _, _, side = _confidence_side(policy, evidence, held_out)
        sides = {"decided": side}
    else:
        sides = {
            "ruled out": _zone_side(policy, evidence, RULING_OUT),
            "ruled in": _zone_side(policy, evidence, RULING_IN),
        }

    n_rows = evidence.n_effective
    for outcome, side in sides.items():
        if side.is_unmet:
            warn(
                f"{_unmet_clause(policy, side)} on {counted(round(n_rows))}, so no row "
                f"is {outcome}.{_advice_on_floors(side)}{_advice_on_rows(side, n_rows)}"
            )


def _advice_on_floors(side: ZoneSide) -> str:
    strictest = {name: side.strictest_floor(name) for name in side.limits}
    options = [f"{name}={value:g}" for name, value in strictest.items() if value]
    if options:
        return f" The best that can be met is {' or '.join(options)}."
    return " Loosen both." if len(side.limits) > 1 else ""


def _advice_on_rows(side: ZoneSide, n_rows: float) -> str:
    if side.risk is None:
        return ""
    factor = side.sample_size_factor()
    if factor is None:
        return " More rows like these would not help: it needs a better score."
    n_needed = float(f"{factor * n_rows:.2g}")
    return f" The guarantee would need about {n_needed:,.0f} rows like these."


def note_guarantee_of_zones(policy: Policy) -> None:
    """Say how the zones come by their guarantee, for a report's methods."""
    names = set(policy.constraints.limits)
    if names & _ORDER_STATISTIC_FLOORS:
        note_order_statistic()
    if names - _ORDER_STATISTIC_FLOORS:
        note(
            LIMITS,
            "The zones passed exact binomial tests in a fixed sequence with fallback "
            "(Angelopoulos and others, 2021; Wiens, 2003).",
            "Angelopoulos, Bates, Candès, Jordan and Lei (2021). Learn then Test. "
            "arXiv:2110.01052.",
            "Wiens (2003). A fixed sequence Bonferroni procedure for testing multiple "
            "endpoints. Pharmaceutical Statistics 2, 211-215.",
        )
    if "min_accuracy" in names:
        note(TEST, "A random quarter of the rows calibrated, and the rest were tested.")
