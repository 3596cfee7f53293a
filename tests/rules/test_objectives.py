"""Other objectives than cost, a column as a score, and the ensemble of fold models."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.svm import SVC, LinearSVC

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve, ScoreColumn
from tests import oracles
from tests.helpers import binormal, column, exactly, random_rows, tune

Y, SCORES = binormal(0, 500)
X, CURVE = column(SCORES), ROCCurve.from_predictions(Y, SCORES)


def f2(tp, fp, fn, tn):
    return 5 * tp / (5 * tp + 4 * fn + fp)


def test_the_best_cut_is_that_of_brute_force(rng):
    y, scores, weights = random_rows(rng)
    p, floor = rng.choice([None, 0.1]), rng.choice([0, 0.9])
    thresholds, fpr, tpr = oracles.every_threshold(y, scores, weights)
    share = p or np.average(y, weights=weights)
    values = f2(share * tpr, (1 - share) * fpr, share * (1 - tpr), 0)
    expected = thresholds[np.argmax(np.where(tpr >= floor, values.round(12), -1))]
    options = {"objective": f2, "prevalence": p, "min_tpr": floor}
    assert (
        ROCCurve.from_predictions(y, scores, sample_weight=weights)
        .best(**options)
        .threshold
        == expected
    )
    model = tune(y, scores, sample_weight=weights, method="empirical", **options)
    assert np.array_equal(model.predict(column(scores)), scores >= expected)


@pytest.mark.parametrize("method", ["empirical", "auto", "calibrated"])
def test_an_objective_uses_the_whole_allowance(method):
    _, fpr, tpr = oracles.every_threshold(Y, SCORES)
    point = tune(
        Y, SCORES, objective="sensitivity", max_fpr=0.2, method=method
    ).operating_point_
    assert (point.tpr, point.fpr <= 0.2) == (tpr[fpr <= 0.2].max(), True)
    model = tune(Y, SCORES, objective="fpr", min_tpr=0.9, method=method)
    assert model.score(X, Y) == -fpr[tpr >= 0.9].min()


def test_of_equal_specificities_the_more_sensitive_wins():
    curve = ROCCurve.from_predictions([0, 1, 1, 1, 1], range(5))
    assert curve.best(objective="specificity", min_tpr=0.25).tpr == 1


def test_the_default_smooths_and_so_loses_less_f1():
    def true_f1(t):
        hits = 0.3 * stats.norm.sf(t - 1.2)
        return 2 * hits / (0.3 + hits + 0.7 * stats.norm.sf(t))

    best = true_f1(np.linspace(-1, 2, 500)).max()
    models = [tune(*binormal(seed, 300), objective="f1") for seed in range(40)]
    smoothed, exact = (
        best - np.mean([true_f1(m.retune(method=how).threshold_) for m in models])
        for how in ("auto", "empirical")
    )
    assert smoothed < 0.6 * exact


def test_score_is_the_objective_and_retune_changes_it():
    model = tune(Y, SCORES).retune(objective="matthews_corrcoef")
    assert model.score(X, Y) == exactly(metrics.matthews_corrcoef(Y, model.predict(X)))
    assert model.threshold_ == tune(Y, SCORES, objective="mcc").threshold_
    model = pickle.loads(pickle.dumps(tune(Y, SCORES, objective=f2)))
    assert model.score(X, Y) == exactly(
        metrics.fbeta_score(Y, model.predict(X), beta=2)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "tpr"}, "always best when everybody.*max_fpr"),
        ({"objective": "recall", "min_tpr": 0.5}, "always best when everybody"),
        ({"objective": "specificity"}, "always best when nobody.*min_tpr"),
        ({"objective": "roc_auc"}, "no threshold changes"),
        ({"objective": "f1", "fn_cost": 3}, "fn_cost and objective='f1'"),
        ({"objective": "f_1"}, "objective must be one of"),
        ({"objective": metrics.f1_score}, r"f\(tp, fp, fn, tn\)"),
        ({"objective": lambda *shares: 1.0}, "one like them"),
    ],
)
def test_refusals(options, message):
    for call in (CURVE.best, lambda **kw: tune(Y, SCORES, **kw)):
        with pytest.raises(ValueError, match=message):
            call(**options)


def test_an_objective_that_a_few_rows_win_brings_a_warning():
    with pytest.warns(UserWarning, match="almost nobody"):
        assert CURVE.best(objective="precision").precision == 1


def test_a_table_by_threshold_and_by_share():
    table = CURVE.table(
        thresholds=[1.0, 0.0], measures=["ppv", "lift", "cost"], fn_cost=2
    )
    for k, flagged in enumerate([SCORES >= 1, SCORES >= 0]):
        expected = (
            Y[flagged].mean(),
            Y[flagged].mean() / Y.mean(),
            np.mean((flagged != Y) * (1 + Y)),
        )
        assert (table["ppv"][k], table["lift"][k], table["cost"][k]) == exactly(
            expected
        )
    deciles = pd.DataFrame(CURVE.table(positive_rates=[0.1, 0.3, 1], measures="tpr"))
    assert (
        deciles["tp"].tolist()
        == np.cumsum(Y[np.argsort(-SCORES)])[[49, 149, 499]].tolist()
    )
    tied = ROCCurve.from_predictions([0, 1, 0, 1], [1, 1, 1, 2]).table(
        positive_rates=[0.5]
    )
    assert tied["positive_rate"].tolist() == [0.25]


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("pos_label", ["bad", "worse"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_points_at_whichever_class_is_positive(hold, pos_label, sign):
    frame, y = (
        hold({"name": ["x"] * 500, "lab": sign * SCORES}),
        np.where(Y, pos_label, "good"),
    )
    score, named = (
        ScoreColumn("lab", greater_is_positive=sign > 0),
        {"pos_label": pos_label},
    )
    model, area = (
        Classifier(score, fn_cost=2, **named).fit(frame, y),
        oracles.auc(Y, SCORES),
    )
    cut = (plain := tune(Y, SCORES, fn_cost=2)).threshold_
    assert np.array_equal(model.predict(frame) == pos_label, plain.predict(X))
    assert np.array_equal(model.rule_.decide(frame["lab"]), model.predict(frame))
    assert (
        str(model.rule_)
        == f"Flag {pos_label!r} when lab {'<>'[sign > 0]}= {sign * cut:.6g}"
    )
    assert ROCAggregator(score, method="pooled", **named).fit(frame, y).auc_ == exactly(
        area
    )
    assert skroc.make_auc_scorer(**named)(
        clone(score).fit(frame, y), frame, y
    ) == exactly(area)
    assert skroc.make_auc_scorer()(model, frame, y) == exactly(area)


def test_a_column_among_scikit_learns_tools():
    table = np.c_[np.roll(SCORES, 1), SCORES]
    search = GridSearchCV(ScoreColumn(0), {"column": [0, 1]}, scoring="roc_auc").fit(
        table, Y
    )
    assert search.best_params_ == {"column": 1}
    assert (
        cross_val_score(Classifier(ScoreColumn(1), objective="youden"), table, Y).mean()
        > 0.3
    )
    with pytest.raises(ValueError, match="has no threshold"):
        search.predict(table)
    with pytest.raises(ValueError, match="Pass pos_label"):
        Classifier(ScoreColumn(1)).fit(table, np.where(Y, "a", "b"))
    for bad, message in [
        ("lab", "no column names"),
        (2, "above the limit"),
        (0, "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            ScoreColumn(bad).fit([[np.nan, 1], [1, 2]], [0, 1])


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LogisticRegression(), "predict_proba"),
        (LinearSVC(), "decision_function"),
        (LinearRegression(), "predict"),
    ],
    ids=str,
)
def test_an_ensemble_is_the_mean_of_the_fold_models(data, model, method):
    X, y = data
    splits = StratifiedKFold(shuffle=True, random_state=0).split(X, y)
    mean = np.mean(
        [getattr(clone(model).fit(X[t], y[t]), method)(X) for t, _ in splits], axis=0
    )
    fitted = pickle.loads(
        pickle.dumps(Classifier(model, fn_cost=3, refit="ensemble").fit(X, y))
    )
    assert len(fitted.estimator_.estimators_) == 5
    assert getattr(fitted.estimator_, method)(X) == exactly(mean)
    assert np.array_equal(
        fitted.predict(X), mean.reshape(300, -1)[:, -1] >= fitted.threshold_
    )
    assert hasattr(fitted, "predict_proba") == (method == "predict_proba")
    assert "ensemble" in str(fitted.report())
    assert fitted.n_features_in_ == 6


def test_an_ensemble_of_kernels_and_what_cannot_be_one(data):
    X, y = data
    kernel, linear = (
        Classifier(SVC(kernel=k), refit="ensemble") for k in ("precomputed", "linear")
    )
    assert np.array_equal(
        kernel.fit(X @ X.T, y).predict(X @ X.T), linear.fit(X, y).predict(X)
    )
    for options in (
        {"method": "bayes"},
        {"estimator": FrozenEstimator(SVC().fit(X, y))},
    ):
        with pytest.raises(ValueError, match="refit='ensemble' and"):
            linear.set_params(**options).fit(X, y)
