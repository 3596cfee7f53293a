"""The metrics of a ranking, one class each, and how one is made from its name.

Each function takes the weight of negatives and of positives on each step, along the
last axis. Any axis before it holds further curves, such as bootstrap draws.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betainc

from skroc._persistence.records import stored_as
from skroc._roc.measures import ALIASES
from skroc._roc.metric import METRICS, Metric, mid_rates
from skroc._roc.tally import hull_starts, running_share
from skroc._validation.arrays import Array
from skroc._validation.options import (
    check_choice,
    check_flag,
    check_positive,
    check_prevalence,
    check_share,
    refuse_together,
)


def auc(negatives: Array, positives: Array) -> Any:
    """Return the share of pairs in the right order, ties counting half."""
    tied = np.vecdot(negatives, positives) / 2
    reached = np.cumsum(positives, axis=-1)
    right = np.vecdot(negatives, reached) - tied
    wrong = np.vecdot(negatives, reached[..., -1:] - reached) + tied
    return right / (right + wrong)  # exactly 1 if no pair is wrong


def partial_auc(negatives: Array, positives: Array, max_fpr: float) -> Any:
    """Return the area up to `max_fpr`, standardised as McClish does."""
    fpr, tpr = running_share(negatives), running_share(positives)
    width, inside = np.diff(fpr), np.diff(np.minimum(fpr, max_fpr))
    reach = np.divide(inside, width, out=np.zeros_like(width), where=width > 0)
    missed = np.vecdot(inside, 1 - tpr[..., :-1] - np.diff(tpr) * reach / 2)
    return 1 - missed / (max_fpr * (2 - max_fpr))


def kappa_terms(fpr: Array, tpr: Array, prevalence: Any) -> tuple[Array, Array]:
    """Return the numerator and denominator of Cohen's kappa."""
    p, q = prevalence, 1 - prevalence
    return 2 * p * q * (tpr - fpr), p + (q - p) * (p * tpr + q * fpr)


def auk(negatives: Array, positives: Array, prevalence: Any) -> Any:
    """Integrate kappa over the false positive rate, exactly along each step."""
    fpr = running_share(negatives)
    above, below = kappa_terms(
        fpr, running_share(positives), np.expand_dims(prevalence, -1)
    )
    x = np.diff(below) / below[..., :-1]
    # g = (x - log1p(x)) / x**2 cancels near 0, where its series takes over.
    g = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6)))
    is_large = np.abs(x) > 1e-3
    large = x[is_large]
    g[is_large] = (large - np.log1p(large)) / large**2
    mean_kappa = (above[..., :-1] * (1 - x * g) + np.diff(above) * g) / below[..., :-1]
    return np.vecdot(np.diff(fpr), mean_kappa)


def perfect_auk(prevalence: Any) -> Any:
    """Return the AUK of a ranking without errors."""
    return auk(np.array([0.0, 1.0]), np.array([1.0, 0.0]), prevalence)


def losses_per_row(share: Any, a: Any, b: Any) -> tuple[Array, Array]:
    """Return a negative's and a positive's loss, averaged over the prior on costs.

    Rows among which positives have this share are flagged while the false
    positive's share of the cost is below it.
    """
    return (
        a / (a + b) * betainc(a + 1, b, share),
        b / (a + b) * betainc(b + 1, a, 1 - share),
    )


def least_loss(negative_mass: Any, positive_mass: Any, a: Any, b: Any) -> Any:
    """Return the loss of rows that share one score, under the best decisions."""
    share = positive_mass / (positive_mass + negative_mass)
    of_negative, of_positive = losses_per_row(share, a, b)
    return negative_mass * of_negative + positive_mass * of_positive


@stored_as("auc")
@dataclass(frozen=True)
class AUC(Metric):
    """The chance that a positive outscores a negative."""

    name = "auc"
    title = "AUC"
    trials_per_row = 3
    is_full_auc = True

    @classmethod
    def options(cls) -> list[str]:
        return ["max_fpr", "min_tpr"]

    @classmethod
    def checked(cls, **options: Any) -> Metric:
        if len(options) > 1:
            raise refuse_together("max_fpr", "min_tpr", "a partial AUC has one bound")
        if min_tpr := check_share("min_tpr", options.get("min_tpr", 0), "[0, 1)"):
            return PartialAUCAbove(min_tpr)
        max_fpr = check_share("max_fpr", options.get("max_fpr", 1), "(0, 1]")
        return cls() if max_fpr == 1 else PartialAUC(max_fpr)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return auc(negatives, positives)

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        return mid_rates(positives), -mid_rates(negatives)


@stored_as("partial auc")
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
            scale * np.minimum(mid_rates(positives), ceiling),
            -scale * np.minimum(mid_rates(negatives), reach),
        )


@dataclass(frozen=True)
class Mirrored(Metric):
    """Another metric, with the classes and the direction of the scores swapped."""

    @property
    def mirror(self) -> Metric:
        raise NotImplementedError

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return self.mirror.of_steps(positives[..., ::-1], negatives[..., ::-1])

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        of_positive, of_negative = self.mirror.step_effects(
            positives[::-1], negatives[::-1]
        )
        return of_negative[::-1], of_positive[::-1]


@stored_as("partial auc above")
@dataclass(frozen=True)
class PartialAUCAbove(Mirrored):
    """McClish's standardised area above a true positive rate."""

    title = "partial AUC"
    min_tpr: float

    @property
    def mirror(self) -> Metric:
        return PartialAUC(1 - self.min_tpr)


@stored_as("gini")
@dataclass(frozen=True)
class Gini(Metric):
    """Twice the AUC, less 1."""

    name = "gini"
    title = "Gini"
    trials_per_row = 3
    is_full_auc = True

    def of_auc(self, area: Any) -> Any:
        return 2 * area - 1

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return self.of_auc(auc(negatives, positives))

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        return 2 * mid_rates(positives), -2 * mid_rates(negatives)


@stored_as("tpr at fpr")
@dataclass(frozen=True)
class TPRAtFPR(Metric):
    """The height of the curve at one false positive rate, atop any upright step."""

    name = "tpr"
    title = "sensitivity"
    condition = " at a fixed FPR"
    at_fpr: Any = None

    def __post_init__(self) -> None:
        check_share("at_fpr, which metric='tpr' needs,", self.at_fpr, "[0, 1)")

    def as_height(self, negatives: Array, positives: Array) -> Any:
        return negatives, positives, self.at_fpr

    def _flagged(self, negatives: Array, fpr: float) -> Array:
        """Return the share of each step that lies before this false positive rate."""
        edges = running_share(negatives)
        left, width = fpr - edges[..., :-1], np.diff(edges)
        is_reached = (left >= -1e-12).astype(np.float64)  # an upright step, whole
        return np.divide(left, width, out=is_reached, where=width > 0).clip(0, 1)

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        return np.vecdot(
            self._flagged(negatives, self.at_fpr), positives
        ) / positives.sum(axis=-1)

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        # A flagged negative raises the threshold, which costs the curve's slope. That
        # is measured over the FPR's own margin of error, as in Woodruff's method.
        f, n_negative = self.at_fpr, negatives.sum()
        reach = 2 * np.sqrt(f * (1 - f) / n_negative) + 1 / n_negative
        low, high = max(f - reach, 0), min(f + reach, 1)
        rise = (
            self._flagged(negatives, high) - self._flagged(negatives, low)
        ) @ positives
        flagged = self._flagged(negatives, f)
        return -rise / positives.sum() / (high - low) * flagged, flagged


@stored_as("specificity at tpr")
@dataclass(frozen=True)
class SpecificityAtTPR(Mirrored):
    """The specificity at one sensitivity."""

    name = "specificity"
    title = "specificity"
    condition = " at a fixed TPR"
    at_tpr: Any = None

    def __post_init__(self) -> None:
        check_share("at_tpr, which metric='specificity' needs,", self.at_tpr, "(0, 1]")

    @property
    def mirror(self) -> Metric:
        return TPRAtFPR(1 - self.at_tpr)

    def as_height(self, negatives: Array, positives: Array) -> Any:
        return self.mirror.as_height(positives[::-1], negatives[::-1])


@stored_as("average precision")
@dataclass(frozen=True)
class AveragePrecision(Metric):
    """The mean over the positives of the precision at each one's score."""

    name = "average_precision"
    title = "average precision"
    needs_only_corners = False
    bias_power = 1  # each positive counts itself among the rows that it flags
    prevalence: float | None = None

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)

    def range(self, p: Any) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _terms(self, negatives: Array, positives: Array, p: Any) -> tuple[Array, ...]:
        """Return each step's rise, and the precision and flagged share at its end."""
        p, tpr = np.expand_dims(p, -1), running_share(positives)
        flagged = (p * tpr + (1 - p) * running_share(negatives))[..., 1:]
        flagged[flagged == 0] = 1  # an empty first step, which resampling leaves
        return np.diff(tpr), p * tpr[..., 1:] / flagged, flagged

    def of_steps(self, negatives: Array, positives: Array, p: Any = None) -> Any:
        p = self.prevalence_of(negatives, positives, p)
        return np.vecdot(*self._terms(negatives, positives, p)[:2])

    def step_effects(self, negatives: Array, positives: Array) -> tuple[Array, Array]:
        p = self.prevalence_of(negatives, positives)
        rise, precision, flagged = self._terms(negatives, positives, p)
        # A row changes the precision on its own step and on every later one.
        by_fpr, by_tpr = (
            np.cumsum((rise * slope / flagged)[::-1])[::-1]
            for slope in (-(1 - p) * precision, p * (1 - precision))
        )
        return by_fpr, precision + by_tpr


@stored_as("auk")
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
        above, below = kappa_terms(mid_rates(negatives), mid_rates(positives), p)
        kappa, width = above / below, negatives / negatives.sum()
        by_tpr = p * (2 * q - kappa * (q - p)) / below * width
        by_fpr = -q * (2 * p + kappa * (q - p)) / below * width
        scale = 1 / perfect_auk(p) if self.normalize else 1.0
        return scale * (kappa + _later_total(by_fpr)), scale * _later_total(by_tpr)


def _later_total(values: Array) -> Array:
    """Add up the later steps, and half of each step itself."""
    return np.cumsum(values[::-1])[::-1] - values / 2


@stored_as("h-measure")
@dataclass(frozen=True)
class HMeasure(Metric):
    """1 less the hull's loss over the loss without any scores."""

    name = "h_measure"
    title = "H-measure"
    bias_power = 2 / 3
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
        p = self.prevalence_of(negatives, positives)
        starts = hull_starts(negatives, positives)
        run = (1 - p) * np.add.reduceat(negatives, starts) / negatives.sum()
        rise = p * np.add.reduceat(positives, starts) / positives.sum()
        shares = np.repeat(rise / (rise + run), np.diff(starts, append=len(negatives)))
        of_negative, of_positive = losses_per_row(shares, *self.prior(p))
        blind_loss = least_loss(1 - p, p, *self.prior(p))
        return -(1 - p) * of_negative / blind_loss, -p * of_positive / blind_loss


def _options_set(given: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that are not at their defaults, and refuse a misspelt one."""
    kinds: Any = METRICS.values()
    if unknown := set(given) - _option_names(*kinds):
        raise TypeError(f"Got the unexpected keyword argument {min(unknown)!r}.")
    return {
        name: value
        for name, value in given.items()
        if value is not None and not (name == "normalize" and value is False)
    }


def named_options(
    max_fpr: float | None,
    normalize: bool,
    severity_ratio: float | None,
    cost_prior: str | tuple[float, float] | None,
    prevalence: float | None,
) -> dict[str, Any]:
    """Gather the options that the functions on uncertainty take by name."""
    return {
        "max_fpr": max_fpr,
        "normalize": normalize,
        "severity_ratio": severity_ratio,
        "cost_prior": cost_prior,
        "prevalence": prevalence,
    }


@cache
def _option_names(*kinds: Any) -> set[str]:
    return {option for kind in kinds for option in kind.options()}


def make_metric(name: str, **options: Any) -> Metric:
    """Check a metric's name and options, refusing those of another metric."""
    (metric,) = make_metrics([name], options).values()
    return metric


def make_metrics(
    names: str | Sequence[str], given: Mapping[str, Any]
) -> dict[str, Metric]:
    """Check one name or several. Each option goes to the metrics that have it."""
    kinds, options = {}, _options_set(given)
    for name in names if isinstance(names, list | tuple) and names else [names]:
        own: Any = ALIASES.get(name, name) if isinstance(name, str) else name
        check_choice("metric", own, METRICS)
        kinds[own] = METRICS[own]
    for option in options:
        if not any(option in kind.options() for kind in kinds.values()):
            name, kind = next(iter(kinds.items()))
            raise refuse_together(
                option,
                f"metric={name!r}",
                f"the {kind.title}{kind.condition} has no such option",
            )
    return {
        name: kind.checked(**{n: v for n, v in options.items() if n in kind.options()})
        for name, kind in kinds.items()
    }
