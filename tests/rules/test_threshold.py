"""The rules that place the threshold."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests import oracles
from tests.helpers import (
    Margins,
    Probabilities,
    S,
    Y,
    binormal,
    column,
    exactly,
    random_rows,
    tune,
)

METHODS = ["empirical", "smoothed", "calibrated"]


def test_empirical_is_the_exact_optimum(rng):
    y, scores, weights = random_rows(rng)
    options = {"fp_cost": rng.uniform(0.1, 3), "fn_cost": rng.uniform(0.1, 3)}
    options |= rng.choice([{}, {"prevalence": 0.1}, {"min_tpr": 0.9}, {"max_fpr": 0.1}])
    model = tune(y, scores, sample_weight=weights, method="empirical", **options)
    expected = oracles.cheapest_cost(y, scores, weights=weights, **options)
    assert model.operating_point_.cost == exactly(expected)
    assert model.score(column(scores), y, weights) == exactly(-expected)


@pytest.mark.parametrize("method", ["empirical", "auto"])
def test_small_cases_with_one_right_answer(method):
    assert (
        0.002
        < tune(
            [0, 0, 1, 1, 1], [0.001, 0.002, 0.003, 0.004, 0.9], method=method
        ).threshold_
        <= 0.003
    )
    nobody = tune([0, 1, 1, 0], [0.2, 0.4, 0.6, 0.8], fp_cost=10, method=method)
    assert (
        nobody.operating_point_.positive_rate,
        nobody.operating_point_.total_cost,
    ) == (0, 2)
    for seed in range(10):
        assert tune(Y, [1, 2, 3, 4], method=method, random_state=seed).threshold_ in (
            1.5,
            3.5,
        )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "pair",
    [
        np.array([1.0, np.nextafter(1.0, 2)]),
        np.float32([1, np.nextafter(np.float32(1), np.float32(2))]),
        np.array([1e-10, 2e-10]),
        np.array([1e308, 1.7e308]),
    ],
)
@pytest.mark.parametrize("fn_cost", [1e-3, 1, 1e3])
def test_separable_scores_stay_separated(method, pair, fn_cost):
    y = np.array([0] * 30 + [1] * 3)
    model = pickle.loads(pickle.dumps(tune(y, pair[y], method=method, fn_cost=fn_cost)))
    assert np.array_equal(model.predict(column(pair[y])), y)
    assert np.array_equal(pair[y] >= model.threshold_, y)
    assert model.operating_point_.cost == 0


@pytest.mark.parametrize("method", METHODS)
def test_only_order_and_counts_matter(rng, method):
    y, scores, _ = random_rows(rng, 150)
    counts, options = rng.integers(0, 4, len(y)), {"method": method, "fn_cost": 2}

    def flagged(y, scores, weights=None):
        return tune(
            y, scores, sample_weight=weights, **options
        ).operating_point_.positive_rate

    assert flagged(y, scores) == flagged(y[::-1], expit(scores)[::-1])
    assert flagged(y, scores) == exactly(
        flagged(y, scores, np.full(len(y), 1 / len(y)))
    )
    assert flagged(y, scores, counts) == flagged(
        np.repeat(y, counts), np.repeat(scores, counts)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_large_samples_reach_the_bayes_cut(method, scale):
    y, scores = binormal(0, 50_000, prevalence=0.5, shift=2)
    model = tune(
        y,
        scores,
        sample_weight=np.full(len(y), scale),
        method=method,
        fn_cost=4,
        prevalence=0.05,
    )
    assert model.threshold_ == exactly(1 + np.log(0.95 / 0.05 / 4) / 2, 0.1)


def test_smoothing_does_not_blur_a_sharp_jump():
    rng = np.random.default_rng(0)
    scores = rng.random(50_000)
    y = (rng.random(50_000) < np.where(scores > 0.9, 0.9, 0.02)).astype(int)
    assert tune(y, scores, fn_cost=10).threshold_ == exactly(0.9, 0.001)


def test_the_default_has_less_regret_than_the_exact_optimum():
    def true_cost(threshold):
        return 0.7 * stats.norm.sf(threshold) + 3 * 0.3 * stats.norm.cdf(
            threshold - 1.2
        )

    least = true_cost(np.linspace(-2, 3, 999)).min()
    models = [tune(*binormal(seed, 300), fn_cost=3) for seed in range(60)]
    default = np.mean([true_cost(model.threshold_) for model in models])
    exact = np.mean(
        [true_cost(model.retune(method="empirical").threshold_) for model in models]
    )
    assert default - least < 0.6 * (exact - least)


def test_elkans_closed_form():
    costs = {"fp_cost": 3, "tn_cost": 1, "fn_cost": 10, "tp_cost": 4, "method": "bayes"}
    model = Classifier(Probabilities(), **costs).fit(
        column(S), Y
    )  # too few rows for folds
    assert (model.threshold_, model.curve_) == (2 / 8, None)
    # At 10%, odds are 1/9 of those at 50%, so the model's must reach 9 / 3.
    assert model.retune(prevalence=0.1).threshold_ == exactly(3 / 4)
    assert not model.retune(fn_cost=4).predict(column([1.0])).any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "limits",
    [
        {"min_tpr": 0.95},
        {"max_fpr": 0.01},
        {"min_precision": 0.85},
        {"max_positive_rate": 0.05},
    ],
    ids=str,
)
def test_every_method_meets_a_binding_limit(method, limits):
    y, scores = binormal(1, 1000)
    flagged = (
        tune(y, scores, method=method, fn_cost=2, **limits).predict(column(scores)) == 1
    )
    assert flagged[y == 1].mean() >= limits.get("min_tpr", 0)
    assert flagged[y == 0].mean() <= limits.get("max_fpr", 1)
    assert y[flagged].mean() >= limits.get("min_precision", 0)
    assert flagged.mean() <= limits.get("max_positive_rate", 1)
    cost = np.mean((flagged != y) * (1 + y))
    assert cost < 1.02 * oracles.cheapest_cost(y, scores, 1, 2, **limits)


def test_a_sensitivity_floor_holds_and_is_the_order_statistic():
    held = []
    for seed in range(500):
        y, scores = binormal(seed, 400)
        threshold = tune(y, scores, min_tpr=0.9, confidence_level=0.95).threshold_
        # The least k for which P(Binomial(n, 0.9) >= k) <= 0.05.
        k = int(stats.binom.isf(0.05, y.sum(), 0.9)) + 1
        assert threshold == np.sort(scores[y == 1])[-k]
        held.append(stats.norm.sf(threshold - 1.2) >= 0.9)
    assert np.mean(held) >= 0.93


def test_a_ceiling_on_false_alarms_lies_just_above_the_order_statistic():
    y, scores = np.tile([0, 1], 200), np.arange(400.0)
    model = tune(y, scores, fn_cost=100, max_fpr=0.05, confidence_level=0.95)
    assert model.threshold_ == np.nextafter(scores[y == 0][196 - 1], np.inf)


def test_repeats_are_not_new_evidence():
    y, scores = binormal(0, 400)
    options = {"min_tpr": 0.9, "confidence_level": 0.95}
    cv = RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    repeated = Classifier(Margins(), cv=cv, **options).fit(column(scores), y)
    assert repeated.threshold_ == tune(y, scores, **options).threshold_
    assert repeated.curve_.tp[-1] == exactly(y.sum())


def test_confidence_needs_counted_rows(data):
    X, y = data
    model = Classifier(LogisticRegression(), min_tpr=0.8, confidence_level=0.9)
    with pytest.raises(ValueError, match="Pass weight_type"):
        model.fit(X, y, sample_weight=y + 1)
    with pytest.raises(ValueError, match="whole numbers"):
        model.set_params(weight_type="counts").fit(X, y, sample_weight=y + 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_no_method_cuts_between_two_best_cuts(method):
    assert tune(Y, [1, 2, 3, 4], method=method).threshold_ in (1.5, 3.5)


def test_bayes_corrects_from_the_balance_that_the_model_was_trained_at():
    y = np.arange(200) % 2
    model = Classifier(
        KNeighborsClassifier(), fn_cost=10, prevalence=0.05, method="bayes"
    )
    with pytest.warns(UserWarning, match="trained without weights"):
        model.fit(column(np.arange(200)), y, np.where(y, 1, 19))
    assert model.threshold_ == exactly(0.95 / (0.95 + 0.05 * 10))


def test_bayes_refuses_a_frozen_model_from_another_balance():
    y, scores = binormal(0, 2000, 0.05)
    log_odds = 1.2 * scores - 0.72  # the truth at equal classes
    options = {"method": "bayes", "prevalence": 0.02}
    with pytest.raises(ValueError, match="another class balance"):
        tune(y, expit(log_odds), Probabilities, **options)
    tune(y, expit(log_odds - np.log(19)), Probabilities, **options)


def test_an_error_rate_given_as_confidence_is_refused():
    with pytest.raises(ValueError, match="Did you mean 0.95"):
        tune(Y, S, min_tpr=0.5, confidence_level=0.05)


def test_retune_refuses_what_a_fresh_fit_would(data):
    model = Classifier(LogisticRegression(), cv=0.3, refit=False).fit(*data)
    with pytest.raises(ValueError, match="refit=False"):
        model.retune(method="bayes")
