"""Costs far from the class ratio, where a rule can be worse than no model."""

import numpy as np
import pytest
from scipy.special import ndtr, softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.helpers import Probabilities, binormal, tune


@pytest.mark.parametrize("method", ["auto", "calibrated"])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 1000},
        {"fp_cost": 150},
        {"fn_cost": 70},
        {"prevalence": 0.001},
        {"prevalence": 0.995},
    ],
    ids=str,
)
def test_the_rule_is_never_much_worse_than_a_trivial_one(options, method):
    p = options.get("prevalence", 0.3)
    alarms, misses = (1 - p) * options.get("fp_cost", 1), p * options.get("fn_cost", 1)
    cuts = np.array(
        [
            tune(*binormal(seed, 500, shift=1), method=method, **options).threshold_
            for seed in range(15)
        ]
    )
    true_costs = alarms * ndtr(-cuts) + misses * ndtr(cuts - 1)
    assert true_costs.mean() < 1.1 * min(alarms, misses)


def test_a_region_that_is_plainly_free_of_positives_is_still_passed():
    rng = np.random.default_rng(0)
    scores = rng.random(20_000)
    y = (rng.random(20_000) < 0.5) & (scores > 0.6)
    assert 0.595 < tune(y, scores, fn_cost=10).threshold_ < 0.601


def test_a_tiny_risk_that_is_well_founded_is_not_raised_to_a_floor():
    rng, matrix = np.random.default_rng(0), [[0, 1, 1], [1, 0, 1], [2000, 2000, 0]]
    y = rng.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    truth = softmax(3 * rng.normal(3 * np.eye(3)[y]) + np.log([0.6, 0.3, 0.1]), axis=1)
    frozen = FrozenEstimator(Probabilities().fit(None, y))
    decided = Classifier(frozen, cost_matrix=matrix).fit(truth, y).predict(truth)
    expected = truth @ matrix
    assert expected[np.arange(len(y)), decided].mean() < 1.1 * expected.min(1).mean()


def test_a_zero_that_proves_wrong_is_not_taken_as_impossible():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000)
    votes = np.eye(3)[np.where(rng.random(3000) < 0.1, rng.choice(3, 3000), y)]
    frozen = FrozenEstimator(Probabilities().fit(None, y))
    model = Classifier(frozen, cost_matrix=[[0, 1, 1], [1, 0, 1], [100, 100, 0]])
    assert (model.fit(votes, y).predict(np.eye(3)) == 2).all()
