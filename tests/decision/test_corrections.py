"""Each correction behind a rule, against its formula or a seeded simulation."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCCurve
from tests import oracles
from tests.helpers import Probabilities, binormal, column, exactly, tune

Y, SCORES = binormal(0, 600)
CURVE = ROCCurve.from_predictions(Y, SCORES)
THRESHOLDS, FPR, TPR = oracles.every_threshold(Y, SCORES)
N, P = np.bincount(Y)
FP, TP = np.round(N * FPR), np.round(P * TPR)


def least(count, total, risk):
    return np.nan_to_num(stats.beta.ppf(risk, count, total - count + 1))


def cheapest(allowed, fp_cost, fn_cost):
    return THRESHOLDS[np.argmin(np.where(allowed, fp_cost * FP - fn_cost * TP, np.inf))]


def test_two_limits_share_the_risk():
    allowed = (least(TP, P, 0.1) >= 0.8) & (least(N - FP, N, 0.1) >= 0.2)
    best = CURVE.best(min_tpr=0.8, max_fpr=0.8, confidence_level=0.8, fp_cost=50)
    assert best.threshold == cheapest(allowed, 50, 1)


def test_a_floor_on_precision_gets_half_the_risk():
    best = CURVE.best(min_precision=0.5, confidence_level=0.8, fn_cost=50)
    assert best.threshold == cheapest(least(TP, TP + FP, 0.1) >= 0.5, 1, 50)


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_a_cap_on_the_flagged_share_is_a_binomial_bound(prevalence):
    passed = least(600 - TP - FP, 600, 0.1)
    if prevalence:
        passed = 0.9 * least(N - FP, N, 0.05) + 0.1 * least(P - TP, P, 0.05)
    options = {"confidence_level": 0.9, "fn_cost": 900, "prevalence": prevalence}
    best = CURVE.best(max_positive_rate=0.2, **options)
    assert best.threshold == cheapest(passed >= 0.8, 1, 900)


def test_smoothing_goes_half_way_to_the_mean_of_the_bootstraps_cuts():
    rng, errors, gaps = np.random.default_rng(0), [], []
    for seed in range(12):
        y, scores = binormal(seed, 400, 0.5, shift=0.6)
        signs = np.where(y[np.argsort(-scores)], -1, 1)
        draws = np.cumsum(signs * rng.exponential(size=(2000, 400)), axis=1).argmin(1)
        model = tune(y, scores)
        smoothed, calibrated = (
            np.sum(scores >= model.retune(method=method).threshold_)
            for method in ("smoothed", "calibrated")
        )
        errors.append(smoothed - (calibrated + draws.mean() + 1) / 2)
        gaps.append(smoothed - calibrated)
    assert np.mean(np.abs(errors)) < 0.5 * np.mean(np.abs(gaps))


def test_weights_in_the_calibration_of_several_classes_are_repeats():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300)
    X, counts = softmax(rng.normal(np.eye(3)[y]), axis=1), 1 + 4 * (y == 2)
    model = Classifier(
        FrozenEstimator(Probabilities().fit(X, y)), cost_matrix=1 - np.eye(3)
    )
    weighted = model.fit(X, y, counts).predict(X)
    repeated = model.fit(np.repeat(X, counts, axis=0), np.repeat(y, counts)).predict(X)
    assert np.array_equal(weighted, repeated)
    assert np.mean(weighted == 2) > 0.6


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_row_whose_actions_tie_is_flagged_unless_nothing_is_at_stake(pos_label):
    X, ones = column([0.5, 0.5]), np.ones(2)
    model = Classifier(Probabilities(), method="bayes", pos_label=pos_label)
    model.fit(X, [0, 1], fn_cost=ones)
    flagged = model.predict(X, fn_cost=[1, 0], fp_cost=[1, 0]) == pos_label
    assert flagged.tolist() == [True, False]


def test_weights_that_are_only_shares_are_worth_kishs_size():
    weights = np.where(np.arange(600) % 3, 1.0, 6.0)
    kish = weights * weights.sum() / (weights @ weights)
    small, full = (
        tune(Y, SCORES, sample_weight=w, fn_cost=30) for w in (weights / 1e6, kish)
    )
    assert small.threshold_ == exactly(full.threshold_)
