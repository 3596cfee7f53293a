"""Rules on graded and two-humped scores, where a mean or an edge is a bad place."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn
from tests import oracles
from tests.helpers import Probabilities, binormal, column, tune

QUEUE = {
    0: {"pass": 0, "call": 1, "visit": 3},
    1: {"pass": "loss", "call": 4, "visit": 1},
}


def graded(negatives, positives):
    levels = np.arange(len(negatives), dtype=float)
    y = np.repeat([0, 1], [sum(negatives), sum(positives)])
    return y, np.r_[levels.repeat(negatives), levels.repeat(positives)]


def youden(model, y, scores):
    flagged = model.predict(column(scores))
    return flagged[y == 1].mean() - flagged[y == 0].mean()


@pytest.mark.parametrize("size", [2, 10, 100])
@pytest.mark.parametrize("options", [{}, {"objective": "youden"}, {"objective": "mcc"}])
def test_either_of_two_good_grades_is_taken_and_not_the_one_between(options, size):
    y, scores = graded(size * np.array([5, 1, 3, 1]), size * np.array([1, 3, 1, 5]))
    assert tune(y, scores, **options).threshold_ in (0.5, 2.5)


@pytest.mark.parametrize("seed", range(6))
def test_two_humps_in_each_class_give_a_cut_near_one_of_the_best(seed):
    rng, y = np.random.default_rng(seed), np.arange(600) % 2
    scores = rng.normal(2 * y + 4 * (rng.random(600) < 0.4 + 0.2 * y), 0.7)
    _, fpr, tpr = oracles.every_threshold(y, scores)
    model = tune(y, scores, objective="youden")
    assert youden(model, y, scores) > np.max(tpr - fpr) - 0.06


def test_a_limit_does_not_push_the_cut_into_the_dip():
    # The cuts have 0.40, 0.20 and 0.45, with sensitivities of 0.9, 0.6 and 0.55.
    y, scores = graded([500, 100, 300, 100], [100, 300, 50, 550])
    assert tune(y, scores, objective="youden").threshold_ == 2.5
    floored = tune(y, scores, objective="youden", min_tpr=0.58)
    assert floored.threshold_ == 0.5
    assert "decided the threshold" in str(floored.rule_)


def test_a_price_lies_midway_between_the_last_row_in_and_the_first_out():
    risks = np.repeat([0.9, 0.7, 0.3, 0.1], 10)
    X, y = pd.DataFrame({"p": risks, "loss": 5.0}), np.arange(40) % 10 < 10 * risks
    frozen = FrozenEstimator(Probabilities().fit(X, y))
    model = Classifier(frozen, fn_cost="loss", max_positive_rate=0.3).fit(X, y)
    passing, flagging = model.expected_costs(X.iloc[[0, 10]]).T
    assert f"price of {np.mean(passing - flagging):.4g} " in str(model.rule_)
    assert model.predict(X).sum() == 10


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": "loss", "max_positive_rate": 0.2},
        {"fn_cost": "loss", "max_positive_rate": 0.001},
        {"fn_cost": "loss", "max_positive_rate": 0.3, "confidence_level": 0.9},
        {"fn_cost": 0.2, "max_action_rate": {0: 0.5}},
        {"cost_matrix": QUEUE, "max_action_rate": {"call": 0.2}},
        {"cost_matrix": QUEUE, "max_action_rate": {"call": 0.3, "visit": 0.2}},
        {"fp_cost": 9, "min_tpr": 0.7, "confidence_level": 0.9},
        {"fn_cost": 9, "max_fpr": 0.3, "confidence_level": 0.9},
    ],
    ids=lambda options: "-".join(options),
)
def test_rounding_the_scores_moves_no_block_of_ties(options, seed):
    y, x = binormal(seed, 1000)
    X = pd.DataFrame({"x": x, "loss": 12.0})
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    model = Classifier(tree, cv=0.5, refit=False, **options).fit(X, y)
    scores = model.predict_proba(X)[:, 1]
    for rounded in scores.astype(np.float32), scores * (1 + 1e-6), scores * (1 - 1e-6):
        decided = model.rule_.decide(rounded.astype(float), X)
        assert decided.tolist() == model.predict(X).tolist()


def test_a_guarantee_on_grades_cuts_between_two():
    y, scores = graded([60, 30, 10], [2, 28, 70])
    model = Classifier(ScoreColumn(0), fp_cost=9, min_tpr=0.9, confidence_level=0.9)
    assert model.fit(column(scores), y).threshold_ == 0.5


def test_nor_onto_a_flank_below_the_other_hill():
    y, grades = graded([500, 100, 300, 100], [100, 300, 100, 500])
    scores = np.random.default_rng(0).normal(grades, 0.2)
    model = tune(y, scores, objective="youden", min_tpr=0.55)
    assert youden(model, y, scores) > 0.39
    y, scores = graded([567, 140, 140, 577, 76], [25, 21, 77, 53, 24])
    assert tune(y, scores, objective="youden", max_fpr=0.5).threshold_ == 3.5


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
