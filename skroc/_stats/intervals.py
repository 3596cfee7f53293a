"""From an estimate and its variance to confidence limits and p-values."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, expit, logit, ndtr, ndtri, stdtr, stdtrit

from skroc._roc.binomial import binomial_lower_limit, binomial_upper_limit
from skroc._roc.metric import Metric
from skroc._stats.design_effect import DesignEffect
from skroc._stats.method_notes import LIMITS, TEST, note
from skroc._stats.result_types import Comparison, Interval
from skroc._validation.arrays import Array, Numbers

# A small sample often lacks the rare, badly ranked rows that make up most of the
# variance. This is the variance added for them, in units of 1 / size².
_UNSEEN_VARIANCE = 0.07
# From here on, Student's 95% limits are within 2.5% of the normal ones, so a test
# keeps the form that other software reports.
_FEW_DEGREES = 50
# From this many hits or misses on, the logit and the exact limits agree within 1%.
_FEW_TRIALS = 20
# However biased an estimate is, its upper limit stays this share of a margin above it.
_LEAST_MARGIN = 0.25
# Groups that call for a larger z are too few to rule any value out.
GREATEST_Z = 1e3


class SamplingError(NamedTuple):
    """What is known about the error of an estimate, or of an array of them."""

    variance: Numbers  # with the size of each class held fixed
    n_negative: Any  # rows, or with sampling weights their effective number
    n_positive: Any
    prevalence: Any
    prevalence_variance: float = 0.0  # what the sample's class balance adds to it
    prevalence_sign: float = 1.0  # whether the metric rises with that balance, or falls
    df: float = math.inf  # the degrees of freedom of the variance
    # What groups do to all the above, which is for independent rows.
    effect: float = 1.0
    group_df: float = math.inf

    def widened(self, design_effect: DesignEffect) -> "SamplingError":
        """Add what groups do."""
        return self._replace(
            effect=design_effect.effect.item(), group_df=design_effect.df.item()
        )

    @property
    def design_effect(self) -> DesignEffect:
        """What groups do."""
        return DesignEffect(np.array([self.group_df]), np.array([self.effect]))

    def trials(self, level: float) -> tuple[float, float]:
        """Return the independent negatives and positives that the rows are worth."""
        worth = max(1 / self.design_effect.rows_per_trial(level).item(), 1e-9)
        return worth * self.n_negative, worth * self.n_positive

    @property
    def sizes(self) -> tuple[Any, Any]:
        """The independent negatives and positives."""
        return self.n_negative, self.n_positive

    @property
    def size(self) -> Any:
        """The size that governs a comparison of two classes: near the smaller one."""
        return 1 / (1 / self.n_negative + 1 / self.n_positive)

    @property
    def std_error(self) -> Any:
        """The standard error from both sources."""
        return np.sqrt(self.effect * (self.variance + self.prevalence_variance))


def satterthwaite(sizes: ArrayLike, n_means: int = 1) -> Any:
    """Return Satterthwaite's degrees of freedom for a variance summed over classes.

    It comes to about the size of the rarer class, less the means that were fitted.
    """
    sizes = np.asarray(sizes, dtype=np.float64)
    squares = 1 / (sizes**2 * np.maximum(sizes - n_means, np.maximum(sizes / 2, 1)))
    return np.sum(1 / sizes, axis=0) ** 2 / np.sum(squares, axis=0)


def small_sample_df(df: Numbers, otherwise: Numbers = math.inf) -> Array:
    """Return few degrees of freedom as they are, and else those of the usual test."""
    note(TEST, f"Student's t is used below {_FEW_DEGREES} degrees of freedom.")
    return np.where(df < _FEW_DEGREES, df, otherwise)


def critical_value(confidence_level: float) -> float:
    """Return the two-sided normal quantile."""
    return float(ndtri((1 + confidence_level) / 2))


def plain_number(value: Numbers) -> Any:
    """Return a Python float, or an array where it stands for many."""
    return float(value) if np.ndim(value) == 0 else value


def _plain(kind: Any, *values: Any) -> Any:
    return kind(*map(plain_number, values))


def wald_interval(
    metric: Metric, estimate: Numbers, variance: Numbers, confidence_level: float
) -> Interval:
    """Return the symmetric interval, cut off at the ends of the range."""
    note(LIMITS, "The limits are z standard errors either side, within the range.")
    std_error = np.sqrt(variance)
    reach = critical_value(confidence_level) * std_error
    low, high = np.clip([estimate - reach, estimate + reach], *metric.range(0.5))
    return _plain(Interval, estimate, low, high, std_error)


def logit_interval(
    metric: Metric,
    estimate: Numbers,
    spread: SamplingError,
    confidence_level: float,
    optimism: float = 0.0,
    doubt: float = 0.0,
) -> Interval:
    """Return an interval on the logit scale that keeps a width at a perfect ranking.

    The estimate is treated as a share of `trials` independent trials, as many as
    would give its variance. `optimism` is how far it is expected to be too high,
    and `doubt` how much further it may be.
    """
    note(
        LIMITS,
        "The limits are made on the logit scale of the metric's range, as for a share "
        "of as many trials as would give its variance, with "
        f"{_UNSEEN_VARIANCE * (3 / metric.trials_per_row) ** 2:.2g} (1/n0 + 1/n1)^2 "
        "added to that for unseen rows. With fewer than "
        f"{_FEW_TRIALS} hits or misses, the far limit is at most Clopper and "
        "Pearson's.",
    )
    if spread.prevalence_variance:
        note(LIMITS, "The margin of the sample's class balance is added as a square.")
    worst, best = metric.range(spread.prevalence)
    centre = np.maximum(estimate - optimism, np.minimum(worst, estimate))
    share = np.clip((centre - worst) / (best - worst), 0.0, 1.0)
    variance, per_row = spread.variance / (best - worst) ** 2, metric.trials_per_row
    unseen = _UNSEEN_VARIANCE * (3 / per_row) ** 2 / spread.size**2
    trials = (share * (1 - share) + unseen * per_row * spread.size) / (
        variance + unseen
    )
    # Half a trial keeps the logit finite at either end.
    share = np.clip(share, 0.5 / (trials + 1), 1 - 0.5 / (trials + 1))
    with np.errstate(divide="ignore"):
        trials = np.minimum(trials, share * (1 - share) / variance)
    df = np.minimum(spread.df, spread.group_df)
    z = np.fmin(stdtrit(df, (1 + confidence_level) / 2), GREATEST_Z)
    shares = _logit_limits(share, trials / spread.effect, z)
    low, high = worst + (best - worst) * shares
    # The two sources of error are independent, so their margins add as squares.
    # That of a rare class's share is skewed, as Wilson's interval is.
    z = min(spread.design_effect.z(confidence_level).item(), GREATEST_Z)
    skew = (
        spread.prevalence_sign
        * (1 - 2 * spread.prevalence)
        * z
        / (2 * np.sqrt(spread.size))
    )
    balance = z * np.sqrt(spread.prevalence_variance)
    below = np.hypot(np.maximum(centre - low, 0), balance * (np.hypot(1, skew) - skew))
    above = np.hypot(np.maximum(high - centre, 0), balance * (np.hypot(1, skew) + skew))
    high = np.maximum(centre + above, estimate + _LEAST_MARGIN * above)
    low, high = np.clip(
        [centre - below - doubt, high], *metric.bounds(spread.prevalence)
    )
    return _plain(
        Interval,
        estimate,
        np.minimum(low, estimate),
        np.maximum(high, estimate),
        spread.std_error,
    )


def _logit_limits(share: Numbers, trials: Numbers, z: Numbers) -> Array:
    shape = np.shape(share)
    share, trials, z = np.broadcast_arrays(*np.atleast_1d(share, trials, z))
    reach = z / np.sqrt(trials * share * (1 - share))
    low, high = expit(logit(share) - reach), expit(logit(share) + reach)
    # Near a bound the logit's far limit runs away, unlike Clopper and Pearson's.
    hits, misses, tail = trials * share, trials * (1 - share), ndtr(-z)
    few = (misses < _FEW_TRIALS) & (misses <= hits)
    low[few] = np.maximum(
        low[few], binomial_lower_limit(hits[few], trials[few], tail[few])
    )
    few = (hits < _FEW_TRIALS) & (hits <= misses)
    high[few] = np.minimum(
        high[few], binomial_upper_limit(hits[few], trials[few], tail[few])
    )
    return np.reshape([low, high], (2, *shape))


def paired_test(
    difference: Numbers,
    std_error: Numbers,
    confidence_level: float,
    width: float,
    optimism: Numbers = 0.0,
    df: Numbers = math.inf,
) -> Comparison:
    """Test a difference against 0. It cannot pass `width`, and may be optimistic."""
    note(
        TEST,
        "A difference is referred to its standard error, and a ratio has Fieller's "
        "limits.",
        "Fieller (1954). Some problems in interval estimation. Journal of the Royal "
        "Statistical Society B 16, 175-185.",
    )
    # The bias is known only roughly, so it may weaken the evidence but not add to it.
    least, most = np.sort([difference, difference - optimism], axis=0)
    evidence = np.clip(0.0, least, most)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(evidence == 0, 0 * std_error, evidence / std_error)
    reach = stdtrit(df, (1 + confidence_level) / 2) * std_error
    pvalue = 2 * stdtr(df, -np.abs(statistic))
    low, high = np.clip([least - reach, most + reach], -width, width)
    return _plain(Comparison, difference, low, high, statistic, pvalue)


def paired_std_error(metric: Metric, spread: SamplingError) -> Any:
    """Return the standard error of a difference.

    A sample without spread, such as two perfect rankings, proves no certainty. It
    gets the variance of the rows that a sample this small may have missed.
    """
    scale = metric.of_auc(1.0) - metric.of_auc(0.0)
    unseen = scale * np.sqrt(spread.effect * _UNSEEN_VARIANCE) / spread.size
    return np.where(spread.variance <= 1e-30, unseen, spread.std_error)


def clopper_pearson(hits: Array, misses: Array, level: float) -> Array:
    """Return the lower and the upper limits of some shares."""
    note(
        LIMITS,
        "The limits of one share are Clopper and Pearson's.",
        "Clopper and Pearson (1934). The use of confidence or fiducial limits "
        "illustrated in the case of the binomial. Biometrika 26, 404-413.",
    )
    trials, tail = hits + misses, (1 - level) / 2
    low = binomial_lower_limit(hits, trials, tail)
    return np.array([low, binomial_upper_limit(hits, trials, tail)])


def mcnemar(only_first: float, only_second: float) -> tuple[float, float]:
    """Return z and the exact p-value, from the rows that only one of two rules has."""
    note(
        TEST,
        "Between two rules, the p-value is that of McNemar's exact test. It may be "
        "above the level where the limits just leave out 0.",
        "McNemar (1947). Note on the sampling error of the difference between "
        "correlated proportions or percentages. Psychometrika 12, 153-157.",
    )
    fewer, more = sorted((only_first, only_second))
    if fewer == more:
        return 0.0, 1.0
    z = (only_first - only_second) / (fewer + more) ** 0.5
    return z, min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)
