"""Intervals across folds allow for their overlap, disagreement and size."""

import numpy as np
from scipy import stats

from skroc import ROCAggregator
from tests import oracles
from tests.helpers import binormal, exactly


def folded(y, scores, n_folds):
    return ROCAggregator.from_predictions(y, scores, folds=np.arange(len(y)) % n_folds)


def variance_within(wins, y, aucs, half_noise):
    """LeDell's variance of two equal folds, with Bessel's and the overlap's factors."""
    p, n_rows = y.mean(), len(y)
    influence = np.r_[
        (wins.mean(1) - wins.mean()) / p, (wins.mean(0) - wins.mean()) / (1 - p)
    ]
    t = stats.norm.ppf(aucs) * (2 * 2 * n_rows * p * (1 - p)) ** 0.5
    t_squared = np.maximum(t - 2, 0) ** 2
    overlap = np.mean(half_noise / (half_noise + t_squared))
    rare = y.sum()
    return np.mean(influence**2) / (2 * n_rows) * rare / (rare - 1) * (1 + overlap)


def test_overlapping_folds_inflate_the_variance_of_a_weak_model():
    y, first = binormal(1, 60, shift=0.4)
    second = first + np.random.default_rng(0).normal(0.5 * y)
    a, b = (folded(np.repeat(y, 2), np.repeat(s, 2), 2) for s in (first, second))
    wins = [oracles.pair_wins(y, scores) for scores in (first, second)]
    aucs = [table.mean() for table in wins]
    alone = variance_within(wins[0], y, aucs[:1], 4)
    assert a.confidence_interval().std_error ** 2 == exactly(alone)
    paired = a.compare(b)
    assert (paired.difference / paired.statistic) ** 2 == exactly(
        variance_within(wins[0] - wins[1], y, aucs, 10)
    )


def test_folds_that_disagree_give_the_variance_between_them():
    y, scores = binormal(0, 2000, shift=2)
    scores[::4] = np.random.default_rng(1).normal(size=500)
    aucs = [oracles.auc(y[k::4], scores[k::4]) for k in range(4)]
    assert folded(y, scores, 4).confidence_interval().std_error == exactly(
        stats.sem(aucs)
    )


def test_h_on_small_folds_reaches_below_that_of_the_pool():
    y = np.arange(600) // 30 % 2
    scores = np.random.default_rng(0).normal(0.5 * y)
    pooled = oracles.h_measure(y, scores, 2, 2)
    roc = folded(y, scores, 30)
    interval = roc.confidence_interval("h_measure")
    assert interval.low < pooled - 2 * interval.std_error
    mean = np.mean([curve.h_measure() for curve in roc.curves_])
    assert interval.estimate < pooled < mean - 4 * interval.std_error
