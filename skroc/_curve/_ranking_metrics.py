"""The metrics of a ranking, one class each."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._inputs._arrays import Array
from .._inputs._options import (
    check_choice,
    check_flag,
    check_positive,
    check_prevalence,
    check_share,
    refuse_together,
)
from ._areas import (
    auc,
    auk,
    kappa_terms,
    least_loss,
    losses_per_row,
    partial_auc,
    perfect_auk,
)
from ._hull import hull_starts
from ._metric import METRICS, Metric, middles
from ._tally import running_share


@dataclass(frozen=True)
class AUC(Metric):
    """The chance that a positive outscores a negative."""

    name = "auc"
    title = "AUC"
    trials_per_row = 3
    is_full_auc = True

    @classmethod
    def options(cls) -> list[str]:
        return PartialAUC.options()

    @classmethod
    def checked(cls, **options: Any) -> Metric:
        max_fpr = check_share("max_fpr", options.get("max_fpr", 1), "(0, 1]")
        return cls() if max_fpr == 1 else PartialAUC(max_fpr)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return auc(negatives, positives)

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        return middles(positives), -middles(negatives)


@dataclass(frozen=True)
class PartialAUC(Metric):
    """McClish's standardised area up to a false positive rate."""

    title = "partial AUC"
    max_fpr: float

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return partial_auc(negatives, positives, self.max_fpr)

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        reach = self.max_fpr
        ceiling = np.interp(reach, running_share(negatives), running_share(positives))
        scale = 1 / (reach * (2 - reach))
        return (
            scale * np.minimum(middles(positives), ceiling),
            -scale * np.minimum(middles(negatives), reach),
        )


@dataclass(frozen=True)
class AUK(Metric):
    """The area under Cohen's kappa."""

    name = "auk"
    title = "AUK"
    trials_per_row = 3
    prevalence: float | None = None
    normalize: bool = False

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        check_flag("normalize", self.normalize)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        p = self.prevalence_of(negatives, positives, p)
        area = auk(negatives, positives, p)
        return area / perfect_auk(p) if self.normalize else area

    def bounds(self, p: Any) -> tuple[Any, Any]:
        # The range moves with the prevalence, which has an error of its own.
        return -np.inf, 1.0 if self.normalize else np.inf

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        # A row adds to its own rate on every later step, and a negative adds width too.
        q = 1 - (p := self.prevalence_of(negatives, positives))
        above, below = kappa_terms(middles(negatives), middles(positives), p)
        kappa, width = above / below, negatives / negatives.sum()
        by_tpr = p * (2 * q - kappa * (q - p)) / below * width
        by_fpr = -q * (2 * p + kappa * (q - p)) / below * width
        scale = 1 / perfect_auk(p) if self.normalize else 1.0
        return scale * (kappa + _later_total(by_fpr)), scale * _later_total(by_tpr)


def _later_total(values: Array) -> Array:
    """Add up the later steps, and half of each step itself."""
    return np.cumsum(values[::-1])[::-1] - values / 2


@dataclass(frozen=True)
class HMeasure(Metric):
    """1 less the hull's loss over the loss without any scores."""

    name = "h_measure"
    title = "H-measure"
    is_optimistic = True
    prevalence: float | None = None
    severity_ratio: float | None = None
    cost_prior: Any = None

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        if self.severity_ratio is not None:
            if self.cost_prior is not None:
                raise refuse_together(
                    "severity_ratio", "cost_prior", "each one sets the prior on costs"
                )
            check_positive("severity_ratio", self.severity_ratio)
        elif isinstance(self.cost_prior, str | None):
            check_choice("cost_prior", self.cost_prior, (None, "hand2009", "hand2014"))
        elif np.shape(self.cost_prior) != (2,):
            raise ValueError(
                "cost_prior must be 'hand2009', 'hand2014' or the pair (a, b) of a "
                f"Beta distribution; got {self.cost_prior!r}."
            )
        else:
            for value in self.cost_prior:
                check_positive("Each of cost_prior", value)

    def prior(self, p: Any) -> tuple[Any, Any]:
        """Return the (a, b) of the Beta prior on costs, at this prevalence."""
        if self.cost_prior is None:
            return 2.0, 1 + 1 / self.severity_ratio if self.severity_ratio else 1 / p
        if isinstance(self.cost_prior, str):
            return (2.0, 2.0) if self.cost_prior == "hand2009" else (1 + p, 2 - p)
        a, b = map(float, self.cost_prior)
        return a, b

    def range(self, p: Any) -> tuple[Any, Any]:
        return 0.0, 1.0

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        shape = negatives.shape[:-1]
        starts = hull_starts(negatives, positives)
        curve = starts // negatives.shape[-1]
        p = np.broadcast_to(self.prevalence_of(negatives, positives, p), shape).ravel()
        run, rise = (np.add.reduceat(s.ravel(), starts) for s in (negatives, positives))
        losses = least_loss(
            (1 - p[curve]) * (run / np.bincount(curve, run)[curve]),
            p[curve] * (rise / np.bincount(curve, rise)[curve]),
            *self.prior(p[curve]),
        )
        blind_loss = least_loss(1 - p, p, *self.prior(p))
        return np.clip(1 - np.bincount(curve, losses) / blind_loss, 0, 1).reshape(shape)

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        # A row adds its own loss. To first order it does not move the best cuts.
        p, starts = (
            self.prevalence_of(negatives, positives),
            hull_starts(negatives, positives),
        )
        run = (1 - p) * np.add.reduceat(negatives, starts) / negatives.sum()
        rise = p * np.add.reduceat(positives, starts) / positives.sum()
        shares = np.repeat(rise / (rise + run), np.diff(starts, append=len(negatives)))
        of_negative, of_positive = losses_per_row(shares, *self.prior(p))
        blind_loss = least_loss(1 - p, p, *self.prior(p))
        return -(1 - p) * of_negative / blind_loss, -p * of_positive / blind_loss


def metric_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options that were set out of a public function's own arguments.

    Those that it takes as ``**options`` count too.
    """
    known = _option_names(tuple(METRICS.values()))
    if unknown := set(extra := arguments.get("options", {})) - known:
        raise TypeError(f"Got the unexpected keyword argument {min(unknown)!r}.")
    return {
        name: value
        for name, value in {**arguments, **extra}.items()
        if name in known
        and value is not None
        and not (name == "normalize" and value is False)
    }


@cache
def _option_names(kinds: tuple[type[Metric], ...]) -> set[str]:
    return {option for kind in kinds for option in kind.options()}


def make_metric(name: str, arguments: Mapping[str, Any]) -> Metric:
    """Check a metric's name and options, refusing those of another metric."""
    check_choice("metric", name, METRICS)
    kind, options = METRICS[name], metric_options(arguments)
    for option in options:
        if option not in kind.options():
            raise refuse_together(
                option, f"metric={name!r}", f"the {kind.title} has no such option"
            )
    return kind.checked(**options)
