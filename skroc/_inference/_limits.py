"""From an estimate and its variance to confidence limits and p-values."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtr, ndtri, stdtr, stdtrit

from .._curve._metric import Metric
from ._results import Comparison, Interval

# A small sample often lacks the rare, badly ranked rows that make up most of the
# variance. This is the variance added for them, in units of 1 / size².
_UNSEEN_VARIANCE = 0.07
# The optimism is itself a rough estimate, so each limit moves down by the multiple
# of it that errs on the wide side.
_MOST_OPTIMISM, _LEAST_OPTIMISM = 2.0, 0.5


class Spread(NamedTuple):
    """What is known about the error of an estimate."""

    variance: float  # with the size of each class held fixed
    n_negative: float  # independent units: rows, or else groups
    n_positive: float
    prevalence: float
    prevalence_variance: float = 0.0  # what the sample's class balance adds to it

    @property
    def size(self) -> float:
        """The size that governs a comparison of two classes: near the smaller one."""
        return 1 / (1 / self.n_negative + 1 / self.n_positive)

    @property
    def std_error(self) -> float:
        """The standard error from both sources."""
        return math.sqrt(self.variance + self.prevalence_variance)


def critical_value(confidence_level: float) -> float:
    """Return the two-sided normal quantile."""
    return float(ndtri((1 + confidence_level) / 2))


def plain_interval(
    estimate: float, variance: float, confidence_level: float
) -> Interval:
    """Return the symmetric interval of an AUC, cut off at 0 and 1."""
    std_error = math.sqrt(variance)
    reach = critical_value(confidence_level) * std_error
    return Interval(
        estimate, max(estimate - reach, 0.0), min(estimate + reach, 1.0), std_error
    )


def guarded_interval(
    metric: Metric,
    estimate: float,
    spread: Spread,
    confidence_level: float,
    optimism: float = 0.0,
) -> Interval:
    """Return an interval on the logit scale that keeps a width at a perfect ranking.

    The estimate is treated as a share of `trials` independent trials, as many as
    would give its variance. `optimism` is how far it is expected to be too high.
    """
    worst, best = metric.range(spread.prevalence)
    share = min(max((estimate - worst) / (best - worst), 0.0), 1.0)
    variance = spread.variance / (best - worst) ** 2
    per_row = metric.trials_per_row
    unseen = _UNSEEN_VARIANCE * (3 / per_row) ** 2 / spread.size**2
    trials = (share * (1 - share) + unseen * per_row * spread.size) / (
        variance + unseen
    )
    # Half a trial keeps the logit finite at either end.
    share = min(max(share, 0.5 / (trials + 1)), 1 - 0.5 / (trials + 1))
    if variance > 0:
        trials = min(trials, share * (1 - share) / variance)
    z = critical_value(confidence_level)
    reach = z / math.sqrt(trials * share * (1 - share))
    # Near a bound the logit's far limit runs away, unlike Clopper and Pearson's.
    hits, misses, tail = trials * share, trials * (1 - share), ndtr(-z)
    low = max(expit(logit(share) - reach), betaincinv(hits, misses + 1, tail))
    high = min(expit(logit(share) + reach), 1 - betaincinv(misses, hits + 1, tail))
    low, high = worst + (best - worst) * low, worst + (best - worst) * high
    # The two sources of error are independent, so their margins add as squares.
    balance = z * math.sqrt(spread.prevalence_variance)
    below = math.hypot(max(estimate - low, 0), balance) + _MOST_OPTIMISM * optimism
    above = math.hypot(max(high - estimate, 0), balance) - _LEAST_OPTIMISM * optimism
    low, high = estimate - below, estimate + max(above, 0)
    low, high = np.clip([low, high], *metric.bounds(spread.prevalence))
    return Interval(
        estimate,
        float(min(low, estimate)),
        float(max(high, estimate)),
        spread.std_error,
    )


def paired_test(
    difference: float,
    std_error: float,
    confidence_level: float,
    optimism: float = 0.0,
    degrees_of_freedom: float = math.inf,
) -> Comparison:
    """Test a difference against 0. `optimism` is its expected bias."""
    # The bias is known only roughly, so it may weaken the evidence but not add to it.
    ends = sorted([difference, difference - optimism])
    evidence = min(max(0.0, ends[0]), ends[1])
    if std_error > 0:
        statistic = evidence / std_error
    else:
        statistic = math.copysign(math.inf, evidence) if evidence else 0.0
    reach = float(stdtrit(degrees_of_freedom, (1 + confidence_level) / 2)) * std_error
    pvalue = float(2 * stdtr(degrees_of_freedom, -abs(statistic)))
    return Comparison(difference, ends[0] - reach, ends[1] + reach, statistic, pvalue)


def unseen_variance(spread: Spread) -> float:
    """Return the variance of rows that a sample this small may have missed."""
    return _UNSEEN_VARIANCE / spread.size**2
