import numpy as np
import pytest
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_score,
)

import skroc
from skroc import ROCAggregator
from tests import oracles
from tests.helpers import FIVE_FOLDS, REFERENCE, Margins, binormal, column, exactly

METRICS = [
    ({"metric": "auc"}, skroc.make_auc_scorer()),
    ({"metric": "auc", "max_fpr": 0.3}, skroc.make_auc_scorer(max_fpr=0.3)),
    ({"metric": "auk"}, skroc.make_auk_scorer()),
    ({"metric": "auk", "normalize": True}, skroc.make_auk_scorer(normalize=True)),
    ({"metric": "h_measure"}, skroc.make_h_measure_scorer()),
]
each_metric = pytest.mark.parametrize(("options", "scorer"), METRICS, ids=str)


def fitted(y, scores, cv=5, **params):
    return ROCAggregator(Margins(), cv=cv).fit(column(scores), y, **params)


def width(interval):
    return interval.high - interval.low


def test_the_influence_curve_matches_cvauc():
    case = REFERENCE["folds"]["five_folds"]
    result = ROCAggregator.from_predictions(
        case["y_true"], case["y_score"], folds=case["folds"]
    ).confidence_interval(method="influence")
    assert result.estimate == exactly(case["expected"]["mean_fold_auc"])
    assert result.std_error == exactly(case["expected"]["influence_curve_std_error"])


def test_ties_count_half_in_the_influence_curve(rng):
    y, scores = binormal(rng.integers(99), 120, 0.5)
    scores, folds, squares = scores.round(), np.arange(120) % 3, []
    for k in range(3):
        wins = oracles.pair_wins(y[folds == k], scores[folds == k])
        influence = np.r_[
            (wins.mean(1) - wins.mean()) / y.mean(),
            (wins.mean(0) - wins.mean()) / (1 - y.mean()),
        ]
        squares.append(np.mean(influence**2))
    aggregator = ROCAggregator.from_predictions(y, scores, folds=folds)
    result = aggregator.confidence_interval(method="influence")
    assert result.std_error == exactly(np.sqrt(np.mean(squares) / 120))


@pytest.mark.parametrize(("options", "scorer"), METRICS[:-1], ids=str)  # H is corrected
def test_the_estimate_is_the_mean_that_cross_validation_reports(data, options, scorer):
    models = LogisticRegression(), LogisticRegression(C=1e-4)
    first, second = (ROCAggregator(model).fit(*data) for model in models)
    means = [
        cross_val_score(model, *data, scoring=scorer, cv=FIVE_FOLDS).mean()
        for model in models
    ]
    interval = first.confidence_interval(**options)
    assert interval.low < interval.estimate == exactly(means[0])
    assert interval.estimate < interval.high
    assert first.compare(second, **options).difference == exactly(means[0] - means[1])
    assert first.compare(first, **options)[3:] == (0, 1)


@each_metric
def test_the_error_is_near_the_bootstraps_for_a_fixed_model(options, scorer):
    y, scores = binormal(0, 4000)
    cv = RepeatedStratifiedKFold(n_repeats=4, random_state=0)
    resampled = skroc.confidence_interval(
        y, scores, n_resamples=500, random_state=0, **options
    )
    ratio = fitted(y, scores, cv).confidence_interval(**options).std_error
    assert 0.9 < ratio / resampled.std_error < 1.35


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_repeats=20, random_state=0),
        ShuffleSplit(100, random_state=0, test_size=0.2),
    ],
    ids=["repeated", "shuffled"],
)
def test_repeats_are_not_new_data(cv):
    y, scores = binormal(0, 300)
    one_pass = skroc.confidence_interval(y, scores)
    assert (
        0.95
        < width(fitted(y, scores, cv).confidence_interval()) / width(one_pass)
        < 1.3
    )


def test_groups_and_counts():
    y, scores = binormal(0, 200)
    folds, rows = np.arange(200) % 5, np.tile(np.arange(200), 3)

    def interval(rows, **options):
        return ROCAggregator.from_predictions(
            y[rows], scores[rows], folds=folds[rows], **options
        ).confidence_interval(weight_type="counts")

    assert interval(rows, groups=rows) == exactly(tuple(interval(rows[:200])), 0.005)
    assert interval(rows[:200], sample_weight=[3] * 200) == exactly(
        tuple(interval(rows))
    )
    with pytest.raises(ValueError, match="whole numbers"):
        interval(rows[:200], sample_weight=[0.5] * 200)


@each_metric
def test_a_better_model_is_found_and_a_perfect_one_is_not_certain(options, scorer):
    y, scores = binormal(0, 300, shift=0.5)
    perfect = fitted(y, y)
    assert width(perfect.confidence_interval(**options)) > 0.002
    result = perfect.compare(fitted(y, scores), **options)
    assert result.low > 0
    assert result.pvalue < 1e-4


def test_several_classes_use_the_macro_average(three_classes):
    aggregator = ROCAggregator(LogisticRegression()).fit(*three_classes)
    expected = cross_val_score(
        LogisticRegression(), *three_classes, scoring="roc_auc_ovr", cv=FIVE_FOLDS
    )
    interval = aggregator.confidence_interval()
    assert interval.estimate == exactly(expected.mean())
    widths = [
        width(part.confidence_interval()) for part in aggregator.per_class_.values()
    ]
    assert 0.5 * min(widths) < width(interval) < max(widths)
    with pytest.raises(ValueError, match=r"per_class_\[label\]"):
        aggregator.band()


def test_only_the_same_rows_and_splits_are_paired():
    y, scores = binormal(0, 100)
    first = fitted(y, scores, KFold())
    for other, cause in [
        (fitted(y, scores, StratifiedKFold(shuffle=True, random_state=0)), "splits"),
        (fitted(y, scores, KFold(4)), "splits"),
        (fitted(y[::-1], scores, KFold()), "labels"),
        (fitted(y, scores, KFold(), sample_weight=np.full(100, 2)), "sample_weight"),
        (0.8, "must be a ROCAggregator"),
    ]:
        with pytest.raises(ValueError, match=cause):
            first.compare(other)


def test_refusals():
    y, scores = binormal(0, 40)
    with pytest.raises(NotFittedError):
        ROCAggregator().confidence_interval()
    with pytest.raises(ValueError, match="for the full AUC"):
        fitted(y, scores).confidence_interval("auk", method="influence")
    with pytest.warns(UndefinedMetricWarning):
        single = ROCAggregator.from_predictions(
            y, scores, folds=range(40), method="pooled"
        )
    with pytest.raises(ValueError, match="None of the 40 folds"):
        single.confidence_interval()
