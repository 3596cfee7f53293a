"""From an estimate and its variance to confidence limits and p-values.

Most of these functions take one estimate or an array of them. For an array, each field
of the `Interval` or `Comparison` is an array too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, expit, logit, ndtr, ndtri, stdtr, stdtrit

from skroc._roc.binomial import binomial_lower_limit, binomial_upper_limit
from skroc._roc.ranking_metric_base import Metric
from skroc._stats.design_effect import DesignEffect
from skroc._stats.method_notes import LIMITS, TEST, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array, Numbers

# A small sample often lacks the rare, badly ranked rows that make up most of the
# variance. This is the variance added for them, in units of (1/n0 + 1/n1)^2.
# It was tuned by simulation: see "Tuned constants" in docs/methods.md.
_UNSEEN_VARIANCE = 0.07
# From this many degrees of freedom on, Student's 95% limits are within 2.5% of the
# normal ones, so a test keeps the form that other software reports.
_LARGE_SAMPLE_DF = 50
# From this many hits or misses on, the far logit and exact limits agree within 1%.
_FEW_TRIALS = 20
# However biased an estimate is, its upper limit stays this share of a margin above it.
_MIN_UPPER_MARGIN = 0.25
# Groups that call for a larger z are too few to rule any value out.
MAX_CRITICAL_VALUE = 1e3


class SamplingError(NamedTuple):
    """The sampling error of a ranking metric's estimate, or of an array of them."""

    variance: Numbers  # with the size of each class held fixed
    n_negative: Numbers  # rows, or with sampling weights their effective number
    n_positive: Numbers
    prevalence: float
    prevalence_variance: float = 0.0  # what the sample's class balance adds
    prevalence_sign: float = 1.0  # whether the metric rises with that balance, or falls
    df: Numbers = math.inf  # the degrees of freedom of the variance
    # All the above is for independent rows. These are the groups' design effect and df.
    effect: float = 1.0
    group_df: float = math.inf

    def with_design_effect(self, design_effect: DesignEffect) -> "SamplingError":
        """Allow for groups, given the design effect of this one estimate."""
        return self._replace(
            effect=design_effect.effect.item(), group_df=design_effect.df.item()
        )

    @property
    def design_effect(self) -> DesignEffect:
        """The groups' design effect and degrees of freedom."""
        return DesignEffect(np.array([self.group_df]), np.array([self.effect]))

    def effective_class_sizes(self, level: float) -> tuple[float, float]:
        """Return how many independent negatives and positives the rows are worth."""
        worth = max(1 / self.design_effect.rows_per_trial(level).item(), 1e-9)
        return float(worth * self.n_negative), float(worth * self.n_positive)

    @property
    def class_sizes(self) -> tuple[Numbers, Numbers]:
        """The numbers of negatives and positives, n0 and n1."""
        return self.n_negative, self.n_positive

    @property
    def two_sample_size(self) -> Numbers:
        """1 / (1/n0 + 1/n1), which is from half to all of the rarer class's size."""
        return 1 / (1 / self.n_negative + 1 / self.n_positive)

    @property
    def std_error(self) -> Numbers:
        """The standard error, with the class balance's error and the design effect."""
        return np.sqrt(self.effect * (self.variance + self.prevalence_variance))


def satterthwaite_df(class_sizes: Sequence[Numbers], n_means: int = 1) -> Numbers:
    """Return Satterthwaite's (1946) df for a variance that is summed over classes.

        df = sum(1 / n)^2 / sum(1 / (n^2 * (n - n_means)))

    n is a class's size. This takes the classes' rows to have equal variances. Where one
    class is much the rarer, it comes to about that class's n - n_means. Each class
    keeps at least n / 2 degrees of freedom, and at least 1.
    """
    sizes = np.asarray(class_sizes, dtype=np.float64)
    class_df = np.maximum(sizes - n_means, np.maximum(sizes / 2, 1))
    return np.sum(1 / sizes, axis=0) ** 2 / np.sum(1 / (sizes**2 * class_df), axis=0)


def small_sample_df(df: Numbers, otherwise: Numbers = math.inf) -> Array:
    """Return `df` where it is small, and else the df of the usual test."""
    note(TEST, "The tests use Student's t in small samples.")
    return np.where(df < _LARGE_SAMPLE_DF, df, otherwise)


def critical_value(confidence_level: float) -> float:
    """Return the two-sided normal quantile."""
    return float(ndtri((1 + confidence_level) / 2))


def float_if_scalar(value: Numbers) -> Any:
    """Return a result's field: a Python float, or an array for many results at once."""
    return float(value) if np.ndim(value) == 0 else value


def wald_interval(
    metric: Metric, estimate: Numbers, variance: Numbers, confidence_level: float
) -> Interval:
    """Return estimate +/- z * sqrt(variance), clipped to the metric's range."""
    note(LIMITS, "The intervals are Wald's.")
    std_error = np.sqrt(variance)
    margin = critical_value(confidence_level) * std_error
    low, high = np.clip([estimate - margin, estimate + margin], *metric.range(0.5))
    return Interval(*map(float_if_scalar, (estimate, low, high, std_error)))


def logit_interval(
    metric: Metric,
    estimate: Numbers,
    error: SamplingError,
    confidence_level: float,
    optimism: float = 0.0,
    extra_optimism: float = 0.0,
) -> Interval:
    """Return an interval on the logit scale that keeps a width at a perfect ranking.

    The interval is centred on estimate - `optimism`, which is the expected upward bias.
    `extra_optimism` is how much larger that may be, and moves the lower limit alone.
    The limits always hold the estimate.
    """
    _note_logit_interval(error)
    worst, _ = metric.range(error.prevalence)
    centre = np.maximum(estimate - optimism, np.minimum(worst, estimate))
    low, high = _limits_at_fixed_prevalence(metric, centre, error, confidence_level)

    # The two sources of error are independent, so their margins add as squares.
    prevalence_below, prevalence_above = _prevalence_margins(error, confidence_level)
    below = np.hypot(np.maximum(centre - low, 0), prevalence_below)
    above = np.hypot(np.maximum(high - centre, 0), prevalence_above)

    low = centre - below - extra_optimism
    high = np.maximum(centre + above, estimate + _MIN_UPPER_MARGIN * above)
    low, high = np.clip([low, high], *metric.bounds(error.prevalence))
    low = np.minimum(low, estimate)
    high = np.maximum(high, estimate)
    return Interval(*map(float_if_scalar, (estimate, low, high, error.std_error)))


def _note_logit_interval(error: SamplingError) -> None:
    note(LIMITS, "The intervals are on the logit scale.")
    if error.prevalence_variance:
        note(LIMITS, "The error of the sample's prevalence is included.")


def _unseen_variance_factor(metric: Metric) -> float:
    """Scale the constant, which is for an area, to a metric of fewer trials a row."""
    return _UNSEEN_VARIANCE * (3 / metric.trials_per_row) ** 2


def _limits_at_fixed_prevalence(
    metric: Metric, centre: Numbers, error: SamplingError, level: float
) -> Array:
    """Treat the metric as a binomial share of as many trials as give its variance.

    With the metric's range scaled to [0, 1], a share p with the variance V has

        trials = (p * (1 - p) + U * k * m) / (V + U)

    U is the variance for unseen rows, m the two-sample size, and k the metric's trials
    per row. So this is p * (1 - p) / V in a large sample, and k * m at a perfect
    ranking, where V is 0. Groups divide the trials by their design effect.
    """
    worst, best = metric.range(error.prevalence)
    share = np.clip((centre - worst) / (best - worst), 0.0, 1.0)
    variance = error.variance / (best - worst) ** 2

    size = error.two_sample_size
    unseen = _unseen_variance_factor(metric) / size**2
    unseen_spread = unseen * metric.trials_per_row * size
    trials = (share * (1 - share) + unseen_spread) / (variance + unseen)
    # Half a trial keeps the logit finite at either end.
    share = np.clip(share, 0.5 / (trials + 1), 1 - 0.5 / (trials + 1))
    # The allowance for unseen rows must never lower the variance.
    with np.errstate(divide="ignore"):
        trials = np.minimum(trials, share * (1 - share) / variance)

    df = np.minimum(error.df, error.group_df)
    t = np.fmin(stdtrit(df, (1 + level) / 2), MAX_CRITICAL_VALUE)
    return worst + (best - worst) * _logit_limits(share, trials / error.effect, t)


def _logit_limits(share: Numbers, trials: Numbers, z: Numbers) -> Array:
    """Return expit(logit(p) +/- z / sqrt(n * p * (1 - p))), for a share p of n trials.

    Near 0 or 1 the limit on the far side runs away, so there it is capped by that of
    Clopper and Pearson (1934).
    """
    shape = np.shape(share)
    share, trials, z = np.broadcast_arrays(*np.atleast_1d(share, trials, z))
    margin = z / np.sqrt(trials * share * (1 - share))
    low = expit(logit(share) - margin)
    high = expit(logit(share) + margin)

    hits = trials * share
    misses = trials * (1 - share)
    tail = ndtr(-z)
    near_one = (misses < _FEW_TRIALS) & (misses <= hits)
    exact = binomial_lower_limit(hits[near_one], trials[near_one], tail[near_one])
    low[near_one] = np.maximum(low[near_one], exact)
    near_zero = (hits < _FEW_TRIALS) & (hits <= misses)
    exact = binomial_upper_limit(hits[near_zero], trials[near_zero], tail[near_zero])
    high[near_zero] = np.minimum(high[near_zero], exact)
    return np.reshape([low, high], (2, *shape))


def _prevalence_margins(error: SamplingError, level: float) -> tuple[Array, Array]:
    """Return the margins below and above that the sample's class balance adds.

    They are z * SE * (sqrt(1 + s^2) -/+ s), where s = (1 - 2p) * z / (2 * sqrt(m)), for
    the prevalence p and the two-sample size m. That is the skew of Wilson's (1927)
    interval for a rare class's share. It is reversed for a metric that falls with p.
    """
    z = min(error.design_effect.z(level).item(), MAX_CRITICAL_VALUE)
    imbalance = error.prevalence_sign * (1 - 2 * error.prevalence)
    skew = imbalance * z / (2 * np.sqrt(error.two_sample_size))
    margin = z * np.sqrt(error.prevalence_variance)
    return margin * (np.hypot(1, skew) - skew), margin * (np.hypot(1, skew) + skew)


def paired_test(
    difference: Numbers,
    std_error: Numbers,
    confidence_level: float,
    width: float,
    optimism: Numbers = 0.0,
    df: Numbers = math.inf,
) -> Comparison:
    """Test a difference against 0, by Student's t = difference / `std_error`.

    The limits stay within +/- `width`. The difference's bias, `optimism`, is known only
    roughly, so it may weaken the evidence but not add to it: the test takes the value
    nearest 0 between the raw and the corrected difference, and the limits cover both.
    """
    note(TEST, "The differences have Wald tests.")
    smaller, larger = np.sort([difference, difference - optimism], axis=0)
    nearest_zero = np.clip(0.0, smaller, larger)
    with np.errstate(divide="ignore", invalid="ignore"):
        # 0 * std_error keeps the NaN of an unknown error, where 0 / 0 counts as 0.
        statistic = np.where(nearest_zero == 0, 0 * std_error, nearest_zero / std_error)
    pvalue = 2 * stdtr(df, -np.abs(statistic))

    margin = stdtrit(df, (1 + confidence_level) / 2) * std_error
    low, high = np.clip([smaller - margin, larger + margin], -width, width)
    return Comparison(*map(float_if_scalar, (difference, low, high, statistic, pvalue)))


def paired_std_error(metric: Metric, error: SamplingError) -> Array:
    """Return the standard error of a difference between two models.

    A variance of 0, as between two perfect rankings, does not make the difference
    certain. It is replaced by that of the rows that a sample this small may lack.
    """
    scale = metric.from_auc(1.0) - metric.from_auc(0.0)
    unseen = scale * np.sqrt(error.effect * _UNSEEN_VARIANCE) / error.two_sample_size
    return np.where(error.variance <= 1e-30, unseen, error.std_error)


def clopper_pearson(hits: Array, misses: Array, level: float) -> Array:
    """Return the exact limits of some shares (Clopper and Pearson, 1934).

    With a = (1 - level) / 2, they are the a quantile of Beta(hits, misses + 1) and the
    1 - a quantile of Beta(hits + 1, misses).
    """
    note(
        LIMITS,
        "The intervals of proportions are exact (Clopper and Pearson, 1934).",
        "Clopper and Pearson (1934). The use of confidence or fiducial limits "
        "illustrated in the case of the binomial. Biometrika 26, 404-413.",
    )
    trials = hits + misses
    tail = (1 - level) / 2
    low = binomial_lower_limit(hits, trials, tail)
    high = binomial_upper_limit(hits, trials, tail)
    return np.array([low, high])


def mcnemar(only_first: float, only_second: float) -> tuple[float, float]:
    """Return z and the exact p-value of McNemar's (1947) test of two rules.

    With b and c the discordant counts, z = (b - c) / sqrt(b + c). The p-value is
    2 * P(Binomial(b + c, 1/2) <= min(b, c)).
    """
    note(
        TEST,
        "The rules were compared by the exact test of McNemar (1947).",
        "McNemar (1947). Note on the sampling error of the difference between "
        "correlated proportions or percentages. Psychometrika 12, 153-157.",
    )
    fewer, more = sorted((only_first, only_second))
    if fewer == more:
        return 0.0, 1.0
    z = (only_first - only_second) / (fewer + more) ** 0.5
    one_tail = float(betainc(more, fewer + 1, 0.5))
    return z, min(2 * one_tail, 1.0)
