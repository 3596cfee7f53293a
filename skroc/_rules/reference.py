"""The held-out rows, as the reference that new ones are compared with."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._persistence.records import stored_as
from skroc._rules.evidence import REFIT_VARIANCE_FACTOR, Evidence
from skroc._rules.fitted_rule import FittedRule
from skroc._rules.rounding import round_between
from skroc._rules.rule_types import ScoreCuts
from skroc._rules.threshold import threshold_interval
from skroc._stats.cross_validated import held_out_units
from skroc._stats.forecast import CalibrationVariance, outcome_variance
from skroc._validation.arrays import Array, rescale_weights, weights_or_ones

# An amount counts as predicting the outcome beyond this many standard errors.
_INFORMATIVE_Z = 3
# The level of the threshold's interval that outlives the rows, and the share of its
# width by which each limit may move outward, to a round number that is no row's score.
KEPT_LEVEL = 0.95
_ROOM_TO_ROUND = 0.02


@stored_as("held-out reference")
class HeldOutReference(NamedTuple):
    """A summary of the held-out rows, which holds no single one.

    Its bins are the deciles of the scores, cut again at the rule's thresholds.
    """

    edges: Array
    deciles: Array  # the one that each bin lies in
    shares: Array  # of each decile, at the model's prevalence
    size: float  # the effective number of independent units
    calibration_variance: CalibrationVariance
    action_shares: Array | None  # None if the rows' costs are not known
    informative_amounts: dict[str, float]  # see `_find_informative_amounts`
    # In a model without its rows: the threshold's `Interval`.
    threshold_interval: Array | None = None

    @classmethod
    def of(
        cls, rule: FittedRule, evidence: Evidence, held_out: HeldOut
    ) -> "HeldOutReference":
        """Bin the held-out rows, and find how well each bin's risk is known."""
        weights = weights_or_ones(
            rescale_weights(held_out.weights), len(held_out.codes)
        )
        reweighted = reweight_to_prevalence(
            weights, held_out.codes, held_out.positive, rule.policy.prevalence
        )
        row_shares = reweighted / reweighted.sum()

        risks = rule.least_cost().calibrator(held_out.scores).T
        thresholds: Sequence[float] = []
        if held_out.positive is None:
            thresholds = list(range(1, len(risks)))  # between the predicted classes
        elif isinstance(rule.decision_rule, ScoreCuts):
            thresholds = rule.decision_rule.thresholds
        keys = _sort_keys(held_out.scores, risks)
        edges, deciles, bins = _make_bins(keys, row_shares, thresholds)

        size = evidence.n_effective
        if held_out.groups is not None:
            size = min(held_out_units(held_out, True).size(), size)
        # New rows meet the refitted model, which has errors of its own.
        inflation = REFIT_VARIANCE_FACTOR if evidence.differs_from_folds else 1
        counts = weights / weights.sum() * evidence.n_effective / inflation
        return cls(
            edges=edges,
            deciles=deciles,
            shares=np.bincount(deciles[bins], row_shares),
            size=size / inflation,
            calibration_variance=_calibration_variance(held_out, risks, bins, counts),
            action_shares=_action_shares(rule, held_out, row_shares),
            informative_amounts=_find_informative_amounts(rule, held_out, risks, bins),
        )

    def assign_bins(self, scores: Array, risks: Array) -> Array:
        """Return each new row's bin."""
        return self.edges.searchsorted(_sort_keys(scores, risks), "right")


def summarize_held_out(
    rule: FittedRule, evidence: Evidence, held_out: HeldOut, is_sampled: bool
) -> HeldOutReference:
    """Return all that a report on new rows needs, for a model that keeps no rows."""
    reference = HeldOutReference.of(rule, evidence, held_out)
    if rule.threshold is None or not rule.policy.is_tuned:
        return reference
    assert evidence.tally is not None
    estimate, low, high, std_error = threshold_interval(
        rule.policy, evidence, held_out, rule.threshold, KEPT_LEVEL, is_sampled
    )
    if math.isnan(low):
        return reference

    scores = evidence.tally.scores[::-1]
    room = _ROOM_TO_ROUND * min(high - low, float(scores[-1]) - float(scores[0]))
    if math.isfinite(low) and room > 0:
        low = round_between(low, low - room, scores)
    if math.isfinite(high) and room > 0:
        high = round_between(high, high + room, scores)
    interval = np.array([estimate, low, high, std_error])
    return reference._replace(threshold_interval=interval)


def _action_shares(
    rule: FittedRule, held_out: HeldOut, row_shares: Array
) -> Array | None:
    table = rule.policy.table
    if not held_out.has_costs(table):
        return None
    costs = held_out.priced(table, "A report")
    actions = rule.decision_rule.decide(held_out.scores, costs)
    return np.bincount(actions, row_shares, len(table.actions))


def _sort_keys(scores: Array, risks: Array) -> Array:
    """Return the score, or among more classes the predicted class plus its risk."""
    if scores.ndim == 1:
        return scores.astype(np.float64, copy=False)
    return risks.argmax(axis=0) + risks.max(axis=0).clip(None, 1 - 1e-9)


def _make_bins(
    keys: Array, row_shares: Array, thresholds: Sequence[float]
) -> tuple[Array, Array, Array]:
    """Return the edges between the bins, each bin's decile, and each row's bin."""
    values, ranks = np.unique(keys, return_inverse=True)
    # Cut k lies between the distinct values k and k + 1, so that it splits no tie.
    n_cuts = len(values) - 1
    share_below = np.cumsum(np.bincount(ranks, row_shares))[:-1]
    decile_cuts = []
    if n_cuts:
        decile_cuts = [np.abs(share_below - k / 10).argmin() for k in range(1, 10)]
    threshold_cuts = values.searchsorted(thresholds) - 1
    cuts = np.union1d(decile_cuts, threshold_cuts).astype(np.intp)
    cuts = cuts[(cuts >= 0) & (cuts < n_cuts)]

    midpoints = values[cuts] / 2 + values[cuts + 1] / 2
    # Between adjacent floats, a midpoint could round down to the lower one.
    edges = np.maximum(midpoints, np.nextafter(values[cuts], np.inf))
    deciles = np.r_[0, np.cumsum(np.isin(cuts, decile_cuts))]
    return edges, deciles, cuts.searchsorted(ranks)


def _calibration_variance(
    held_out: HeldOut, risks: Array, bins: Array, counts: Array
) -> CalibrationVariance:
    """Return the variance of an offset in the log risk of each class and bin.

    It is 1 / E, for an expected count E. For two classes, that gives the log odds the
    binomial variance 1 / (n r (1 - r)). It is then multiplied by the design effect, and
    by an allowance for the spread of the risks within the bin.
    """
    bin_sizes = np.bincount(bins, counts)
    expected = np.array([np.bincount(bins, counts * risk) for risk in risks])

    # A bin whose risks are spread out tells less than one at their mean would.
    information = np.bincount(bins, counts * outcome_variance(risks))
    information_at_mean = np.sum(expected * (1 - expected / bin_sizes), axis=0)
    inflation = np.fmax(information_at_mean / information.clip(1e-300), 1)

    design_effect, correlation = _group_dependence(held_out, risks, counts)
    variances = design_effect * inflation / expected.clip(1e-300)
    return CalibrationVariance(variances=variances, correlation=correlation)


def _group_dependence(
    held_out: HeldOut, risks: Array, counts: Array
) -> tuple[float, float]:
    """Return the residuals' design effect, and their correlation within groups.

    Let I be the sum of squares of the rows' residuals, G that of the groups' totals,
    and A what G would be if each group's residuals all pointed one way. The design
    effect is G / I, and the correlation (G - I) / (A - I). Where the rows cannot show
    the correlation, it is taken to be 1, which is cautious.
    """
    if held_out.groups is None:
        return 1.0, 1.0
    one_hot = held_out.codes == np.arange(len(risks))[:, None]
    residuals = one_hot - risks

    def sum_of_squares(units: Array, values: Array) -> float:
        return float(np.sum(np.bincount(units, counts * values) ** 2))

    independent = sum(sum_of_squares(held_out.rows, r) for r in residuals)
    grouped = sum(sum_of_squares(held_out.groups, r) for r in residuals)
    aligned = sum_of_squares(held_out.groups, np.linalg.norm(residuals, axis=0))

    design_effect = max(grouped / max(independent, 1e-300), 1)
    if aligned <= independent * (1 + 1e-9):
        return design_effect, 1.0
    correlation = (grouped - independent) / (aligned - independent)
    return design_effect, float(np.clip(correlation, 0, 1))


def _find_informative_amounts(
    rule: FittedRule, held_out: HeldOut, risks: Array, bins: Array
) -> dict[str, float]:
    """Find the costs whose size predicted the held-out outcomes, beyond the score.

    Each gets the score test of its amount x as a covariate, within bins of the score:
    U = sum(w (x - the bin's mean x) (y - r)) against its sandwich variance, for weights
    w, outcomes y and risks r. Return, by name, the amounts that were incurred over
    those expected: sum(w x y) / sum(w x r).
    """
    table = rule.policy.table
    if not table.varying or not held_out.has_costs(table):
        return {}

    units = held_out_units(held_out, True)
    bin_weights = np.bincount(bins, units.weights)

    ratios = {}
    for cell, (name, amounts) in held_out.priced(table, "A report").varying.items():
        code, _ = cell
        outcomes = held_out.codes == code
        weighted_amounts = units.weights * amounts
        bin_means = np.bincount(bins, weighted_amounts) / bin_weights
        terms = (amounts - bin_means[bins]) * (outcomes - risks[code])
        score = units.weights @ terms
        if score**2 > _INFORMATIVE_Z**2 * units.variance(terms):
            _, source = table.varying[cell]
            label = repr(source) if isinstance(source, str) else name
            incurred = weighted_amounts @ outcomes
            ratios[label] = float(incurred / (weighted_amounts @ risks[code]))
    return ratios
