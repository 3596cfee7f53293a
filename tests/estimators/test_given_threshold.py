"""A threshold of the user's own, the units of thresholds, and a model's prevalence."""

import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve, ScoreColumn, SelectiveClassifier
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)
BUREAU = (650 - 40 * SCORES).round()
X = pd.DataFrame({"bureau": BUREAU, "x": SCORES})
LOW = ScoreColumn("bureau", greater_is_positive=False)


def fit(model=None, **options):
    return Classifier(model or ScoreColumn("x"), **options).fit(X, Y)


@pytest.mark.parametrize(
    "options",
    [{}, {"refit": "ensemble"}, {"method": "bayes"}, {"store_curve": False}],
    ids=str,
)
def test_a_given_threshold_cuts_the_probabilities(options):
    model = clone(Classifier(LogisticRegression(), threshold=0.6, **options))
    risks = model.fit(X[["x"]], Y).predict_proba(X[["x"]])[:, 1]
    for tuned, threshold in [(model, 0.6), (model.retune(threshold=0.3), 0.3)]:
        assert tuned.threshold == tuned.threshold_ == threshold
        assert np.array_equal(tuned.predict(X[["x"]]), risks >= threshold)
        assert np.array_equal(tuned.rule_.decide(risks), risks >= threshold)


def test_the_folds_validate_it_without_optimism():
    model, flagged = fit(threshold=0.5, fn_cost=3), SCORES >= 0.5
    assert model.operating_point_.tpr == exactly(flagged[Y == 1].mean())
    expected = skroc.decision_report(Y, 1 * flagged, fn_cost=3).interval("cost")
    assert model.report(metric="auc").interval("cost") == exactly(tuple(expected))


def test_an_objective_beside_it_serves_score_alone():
    flagged = SCORES >= 0.5
    for objective, metric in [("f1", metrics.f1_score), ("tpr", metrics.recall_score)]:
        model = fit(threshold=0.5, objective=objective)
        assert model.score(X, Y) == exactly(metric(Y, flagged))
    search = GridSearchCV(model, {"threshold": [2, -1, 0]}, cv=2).fit(X, Y)
    assert search.best_estimator_.threshold_ == -1


@pytest.mark.parametrize("store_curve", [True, False])
def test_retune_clears_the_limits(store_curve):
    limited = fit(min_tpr=0.9, confidence_level=0.9, store_curve=store_curve)
    given = limited.retune(threshold=0.5)
    assert (given.min_tpr, given.confidence_level, limited.min_tpr) == (None, None, 0.9)
    assert str(given.rule_) == "Flag 1 when x >= 0.5"
    assert clone(given).fit(X, Y).rule_ == given.rule_


def test_none_has_it_tuned_again():
    assert (
        fit(threshold=9).retune(threshold=None, fn_cost=3).rule_ == fit(fn_cost=3).rule_
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_tpr": 0.9}, "threshold and min_tpr"),
        ({"max_action_rate": {1: 0.2}}, "threshold and max_action_rate"),
        ({"fn_cost": "bureau"}, "threshold and a fn_cost per row"),
        ({"cost_matrix": {k: {"a": k, "b": 1 - k} for k in (0, 1)}}, "and the actions"),
        ({"threshold": np.nan}, "threshold must be a number"),
        ({"threshold": "0.3"}, "threshold must be a number"),
        ({"threshold": 30}, "must be from 0 to 1"),
    ],
)
def test_what_it_cannot_stand_beside(options, message):
    model = Classifier(LogisticRegression(max_iter=500))
    options = {"threshold": 0.3} | options
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(**options).fit(X, Y)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y).retune(**options)


def test_the_fitted_threshold_is_read_only():
    with pytest.raises(AttributeError, match=r"retune\(threshold=0.3\)"):
        fit().threshold_ = 0.3


def test_a_low_column_is_in_its_own_units_everywhere():
    fitted = fit(LOW, fn_cost=2)
    given = fitted.retune(threshold=620)
    for model in (fitted, given, pickle.loads(pickle.dumps(fitted))):
        flagged = model.threshold_ >= BUREAU
        assert 0.1 < flagged.mean() < 0.9
        assert np.array_equal(model.predict(X), flagged)
        assert model.rule_.thresholds == (model.threshold_,)
        assert model.report(metric="auc").interval("threshold")[0] == model.threshold_
        for point in (
            model.operating_point_,
            model.evaluate(X, Y),
            model.curve_.at(model.threshold_),
        ):
            assert (point.threshold, point.tp) == (model.threshold_, flagged @ Y)
            assert repr(point).endswith("greater_is_positive=False)")


def test_and_so_is_its_curve():
    curve = fit(LOW).curve_
    assert curve.thresholds.tolist() == [-np.inf, *np.unique(BUREAU)]
    for own in (curve, curve.convex_hull(), pickle.loads(pickle.dumps(curve))):
        assert own.tp.tolist() == [(t >= BUREAU) @ Y for t in own.thresholds]
    table = curve.table(thresholds=[600, 640.5])
    assert table["tp"].tolist() == [(BUREAU <= 600) @ Y, (BUREAU <= 640) @ Y]
    (threshold,) = curve.table(positive_rates=[0.25])["threshold"]
    assert np.mean(threshold >= BUREAU) <= 0.25 < np.mean(threshold + 3 >= BUREAU)
    best = curve.best(min_tpr=0.9)
    assert best.tp == (best.threshold >= BUREAU) @ Y
    assert ROCCurve.merge([curve, curve]).at(600).tp == 2 * table["tp"][0]
    with pytest.raises(ValueError, match="low ones in others"):
        ROCCurve.merge([curve, ROCCurve.from_predictions(Y, BUREAU)])
    with pytest.raises(ValueError, match="low values are positive"):
        skroc.ReliabilityDisplay(curve)


def test_and_an_aggregators_curves():
    roc = ROCAggregator(LOW, method="pooled").fit(X, Y)
    assert roc.thresholds_.tolist() == [-np.inf, *np.unique(BUREAU)]
    assert ROCCurve.merge(roc.curves_).at(600).tp == (BUREAU <= 600) @ Y


@pytest.mark.parametrize(
    "display", [skroc.ScoreDisplay, skroc.ThresholdCostDisplay, skroc.MeasureDisplay]
)
def test_and_its_pictures(display):
    model = fit(LOW, threshold=620)
    for drawn in (
        display.from_curve(model.curve_, threshold=620),
        display.from_estimator(model, X, Y),
        display.from_predictions(Y, BUREAU, greater_is_positive=False, threshold=620),
    ):
        assert drawn.curve.at(620).tp == (BUREAU <= 620) @ Y
        assert 450 < min(drawn.ax_.get_xlim()) < BUREAU.min()
        assert any(list(line.get_xdata()) == [620, 620] for line in drawn.ax_.lines)


@pytest.mark.parametrize("display", [skroc.KappaDisplay, skroc.CostCurveDisplay])
def test_even_those_that_show_no_threshold(display):
    for drawn in (
        display.from_estimator(fit(LOW), X, Y),
        display.from_predictions(Y, BUREAU, greater_is_positive=False),
    ):
        assert drawn.curve.at(620).tp == (BUREAU <= 620) @ Y


def test_rows_with_outcomes_need_to_be_told_their_prevalence():
    model = fit(fn_cost=10, prevalence=0.02)
    zone = SelectiveClassifier(ScoreColumn("x"), min_npv=0.99, prevalence=0.02)
    for use in (
        model.evaluate,
        model.report,
        zone.fit(X, Y).report,
        partial(model.report, missing="expected"),
        partial(skroc.DecisionDisplay.from_estimator, model),
        partial(skroc.KappaDisplay.from_estimator, model),
    ):
        with pytest.raises(ValueError, match="prevalence=0.02.*prevalence='observed'"):
            use(X, Y)
        use(X, Y, prevalence="observed")
    flagged = model.predict(X)
    tpr, fpr = flagged[Y == 1].mean(), flagged[Y == 0].mean()
    for prevalence, precision in [
        ("observed", metrics.precision_score(Y, flagged)),
        (0.02, 0.02 * tpr / (0.02 * tpr + 0.98 * fpr)),
    ]:
        report = model.report(X, Y, prevalence=prevalence, metric="auc")
        assert report.interval("precision").estimate == exactly(precision)
        assert model.evaluate(X, Y, prevalence=prevalence).precision == exactly(
            precision
        )
    assert model.score(X, Y) == exactly(-(10 * 0.02 * (1 - tpr) + 0.98 * fpr))
    # Neither of these depends on the rows' class balance.
    assert "positive_rate" in model.report(X).measures
    assert skroc.ScoreDisplay.from_estimator(model, X, Y).threshold == model.threshold_


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_dask_columns_keep_their_names(method):
    read = getattr(fit(LogisticRegression(max_iter=500)), method)
    assert read(dd.from_pandas(X, npartitions=2)) == exactly(read(X))
    with pytest.raises(ValueError, match="feature names"):
        read(dd.from_pandas(X[["x", "bureau"]], npartitions=2))
