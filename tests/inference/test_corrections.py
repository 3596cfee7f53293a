"""Each correction behind an interval, against its formula or a seeded simulation."""

import numpy as np
import pytest
from scipy import stats

from skroc import ROCAggregator, band, compare, confidence_interval, ranking_report
from tests import oracles
from tests.helpers import binormal, exactly

QUICK = {"n_resamples": 200, "random_state": 0}
H = {"metric": "h_measure", **QUICK}


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_h_of_pure_noise_is_not_found_to_be_above_zero(method):
    samples = (binormal(seed, 300, shift=0) for seed in range(20))
    lows = [confidence_interval(*rows, method=method, **H).low for rows in samples]
    assert np.mean(np.array(lows) == 0) >= 0.85


def test_the_optimism_of_h_weakens_a_win_over_a_model_without_any():
    y, noise = binormal(0, 300, shift=0)
    gain, loss = compare(y, noise, 0 * y, **H), compare(y, 0 * y, noise, **H)
    assert gain.high - gain.difference < 0.9 * (gain.difference - gain.low)
    assert (loss.low, loss.high) == exactly((-gain.high, -gain.low))
    std_error = (gain.high - gain.difference) / stats.norm.ppf(0.975)
    assert 0 <= gain.statistic < 0.7 * gain.difference / std_error


def test_the_error_in_the_prevalence_is_added_by_the_delta_method():
    y, scores = binormal(0, 200, 0.1)
    p, options = y.mean(), {"metric": "auk", **QUICK}
    rise = np.diff([oracles.auk(y, scores, prevalence=p + d) for d in (-1e-4, 1e-4)])
    free, held = (
        confidence_interval(y, scores, prevalence=q, **options) for q in (None, p)
    )
    added = (rise[0] / 2e-4) ** 2 * p * (1 - p) / 200
    assert free.std_error**2 - held.std_error**2 == pytest.approx(added, rel=1e-3)
    assert free.high - free.low > 1.05 * (held.high - held.low)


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


def test_a_perfect_ranking_of_few_rows_is_far_from_certain():
    few, many = (
        confidence_interval(np.arange(n) >= n / 2, range(n)) for n in (10, 200)
    )
    assert few.low < 0.8 < 0.95 < many.low < 0.995


def test_the_paired_bootstrap_has_the_freedom_of_the_rarer_class():
    y, first = binormal(0, 100, 0.08)
    result = compare(y, first, np.roll(first, 1), max_fpr=0.5, **QUICK)
    assert result.pvalue == exactly(2 * stats.t.sf(abs(result.statistic), y.sum() - 1))


def test_a_rate_at_a_quantile_that_few_rows_reach_is_not_overrated():
    truth = stats.norm.cdf(1.2 + stats.norm.ppf(0.05))
    options = {
        "metric": "specificity",
        "at_tpr": 0.95,
        "n_resamples": 50,
        "random_state": 0,
    }
    y = np.arange(500) < 12
    samples = (np.random.default_rng(seed).normal(1.2 * y) for seed in range(30))
    assert (
        np.mean([confidence_interval(y, s, **options).low < truth for s in samples])
        >= 0.93
    )


def test_a_variance_from_few_positives_gets_students_limits():
    y = np.arange(5000) < 6
    scores = np.random.default_rng(0).random(5000)
    scores[:6] = np.linspace(0.3, 0.7, 6)
    found = ROCAggregator.from_predictions(y, scores, folds=0 * y).confidence_interval()
    assert found.high - found.low > 2 * 0.97 * stats.t.ppf(0.975, 5) * found.std_error
    test = ranking_report(y, {"a": scores, "b": scores + 0.1 * y * scores}).compare(
        "auc"
    )
    assert test.pvalue == pytest.approx(
        2 * stats.t.sf(abs(test.statistic), 5), rel=0.02
    )


def test_a_simultaneous_band_is_not_far_wider_than_it_needs_to_be():
    bands = (
        band(*binormal(seed, 300, 0.5), confidence_level=0.6) for seed in range(60)
    )
    truths = ((b, stats.norm.cdf(1.2 + stats.norm.ppf(b.fpr))) for b in bands)
    assert (
        0.55
        <= np.mean(
            [np.all((b.low <= t + 1e-9) & (t <= b.high + 1e-9)) for b, t in truths]
        )
        <= 0.85
    )
