"""Weights and ties in the risks that a rule decides by."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.helpers import Probabilities, binormal, column, exactly, tune

Y, SCORES = binormal(0, 600)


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
