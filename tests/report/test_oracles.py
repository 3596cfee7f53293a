"""Groups, weights and joint tests, each against a formula that is written out here."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import brier_score_loss

import skroc
from skroc import decision_report, ranking_report
from tests.helpers import Probabilities, binormal, column, exactly


def influences(y, scores):
    """Return each row's placement less the AUC, over the size of its class."""
    wins = (np.sign(scores[y == 1, None] - scores[y == 0]) + 1) / 2
    found = np.empty(len(y))
    found[y == 1] = (wins.mean(axis=1) - wins.mean()) / np.sum(y == 1)
    found[y == 0] = (wins.mean(axis=0) - wins.mean()) / np.sum(y == 0)
    return wins.mean(), found


def test_a_joint_test_on_few_rows_is_hotellings():
    y, rng = np.ones(15, dtype=int), np.random.default_rng(0)
    flags = 1 * (rng.random((3, 15)) < [[0.9], [0.5], [0.4]])
    gaps = flags[0] - flags[1:]
    mean = gaps.mean(axis=1)
    statistic = 15 * mean @ np.linalg.solve(np.cov(gaps, ddof=0), mean)
    found = decision_report(y, dict(enumerate(flags))).joint_test("tpr")
    assert found == exactly((statistic, stats.f.sf(statistic * 13 / (2 * 14), 2, 13)))


@pytest.mark.parametrize("sign", [1, -1])
def test_segments_aucs_are_correlated_through_their_groups(sign):
    y, first = binormal(0, 200)
    second = sign * first + np.random.default_rng(1).normal(0, 0.5, 200)
    (a, of_a), (b, of_b) = influences(y, first), influences(y, second)
    shared = {"by": np.repeat([0, 1], 200), "groups": np.tile(np.arange(200), 2)}
    test = ranking_report(np.tile(y, 2), np.r_[first, second], **shared).compare("auc")
    expected = (a - b) / np.linalg.norm(of_a - of_b)
    assert test.statistic == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("measure", ["cost", "accuracy"])
def test_groups_have_students_t_and_their_design_effect(measure):
    # Equal groups of one class, so that all six count in full.
    errors = np.array([1, 2, 9, 4, 12, 6])
    flags = np.concatenate([np.arange(20) >= k for k in errors])
    report = decision_report(np.ones(120, bool), flags, groups=np.arange(120) // 20)
    share = errors.sum() / 120
    effect = stats.sem(errors / 20) ** 2 / (share * (1 - share) / 120)
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 5) * effect**0.5) - 1
    hits = errors.sum() if measure == "cost" else 120 - errors.sum()
    wilson = stats.binomtest(hits, 120).proportion_ci(level, "wilson")
    # The cells of the absent class take one added row, which moves the effect a little.
    assert report.interval(measure)[1:3] == pytest.approx(tuple(wilson), rel=0.04)
    assert report.interval(measure).std_error == exactly(stats.sem(errors / 20))


def test_groups_without_a_positive_say_nothing_of_the_sensitivity():
    patient, flags = np.arange(103).repeat(10), np.zeros(1030, bool)
    flags[:30] = np.concatenate([np.arange(10) < k for k in (9, 7, 5)])
    effect = stats.sem([0.9, 0.7, 0.5]) ** 2 / (0.7 * 0.3 / 30)
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, 2) * effect**0.5) - 1
    wilson = stats.binomtest(21, 30).proportion_ci(level, "wilson")
    found = decision_report(patient < 3, flags, groups=patient).interval("tpr")
    assert found[1:3] == exactly(tuple(wilson), 1e-6)


def test_segments_without_a_common_group_have_two_degrees_fewer():
    hits, groups = np.array([2, 9, 5, 18, 12, 19, 8, 16]), np.arange(8).repeat(20)
    flags = np.concatenate([np.arange(20) < k for k in hits])
    report = decision_report(np.ones(160, bool), flags, by=groups % 2, groups=groups)
    test = report.compare("tpr")
    # Welch's weights are the segments' variances, which here are all but equal.
    assert test.pvalue == pytest.approx(2 * stats.t.sf(abs(test.statistic), 6), rel=0.1)
    assert test.pvalue < 0.05


@pytest.mark.parametrize("weight_type", ["counts", "sampling"])
def test_weights_reach_the_brier_score_and_observed_over_expected(weight_type):
    y, scores = binormal(0, 200)
    risks, weights = expit(scores - 1), 1 + 4 * y + np.arange(200) % 3
    X = column(risks)
    model = skroc.CostSensitiveThresholdClassifier(
        FrozenEstimator(Probabilities().fit(X, y))
    )
    report = model.fit(X, y).report(
        X, y, sample_weight=weights, weight_type=weight_type
    )
    brier = brier_score_loss(y, risks, sample_weight=weights)
    assert report.interval("brier").estimate == exactly(brier)
    found = report.interval("observed_over_expected")
    ratio = weights @ y / (weights @ risks)
    assert found.estimate == exactly(ratio)
    squares = weights if weight_type == "counts" else weights**2 * 200 / 199
    variance = squares @ (y - ratio * risks) ** 2 / (weights @ risks) ** 2
    assert found.std_error == exactly(variance**0.5)


@pytest.mark.parametrize(("groups", "df"), [(None, 28), (np.arange(30) // 6, 4)])
def test_compare_and_a_report_give_one_test(groups, df):
    y = np.arange(30) % 2
    a, b = np.random.default_rng(0).normal([2 * y, 0.5 * y])
    test = skroc.compare(y, a, b, groups=groups)
    assert ranking_report(y, {"a": a, "b": b}, groups=groups).compare("auc") == test
    assert test.pvalue == exactly(2 * stats.t.sf(abs(test.statistic), df))
    plain = skroc.compare(y, a, b, groups=groups, method="delong")
    assert plain.pvalue == exactly(2 * stats.norm.sf(abs(plain.statistic)))


def test_a_ratio_of_aucs_has_fiellers_limits():
    y, a = binormal(0, 300)
    b = a + np.random.default_rng(1).normal(size=300)
    (top, of_a), (bottom, of_b) = influences(y, a), influences(y, b)
    found = ranking_report(y, {"a": a, "b": b}, method="delong").ratio("auc")
    sizes = np.bincount(y)[y]
    for limit in found[1:3]:
        variance = np.sum((of_a - limit * of_b) ** 2 * sizes / (sizes - 1))
        assert abs(top - limit * bottom) / variance**0.5 == exactly(
            stats.norm.ppf(0.975)
        )
