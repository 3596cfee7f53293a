import numpy as np
import pytest
from scipy import stats

from skroc import ROCCurve
from tests import oracles
from tests.helpers import REFERENCE, S, Y, binormal, exactly, random_rows


def reference_curve(name):
    case = REFERENCE["single"][name]
    return ROCCurve.from_predictions(case["y_true"], case["y_score"])


def test_published_points():
    ten = reference_curve("ten_rows")
    assert [(ten.at(t).tpr, ten.at(t).fpr) for t in (0.5, 0.2)] == [
        (0.8, 0.2),
        (1, 0.6),
    ]
    best = reference_curve("fawcett_figure_3").best()
    assert (best.threshold, best.cost) == (0.54, exactly(0.3))


def test_every_field_by_hand():
    curve = ROCCurve.from_predictions(Y, S)
    point = curve.at(0.3, fp_cost=4, fn_cost=1, tp_cost=-1, tn_cost=1)
    assert (point.tp, point.fp, point.tn, point.fn) == (2, 1, 1, 0)
    assert (point.precision, point.positive_rate, point.total_cost) == exactly(
        (2 / 3, 0.75, 3)
    )
    rare = curve.at(0.3, prevalence=0.1)
    assert (rare.precision, rare.positive_rate, rare.cost) == exactly(
        (0.1 / 0.55, 0.55, 0.45)
    )
    assert np.isnan(curve.at(np.inf).precision)
    assert curve.at(-np.inf).positive_rate == 1


def test_float32_is_compared_as_numpy_compares_it():
    scores = np.float32([0.1, 0.7, 0.4, 0.8])
    assert ROCCurve.from_predictions(Y, scores).at(0.7).tp == (scores >= 0.7).sum()


def test_best_is_the_cheapest_allowed_cut(rng):
    y, scores, weights = random_rows(rng)
    curve = ROCCurve.from_predictions(y, scores, sample_weight=weights)
    for _ in range(20):
        names = [
            "min_tpr",
            "max_fpr",
            "min_precision",
            "max_positive_rate",
            "prevalence",
        ]
        options = {n: rng.integers(1, 10) / 10 for n in names if rng.random() < 0.35}
        options |= {"fp_cost": rng.uniform(0, 3), "fn_cost": rng.uniform(0, 3)}
        expected = oracles.cheapest_cost(y, scores, weights=weights, **options)
        if expected is None:
            with pytest.raises(ValueError, match="No threshold meets"):
                curve.best(**options)
        else:
            assert curve.best(**options).cost == exactly(expected)


@pytest.mark.parametrize("scale", [1, 0.1, 1e-200, 1e200])
def test_of_equal_cuts_the_highest_wins(scale):
    curve = ROCCurve.from_predictions(Y, [1, 2, 3, 4], sample_weight=[scale] * 4)
    assert curve.best().threshold == 4


def test_an_impossible_request_names_the_nearest():
    curve = reference_curve("ten_rows")
    with pytest.raises(ValueError, match=r"5 positives.* min_tpr=0.6 or max_fpr=0.2"):
        curve.best(min_tpr=0.9, max_fpr=0.1)
    with pytest.raises(ValueError, match="needs at least 29 positives"):
        curve.best(min_tpr=0.9, confidence_level=0.95)


# The order statistics of Tong, Feng and Li at alpha = delta = 0.05.
@pytest.mark.parametrize(("n", "k"), [(59, 59), (100, 99), (200, 196), (1000, 962)])
def test_neyman_pearson_cut(n, k):
    y, scores = np.tile([0, 1], n), np.arange(2 * n)
    curve = ROCCurve.from_predictions(y, scores)
    assert curve.best(fp_cost=0, max_fpr=0.05, confidence_level=0.95).fp == n - k
    assert curve.best(fn_cost=0, min_tpr=0.95, confidence_level=0.95).tp == k


@pytest.mark.parametrize("prevalence", [None, 0.2])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_precision": 0.5},
        {"max_positive_rate": 0.3},
        {"min_tpr": 0.5, "max_fpr": 0.3},
    ],
    ids=str,
)
def test_limits_hold_as_often_as_promised(limits, prevalence):
    p, held = prevalence or 0.3, []
    for seed in range(150):
        curve = ROCCurve.from_predictions(*binormal(seed, 500, shift=1.8))
        cut = curve.best(
            fn_cost=50, prevalence=prevalence, confidence_level=0.9, **limits
        )
        f, t = stats.norm.sf(cut.threshold - np.array([0, 1.8]))
        flagged = p * t + (1 - p) * f
        held.append(
            t >= limits.get("min_tpr", 0)
            and f <= limits.get("max_fpr", 1)
            and flagged <= limits.get("max_positive_rate", 1)
            and p * t / flagged >= limits.get("min_precision", 0)
        )
    assert np.mean(held) >= 0.86  # 0.9 less sampling error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence_level": 0.9}, "confidence_level.*min_tpr"),
        ({"min_tpr": 90}, "min_tpr.*Write 95% as 0.95"),
        ({"prevalence": 0}, "prevalence"),
        ({"fn_cost": [1, 2, 3, 4]}, "fn_cost must be a single number"),
        ({"min_tpr": 0.1, "confidence_level": 0.5}, "Pass weight_type='counts'"),
        (
            {"min_tpr": 0.1, "confidence_level": 0.5, "weight_type": "counts"},
            "whole numbers",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ROCCurve.from_predictions(Y, S, sample_weight=[0.5] * 4).best(**options)


@pytest.mark.parametrize("threshold", [np.nan, "0.5", None, [0.5]])
def test_threshold_must_be_a_number(threshold):
    with pytest.raises(ValueError, match="threshold"):
        ROCCurve.from_predictions(Y, S).at(threshold)
