"""Reports on fitted models, and how reports read."""

import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import (
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ScoreColumn, cv_report, decision_report
from tests import oracles
from tests.helpers import Margins, binormal, column, exactly, tune

Y, SCORES = binormal(0, 300)
X, FOLDS = column(SCORES), StratifiedKFold(shuffle=True, random_state=0)
FRAME = pd.DataFrame(
    {
        "s": SCORES,
        "loss": np.random.default_rng(0).lognormal(1, 1, 300),
        "side": np.arange(300) % 2,
    }
)


def optimism(splits, paid, **options):
    """Return what rules make of the rows that chose them, less of their own folds."""
    chosen, tested = [], []
    for known, test in splits:
        decided = tune(Y[known], SCORES[known], **options).predict(X)
        chosen.append(paid(decided)[known].mean())
        tested.append(paid(decided)[test].mean())
    return np.mean(chosen) - np.mean(tested)


@pytest.fixture
def one_deal(monkeypatch):
    """Use the model's own folds alone, as on many rows."""
    monkeypatch.setattr("skroc._rules.optimism._ROWS_DEALT", 0)


def cost_of(decided):
    return (decided != Y) * (1 + 2 * Y)


@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 3},
        {"objective": "f1", "method": "empirical"},
        {"min_tpr": 0.8, "confidence_level": 0.9},
        {"fn_cost": lambda X: np.abs(3 * X[:, 0])},
    ],
    ids=["cost", "objective", "floor", "per row"],
)
@pytest.mark.usefixtures("one_deal")
def test_the_estimate_is_the_apparent_figure_less_its_optimism(options, monkeypatch):
    expected = optimism(FOLDS.split(X, Y), lambda decided: decided == Y, **options)
    model = Classifier(Margins(), **options).fit(X, Y)
    monkeypatch.setattr(Margins, "fit", None)
    report, plain = model.report(), decision_report(Y, model.predict(X))
    apparent, low, high, _ = plain.interval("accuracy")
    assert report.confusion() == plain.confusion()
    assert report.apparent("accuracy") == exactly(apparent)
    assert report.interval("accuracy")[:3] == exactly(
        (apparent - expected, low - max(expected, 0), high - min(expected, 0))
    )
    assert "Uncorrected" in str(report)


def test_few_rows_are_dealt_until_it_is_that_of_many_splits():
    options = {"fn_cost": 3, "method": "empirical"}
    many = RepeatedStratifiedKFold(n_repeats=20, random_state=1).split(X, Y)
    expected = optimism(many, cost_of, **options)
    report = Classifier(Margins(), **options).fit(X, Y).report(metric="auc")
    found = report.apparent("cost") - report.interval("cost").estimate
    assert found == pytest.approx(expected, rel=0.25)


def test_ordered_folds_use_only_earlier_ones():
    options, splits = {"fn_cost": 3, "method": "empirical"}, TimeSeriesSplit(2)
    first, second = (test for _, test in splits.split(X))
    model = Classifier(Margins(), cv=splits, **options).fit(X, Y)
    earlier = tune(Y[first], SCORES[first], **options)
    final, tested = cost_of(model.predict(X)), cost_of(earlier.predict(X))
    # Only the second fold has a rule that was chosen without it.
    expected = final[100:].mean() + np.mean((tested - final)[second])
    assert expected != final[100:].mean()
    assert model.report().interval("cost").estimate == exactly(expected)
    assert "2 ordered splits" in str(model.report())


def test_a_threshold_that_was_given_is_the_one_described():
    model = tune(Y, SCORES, objective="youden", threshold=2.5)
    report, plain = model.report(), decision_report(Y, 1 * (SCORES >= 2.5))
    assert report.interval("tpr") == exactly(tuple(plain.interval("tpr")))
    assert report.interval("threshold") == (2.5, 2.5, 2.5, 0)
    assert "was given, so it has no optimism" in " ".join(str(report).split())
    assert "threshold was fixed beforehand" in report.methods()
    assert "Efron" not in report.methods()


def test_a_rule_that_flags_nobody_is_known_to():
    model = tune(Y, -SCORES, fp_cost=1000, method="empirical")
    assert model.threshold_ == np.inf
    wilson = stats.binomtest(int(Y.sum()), 300).proportion_ci(method="wilson")
    assert model.report(X, Y).interval("cost")[1:3] == exactly(tuple(wilson))


def test_on_a_graded_score_the_figures_are_the_printed_cuts():
    grades = np.tile(np.arange(4.0), 2).repeat([40, 22, 3, 7, 4, 12, 1, 24])
    y = np.repeat([0, 1], [72, 41])
    for seed in range(5):
        model = tune(
            y, grades, objective="youden", method="empirical", random_state=seed
        )
        plain = model.predict(column(grades))[y == 1].mean()
        assert model.report().interval("tpr").estimate == exactly(plain, 0.1)


def test_the_rows_of_the_fit_are_no_test_set():
    model = Classifier(GaussianNB()).fit(FRAME.to_numpy(), Y).retune(fn_cost=2)
    same, other = (model.report(own.to_numpy(), Y) for own in (FRAME, FRAME + 1))
    assert "test set" not in str(same) + same.methods()
    assert "passed to fit" in same.alerts[0]
    assert "test set" in str(other)
    assert "passed to fit" not in str(other)


def test_a_site_that_is_a_fold_has_its_own_figures():
    site = np.arange(300) % 4
    model = Classifier(Margins(), cv=LeaveOneGroupOut()).fit(X, Y, groups=site)
    found = model.report(by=site).interval("auc", segment=1)
    assert found.estimate == exactly(oracles.auc(Y[1::4], SCORES[1::4]))
    assert 0.1 < found.high - found.low < 0.4


def test_risks_of_only_0_and_1_have_no_slope():
    model = Classifier(DecisionTreeClassifier(random_state=0)).fit(X[::2], Y[::2])
    assert np.isnan(model.report(X, Y).interval("calibration_slope")).all()


def test_the_options_mean_the_same_in_both_calls():
    model = Classifier(GaussianNB(), fn_cost=3).fit(X, Y)
    options = {"baseline": 0, "method": "exact", "metric": "auc", "max_fpr": 0.2}
    own, among = model.report(**options), cv_report({"model": model}, **options)
    assert among.table(["cost", "tpr", "auc"]) == own.table(["cost", "tpr", "auc"])
    assert own.interval("tpr").low < model.report().interval("tpr").low
    found = model.report(X, Y, metric="auc", max_fpr=0.2).interval("auc").estimate
    assert found == exactly(roc_auc_score(Y, model.predict_proba(X)[:, 1], max_fpr=0.2))
    with pytest.raises(ValueError, match="baseline and an aggregator"):
        cv_report({"a": ROCAggregator(GaussianNB()).fit(X, Y)}, baseline=0)


def test_models_must_agree_on_what_their_weights_are():
    models = {
        kind: tune(Y, SCORES, sample_weight=1 + Y, weight_type=kind)
        for kind in ("counts", "sampling")
    }
    with pytest.raises(ValueError, match="Pass weight_type"):
        cv_report(models)


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("h_measure", skroc.h_measure_score),
        ("average_precision", average_precision_score),
    ],
)
def test_small_folds_do_not_raise_a_metric(metric, score):
    truth = skroc.ranking_report(*binormal(99, 100_000), metric=metric, n_resamples=2)
    means, estimates = [], []
    for seed in range(12):
        y, scores = binormal(seed, 400)
        roc = ROCAggregator.from_predictions(y, scores, folds=np.arange(400) % 20)
        folds = y.reshape(-1, 20).T, scores.reshape(-1, 20).T
        means.append(np.mean(list(map(score, *folds))))
        interval = roc.confidence_interval(metric)
        assert cv_report({"a": roc}, metric=metric).interval(metric) == interval
        estimates.append(interval.estimate)
    right = truth.interval(metric).estimate
    assert abs(np.mean(estimates) - right) < 0.035 < np.mean(means) - right


def test_counts_across_folds_equal_repeated_rows():
    folds, y, grades = np.indices((5, 2, 6)).reshape(3, -1)
    counts = 1 + np.where(y, grades, 5 - grades) * (5 + folds)
    weighted = ROCAggregator.from_predictions(
        y, grades, folds=folds, sample_weight=counts
    )
    y, grades, folds = (own.repeat(counts) for own in (y, grades, folds))
    repeated = ROCAggregator.from_predictions(y, grades, folds=folds)
    found = cv_report({"a": weighted}, weight_type="counts").interval("h_measure")
    assert found == exactly(tuple(cv_report({"a": repeated}).interval("h_measure")))


@pytest.mark.usefixtures("one_deal")
def test_repeats_use_only_their_own_folds_and_are_no_new_rows():
    cv = RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    model = Classifier(Margins(), fn_cost=3, cv=cv).fit(X, Y)
    repeated, once = model.report(), tune(Y, SCORES, fn_cost=3).report()
    cost = cost_of(model.predict(X)).mean() - optimism(
        cv.split(X, Y), cost_of, fn_cost=3
    )
    assert repeated.interval("total_cost").estimate == exactly(300 * cost)
    assert "up to 3 times: 300 rows" in " ".join(str(repeated).split())
    assert repeated.interval("cost").std_error == pytest.approx(
        once.interval("cost").std_error, rel=0.15
    )


@pytest.mark.parametrize(
    "options",
    [
        {"cv": LeaveOneOut()},
        {"cv": ShuffleSplit(3, test_size=0.5, random_state=0)},
        {"cv": 0.5, "refit": False},
        {"estimator": FrozenEstimator(Margins().fit(X, Y))},
    ],
    ids=["leave one out", "shuffle", "one split", "frozen"],
)
def test_any_source_of_held_out_rows(options):
    model = Classifier(**{"estimator": Margins()} | options).fit(X, Y)
    report, tested = model.report(), np.unique(model._held_out_.rows)
    y, scores = Y[tested], SCORES[tested]
    for name, truth in [
        ("auc", oracles.auc(y, scores)),
        ("cost", oracles.cheapest_cost(y, scores, 1, 1)),
    ]:
        found = report.interval(name)
        assert found.low < truth < found.high < found.low + 0.25


def test_cross_fitting_removes_the_optimism_of_a_cut_on_noise():
    reports = [
        tune(
            *binormal(seed, 100, 0.5, 0), objective="youden", method="empirical"
        ).report()
        for seed in range(30)
    ]
    assert np.mean([report.apparent("youden") for report in reports]) > 0.1
    assert np.mean([report.interval("youden").estimate for report in reports]) < 0.05


def test_the_thresholds_interval_holds_the_best_threshold():
    best = 0.6 + np.log(0.7 / 0.3 / 3) / 1.2
    found = [
        tune(*binormal(seed, 400), fn_cost=3).report(X, Y).interval("threshold")
        for seed in range(20)
    ]
    assert np.mean([f.low < best < f.high for f in found]) >= 0.85
    assert np.mean([f.high - f.low for f in found]) < 1.2


def test_a_test_set_is_described_as_it_is_and_held_out_rows_as_in_use():
    model = Classifier(ScoreColumn("s"), fn_cost="loss", prevalence=0.1).fit(FRAME, Y)
    decided = model.predict(FRAME)
    report = model.report(FRAME, Y, baseline=0, by="side", prevalence="observed")
    expected = decision_report(
        Y, {"model": decided, "baseline": 0}, by=FRAME["side"], fn_cost=FRAME["loss"]
    )
    assert report.compare("cost", segment=1) == exactly(
        tuple(expected.compare("cost", segment=1))
    )
    assert report.interval("auc") == exactly(
        tuple(skroc.confidence_interval(Y, SCORES))
    )
    assert model.report(FRAME, Y, prevalence=0.1).interval("cost").estimate == exactly(
        -model.score(FRAME, Y)
    )
    assert model.report().apparent("cost") == exactly(-model.score(FRAME, Y))
    assert model.report(prevalence="observed").apparent("positive_rate") == exactly(
        decided.mean()
    )
    with pytest.raises(ValueError, match="'baseline' has no auc"):
        report.interval("auc", "baseline")


def test_calibration_is_only_for_predict_proba():
    assert "brier" not in tune(Y, expit(SCORES)).report().measures
    assert "brier" in Classifier(GaussianNB()).fit(X, Y).report().measures


def test_the_slope_has_the_error_of_a_logistic_regression():
    y, scores = binormal(0, 4000)
    model = Classifier(LogisticRegression(C=1e9, tol=1e-9)).fit(column(scores), y)
    risk = model.predict_proba(column(scores))[:, 1]
    design = np.c_[np.ones(4000), np.log(risk / (1 - risk))]
    expected = np.linalg.inv(design.T * (risk * (1 - risk)) @ design)[1, 1] ** 0.5
    found = model.report(column(scores), y).interval("calibration_slope")
    assert found[::3] == pytest.approx((1, expected), rel=0.05)


def test_weights_need_their_type_and_reach_the_guarantee():
    weights, floor = (
        20 - 19 * Y,
        {"max_fpr": 0.1, "confidence_level": 0.95, "fn_cost": 999},
    )
    model = tune(Y, SCORES, sample_weight=weights)
    with pytest.raises(ValueError, match="two ways"):
        model.report()
    found = model.report(weight_type="sampling").interval("specificity")
    assert found.high - found.low > 0.015
    counted = tune(Y, SCORES, sample_weight=weights, weight_type="counts", **floor)
    assert counted.threshold_ < tune(Y, SCORES, **floor).threshold_
    with pytest.raises(ValueError, match="confidence_level and sampling weights"):
        tune(Y, SCORES, sample_weight=weights, weight_type="sampling", **floor)
    with pytest.raises(ValueError, match="two ways"):
        tune(Y, SCORES, sample_weight=weights, **floor)


def test_models_across_folds(data):
    models = {"logistic": LogisticRegression(), "bayes": GaussianNB()}
    fitted = {n: Classifier(m, fn_cost=3).fit(*data) for n, m in models.items()}
    report = cv_report(fitted)
    costs = [model.report().interval("cost") for model in fitted.values()]
    assert report.interval("cost", "bayes") == exactly(tuple(costs[1]))
    assert report.compare("cost").difference == exactly(
        costs[0].estimate - costs[1].estimate
    )
    a, b = (ROCAggregator(m, cv=FOLDS).fit(*data) for m in models.values())
    assert cv_report({"a": a, "b": b}).compare("auk") == exactly(
        tuple(a.compare(b, "auk"))
    )
    assert cv_report({"a": a, "b": fitted["bayes"]}).interval(
        "auc"
    ).estimate == exactly(a.auc_)
    assert "gini" in cv_report(fitted, metric="gini").measures
    for other, cause in [
        (
            Classifier(GaussianNB(), fn_cost=3, random_state=1).fit(*data),
            "other splits",
        ),
        (
            Classifier(GaussianNB(), fn_cost=3).fit(data[0][1:], data[1][1:]),
            "other rows",
        ),
        (fitted["bayes"].retune(fn_cost=4), "different costs"),
        (fitted["bayes"].retune(store_curve=False), "store_curve=False"),
        (GaussianNB().fit(*data), "models must map"),
    ]:
        with pytest.raises(ValueError, match=cause):
            cv_report({"a": fitted["logistic"], "b": other})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.report(y=Y), "both X and y"),
        (lambda m: m.report(by="side"), "needs X"),
        (lambda m: m.report(groups=Y), "groups is for a test set"),
        (lambda m: m.report(baseline=2), "baseline has the labels"),
        (lambda m: m.retune(fn_cost="loss").report(), "'loss' was not read"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(Classifier(ScoreColumn("s")).fit(FRAME, Y))


def test_low_values_are_reported_in_their_own_units():
    model = Classifier(ScoreColumn(0, greater_is_positive=False)).fit(100 - X, Y)
    found, plain = (
        model.report().interval("threshold"),
        Classifier(ScoreColumn(0)).fit(X, Y).report().interval("threshold"),
    )
    assert found[:3] == exactly(
        (100 - plain.estimate, 100 - plain.high, 100 - plain.low)
    )
    assert model.report().interval("auc").estimate == exactly(
        oracles.auc(Y, SCORES), 0.01
    )


def test_print_stays_within_80_columns():
    names = np.array(["a very long name of a segment, " * 3 + end for end in "xy"])
    model = Classifier(ScoreColumn("s"), fn_cost=3e9, fp_cost=1e9).fit(FRAME, Y)
    text = str(model.report(baseline=0, by=names[FRAME["side"]]))
    assert max(map(len, text.splitlines())) <= 80
    assert "unadjusted" in text


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.sources = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_labels_stay_text(tmp_path):
    from matplotlib import pyplot

    words = np.array(["<b>ok</b> & é", "<script>$x$"])
    model = Classifier(GaussianNB(), fn_cost=3, pos_label=words[1]).fit(X, words[Y])
    report = pickle.loads(
        pickle.dumps(model.report(baseline=words[0], by=words[FRAME["side"]]))
    )
    report.to_html(tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    for shown in (page, Page(report._repr_html_())):
        assert not {"script", "b"} & set(shown.tags)
        assert all(word in shown.text for word in (*words, str(model.rule_)))
        assert f"{report.interval('cost').estimate:.3f}" in shown.text
    assert {source[:15] for source in page.sources} == {"data:image/png;"}
    assert "Wilson" in page.text
    assert not pyplot.get_fignums()


def test_a_bare_column_has_the_auc_of_all_its_rows():
    report = Classifier(ScoreColumn(0)).fit(SCORES[:, None], Y).report()
    assert report.interval("auc").estimate == exactly(oracles.auc(Y, SCORES))


def test_the_print_states_the_matrix_and_each_segments_saving():
    matrix = {
        0: {"pass": 0, "review": 1, "stop": 4},
        1: {"pass": 9, "review": 1, "stop": 0},
    }
    model, side = (
        Classifier(Margins(), cost_matrix=matrix).fit(X, Y),
        np.arange(len(Y)) % 2,
    )
    lines = str(model.report(X, Y, baseline="pass", by=side)).splitlines()
    assert (
        "If the truth is 1, 'pass' costs 9, 'review' costs 1 and 'stop' costs 0."
        in lines
    )
    gaps = np.array(
        [
            matrix[y][a] - matrix[y]["pass"]
            for y, a in zip(Y, model.predict(X), strict=True)
        ]
    )
    (line,) = (line for line in lines if line.startswith("Total cost, 1"))
    assert float(line.split()[6]) == exactly(gaps[side == 1].sum())
