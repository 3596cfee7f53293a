"""The ranking metrics, one class each, and how one is made from its name.

Each function takes the weight of negatives and of positives on each step, along the
last axis. Any axis before it holds further curves, such as bootstrap draws.

In the formulas, p is the prevalence, q = 1 - p, and f and t are the false and the
true positive rate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import betainc

from skroc._persistence.records import stored_as
from skroc._roc.confusion_measures import ALIASES
from skroc._roc.ranking_metric_base import METRICS, Metric, mid_rates
from skroc._roc.tally import hull_starts, running_share
from skroc._validation.arrays import Array, Numbers, Scores
from skroc._validation.options import (
    check_choice,
    check_flag,
    check_positive,
    check_prevalence,
    check_proportion,
    conflict_error,
)


def auc(negatives: Array, positives: Array) -> Array:
    """Return P(a positive outscores a negative) + P(they tie) / 2 (Bamber, 1975)."""
    half_tied = np.vecdot(negatives, positives) / 2
    tp = np.cumsum(positives, axis=-1)
    concordant = np.vecdot(negatives, tp) - half_tied
    discordant = np.vecdot(negatives, tp[..., -1:] - tp) + half_tied
    return concordant / (concordant + discordant)  # exactly 1 if none is discordant


def partial_auc(negatives: Array, positives: Array, max_fpr: float) -> Array:
    """Return McClish's (1989) standardised area up to the false positive rate m.

    That is (1 + (A - m^2/2) / (m - m^2/2)) / 2, or 1 - (m - A) / (m (2 - m)), where
    A is the raw area under the curve up to m, and m - A the area above it.
    """
    fpr = running_share(negatives)
    tpr = running_share(positives)
    width = np.diff(fpr)
    width_inside = np.diff(np.minimum(fpr, max_fpr))
    share_inside = np.divide(
        width_inside, width, out=np.zeros_like(width), where=width > 0
    )

    mean_fnr = 1 - tpr[..., :-1] - np.diff(tpr) * share_inside / 2
    area_above = np.vecdot(width_inside, mean_fnr)
    return 1 - area_above / (max_fpr * (2 - max_fpr))


def kappa_terms(fpr: Array, tpr: Array, prevalence: Numbers) -> tuple[Array, Array]:
    """Return N = 2pq (t - f) and D = p + (q - p)(pt + qf). Cohen's kappa is N / D."""
    p = prevalence
    q = 1 - p
    numerator = 2 * p * q * (tpr - fpr)
    denominator = p + (q - p) * (p * tpr + q * fpr)
    return numerator, denominator


def auk(negatives: Array, positives: Array, prevalence: Numbers) -> Array:
    """Return the integral of kappa over f (Kaymak, Ben-David and Potharst, 2012).

    Kappa = N / D is not linear along a step, but N and D are. So between a step's
    ends 0 and 1, its exact mean is (N0 (1 - x g) + (N1 - N0) g) / D0, where
    x = (D1 - D0) / D0 and g = (x - log(1 + x)) / x^2.
    """
    fpr = running_share(negatives)
    numerator, denominator = kappa_terms(
        fpr, running_share(positives), np.expand_dims(prevalence, -1)
    )
    n0 = numerator[..., :-1]
    d0 = denominator[..., :-1]
    x = np.diff(denominator) / d0

    # The closed form of g cancels near 0, where its Taylor series takes over.
    g = 1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6)))
    is_large = np.abs(x) > 1e-3
    large_x = x[is_large]
    g[is_large] = (large_x - np.log1p(large_x)) / large_x**2

    mean_kappa = (n0 * (1 - x * g) + np.diff(numerator) * g) / d0
    return np.vecdot(np.diff(fpr), mean_kappa)


def perfect_auk(prevalence: Numbers) -> Array:
    """Return the AUK of a ranking without errors."""
    return auk(np.array([0.0, 1.0]), np.array([1.0, 0.0]), prevalence)


def _expected_losses(risk: Numbers, a: Numbers, b: Numbers) -> tuple[Array, Array]:
    """Return a negative's and a positive's loss, averaged over the prior on costs.

    The false positive's share of the two error costs is c ~ Beta(a, b), and rows are
    flagged while c is below their risk r. With I the regularised incomplete beta
    function (Hand, 2009):

        a negative loses E[c; c < r] = a / (a + b) I_r(a + 1, b)
        a positive loses E[1 - c; c > r] = b / (a + b) I_(1 - r)(b + 1, a)
    """
    negative_loss = a / (a + b) * betainc(a + 1, b, risk)
    positive_loss = b / (a + b) * betainc(b + 1, a, 1 - risk)
    return negative_loss, positive_loss


def _minimum_loss(
    negative_mass: Numbers, positive_mass: Numbers, a: Numbers, b: Numbers
) -> Array:
    """Return the expected loss of rows with one score, under the best decisions."""
    risk = positive_mass / (positive_mass + negative_mass)
    negative_loss, positive_loss = _expected_losses(risk, a, b)
    return negative_mass * negative_loss + positive_mass * positive_loss


def _reverse_cumsum(values: Array) -> Array:
    """Add up each step's value and those of all later steps."""
    return np.cumsum(values[::-1])[::-1]


@stored_as("auc")
@dataclass(frozen=True)
class AUC(Metric):
    """The probability that a positive outscores a negative."""

    name = "auc"
    title = "AUC"
    trials_per_row = 3
    is_full_auc = True

    @classmethod
    def options(cls) -> list[str]:
        return ["max_fpr", "min_tpr"]

    @classmethod
    def checked(cls, **options: object) -> Metric:
        if len(options) > 1:
            raise conflict_error("max_fpr", "min_tpr", "a partial AUC has one bound")
        if "min_tpr" in options:
            min_tpr = check_proportion("min_tpr", options["min_tpr"], "[0, 1)")
            if min_tpr > 0:
                return PartialAUCAbove(min_tpr)
        if "max_fpr" in options:
            max_fpr = check_proportion("max_fpr", options["max_fpr"], "(0, 1]")
            if max_fpr < 1:
                return PartialAUC(max_fpr)
        return cls()

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        return auc(negatives, positives)

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        # DeLong's placement values, up to a constant.
        return mid_rates(positives), -mid_rates(negatives)


@stored_as("partial auc")
@dataclass(frozen=True)
class PartialAUC(Metric):
    """McClish's (1989) standardised area up to a false positive rate."""

    title = "partial AUC"
    max_fpr: float

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        return partial_auc(negatives, positives, self.max_fpr)

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        # The placement values, capped at the point where the area ends.
        max_fpr = self.max_fpr
        max_tpr = np.interp(max_fpr, running_share(negatives), running_share(positives))
        scale = 1 / (max_fpr * (2 - max_fpr))
        return (
            scale * np.minimum(mid_rates(positives), max_tpr),
            -scale * np.minimum(mid_rates(negatives), max_fpr),
        )


@dataclass(frozen=True)
class Mirrored(Metric):
    """Another metric, with the classes and the direction of the scores swapped."""

    @property
    def mirror(self) -> Metric:
        """The metric to evaluate on the swapped curve."""
        raise NotImplementedError

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        return self.mirror.evaluate_steps(positives[..., ::-1], negatives[..., ::-1])

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        positive_influence, negative_influence = self.mirror.step_influences(
            positives[::-1], negatives[::-1]
        )
        return negative_influence[::-1], positive_influence[::-1]


@stored_as("partial auc above")
@dataclass(frozen=True)
class PartialAUCAbove(Mirrored):
    """The area above a true positive rate: `PartialAUC` of the mirrored curve."""

    title = "partial AUC"
    min_tpr: float

    @property
    def mirror(self) -> Metric:
        return PartialAUC(1 - self.min_tpr)


@stored_as("gini")
@dataclass(frozen=True)
class Gini(Metric):
    """The Gini coefficient, 2 AUC - 1."""

    name = "gini"
    title = "Gini"
    trials_per_row = 3
    is_full_auc = True

    def from_auc(self, area: Scores) -> Scores:
        return 2 * area - 1

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        return self.from_auc(auc(negatives, positives))

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        return 2 * mid_rates(positives), -2 * mid_rates(negatives)


@stored_as("tpr at fpr")
@dataclass(frozen=True)
class TPRAtFPR(Metric):
    """The TPR at one FPR, interpolated linearly, and at the top of a vertical step."""

    name = "tpr"
    title = "sensitivity"
    condition = " at a fixed FPR"
    at_fpr: Any = None  # a float: the default is there to get the error below

    def __post_init__(self) -> None:
        check_proportion("at_fpr, which metric='tpr' needs,", self.at_fpr, "[0, 1)")

    def as_tpr_at_fpr(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array, float]:
        return negatives, positives, self.at_fpr

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        tp = np.vecdot(_share_flagged(negatives, self.at_fpr), positives)
        return tp / positives.sum(axis=-1)

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        # A flagged negative raises the threshold, which lowers the TPR in proportion to
        # the curve's slope. The slope is a secant's, across the FPR's margin of error,
        # as in Woodruff's (1952) interval for a quantile.
        fpr = self.at_fpr
        n_negative = negatives.sum()
        margin = 2 * np.sqrt(fpr * (1 - fpr) / n_negative) + 1 / n_negative
        low = max(fpr - margin, 0)
        high = min(fpr + margin, 1)
        tp_gained = (
            _share_flagged(negatives, high) - _share_flagged(negatives, low)
        ) @ positives
        roc_slope = tp_gained / positives.sum() / (high - low)

        flagged = _share_flagged(negatives, fpr)
        return -roc_slope * flagged, flagged


def _share_flagged(negatives: Array, fpr: float) -> Array:
    """Return the share of each step that lies before this false positive rate."""
    edges = running_share(negatives)
    past_start = fpr - edges[..., :-1]
    width = np.diff(edges)
    # A vertical step has no width to divide by, and counts in full once it is reached.
    is_reached = (past_start >= -1e-12).astype(np.float64)
    return np.divide(past_start, width, out=is_reached, where=width > 0).clip(0, 1)


@stored_as("specificity at tpr")
@dataclass(frozen=True)
class SpecificityAtTPR(Mirrored):
    """The specificity at one sensitivity."""

    name = "specificity"
    title = "specificity"
    condition = " at a fixed TPR"
    at_tpr: Any = None  # a float: the default is there to get the error below

    def __post_init__(self) -> None:
        check_proportion(
            "at_tpr, which metric='specificity' needs,", self.at_tpr, "(0, 1]"
        )

    @property
    def mirror(self) -> Metric:
        return TPRAtFPR(1 - self.at_tpr)

    def as_tpr_at_fpr(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array, float] | None:
        return self.mirror.as_tpr_at_fpr(positives[::-1], negatives[::-1])


@stored_as("average precision")
@dataclass(frozen=True)
class AveragePrecision(Metric):
    """The sum over the steps of (t1 - t0) * precision1, as in scikit-learn.

    Precision is pt / (pt + qf), and is not interpolated along a step.
    """

    name = "average_precision"
    title = "average precision"
    needs_only_corners = False
    bias_power = 1  # each positive counts itself among the rows that it flags
    prevalence: float | None = None

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)

    def range(self, p: float) -> tuple[float, float]:
        return 0.0, 1.0

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        p = self.prevalence_of(negatives, positives, p)
        recall_gain, precision, _ = _precision_terms(negatives, positives, p)
        return np.vecdot(recall_gain, precision)

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        p = self.prevalence_of(negatives, positives)
        recall_gain, precision, flagged = _precision_terms(negatives, positives, p)
        # A row changes the precision on its step and on every later one. Its gradient
        # is -q precision / flagged in f, and p (1 - precision) / flagged in t.
        through_fpr = _reverse_cumsum(recall_gain * (-(1 - p) * precision) / flagged)
        through_tpr = _reverse_cumsum(recall_gain * (p * (1 - precision)) / flagged)
        return through_fpr, precision + through_tpr


def _precision_terms(
    negatives: Array, positives: Array, prevalence: Numbers
) -> tuple[Array, Array, Array]:
    """Return each step's gain in recall, and its end's precision and share flagged."""
    p = np.expand_dims(prevalence, -1)
    tpr = running_share(positives)
    flagged = (p * tpr + (1 - p) * running_share(negatives))[..., 1:]
    flagged[flagged == 0] = 1  # an empty first step, which resampling leaves
    precision = p * tpr[..., 1:] / flagged
    return np.diff(tpr), precision, flagged


@stored_as("auk")
@dataclass(frozen=True)
class AUK(Metric):
    """The area under Cohen's kappa (Kaymak, Ben-David and Potharst, 2012)."""

    name = "auk"
    title = "AUK"
    trials_per_row = 3
    prevalence: float | None = None
    normalize: bool = False

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        check_flag("normalize", self.normalize)

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        p = self.prevalence_of(negatives, positives, p)
        area = auk(negatives, positives, p)
        return area / perfect_auk(p) if self.normalize else area

    def bounds(self, p: float) -> tuple[float, float]:
        # The range moves with the prevalence, which has a sampling error too.
        highest = 1.0 if self.normalize else np.inf
        return -np.inf, highest

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        p = self.prevalence_of(negatives, positives)
        q = 1 - p
        numerator, denominator = kappa_terms(
            mid_rates(negatives), mid_rates(positives), p
        )
        kappa = numerator / denominator

        # The gradient of each step's area, kappa * width, in its two rates.
        width = negatives / negatives.sum()
        tpr_gradient = p * (2 * q - kappa * (q - p)) / denominator * width
        fpr_gradient = -q * (2 * p + kappa * (q - p)) / denominator * width

        # A row adds to its class's rate on every later step, and a negative also
        # widens the step that it is on.
        scale = 1 / perfect_auk(p) if self.normalize else 1.0
        return (
            scale * (kappa + _sum_from_midpoint(fpr_gradient)),
            scale * _sum_from_midpoint(tpr_gradient),
        )


def _sum_from_midpoint(values: Array) -> Array:
    """Add up half of each step's value, and those of all later steps."""
    return _reverse_cumsum(values) - values / 2


@stored_as("h-measure")
@dataclass(frozen=True)
class HMeasure(Metric):
    """Hand's (2009) H = 1 - L / L0.

    L is the mean over c ~ Beta(a, b) of the least loss on the curve,
    c q f + (1 - c) p (1 - t). L0 is the same without scores, of min(c q, (1 - c) p).
    The least loss is at a vertex of the convex hull, so L is a sum over its segments.
    """

    name = "h_measure"
    title = "H-measure"
    bias_power = 2 / 3
    prevalence: float | None = None
    severity_ratio: float | None = None
    cost_prior: str | tuple[float, float] | None = None

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        if self.severity_ratio is None:
            _check_cost_prior(self.cost_prior)
            return
        if self.cost_prior is not None:
            raise conflict_error(
                "severity_ratio", "cost_prior", "each one sets the prior on costs"
            )
        check_positive("severity_ratio", self.severity_ratio)

    def prior(self, p: Numbers) -> tuple[Numbers, Numbers]:
        """Return the (a, b) of the Beta prior on costs, at this prevalence."""
        if self.severity_ratio is not None:
            return 2.0, 1 + 1 / self.severity_ratio
        if self.cost_prior is None:
            return 2.0, 1 / p  # a severity ratio of p / q, as in R's hmeasure
        if not isinstance(self.cost_prior, str):
            a, b = self.cost_prior
            return float(a), float(b)
        if self.cost_prior == "hand2009":
            return 2.0, 2.0
        return 1 + p, 2 - p  # Hand and Anagnostopoulos (2014)

    def range(self, p: float) -> tuple[float, float]:
        return 0.0, 1.0

    def evaluate_steps(
        self, negatives: Array, positives: Array, p: Numbers | None = None
    ) -> Array:
        stack_shape = negatives.shape[:-1]
        p = self.prevalence_of(negatives, positives, p)
        p = np.broadcast_to(p, stack_shape).ravel()

        # The hulls differ in length, so the segments of all curves lie in one flat
        # array, and `bincount` sums them by curve.
        starts = hull_starts(negatives, positives)
        curve = starts // negatives.shape[-1]
        run = np.add.reduceat(negatives.ravel(), starts)
        rise = np.add.reduceat(positives.ravel(), starts)
        negative_mass = (1 - p[curve]) * (run / np.bincount(curve, run)[curve])
        positive_mass = p[curve] * (rise / np.bincount(curve, rise)[curve])
        losses = _minimum_loss(negative_mass, positive_mass, *self.prior(p[curve]))

        h = 1 - np.bincount(curve, losses) / self._baseline_loss(p)
        return np.clip(h, 0, 1).reshape(stack_shape)

    def step_influences(
        self, negatives: Array, positives: Array
    ) -> tuple[Array, Array]:
        # A row adds its loss. To first order it does not move the best cuts.
        p = self.prevalence_of(negatives, positives)
        starts = hull_starts(negatives, positives)
        negative_mass = (1 - p) * np.add.reduceat(negatives, starts) / negatives.sum()
        positive_mass = p * np.add.reduceat(positives, starts) / positives.sum()
        segment_risks = positive_mass / (positive_mass + negative_mass)
        step_risks = np.repeat(segment_risks, np.diff(starts, append=len(negatives)))

        negative_loss, positive_loss = _expected_losses(step_risks, *self.prior(p))
        baseline = self._baseline_loss(p)
        return -(1 - p) * negative_loss / baseline, -p * positive_loss / baseline

    def _baseline_loss(self, p: Numbers) -> Array:
        """Return L0, the loss if all rows had the same score."""
        return _minimum_loss(1 - p, p, *self.prior(p))


def _check_cost_prior(cost_prior: str | tuple[float, float] | None) -> None:
    if cost_prior is None or isinstance(cost_prior, str):
        check_choice("cost_prior", cost_prior, (None, "hand2009", "hand2014"))
        return
    if np.shape(cost_prior) != (2,):
        raise ValueError(
            "cost_prior must be 'hand2009', 'hand2014' or the pair (a, b) of a "
            f"Beta distribution; got {cost_prior!r}."
        )
    for value in cost_prior:
        check_positive("Each of cost_prior", value)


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


def make_metric(name: str, **options: object) -> Metric:
    """Check a metric's name and options, refusing those of another metric."""
    (metric,) = make_metrics([name], options).values()
    return metric


def make_metrics(
    names: str | Sequence[str], given: Mapping[str, object]
) -> dict[str, Metric]:
    """Check one name or several. Each option goes to the metrics that have it."""
    options = _non_default_options(given)
    metric_types = _look_up_metrics(names)
    for option in options:
        _refuse_unused_option(option, metric_types)

    metrics = {}
    for name, metric_type in metric_types.items():
        accepted = {
            option: value
            for option, value in options.items()
            if option in metric_type.options()
        }
        metrics[name] = metric_type.checked(**accepted)
    return metrics


def _non_default_options(given: Mapping[str, object]) -> dict[str, object]:
    """Keep the options that are not at their defaults, and refuse a misspelt one."""
    unknown = set(given) - _option_names(tuple(METRICS))
    if unknown:
        raise TypeError(f"Got the unexpected keyword argument {min(unknown)!r}.")
    return {
        name: value
        for name, value in given.items()
        if value is not None and not (name == "normalize" and value is False)
    }


@cache
def _option_names(metric_names: tuple[str, ...]) -> set[str]:
    return {option for name in metric_names for option in METRICS[name].options()}


def _look_up_metrics(names: str | Sequence[str]) -> dict[str, type[Metric]]:
    """Return each metric's class, under its canonical name."""
    # Anything but a list of names is taken for one name, so that the error shows it.
    is_list = isinstance(names, list | tuple) and len(names) > 0
    requested: Sequence[Any] = names if is_list else [names]
    metric_types = {}
    for name in requested:
        if isinstance(name, str):
            name = ALIASES.get(name, name)
        check_choice("metric", name, METRICS)
        metric_types[name] = METRICS[name]
    return metric_types


def _refuse_unused_option(
    option: str, metric_types: Mapping[str, type[Metric]]
) -> None:
    if any(option in metric_type.options() for metric_type in metric_types.values()):
        return
    name, first = next(iter(metric_types.items()))
    raise conflict_error(
        option,
        f"metric={name!r}",
        f"the {first.title}{first.condition} has no such option",
    )
