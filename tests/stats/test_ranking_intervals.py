import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import skroc
from skroc import compare, confidence_interval
from skroc._roc.ranking_metrics import AUC
from skroc._stats.bootstrap import Resampling, bootstrap
from skroc._stats.design import Units
from tests import oracles
from tests.helpers import REFERENCE, S, Y, binormal, exactly, random_rows

METRICS = [
    {"metric": "auc"},
    {"metric": "auc", "max_fpr": 0.3},
    {"metric": "auk"},
    {"metric": "auk", "normalize": True, "prevalence": 0.1},
    {"metric": "h_measure"},
    {"metric": "h_measure", "severity_ratio": 4},
]
SCORES = {
    "auc": skroc.roc_auc_score,
    "auk": skroc.auk_score,
    "h_measure": skroc.h_measure_score,
}
QUICK = {"n_resamples": 100, "random_state": 0}
each_metric = pytest.mark.parametrize("options", METRICS, ids=str)
each_method = pytest.mark.parametrize("method", ["auto", "bootstrap"])


@pytest.mark.parametrize("case", REFERENCE["single"].values(), ids=REFERENCE["single"])
def test_delong_matches_proc(case):
    result = confidence_interval(case["y_true"], case["y_score"], method="delong")
    names = "auc", "delong_low", "delong_high", "delong_std_error"
    assert result == exactly(tuple(case["expected"][name] for name in names))


@pytest.mark.parametrize("method", ["delong", "auto"])
def test_the_paired_test_matches_proc(method):
    case = REFERENCE["paired"]["correlated_models"]
    result = compare(
        case["y_true"], case["y_score_a"], case["y_score_b"], method=method
    )
    assert {n: getattr(result, n) for n in case["expected"]} == exactly(
        case["expected"]
    )
    reach = stats.norm.ppf(0.975) * result.difference / case["expected"]["statistic"]
    assert result[1:3] == exactly(
        (result.difference - reach, result.difference + reach)
    )


def test_delong_against_all_pairs(rng):
    y, first, _ = random_rows(rng)
    second = (first + rng.normal(size=len(y))).round(1)
    wins = oracles.pair_wins(y, first)
    variance = confidence_interval(y, first).std_error ** 2
    assert variance == exactly(oracles.delong_variance(wins))
    gains = wins - oracles.pair_wins(y, second)
    statistic = gains.mean() / oracles.delong_variance(gains) ** 0.5
    assert compare(y, first, second).statistic == exactly(statistic)
    assert compare(y, second, first).statistic == exactly(-statistic)


def test_groups_follow_obuchowski(rng):
    y, scores, _ = random_rows(rng, 60)
    groups = rng.integers(15, size=60)
    wins = oracles.pair_wins(y, scores)
    of_positives, of_negatives = (
        np.bincount(groups[y == side], wins.mean(side) - wins.mean(), 15)
        / np.sum(y == side)
        for side in (1, 0)
    )
    sizes = [len(set(members)) for members in (groups[y == 1], groups[y == 0], groups)]
    terms = of_positives**2, of_negatives**2, 2 * of_positives * of_negatives
    variance = sum(t.sum() * n / (n - 1) for t, n in zip(terms, sizes, strict=True))
    result = confidence_interval(y, scores, groups=[f"p{g}" for g in groups])
    assert result.std_error == exactly(variance**0.5)


@each_metric
@each_method
def test_copies_of_a_patient_are_no_new_evidence(options, method):
    y, scores = binormal(0, 150)
    options = options | {"method": method, "n_resamples": 600, "random_state": 0}
    once = confidence_interval(y, scores, **options)
    rows = np.tile(np.arange(150), 4)
    copied = confidence_interval(y[rows], scores[rows], groups=rows, **options)
    assert copied.estimate == exactly(once.estimate)
    assert copied.std_error == pytest.approx(once.std_error, rel=0.12)


def test_auto_is_the_logit_interval_on_a_large_sample():
    y, scores = binormal(0, 2000)
    wins = oracles.pair_wins(y, scores)
    auc, std_error = wins.mean(), oracles.delong_variance(wins) ** 0.5
    reach = stats.norm.ppf([0.05, 0.95]) * std_error / (auc * (1 - auc))
    result = confidence_interval(y, scores, confidence_level=0.9)
    assert result[1:3] == exactly(tuple(expit(logit(auc) + reach)), 2e-5)


@each_metric
def test_the_bootstrap_agrees_with_one_that_resamples_rows(options):
    y, scores = binormal(1, 200)
    rng, options = np.random.default_rng(0), dict(options)
    result = confidence_interval(
        y, scores, method="bootstrap", random_state=0, **options
    )
    score = SCORES[options.pop("metric")]
    strata = [np.flatnonzero(y == side) for side in (0, 1)]
    draws = [
        np.concatenate([rng.choice(s, len(s)) for s in strata]) for _ in range(700)
    ]
    values = [score(y[rows], scores[rows], **options) for rows in draws]
    assert result.estimate == exactly(score(y, scores, **options))
    assert result.std_error == pytest.approx(np.std(values), rel=0.1)
    if score is skroc.h_measure_score:
        assert result.low < np.quantile(values, 0.025)
    else:
        percentiles = tuple(np.quantile(values, [0.025, 0.975]))
        assert result[1:3] == exactly(percentiles, 0.35 * np.std(values))


def test_the_paired_bootstrap_is_paired():
    y, first = binormal(0, 400)
    second = first + np.random.default_rng(1).normal(0, 0.2, 400)
    gains = oracles.pair_wins(y, first) - oracles.pair_wins(y, second)
    result = compare(y, first, second, method="bootstrap", random_state=0)
    expected = gains.mean() / oracles.delong_variance(gains) ** 0.5
    assert result.statistic == pytest.approx(expected, rel=0.06)


@each_metric
@each_method
def test_weights_order_and_jobs_change_nothing(options, method):
    (y, first), rng = binormal(2, 80), np.random.default_rng(0)
    second, counts = (first + rng.normal(size=80)).round(1), rng.integers(4, size=80)
    rows = rng.permutation(np.repeat(np.arange(80), counts))
    options = options | QUICK | {"method": method}
    for function, scores in [
        (confidence_interval, [first]),
        (compare, [first, second]),
    ]:
        weighted = function(
            y, *scores, sample_weight=counts, weight_type="counts", **options
        )
        repeated = function(y[rows], *(s[rows] for s in scores), n_jobs=2, **options)
        assert weighted == exactly(tuple(repeated), 1e-8)


def test_many_batches_on_many_threads_with_a_bar(capsys):
    options = {"method": "bootstrap", "n_resamples": 300, "random_state": 5}
    alone = confidence_interval(*binormal(0, 20_000), **options)
    assert capsys.readouterr().err == ""
    shared = confidence_interval(*binormal(0, 20_000), n_jobs=2, verbose=1, **options)
    assert alone == shared
    assert "300/300" in capsys.readouterr().err


@each_metric
@pytest.mark.parametrize("scores", [range(30), range(30, 0, -1), [0] * 30])
def test_extreme_rankings_keep_a_width_within_range(options, scores):
    result = confidence_interval([0] * 20 + [1] * 10, scores, **options, **QUICK)
    assert result.low <= result.estimate <= result.high <= 1
    assert result.high - result.low > 0.01
    assert result.low >= 0 or options["metric"] == "auk"


@each_metric
@each_method
def test_a_model_does_not_differ_from_itself(options, method):
    y, scores = binormal(0, 60)
    result = compare(y, scores, np.exp(scores), method=method, **options, **QUICK)
    assert (result.difference, result.statistic, result.pvalue) == (0, 0, 1)


@each_metric
def test_a_clearly_better_model_is_found(options):
    y, scores = binormal(0, 400, shift=2)
    result = compare(y, scores - 1.5 * y, scores, **options, **QUICK)
    assert result.pvalue < 1e-4
    assert result.low < result.difference < result.high < 0


def test_the_default_covers_where_delong_does_not():
    truth = stats.norm.cdf(2.1 / np.sqrt(2))
    samples = [binormal(seed, 200, 0.1, 2.1) for seed in range(300)]
    auto, delong = (
        np.mean([r.low <= truth <= r.high for r in results])
        for results in (
            [confidence_interval(*rows, method=method) for rows in samples]
            for method in ("auto", "delong")
        )
    )
    assert auto >= 0.92 > delong


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "metric must be one of"),
        ({"method": "exact"}, "method must be one of"),
        ({"method": "delong", "metric": "auk"}, "'delong' and metric='auk'"),
        ({"method": "delong", "max_fpr": 0.1}, "'delong' and max_fpr"),
        ({"metric": "auk", "max_fpr": 0.1}, "max_fpr and metric='auk'"),
        ({"severity_ratio": 2}, "severity_ratio and metric='auc'"),
        ({"confidence_level": 95}, "Write 95% as 0.95"),
        ({"n_resamples": 10**12}, "limit of 10,000,000"),
        ({"n_resamples": 1.5}, "whole number"),
        ({"sample_weight": [2, 1, 1, 1]}, "Pass weight_type"),
        ({"multi_class": "junk"}, "multi_class must be one of"),
        ({"average": "junk"}, "average must be one of"),
        ({"sample_weight": [0.5, 1, 1, 1], "weight_type": "counts"}, "whole numbers"),
        (
            {"sample_weight": [1, 1, 1, 0], "weight_type": "counts"},
            "1 positive row and 2 negative rows",
        ),
        ({"groups": [0, 1, 2, 1]}, "1 positive group and 2 negative groups"),
        ({"groups": [0, 1, None, 1]}, "groups is missing in 1 row"),
        ({"groups": [0, 1]}, "groups has 2 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        confidence_interval(Y, S, **options)
    with pytest.raises(ValueError, match=message):
        compare(Y, S, S, **options)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shift", [-1.0, -0.5])
def test_a_partial_auc_near_its_floor_has_a_modest_upper_limit(seed, shift):
    y = np.arange(40) % 2 == 0
    scores = np.random.default_rng(seed).normal(shift * y).round(1)
    result = confidence_interval(y, scores, max_fpr=0.2, **QUICK)
    assert result.estimate < result.high < result.estimate + 0.3


def test_the_bootstrap_tells_rows_apart_by_every_model():
    y, third = binormal(0, 200)
    is_positive, units = y == 1, Units.of(len(y), None, None)
    curves = [AUC().rank(is_positive, scores, None) for scores in (0 * y, y, third)]
    draws = bootstrap(
        AUC(), is_positive, units, curves, Resampling(300, 0, None, False)
    )
    assert draws[2].mean() == exactly(oracles.auc(y, third), 0.01)
