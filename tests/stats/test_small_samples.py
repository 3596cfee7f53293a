"""Intervals on a test set allow for bias, the class balance and few rows."""

import numpy as np
import pytest
from scipy import stats

from skroc import ROCAggregator, compare, confidence_interval, ranking_report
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
