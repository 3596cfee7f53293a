"""Many models, segments, new metrics and classes, against the calls for one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import roc_auc_score

import skroc
from skroc import ROCAggregator, compare, confidence_interval, ranking_report
from skroc._roc import ranking_metric_base, ranking_metrics
from tests import oracles
from tests.helpers import binormal, exactly, random_rows

Y, SCORES = binormal(0, 300)
NOISY = pd.DataFrame(
    SCORES[:, None] + np.random.default_rng(0).normal(size=(300, 20))
).add_prefix("g")
NEW_METRICS = [
    {"metric": "gini"},
    {"metric": "average_precision"},
    {"metric": "average_precision", "prevalence": 0.1},
    {"metric": "tpr", "at_fpr": 0.2},
    {"metric": "specificity", "at_tpr": 0.8},
    {"min_tpr": 0.7},
]


@pytest.mark.parametrize(
    "form",
    [
        lambda f: f,
        lambda f: f.round(1),
        lambda f: (3 * f).astype(int),
        lambda f: (1e300 * f).where(f > 0, 1e-300 * f),
        lambda f: {n: c.to_numpy() for n, c in f.astype({"g3": "float32"}).items()},
        lambda f: f.round().convert_dtypes(),
    ],
    ids=["plain", "tied", "integers", "vast", "mapping", "nullable"],
)
def test_each_column_has_delongs_auc_and_variance(form):
    columns = form(NOISY)
    report = ranking_report(Y, columns)
    for name in ("g0", "g3", "g19"):
        wins = oracles.pair_wins(Y, np.asarray(columns[name], dtype=float))
        found = report.interval("auc", name)
        assert found[::3] == exactly(
            (wins.mean(), oracles.delong_variance(wins) ** 0.5)
        )
        assert found == exactly(tuple(confidence_interval(Y, columns[name])))
    pairs = report.pairwise("auc")
    expected = compare(Y, columns["g0"], columns["g3"])
    assert (pairs["low"][2], pairs["pvalue"][2]) == exactly(
        (expected.low, expected.pvalue)
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "gini"}, {"groups": np.arange(300) // 2}],
    ids=["auc", "gini", "groups"],
)
@pytest.mark.parametrize("digits", [0, 9])
def test_each_segment_is_as_it_would_be_alone(options, digits):
    by, scores = np.random.default_rng(0).integers(4, size=300), SCORES.round(digits)
    report = ranking_report(Y, scores, by=by, **options)
    for k in range(4):
        own = {n: v[by == k] if n == "groups" else v for n, v in options.items()}
        expected = confidence_interval(Y[by == k], scores[by == k], **own)
        assert report.interval(report.measures[0], segment=k) == exactly(
            tuple(expected)
        )


@pytest.mark.parametrize("metric", ["auc", "h_measure"])
def test_one_class_segments_are_counted_in_one_warning(metric):
    y, by = [0, 0, 1, 1, 0, 1, 0, 1, 0, 1], list("aabbccdddd")
    with pytest.warns(UndefinedMetricWarning, match="2 of 4 segments") as caught:
        report = ranking_report(y, range(10), by=by, metric=metric, n_resamples=20)
    assert len(caught) == 1
    assert np.isnan(report.interval(metric, segment="a")).all()
    assert report.interval(metric, segment="c")[:2] == exactly((1, np.nan))
    assert np.isnan(report.pairwise(metric, over="segments")["adjusted_pvalue"]).all()


def test_a_reversed_score_is_marked_and_left_as_it_is():
    report = ranking_report(Y, {"up": SCORES, "down": -SCORES})
    assert report.interval("auc", "down").estimate == exactly(
        1 - oracles.auc(Y, SCORES)
    )
    marked = [line for line in str(report).splitlines() if line.endswith("*")]
    assert ["down" in line for line in marked] == [True]
    assert "reversed" in str(report)


def test_very_many_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1500)))
    report = ranking_report(np.arange(20) % 2, frame)
    assert len(str(report).splitlines()) < 45
    assert "1499" in str(report)
    with pytest.raises(ValueError, match="1,124,250 pairs, above the limit"):
        report.pairwise("auc")
    frame.iloc[3, 700] = np.nan
    with pytest.raises(ValueError, match=r"y_score\[700\] is missing"):
        ranking_report(np.arange(20) % 2, frame)


def test_columns_that_were_not_copied_may_not_change():
    columns = {name: np.array(values) for name, values in NOISY.items()}
    report = ranking_report(Y, columns)
    columns["g1"][:] = 0
    with pytest.raises(ValueError, match="has changed"):
        report.compare("auc", models=("g0", "g1"))


def test_the_joint_test_allows_for_a_covariance_from_few_rows():
    alarms = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        y = np.arange(80) < 15
        report = ranking_report(y, dict(enumerate(rng.normal(y, size=(8, 80)))))
        alarms.append(report.joint_test("auc").pvalue < 0.05)
    assert np.mean(alarms) <= 0.08


def test_average_precision_and_gini(rng):
    y, scores, weights = random_rows(rng)
    options = {"sample_weight": weights, "weight_type": "sampling", "n_resamples": 5}
    report = ranking_report(y, scores, metric=["average_precision", "gini"], **options)
    expected = metrics.average_precision_score(y, scores, sample_weight=weights)
    assert report.interval("average_precision").estimate == exactly(expected)
    area = confidence_interval(y, scores, **options)
    assert report.interval("gini")[:3] == exactly(tuple(2 * np.array(area[:3]) - 1))


def test_a_rate_is_read_atop_an_upright_step_and_along_a_tie():
    y, scores = [0, 1, 1, 0, 1, 0, 0, 1], [9, 8, 7, 5, 5, 3, 2, 1]
    for at_fpr, expected in [(0.25, 0.5), (0.375, 0.625), (0, 0)]:
        assert (
            confidence_interval(
                y, scores, metric="tpr", at_fpr=at_fpr, n_resamples=5
            ).estimate
            == expected
        )


@pytest.mark.parametrize("options", NEW_METRICS, ids=str)
def test_fold_averages_have_the_error_of_the_bootstrap(options):
    y, scores = (np.repeat(own, 2) for own in binormal(0, 1500))  # two like folds
    folds = ROCAggregator.from_predictions(y, scores, folds=np.arange(3000) % 2)
    alone = confidence_interval(
        y, scores, method="bootstrap", n_resamples=300, random_state=0, **options
    )
    found = folds.confidence_interval(**options)
    assert found.estimate == exactly(alone.estimate, 0.01)
    assert 0.8 < found.std_error / alone.std_error < 1.45
    assert folds.compare(folds, **options).pvalue == 1


@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_auc_of_several_classes_has_the_jackknifes_error(multi_class, average):
    rng, options = (
        np.random.default_rng(0),
        {"multi_class": multi_class, "average": average},
    )
    y = rng.choice(3, 150, p=[0.5, 0.3, 0.2])
    a, b = (np.exp(rng.normal(np.eye(3)[y] * [2, 1, 0.3])) for _ in range(2))
    a /= a.sum(axis=1, keepdims=True)
    found = confidence_interval(y, a, **options)
    assert found.estimate == exactly(metrics.roc_auc_score(y, a, **options))
    without = [
        [
            skroc.roc_auc_score(np.delete(y, i), np.delete(s, i, 0), **options)
            for s in (a, b)
        ]
        for i in range(150)
    ]
    assert found.std_error == pytest.approx(
        np.std(without, axis=0)[0] * 149**0.5, rel=0.03
    )
    test = ranking_report(y, {"a": a, "b": b}, **options).compare("auc")
    assert test == exactly(tuple(compare(y, a, b, **options)))
    assert test.difference / test.statistic == pytest.approx(
        np.std(np.diff(without)) * 149**0.5, rel=0.03
    )


def test_a_prevalence_leaves_each_segment_its_own_mix():
    by = SCORES > 0.3
    weights = np.where(Y, 0.1 / Y.mean(), 0.9 / (1 - Y.mean()))
    report = ranking_report(
        Y, NOISY["g0"], by=by, metric="average_precision", prevalence=0.1, n_resamples=5
    )
    expected = metrics.average_precision_score(
        Y[by], NOISY["g0"][by], sample_weight=weights[by]
    )
    assert report.interval("average_precision", segment=True).estimate == exactly(
        expected
    )


def test_sampling_weights_are_not_read_as_rows():
    weights, folds = 20 - 19 * Y, np.arange(300) % 5
    roc = ROCAggregator.from_predictions(Y, SCORES, folds=folds, sample_weight=weights)
    plain = ROCAggregator.from_predictions(Y, SCORES, folds=folds)
    calls = [
        lambda w, **kw: confidence_interval(Y, SCORES, sample_weight=w, **kw).low,
        lambda w, **kw: (
            confidence_interval(
                Y,
                SCORES,
                max_fpr=0.2,
                random_state=0,
                n_resamples=300,
                sample_weight=w,
                **kw,
            ).low
        ),
        lambda w, **kw: compare(Y, SCORES, NOISY["g0"], sample_weight=w, **kw).low,
        lambda w, **kw: skroc.band(Y, SCORES, sample_weight=w, **kw).low,
        lambda w, **kw: (plain if w is None else roc).confidence_interval(**kw).low,
        lambda w, **kw: (plain if w is None else roc).band(**kw).low,
    ]
    for call in calls:
        # Reweighing a whole class changes neither the curve nor its error.
        assert call(weights, weight_type="sampling") == exactly(call(None), 0.012)
        with pytest.raises(
            ValueError, match="weight_type='counts'.*weight_type='sampling'"
        ):
            call(weights)
    with pytest.raises(ValueError, match="weight_type='sampling'"):
        confidence_interval(Y, SCORES, sample_weight=weights / 3)


def test_a_new_metric_is_one_class(monkeypatch):
    monkeypatch.setattr(
        ranking_metric_base, "METRICS", known := dict(ranking_metric_base.METRICS)
    )
    monkeypatch.setattr(ranking_metrics, "METRICS", known)

    @dataclass(frozen=True)
    class Scaled(ranking_metric_base.Metric):
        name = title = "scaled"
        factor: float = 1

        def evaluate_steps(self, negatives, positives, p=None):
            return self.factor * known["auc"]().evaluate_steps(negatives, positives)

        def step_influences(self, negatives, positives):
            return self.factor * ranking_metric_base.mid_rates(
                positives
            ), -self.factor * ranking_metric_base.mid_rates(negatives)

    expected = exactly(3 * oracles.auc(Y, SCORES))
    assert (
        ranking_report(Y, SCORES, metric="scaled", factor=3, n_resamples=9)
        .interval("scaled")
        .estimate
        == expected
    )
    roc = ROCAggregator.from_predictions(Y, SCORES, folds=0 * Y)
    assert roc.confidence_interval("scaled", factor=3).estimate == expected


def test_long_runs_show_progress_on_request(capsys):
    str(ranking_report(Y, NOISY))
    assert capsys.readouterr().err == ""
    ranking_report(Y, NOISY, verbose=1)
    skroc.roc_auc_score(
        np.arange(300) % 4, NOISY.iloc[:, :4], multi_class="ovo", verbose=1
    )
    shown = capsys.readouterr().err
    assert "20/20" in shown
    assert "6/6" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "tpr"}, "at_fpr, which metric='tpr' needs"),
        ({"at_fpr": 0.1}, "at_fpr and metric='auc'"),
        ({"max_fpr": 0.1, "min_tpr": 0.9}, "one bound"),
        ({"sample_weight": 1 + Y}, "two ways"),
        ({"y_score": NOISY.to_numpy()}, "Name the models"),
        ({"y_score": NOISY.assign(g5="-")}, r"y_score\['g5'\] must be numbers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ranking_report(Y, **{"y_score": SCORES} | options)


@pytest.mark.parametrize("n_levels", [1, 2, 7, 150])
def test_tied_columns_have_delongs_interval(n_levels):
    y, _ = binormal(0, 200)
    columns = (
        np.random.default_rng(0).integers(n_levels, size=(4, 200))
        + y * np.c_[[0, 1, 0, -1]]
    )
    report = ranking_report(y, dict(enumerate(columns / 2)), method="delong")
    for name, scores in enumerate(columns):
        wins = (1 + np.sign(scores[y == 1, None] - scores[y == 0])) / 2
        variance = sum(wins.mean(k).var(ddof=1) / len(wins.mean(k)) for k in (0, 1))
        found = report.interval("auc", name)
        assert (found.estimate, found.std_error**2) == exactly((wins.mean(), variance))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda grades: grades,
        lambda grades: grades / 10 + 1e-13 * (np.arange(400) % 2),  # all but tied
        lambda grades: 2**53 + grades,  # which floats would tie
        lambda grades: 1e305 * (grades - 50),
        lambda grades: (grades * 9 + np.arange(400) % 9).astype(np.float32),
        lambda grades: np.where(grades % 2, -0.0, 0.0),
    ],
)
def test_many_columns_on_a_grid_tie_only_where_they_are_equal(spoil):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.3
    columns = spoil(rng.integers(90, size=(20, 400)) + 10 * y)
    report = ranking_report(y, dict(enumerate(columns)), method="delong")
    for k in 0, 19:
        ranks = np.unique(columns[k], return_inverse=True)[1]
        wins = (1 + np.sign(ranks[y, None] - ranks[~y])) / 2
        variance = sum(wins.mean(a).var(ddof=1) / wins.shape[1 - a] for a in (0, 1))
        assert report.interval("auc", k)[::3] == exactly((wins.mean(), variance**0.5))


@pytest.mark.parametrize("n_columns", [2, 20])
def test_a_column_whose_low_values_are_positive(n_columns):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    frame = pd.DataFrame(rng.integers(0, 9, (200, n_columns), dtype=np.uint8))
    frame[1] += (3 * (1 - y)).astype(np.uint8)
    report = ranking_report(y, frame, greater_is_positive={1: False, 0: True})
    assert report.interval("auc", 0).estimate == exactly(roc_auc_score(y, frame[0]))
    assert report.interval("auc", 1).estimate == exactly(1 - roc_auc_score(y, frame[1]))
    assert "Low values of 1 count as positive." in str(report)
    assert report.sample_size("auc", width=0.05, models=1) > 200
    every = ranking_report(y, frame, greater_is_positive=False)
    assert every.interval("auc", 0).estimate == exactly(1 - roc_auc_score(y, frame[0]))


@pytest.mark.parametrize(
    ("direction", "message"),
    [({"b": False}, r"names \['b'\]"), ({"a": 0}, "True or False"), ("low", "True or")],
)
def test_a_direction_that_is_unclear_is_refused(direction, message):
    with pytest.raises(ValueError, match=message):
        ranking_report([0, 0, 1, 1], {"a": range(4)}, greater_is_positive=direction)
    with pytest.raises(ValueError, match="a column for each class"):
        ranking_report(
            [0, 1, 2] * 2, {"a": np.eye(3)[[0, 1, 2] * 2]}, greater_is_positive=False
        )
