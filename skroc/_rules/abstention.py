"""Which zones of rows meet a floor: on the rows in hand, or with a guarantee."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import BOUNDED_RATES, Constraints
from skroc._roc.operating_point import Cuts
from skroc._roc.tally import Tally, count_scores, running_total
from skroc._rules.calibration import Calibrator, calibrate, calibrate_classes
from skroc._rules.definition import DecisionRule, LeastCost, ScoreCuts
from skroc._rules.evidence import REFIT_VARIANCE, Evidence, count_each_row_once
from skroc._rules.policy import RULING_IN, RULING_OUT, Policy
from skroc._rules.threshold import between_scores
from skroc._stats.method_notes import ESTIMATE, LIMITS, TEST, VARIANCE, note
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
_N_STARTS, _ROOM_FOR_ERRORS, _LATEST_FIRST_START = 3, 3.0, 1 / 8
# Among many rows, each zone that is tested is this much larger than the last.
_GROWTH = 1.002
_MOST_ROWS = 1e9

# Under a guarantee on accuracy, this share of the rows calibrates, and is not tested.
_CALIBRATING = 0.25
# Doubts are tied at this many decimals, so that no rounding moves a row across the cut.
_DECIMALS = 9


class ZoneSide(NamedTuple):
    """The zones that grow from one end of a curve, and the floors that bound them."""

    cuts: Cuts  # counted in the rows that a guarantee may rest on
    limits: Mapping[str, float]
    risk: float | None  # the chance that each floor may fail
    margin: float = 1.0  # for a refit, by which the rows count as fewer

    @property
    def rules_out(self) -> bool:
        """Whether its zones lie below the cuts."""
        return any(name in RULING_OUT for name in self.limits)

    def allowed(self) -> Array:
        """Mark the cuts whose zones meet every floor, and hold some rows."""
        allowed = np.full(len(self.cuts.tp), bool(self.limits))
        for name, limit in self.limits.items():
            allowed &= self._meets(name, limit)
        allowed[-1 if self.rules_out else 0] = False
        return allowed

    def _meets(self, name: str, limit: float) -> Array:
        if name in ("min_tpr", "max_fpr"):
            level = None if self.risk is None else 1 - self.risk
            cuts = _scaled(self.cuts, 1 / self.margin)
            return Constraints({name: limit}, level).meets(cuts)[name]
        fp, tp, n_negative, n_positive, prevalence = self.cuts
        odds = 1.0
        if prevalence is not None:  # the floor moves to the rows' own class balance
            odds = n_positive / n_negative * (1 - prevalence) / prevalence
        hits, errors, order = tp, fp, slice(None)
        if name == "min_npv":
            hits, errors, odds = n_negative - fp, n_positive - tp, 1 / odds
            order = slice(None, None, -1)
        floor = limit * odds / (limit * odds + 1 - limit)
        if self.risk is None:
            return hits >= floor * (hits + errors) * (1 - 1e-12)
        return certified(hits[order], errors[order], floor, self.risk)[order]

    def nearest_floor(self, name: str) -> float | None:
        """Return the strictest value of a floor, to three decimals, that is met."""

        def value(strictness: int) -> float:
            return (strictness if BOUNDED_RATES[name][1] else 1000 - strictness) / 1000

        def is_met(strictness: int) -> bool:
            limits = {**self.limits, name: value(strictness)}
            return bool(self._replace(limits=limits).allowed().any())

        found = 999 - bisect_left(range(999, 0, -1), True, key=is_met)
        return value(found) if found else None

    def rows_needed(self) -> float | None:
        """Return how many times these rows a guarantee needs, if any number does."""
        if not self._replace(risk=None).allowed().any():
            return None
        factor, n_rows = 1.0, self.cuts.n_negative + self.cuts.n_positive
        while (factor := factor * 1.2) * n_rows < _MOST_ROWS:
            if self._replace(cuts=_scaled(self.cuts, factor)).allowed().any():
                return factor
        return None


def certified(hits: Array, errors: Array, floor: float, risk: float) -> Array:
    """Mark the growing zones whose share of hits is surely `floor` or more.

    Zones get the exact binomial test in a fixed sequence, which ends at its first
    failure (Learn then Test). The risk is split among several starts. A sequence that
    reaches the next start hands its part on, as in Wiens's fallback procedure.
    """
    sizes, n_starts = hits + errors, _N_STARTS
    if (n_rows := sizes[-1]) < 4 * math.log(risk / n_starts, floor):
        n_starts = 1  # they would lie too close together to be worth their price
    part, passed = risk / n_starts, np.zeros(len(sizes), dtype=bool)
    # Which zones are tested rests on their sizes alone, and never on their outcomes.
    fewest = math.log(part, floor)
    first = max(fewest, min(_ROOM_FOR_ERRORS * fewest, _LATEST_FIRST_START * n_rows))
    tested = _candidates(sizes)
    places = sizes[tested].searchsorted(np.geomspace(first, n_rows / 2, n_starts))
    pvalues = betainc(hits[tested].clip(1e-9), errors[tested] + 1, floor)
    level = 0.0
    for start, stop in pairwise([*places, len(tested)]):
        level += part
        run = np.logical_and.accumulate(pvalues[start:stop] <= level)
        passed[tested[start:stop]] = run
        level = level if run.all() else 0.0
    return passed


def _candidates(sizes: Array) -> Array:
    """Return the zones to test. Those that grow from the other end get the same."""
    steps = np.arange(len(sizes))
    count = int(math.log(len(sizes)) / math.log(_GROWTH)) + 2
    if len(sizes) <= 2 * count:
        return steps
    near = np.geomspace(1, steps[-1], count).astype(np.intp)
    return np.unique([near, steps[-1] - near])


def _scaled(cuts: Cuts, factor: float) -> Cuts:
    fp, tp, n_negative, n_positive = (factor * count for count in cuts[:4])
    return Cuts(fp, tp, n_negative, n_positive, cuts.deployed_prevalence)


def choose_zones(
    policy: Policy, evidence: Evidence, held: HeldOut
) -> tuple[DecisionRule, list[str]]:
    """Return the rule, and a clause for each side whose floors cannot be met."""
    assert evidence.risks is not None
    limits = policy.constraints.limits
    if limits and "min_accuracy" not in limits:
        return _two_zones(policy, evidence)
    risks, doubt, notes = evidence.risks, 1.0, []
    if limits:
        risks, tally, side = _by_confidence(policy, evidence, held)
        # The last cut that is allowed, from deciding no row to deciding all.
        index = int(np.flatnonzero(side.allowed()).max(initial=0))
        doubt = float(np.clip(-between_scores(tally.scores, index), -1, 1))
        notes = [] if index else [_unmet(policy, side)]
    elif evidence.response_method == "predict_proba" and policy.prevalence is None:
        risks = Calibrator(
            "as_given", None, policy.positive
        )  # the model's own decisions
    # Chow's rule: abstaining costs as much as the greatest chance of error allowed.
    prices = [0.0] * len(policy.classes) + [doubt]
    rule = LeastCost(risks, policy.prevalence, False, prices)
    if policy.positive is None:
        return rule, notes
    return rule.as_cuts(policy.table, held.scores.dtype), notes


def _two_zones(policy: Policy, evidence: Evidence) -> tuple[DecisionRule, list[str]]:
    """Rule in above one cut and out below another. Cuts are numbered from the top."""
    assert evidence.tally is not None
    assert policy.positive is not None
    sides, scores = _sides(policy, evidence), evidence.tally.scores
    may_rule_out, may_rule_in = (side.allowed() for side in sides)
    notes = [
        _unmet(policy, side)
        for side, allowed in zip(sides, (may_rule_out, may_rule_in), strict=True)
        if side.limits and not allowed.any()
    ]
    ranks = running_total(evidence.tally.steps.sum(axis=0))
    if len(common := np.flatnonzero(may_rule_out & may_rule_in)):
        # The zones meet. Of the cuts that serve both, take the one nearest even odds.
        assert evidence.risks is not None
        risks = evidence.risks.reweighted(scores, policy.prevalence)[:, policy.positive]
        even = ranks[np.count_nonzero(risks > 0.5)]
        upper = lower = common[np.abs(ranks[common] - even).argmin()]
    else:
        # For each lower cut, the largest zone above it. Either zone may be empty.
        uppers = np.maximum.accumulate(np.arange(len(ranks)) * may_rule_in)
        lowers = np.r_[np.flatnonzero(may_rule_out), len(ranks) - 1]
        cuts = evidence.tally.cuts(policy.prevalence)
        shares = cuts.take(np.array([lowers, uppers[lowers]])).measure("positive_rate")
        lower = lowers[np.argmin(shares[0] - shares[1])]
        upper = uppers[lower]
    edges = [-math.inf, *(between_scores(scores, k) for k in (lower, upper)), math.inf]
    actions = [1 - policy.positive, 2, policy.positive]
    used = [k for k in range(3) if edges[k] < edges[k + 1]]
    return ScoreCuts([edges[k] for k in used[1:]], [actions[k] for k in used]), notes


def _sides(policy: Policy, evidence: Evidence) -> list[ZoneSide]:
    """Return the sides that rule out and in."""
    assert evidence.tally is not None
    limits, risk = policy.constraints.limits, policy.constraints.risk
    sides = []
    for names in (RULING_OUT, RULING_IN):
        own = {name: limits[name] for name in names if name in limits}
        cuts, margin = evidence.tally.cuts(policy.prevalence), 1.0
        if risk is not None:
            effect = evidence.rows_per_trial(own, risk)
            cuts = evidence.counted(evidence.tally, policy.prevalence, effect)
            margin = REFIT_VARIANCE if evidence.is_for_another else 1.0
        sides.append(ZoneSide(cuts, own, risk, margin))
    return sides


def _by_confidence(
    policy: Policy, evidence: Evidence, held: HeldOut
) -> tuple[Calibrator, Tally, ZoneSide]:
    """Return the risks that rank the rows, and the curve of right against wrong."""
    risks, risk = evidence.risks, policy.constraints.risk
    assert risks is not None
    if risk is not None:
        # An order that was fitted to the tested outcomes would flatter them.
        calibrating, held = _split(held, evidence)
        risks = _risks_of(calibrating, evidence)
    tally = confidence_tally(policy, risks, held)
    if risk is not None and (evidence.is_sampled or policy.prevalence is not None):
        first = np.unique(held.rows, return_index=True)[1]
        weights = rescale_weights(_restated(policy, held)[first])
        given = weights_or_ones(held.weights, len(held.codes))
        counts = 1.0 if evidence.is_sampled else given[first]
        n_rows = kish_size(weights.sum(), np.sum(weights**2 / counts))
        tally = tally.scaled(n_rows, tally.total)
    tally = tally.scaled(1, evidence.at_worst().rows_per_trial(["min_accuracy"], risk))
    return risks, tally, ZoneSide(tally.cuts(), policy.constraints.limits, risk)


def doubts_of(policy: Policy, risks: Calibrator, scores: Array) -> tuple[Array, Array]:
    """Return each row's likeliest class, and the chance that it is wrong."""
    rule = LeastCost(risks, policy.prevalence, False)
    chances = rule.expected(scores, policy.table)[:, :-1]
    return chances.argmin(axis=1), chances.min(axis=1).round(_DECIMALS)


def confidence_tally(policy: Policy, risks: Calibrator, held: HeldOut) -> Tally:
    """Count the rows whose likeliest class is right, from the least doubtful on."""
    likeliest, doubts = doubts_of(policy, risks, held.scores)
    is_plain = held.weights is None and policy.prevalence is None
    weights = None if is_plain else _restated(policy, held)
    return count_each_row_once(
        held, count_scores(likeliest == held.codes, -doubts, weights)
    )


def _restated(policy: Policy, held: HeldOut) -> Array:
    has_both = held.codes.min() < held.codes.max()  # a part of the rows may not
    prevalence = policy.prevalence if has_both else None
    return reweight_to_prevalence(held.weights, held.codes, held.positive, prevalence)


def _split(held: HeldOut, evidence: Evidence) -> list[HeldOut]:
    """Deal the rows at random, without a look at their outcomes, into two parts."""
    # A stream of its own: the seed's first one may have simulated the outcomes.
    (rng,) = np.random.default_rng(evidence.seed).spawn(1)
    weights = weights_or_ones(held.weights, len(held.rows))
    units = held.rows if held.groups is None else held.groups
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    counts = np.ones(len(first), dtype=np.int64)
    if held.groups is None and not evidence.is_sampled:
        counts = weights[first].round().astype(np.int64)  # so many rows, dealt singly
    shares = (rng.binomial(counts, _CALIBRATING) / counts)[units]
    if np.ptp(shares) == 0 and shares[0] in (0, 1):  # a handful of rows
        shares = 1.0 * (units == 0)
    return [
        held._replace(weights=weights * own).take(own > 0)
        for own in (shares, 1 - shares)
    ]


def _risks_of(rows: HeldOut, evidence: Evidence) -> Calibrator:
    """Calibrate on some rows, which may lack a class."""
    weights = weights_or_ones(rescale_weights(rows.weights), len(rows.codes))
    n_rows = effective_size(weights, len(weights))
    if rows.positive is None:
        are_probabilities = evidence.response_method == "predict_proba"
        mixture = calibrate_classes(
            rows.scores, are_probabilities, rows.codes, weights / weights.sum(), n_rows
        )
        return Calibrator("softmax", mixture, None)
    tally, share = rows.tally(), float(np.average(rows.is_positive, weights=weights))
    if not tally.has_both_classes:
        return Calibrator("curve", np.array([[0, 1], [share, share]]), rows.positive)
    curve = calibrate(tally.scaled(n_rows, tally.total))
    return Calibrator("curve", curve, rows.positive, share)


def describe_floors(policy: Policy, side: ZoneSide | None = None) -> str:
    """Write all the floors, or one side's, as the user typed them."""
    limits = (side or policy.constraints).limits
    floors = " and ".join(f"{name}={limit:g}" for name, limit in limits.items())
    return floors + policy.constraints.how_surely


def _unmet(policy: Policy, side: ZoneSide) -> str:
    return f"{describe_floors(policy, side)} cannot be met"


def warn_of_floors(policy: Policy, evidence: Evidence, held: HeldOut) -> None:
    """Warn of each side that decides nothing."""
    if "min_accuracy" in policy.constraints.limits:
        sides = [_by_confidence(policy, evidence, held)[2]]
    else:
        sides = _sides(policy, evidence)
    for side in sides:
        if side.limits and not side.allowed().any():
            warn(_advice(policy, side, evidence.n_effective))


def _advice(policy: Policy, side: ZoneSide, n_rows: float) -> str:
    effect = "ruled out" if side.rules_out else "ruled in"
    effect = "decided" if "min_accuracy" in side.limits else effect
    nearest = {name: side.nearest_floor(name) for name in side.limits}
    ways = [f"{name}={value:g}" for name, value in nearest.items() if value]
    text = f"{_unmet(policy, side)} on {counted(round(n_rows))}, so no row is {effect}."
    if ways:
        text += f" The best that can be met is {' or '.join(ways)}."
    elif len(nearest) > 1:
        text += " Loosen both."
    if side.risk is None:
        return text
    if (factor := side.rows_needed()) is None:
        return f"{text} More rows like these would not help: it needs a better score."
    needed = float(f"{factor * n_rows:.2g}")
    return f"{text} The guarantee would need about {needed:,.0f} rows like these."


def note_method(policy: Policy) -> None:
    """Say how the zones are chosen, for a report's methods."""
    if not (limits := policy.constraints.limits):
        note(ESTIMATE, "With no floor, the rule gives each row its likeliest class.")
        return
    floors = describe_floors(policy)
    note(ESTIMATE, f"The rule decides as many held-out rows as {floors} allow.")
    if policy.constraints.risk is None:
        return
    note(VARIANCE, "Each floor has an equal part of the risk.")
    if {"min_tpr", "max_fpr"} & set(limits):
        note(
            LIMITS,
            "Those on TPR and FPR take an order statistic.",
            "Tong, Feng and Li (2018). Neyman-Pearson classification algorithms and NP "
            "receiver operating characteristics. Science Advances 4, eaao1659.",
        )
    if set(limits) - {"min_tpr", "max_fpr"}:
        note(
            LIMITS,
            "Growing zones get exact binomial tests in a fixed sequence, from up to "
            "three starts with fallback.",
            "Angelopoulos, Bates, Candès, Jordan and Lei (2021). Learn then Test. "
            "arXiv:2110.01052.",
            "Wiens (2003). A fixed sequence Bonferroni procedure for testing multiple "
            "endpoints. Pharmaceutical Statistics 2, 211-215.",
        )
    if "min_accuracy" in limits:
        note(TEST, "A random quarter of the rows calibrates, and the rest are tested.")
