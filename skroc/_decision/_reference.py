"""The held-out rows, as the yardstick for new ones."""

from typing import NamedTuple

import numpy as np

from .._folds._held_out import HeldOut
from .._inference._across_folds import held_out_units
from .._inputs._arrays import Array, tame_weights, weights_or_ones
from .._inputs._decisions import restated_weights
from .._reports._forecast import RiskError
from .._rules._evidence import Evidence
from .._rules._kinds import ScoreCuts
from ._fitted import Fitted


class Reference(NamedTuple):
    """Bins of the held-out scores: deciles, cut again at the rule's thresholds."""

    edges: Array
    deciles: Array  # of each bin
    shares: Array  # of each decile, at the model's prevalence
    size: float  # the independent units
    error: RiskError

    @classmethod
    def of(cls, fitted: Fitted, held: HeldOut, evidence: Evidence) -> "Reference":
        """Bin the held-out rows, and weigh what each bin tells of its risk."""
        risks = fitted.least_cost().risks(held.scores).T
        values, ranks = np.unique(keys_of(held.scores, risks), return_inverse=True)
        weights = weights_or_ones(tame_weights(held.weights), len(held.codes))
        prevalence = fitted.policy.prevalence
        in_use = restated_weights(weights, held.codes, held.positive, prevalence)
        in_use = in_use / in_use.sum()
        # Each edge lies midway between two distinct scores, so that it splits no tie.
        middles = values[:-1] / 2 + values[1:] / 2
        below = np.cumsum(np.bincount(ranks, in_use))[:-1]
        at_deciles = np.unique(
            [np.abs(below - k / 10).argmin() for k in range(1, 10) if len(below)]
        )
        cuts = fitted.kind.thresholds if isinstance(fitted.kind, ScoreCuts) else []
        if held.positive is None:
            cuts = list(range(1, len(risks)))  # between the likeliest classes
        gaps = np.union1d(at_deciles, values.searchsorted(cuts) - 1).astype(np.intp)
        gaps = gaps[(gaps >= 0) & (gaps < len(middles))]
        deciles = np.r_[0, np.cumsum(np.isin(gaps, at_deciles))]
        bins = gaps.searchsorted(ranks)
        counts = weights / weights.sum() * evidence.n_effective
        size = min(held_out_units(held, True).size(), evidence.n_effective)
        return cls(
            np.maximum(middles[gaps], np.nextafter(values[gaps], np.inf)),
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


def _risk_error(held: HeldOut, risks: Array, bins: Array, counts: Array) -> RiskError:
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
    return RiskError(effect * dilution / expected.clip(1e-300), correlation)
