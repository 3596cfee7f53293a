"""A ranking metric together with its checked options."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs._arrays import Array, tame_weights
from .._inputs._messages import warn_one_class
from .._inputs._options import (
    check_choice,
    check_flag,
    check_prevalence,
    check_share,
    refuse_together,
)
from . import _areas
from ._sorting import auc_from_keys, sort_with_labels
from ._tally import count_scores

_TITLES = {"auc": "the AUC", "auk": "the AUK", "h_measure": "the H-measure"}
_OPTIONS = {
    "auc": ("max_fpr",),
    "auk": ("prevalence", "normalize"),
    "h_measure": ("prevalence", "severity_ratio", "cost_prior"),
}


@dataclass(frozen=True)
class Metric:
    """The AUC, AUK or H-measure, as a function of a curve's steps."""

    name: str
    max_fpr: float | None = None
    prevalence: float | None = None
    normalize: bool = False
    prior: Any = None

    @classmethod
    def checked(cls, name: str, *, normalize: bool = False, **options: Any) -> "Metric":
        """Check the user's options, refusing those of another metric."""
        check_choice("metric", name, _OPTIONS)
        check_flag("normalize", normalize)
        for option, value in {**options, "normalize": normalize or None}.items():
            if value is not None and option not in _OPTIONS[name]:
                raise refuse_together(
                    option, f"metric={name!r}", f"{_TITLES[name]} has no such option"
                )
        if (max_fpr := options.get("max_fpr")) is not None:
            max_fpr = check_share("max_fpr", max_fpr, "(0, 1]")
        return cls(
            name,
            None if max_fpr == 1 else max_fpr,
            check_prevalence(options.get("prevalence")),
            bool(normalize),
            _areas.check_cost_prior(
                options.get("severity_ratio"), options.get("cost_prior")
            ),
        )

    @property
    def is_full_auc(self) -> bool:
        """Whether this is the plain AUC, for which there are faster ways."""
        return self.name == "auc" and self.max_fpr is None

    @property
    def reads_prevalence(self) -> bool:
        """Whether the value depends on the sample's own share of positives."""
        return self.name != "auc" and self.prevalence is None

    def prevalence_of(self, negatives: Array, positives: Array) -> Any:
        """Return the prevalence that the user gave, else the sample's."""
        return self.prevalence or _areas.share_of_positives(negatives, positives)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        """Evaluate on one curve or a stack of them, at the prevalence `p` if given."""
        if self.name == "auc":
            if self.max_fpr is None:
                return _areas.auc(negatives, positives)
            return _areas.partial_auc(negatives, positives, self.max_fpr)
        p = self.prevalence_of(negatives, positives) if p is None else p
        if self.name == "h_measure":
            return _areas.h_measure(negatives, positives, p, self.prior)
        area = _areas.auk(negatives, positives, p)
        return area / _areas.perfect_auk(p) if self.normalize else area

    def of_curve(self, negatives: Array, positives: Array) -> float:
        """Evaluate on one curve, which may lack a class."""
        if not (negatives.any() and positives.any()):
            return warn_one_class(_TITLES[self.name])
        return float(self.of_steps(negatives, positives))

    def of_rows(self, positive: Array, scores: Array, weights: Array | None) -> float:
        """Evaluate on checked rows, by the fastest exact way."""
        if weights is None and 0 < np.count_nonzero(positive) < len(positive):
            packed = sort_with_labels(scores, positive)
            if packed is not None and self.is_full_auc:
                return auc_from_keys(packed.keys)
            if packed is not None:
                return self.of_curve(*packed.corners())
        tally = count_scores(positive, scores, tame_weights(weights))
        return self.of_curve(tally.negatives, tally.positives)
