"""The held-out rows, as the yardstick for new ones."""

from typing import NamedTuple

import numpy as np

from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._rules.definition import ScoreCuts
from skroc._rules.fitted import FittedClassifier
from skroc._stats.cross_validated import held_out_units
from skroc._stats.forecast import CalibrationVariance
from skroc._validation.arrays import Array, rescale_weights, weights_or_ones

_CLEARLY = 3  # standard errors


class HeldOutReference(NamedTuple):
    """Bins of the held-out scores: deciles, cut again at the rule's thresholds."""

    edges: Array
    deciles: Array  # of each bin
    shares: Array  # of each decile, at the model's prevalence
    size: float  # the independent units
    error: CalibrationVariance

    @classmethod
    def of(cls, classifier: FittedClassifier) -> "HeldOutReference | None":
        """Bin the held-out rows, and weigh what each bin tells of its risk."""
        fitted, held, evidence = (
            classifier.rule,
            classifier.held_out,
            classifier.evidence,
        )
        if held is None or evidence is None:
            return None
        risks = fitted.least_cost().risks(held.scores).T
        values, ranks = np.unique(keys_of(held.scores, risks), return_inverse=True)
        weights = weights_or_ones(rescale_weights(held.weights), len(held.codes))
        prevalence = fitted.policy.prevalence
        in_use = reweight_to_prevalence(weights, held.codes, held.positive, prevalence)
        in_use = in_use / in_use.sum()
        # Each edge lies midway between two distinct scores, so that it splits no tie.
        mid_rates = values[:-1] / 2 + values[1:] / 2
        below = np.cumsum(np.bincount(ranks, in_use))[:-1]
        at_deciles = np.unique(
            [np.abs(below - k / 10).argmin() for k in range(1, 10) if len(below)]
        )
        cuts = fitted.kind.thresholds if isinstance(fitted.kind, ScoreCuts) else []
        if held.positive is None:
            cuts = list(range(1, len(risks)))  # between the likeliest classes
        gaps = np.union1d(at_deciles, values.searchsorted(cuts) - 1).astype(np.intp)
        gaps = gaps[(gaps >= 0) & (gaps < len(mid_rates))]
        deciles = np.r_[0, np.cumsum(np.isin(gaps, at_deciles))]
        bins = gaps.searchsorted(ranks)
        counts = weights / weights.sum() * evidence.n_effective
        size = min(held_out_units(held, True).size(), evidence.n_effective)
        return cls(
            np.maximum(mid_rates[gaps], np.nextafter(values[gaps], np.inf)),
            deciles,
            np.bincount(deciles[bins], in_use),
            evidence.n_effective if held.groups is None else size,
            _risk_error(held, risks, bins, counts),
        )

    def bins_of(self, scores: Array, risks: Array) -> Array:
        """Return each new row's bin."""
        return self.edges.searchsorted(keys_of(scores, risks), "right")


def keys_of(scores: Array, risks: Array) -> Array:
    """Rank rows by their score, or among more classes by the likeliest and its risk."""
    if scores.ndim == 1:
        return scores.astype(np.float64, copy=False)
    return risks.argmax(axis=0) + risks.max(axis=0).clip(None, 1 - 1e-9)


def _risk_error(
    held: HeldOut, risks: Array, bins: Array, counts: Array
) -> CalibrationVariance:
    sizes = np.bincount(bins, counts)
    expected = np.array([np.bincount(bins, counts * own) for own in risks])
    variances = np.sum(risks * (1 - risks), axis=0)
    # A bin whose risks are spread out tells less than one at their mean would.
    at_mean = np.sum(expected * (1 - expected / sizes), axis=0)
    dilution = np.fmax(at_mean / np.bincount(bins, counts * variances).clip(1e-300), 1)
    effect, correlation = 1.0, 1.0
    if held.groups is not None:
        residuals = (held.codes == np.arange(len(risks))[:, None]) - risks

        def squares(units: Array) -> tuple[float, float]:
            """Sum the squares of the units' residuals, as they are and if all alike."""
            found = sum(np.sum(np.bincount(units, counts * r) ** 2) for r in residuals)
            lengths = counts * np.linalg.norm(residuals, axis=0)
            return float(found), float(np.sum(np.bincount(units, lengths) ** 2))

        (apart, _), (grouped, alike) = squares(held.rows), squares(held.groups)
        effect = max(grouped / max(apart, 1e-300), 1)
        if alike > apart * (1 + 1e-9):
            correlation = float(np.clip((grouped - apart) / (alike - apart), 0, 1))
    return CalibrationVariance(effect * dilution / expected.clip(1e-300), correlation)


def informative_amounts(
    classifier: FittedClassifier, reference: HeldOutReference
) -> dict[str, float]:
    """Find the costs whose size predicted the held-out outcomes, beyond the score.

    Return for each the ratio of the amounts that were incurred to those expected.
    """
    fitted, held = classifier.rule, classifier.held_out
    assert held is not None
    table = fitted.policy.table
    if not table.varying or not held.has_costs(table):
        return {}
    risks = fitted.least_cost().risks(held.scores).T
    bins, units = reference.bins_of(held.scores, risks), held_out_units(held, True)
    found = {}
    for cell, (name, amounts) in held.priced(table, "A report").varying.items():
        # The score test of the amount as a covariate, within bins of the score.
        means = np.bincount(bins, units.weights * amounts) / np.bincount(
            bins, units.weights
        )
        outcomes, own = held.codes == cell[0], risks[cell[0]]
        terms = (amounts - means[bins]) * (outcomes - own)
        if (units.weights @ terms) ** 2 > _CLEARLY**2 * units.variance(terms):
            weighed = units.weights * amounts
            source = table.varying[cell][1]
            found[repr(source) if isinstance(source, str) else name] = (
                weighed @ outcomes / (weighed @ own)
            )
    return found
