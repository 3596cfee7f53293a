"""`cv="oob"` costs one fit, and refuses whatever would flatter its scores."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSSVD
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, SelectiveClassifier
from tests.helpers import exactly

X, Y = make_classification(200, n_features=5, weights=[0.7], flip_y=0.1, random_state=0)
OPTIONS = {"n_estimators": 30, "random_state": 0}
FOREST = RandomForestClassifier(**OPTIONS)
BAGS = [FOREST, BaggingClassifier(**OPTIONS), RandomForestRegressor(**OPTIONS)]


def by_hand(bag, X):
    """Average, for each row, the members whose sample lacks it."""
    is_out = [~np.isin(range(len(X)), drawn) for drawn in bag.estimators_samples_]
    features = getattr(bag, "estimators_features_", [slice(None)] * len(is_out))
    scores = [
        tree.predict_proba(X[:, f])[:, 1]
        if hasattr(tree, "classes_")
        else tree.predict(X)
        for tree, f in zip(bag.estimators_, features, strict=True)
    ]
    return np.average(scores, axis=0, weights=is_out)


@pytest.mark.parametrize("bag", BAGS, ids=lambda bag: type(bag).__name__)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_scores_are_those_of_the_members_that_left_each_row_out(bag, in_pipeline):
    given = make_pipeline(StandardScaler(), bag) if in_pipeline else bag
    with patch.object(
        type(bag), "fit", autospec=True, side_effect=type(bag).fit
    ) as fit:
        model = Classifier(given, cv="oob", fn_cost=3).fit(X, Y)
    assert fit.call_count == 1
    assert not bag.oob_score  # the user's own is left alone

    fitted, rows = model.estimator_, X
    if in_pipeline:
        fitted, rows = fitted[-1], fitted[0].transform(X)
    scores = by_hand(fitted, rows)
    assert model.curve_.auc() == exactly(roc_auc_score(Y, scores))
    assert model.report(metric="auc").confusion()[1][1] == Y @ (
        scores >= model.threshold_
    )


def test_retuning_reports_plots_and_storing_work_from_those_scores():
    model = pickle.loads(pickle.dumps(Classifier(FOREST, cv="oob").fit(X, Y)))
    scores = by_hand(model.estimator_, X)
    capped = model.retune(max_positive_rate=0.3)
    assert 0.25 < np.mean(scores >= capped.threshold_) <= 0.3
    report = capped.report(metric="auc")
    assert "Out of bag: 200 rows" in str(report)
    assert "hold less often" in " ".join(str(report).split())
    with pytest.raises(ValueError, match="confidence_level and cv='oob'"):
        capped.retune(confidence_level=0.9)
    assert "were out of bag" in report.methods()
    assert len(capped.plot().ax_) == 3


def test_coarser_scores_are_not_taken_for_drift_but_a_wave_is_noticed():
    X, y = make_classification(3000, weights=[0.95], flip_y=0.05, random_state=0)
    model = Classifier(FOREST, cv="oob", fn_cost=5).fit(X[:1000], y[:1000])
    calm = model.report(X[1000:])
    assert "score_shift" not in calm.measures
    assert not calm.alerts
    wave = model.report(np.r_[X[1000:1300], X[1000:][y[1000:] == 1]])
    assert [alert.kind for alert in wave.alerts] == ["action_shift"]


def test_the_other_class_more_classes_and_abstentions():
    text = np.array(["bad", "good"])[Y]
    model = Classifier(FOREST, cv="oob", pos_label="bad").fit(X, text)
    assert model.curve_.auc() == exactly(roc_auc_score(Y, by_hand(model.estimator_, X)))

    three = Y + (X[:, 0] > 1)
    selective = SelectiveClassifier(FOREST, cv="oob", min_accuracy=0.85).fit(X, three)
    votes = selective.estimator_.oob_decision_function_
    decided = selective.rule_.decide(votes)
    assert np.mean((decided == three)[decided != -1]) >= 0.85


def test_rows_without_weight_need_no_score():
    weights = np.arange(200) % 4 > 0
    model = Classifier(FOREST, cv="oob").fit(X, Y, sample_weight=1.0 * weights)
    scores = model.estimator_.oob_decision_function_[:, 1]
    assert model.curve_.auc() == exactly(roc_auc_score(Y[weights], scores[weights]))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LogisticRegression(), {}, "only a forest or bagging"),
        (GridSearchCV(FOREST, {"max_depth": [2]}), {}, "only a forest or bagging"),
        (ExtraTreesClassifier(), {}, "bootstrap=True"),
        (RandomForestClassifier(3, random_state=0), {}, "never out of bag"),
        (BaggingClassifier(n_estimators=3, random_state=0), {}, "never out of bag"),
        (RandomForestRegressor(3, random_state=0), {}, "never out of bag"),
        (FOREST, {"groups": lambda X: X[:, 0] > 0}, "rest of its group"),
        (FOREST, {"refit": "ensemble"}, "makes no split"),
        (FOREST, {"min_tpr": 0.5, "confidence_level": 0.9}, "fail more often"),
        (FOREST, {"refit": False}, "makes no split"),
        (FOREST, {"method": "bayes"}, "needs no folds"),
        (make_sampling_pipeline(RandomUnderSampler(), FOREST), {}, "resamples"),
        (make_pipeline(SelectKBest(k=2), FOREST), {}, "SelectKBest.*learns from y"),
        (make_pipeline(PLSSVD(1), FOREST), {}, "learns from y"),
        (make_pipeline(SelectFromModel(FOREST), FOREST), {}, "learns from y"),
        (
            make_pipeline(make_column_transformer((TargetEncoder(), [0])), FOREST),
            {},
            "learns from y",
        ),
        (
            BaggingClassifier(LogisticRegression(), **OPTIONS),
            {"response_method": "decision_function"},
            "are probabilities",
        ),
    ],
)
def test_what_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        Classifier(model, cv="oob", **options).fit(X, Y)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_the_aggregator_are_refused(routing):
    with config_context(enable_metadata_routing=routing):
        with pytest.raises(ValueError, match="rest of its group"):
            Classifier(FOREST, cv="oob").fit(X, Y, groups=np.arange(200) // 2)
        with pytest.raises(ValueError, match="gives no folds"):
            ROCAggregator(FOREST, cv="oob").fit(X, Y)


def test_a_frozen_step_learns_nothing_from_these_rows():
    selector = FrozenEstimator(SelectKBest(k=2).fit(X[::-1] + 1, Y))
    model = Classifier(make_pipeline(selector, clone(FOREST)), cv="oob").fit(X, Y)
    assert model.estimator_[-1].n_features_in_ == 2
