import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from skroc import ROCCurve, auk_score, h_measure_score, roc_auc_score
from tests import oracles
from tests.helpers import REFERENCE, S, Y, exactly, random_rows

METRICS = [roc_auc_score, auk_score, h_measure_score]
CALLS = {
    "auc": (roc_auc_score, {}),
    "partial_auc_max_fpr_0.2": (roc_auc_score, {"max_fpr": 0.2}),
    "auk": (auk_score, {}),
    "h_default": (h_measure_score, {}),
    "h_hand2009": (h_measure_score, {"cost_prior": "hand2009"}),
    "h_hand2014": (h_measure_score, {"cost_prior": "hand2014"}),
    "h_severity_0.25": (h_measure_score, {"severity_ratio": 0.25}),
    "h_severity_4": (h_measure_score, {"severity_ratio": 4}),
}


@pytest.mark.parametrize("name", REFERENCE["single"])
@pytest.mark.parametrize("key", CALLS)
def test_reference_values(name, key):
    case, (metric, options) = REFERENCE["single"][name], CALLS[key]
    assert metric(case["y_true"], case["y_score"], **options) == exactly(
        case["expected"][key]
    )


def test_against_the_definitions(rng):
    y, scores, weights = random_rows(rng)
    rows, prevalence = {"sample_weight": weights}, rng.choice([None, 0.02, 0.9])
    assert roc_auc_score(y, scores, **rows) == exactly(oracles.auc(y, scores, weights))
    assert auk_score(y, scores, prevalence=prevalence, **rows) == exactly(
        oracles.auk(y, scores, weights, prevalence)
    )
    a, b = rng.uniform(1, 6, 2)
    assert h_measure_score(
        y, scores, cost_prior=(a, b), prevalence=prevalence, **rows
    ) == exactly(oracles.h_measure(y, scores, a, b, weights, prevalence), 1e-5)
    cut = {"max_fpr": rng.random(), **rows}
    assert roc_auc_score(y, scores, **cut) == exactly(
        metrics.roc_auc_score(y, scores, **cut)
    )


@pytest.mark.parametrize("metric", METRICS)
def test_what_must_not_matter(rng, metric):
    y, scores, _ = random_rows(rng)
    counts = rng.integers(0, 4, len(y))
    expected = metric(np.repeat(y, counts), np.repeat(scores, counts))
    for scale in (1, 5e-324, 1e-200, 1 / counts.sum(), 1e200, 5e307):
        assert metric(y, scores, sample_weight=counts * scale) == exactly(expected)
    order = rng.permutation(len(y))
    for changed in (np.exp(scores), 1e9 * scores - 7, scores.astype(np.longdouble)):
        assert metric(y[order], changed[order], sample_weight=counts[order]) == exactly(
            expected
        )
    assert metric(1 - y, scores, sample_weight=counts, pos_label=0) == exactly(expected)


@pytest.mark.parametrize(
    ("y", "scores", "options", "expected"),
    [
        (Y, 1 - np.array(S), {}, 1 / 4),
        ([1, 0, 1, 0, 0], [0.9, 0.9, 0.6, 0.6, 0.2], {}, 2 / 3),
        (
            [1, 1, 0, 1, 1, 0],
            range(6, 0, -1),
            {"sample_weight": np.float32([2**24, 1, 1, 1, 1, 1])},
            (2**24 + 2) / (2**24 + 3),
        ),
        (np.arange(200_000) % 2, np.arange(200_000), {}, 100_001 / 200_000),
        (Y, S, {"max_fpr": 0.25}, 5 / 7),
        (Y, S, {"max_fpr": 0.75}, 11 / 15),
        (Y, S, {"max_fpr": 1}, 3 / 4),
        (
            ["a", "b", "a", "b", "typo"],
            [*S, 0],
            {"sample_weight": [1, 1, 1, 1, 0]},
            3 / 4,
        ),
    ],
)
def test_known_aucs(y, scores, options, expected):
    assert roc_auc_score(y, scores, **options) == exactly(expected, 1e-15)


@pytest.mark.parametrize(
    "scores",
    [
        [0.3, np.nextafter(0.3, 1)] * 2,
        2**53 + np.array([0, 1, 0, 1]),
        np.array([2**64 - 2, 2**64 - 1] * 2, dtype=np.uint64),
        pd.Series([2**53, 2**53 + 1] * 2, dtype="Int64"),
        [10**30, 10**30 + 1] * 2,
    ],
)
def test_only_equal_values_tie(scores):
    assert (roc_auc_score(Y, scores), h_measure_score(Y, scores)) == (1, 1)


def test_useless_and_inverted_rankings():
    assert [metric([0, 0, 1], [7, 7, 7]) for metric in METRICS] == exactly(
        [0.5, 0, 0], 1e-15
    )
    assert h_measure_score([1, 1, 0], [1, 2, 3]) == exactly(0, 1e-15)
    assert h_measure_score([1, 1, 0, 0, 0, 1], range(6)) == exactly(0.2064, 5e-5)


def test_a_perfect_auk_and_the_trapezoids_of_other_packages():
    y, p = [0] * 9 + [1], 0.1
    assert auk_score(y, range(10)) == exactly(
        -2 * p * (np.log(2 * p) + 1 - 2 * p) / (1 - 2 * p) ** 2
    )
    assert auk_score(y, range(10), normalize=True) == exactly(1)
    curve = ROCCurve.from_predictions(y, y)
    assert np.trapezoid(curve.kappa, curve.fpr) == exactly(0.5)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([1] * 4, {}),
        ([0] * 4, {"pos_label": 1}),
        (["a"] * 4, {}),
        (Y, {"sample_weight": Y}),
    ],
)
def test_one_class_is_nan(metric, y, options):
    with pytest.warns(UndefinedMetricWarning, match="stratified folds"):
        assert np.isnan(metric(y, S, **options))


def class_scores(rng, n=60):
    y = rng.permutation(np.arange(n) % 7 % 4)
    return y, softmax((rng.normal(size=(n, 4)) + np.eye(4)[y]).round(), axis=1)


@pytest.mark.parametrize(
    ("multi_class", "average"),
    [("ovr", a) for a in ("macro", "weighted", "micro", None)]
    + [("ovo", "macro"), ("ovo", "weighted")],
)
def test_multiclass_matches_scikit_learn(rng, multi_class, average):
    y, scores = class_scores(rng)
    options, counts = (
        {"multi_class": multi_class, "average": average},
        rng.integers(1, 4, len(y)),
    )
    names = np.array(list("abcd"))[y]
    assert roc_auc_score(names, scores, **options) == exactly(
        metrics.roc_auc_score(y, scores, **options)
    )
    repeated = np.repeat(y, counts), np.repeat(scores, counts, axis=0)
    assert roc_auc_score(y, scores, sample_weight=counts, **options) == exactly(
        metrics.roc_auc_score(*repeated, **options)
    )


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", "samples", None])
@pytest.mark.parametrize("max_fpr", [None, 0.4])
def test_multilabel_matches_scikit_learn(average, max_fpr):
    rng = np.random.default_rng(0)
    y = rng.permuted(
        np.c_[np.ones(30), np.zeros(30), rng.random((30, 3)) < 0.4], axis=1
    )
    scores = (rng.normal(size=y.shape) + y).round()
    options = {"average": average, "max_fpr": max_fpr, "sample_weight": rng.random(30)}
    assert roc_auc_score(y, scores, **options) == exactly(
        metrics.roc_auc_score(y, scores, **options)
    )


def test_auk_and_h_score_each_class_against_the_rest(rng):
    y, scores = class_scores(rng)
    auks = [oracles.auk(y == k, scores[:, k]) for k in range(4)]
    assert auk_score(y, scores, multi_class="ovr", average=None) == exactly(auks)
    hs = [
        oracles.h_measure(y == k, scores[:, k], 2, 1 / np.mean(y == k))
        for k in range(4)
    ]
    weighted = h_measure_score(y, scores, multi_class="ovr", average="weighted")
    assert weighted == exactly(np.average(hs, weights=np.bincount(y)), 1e-5)


def test_labels_give_the_order_of_the_columns():
    y, scores = class_scores(np.random.default_rng(0))
    expected = metrics.roc_auc_score(y, scores, multi_class="ovr")
    names = np.array(list("abcd"))[y]
    frame = pd.DataFrame(scores[:, ::-1], columns=list("dcba"))
    assert roc_auc_score(
        names, frame, multi_class="ovr", labels=list("dcba")
    ) == exactly(expected)
    with pytest.raises(ValueError, match="Reorder"):
        roc_auc_score(names, frame, multi_class="ovr")
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(
            roc_auc_score(y % 3, scores, multi_class="ovr", labels=range(4))
        )


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        (roc_auc_score, {}, "multi_class must be"),
        (roc_auc_score, {"multi_class": "ovr", "pos_label": 1}, "pos_label and"),
        (
            roc_auc_score,
            {"multi_class": "ovr", "max_fpr": 0.5},
            "max_fpr and multi_class",
        ),
        (roc_auc_score, {"multi_class": "ovo", "average": None}, "average=None and"),
        (roc_auc_score, {"multi_class": "ovr", "labels": [0, 1, 5]}, r"labels \[2\]"),
        (roc_auc_score, {"multi_class": "ovr", "labels": [0, 1, 1]}, "unique"),
        (roc_auc_score, {"max_fpr": 0}, "max_fpr"),
        (auk_score, {"multi_class": "ovo"}, "multi_class"),
        (auk_score, {"multi_class": "ovr", "prevalence": 0.1}, "prevalence and"),
        (
            h_measure_score,
            {"severity_ratio": 1, "cost_prior": "hand2009"},
            "severity_ratio and cost_prior",
        ),
        (h_measure_score, {"severity_ratio": -1}, "severity_ratio"),
        (h_measure_score, {"cost_prior": "hand"}, "cost_prior"),
        (h_measure_score, {"cost_prior": (1, 0)}, "cost_prior"),
        (h_measure_score, {"cost_prior": 2}, "cost_prior"),
    ],
)
def test_refused_options(metric, options, message):
    with pytest.raises(ValueError, match=message):
        metric([0, 1, 2], np.eye(3), **options)
