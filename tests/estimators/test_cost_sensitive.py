"""One threshold under fixed costs, and the classifier's life among other tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from skroc import CostSensitiveThresholdClassifier as Classifier
from tests import oracles
from tests.helpers import Margins, Probabilities, S, Y, binormal, column, exactly, tune

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def scaled_logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


def margins():
    return LinearSVC(random_state=0)


def boosted_trees():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1)


def undersampled():
    imblearn = pytest.importorskip("imblearn")
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    return imblearn.pipeline.make_pipeline(sampler, GaussianNB())


@pytest.mark.parametrize(
    "make_model", [scaled_logistic, margins, boosted_trees, undersampled]
)
@pytest.mark.parametrize("method", ["auto", "empirical", "calibrated"])
def test_the_reported_cost_is_the_cost_at_the_threshold(data, make_model, method):
    X, y = data
    model = make_model()
    train, test = split = next(FOLDS.split(X, y))
    options = {"cv": [split], "refit": False}  # a refit may rescale the scores
    fitted = Classifier(model, fn_cost=3, method=method, **options).fit(X, y)
    respond = getattr(clone(model).fit(X[train], y[train]), fitted.response_method_)
    scores, X, y = respond(X[test]), X[test], y[test]
    scores = scores[:, 1] if scores.ndim == 2 else scores
    cost = np.mean(((scores >= fitted.threshold_) != y) * (1 + 2 * y))
    assert fitted.operating_point_.cost == exactly(cost)
    if method == "empirical":
        assert cost == exactly(oracles.cheapest_cost(y, scores, 1, 3))
    assert fitted.score(X, y) == exactly(
        -np.mean((fitted.predict(X) != y) * (1 + 2 * y))
    )
    assert np.array_equal(
        pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X)
    )


@pytest.mark.parametrize("pos_label", ["да", "нет"])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=str)
def test_either_label_can_be_positive(data, pos_label, model):
    X, y = data[0], np.array(["да", "нет"])[data[1]]
    options = {"fn_cost": 5, "method": "empirical", "cv": list(FOLDS.split(X, y))}
    named = Classifier(model, pos_label=pos_label, **options).fit(X, y)
    plain = Classifier(model, **options).fit(X, y == pos_label)
    assert np.array_equal(named.predict(X) == pos_label, plain.predict(X))
    assert np.array_equal(named.decision_function(X) > 0, named.predict(X) == "нет")


@pytest.mark.parametrize("pos_label", [0, 1])
def test_the_margin_agrees_with_predict_right_on_the_threshold(pos_label):
    model = tune(Y, S, Probabilities, method="bayes", pos_label=pos_label)
    X = column([0.25, 0.5, 0.75])
    assert model.predict(X).tolist() == [0, pos_label, 1]
    assert (model.decision_function(X) > 0).tolist() == [0, pos_label, 1]
    assert model.decision_function(X) == exactly([-0.25, 0, 0.25])


@pytest.mark.parametrize(
    ("costs", "label"), [({"fp_cost": 10}, 0), ({"fn_cost": 10}, 1)]
)
def test_a_trivial_rule_holds_on_new_scores_and_keeps_their_order(costs, label):
    model = tune(
        [0, 1, 1, 0] if label == 0 else [1, 0, 0, 1], S, method="empirical", **costs
    )
    X = column([-1e6, -1, 0, 1e-3, 1, 1e6])
    margins = model.decision_function(X)
    assert (model.predict(X) == label).all()
    assert np.isfinite(margins).all()
    assert (np.diff(margins) > 0).all()
    assert ((margins > 0) == label).all()


def test_what_the_stock_training_check_would_have_covered(data):
    X, y = data
    model = Classifier(LogisticRegression())
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="y has 299 rows, but X has 300"):
        model.fit(X, y[:-1])
    model.fit(X.tolist(), y.tolist())
    assert np.mean(model.predict(X) == y) > 0.75
    assert np.array_equal(
        model.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X)
    )
    assert model.decision_function(X) == exactly(
        model.predict_proba(X)[:, 1] - model.threshold_
    )
    for method in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(ValueError, match="features"):
            method(X.T)
    assert not hasattr(Classifier(LinearSVC()), "predict_proba")


def test_last_step_and_wrapper_agree(data):
    X, y = data
    inside = make_pipeline(StandardScaler(), Classifier(GaussianNB(), fn_cost=3)).fit(
        X, y
    )
    outside = Classifier(make_pipeline(StandardScaler(), GaussianNB()), fn_cost=3).fit(
        X, y
    )
    assert np.array_equal(inside.predict(X), outside.predict(X))


def test_x_goes_to_the_model_as_it_came(data):
    X, y = data
    expected = Classifier(LogisticRegression()).fit(X, y).threshold_
    assert Classifier(LogisticRegression()).fit(
        sparse.coo_matrix(X), y
    ).threshold_ == exactly(expected)
    frame = pd.DataFrame(X, columns=list("abcdef"), index=range(300, 0, -1))
    model = Classifier(LogisticRegression(), n_jobs=2).fit(frame, pd.Series(y))
    assert (model.threshold_, model.feature_names_in_.tolist()) == (
        exactly(expected),
        list("abcdef"),
    )
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("fedcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    documents = ["cheap pills", "team lunch"] * 10
    text = Classifier(make_pipeline(CountVectorizer(), MultinomialNB())).fit(
        documents, [1, 0] * 10
    )
    assert text.predict(["pills", "lunch"]).tolist() == [1, 0]
    linear = Classifier(SVC(kernel="linear")).fit(X, y).threshold_
    assert Classifier(SVC(kernel="precomputed")).fit(X @ X.T, y).threshold_ == exactly(
        linear, 1e-6
    )


@pytest.mark.parametrize("form", [column, pd.DataFrame])
def test_a_column_of_labels_gives_the_same_fit(data, form):
    X, y = data
    with pytest.warns(DataConversionWarning):
        model = Classifier(GaussianNB()).fit(X, form(y))
    assert model.threshold_ == Classifier(GaussianNB()).fit(X, y).threshold_


@pytest.mark.parametrize(
    "dtype", ["Int64", "category", object, "boolean", "int64[pyarrow]", float]
)
def test_pandas_labels(data, dtype):
    X, y = data
    model = Classifier(GaussianNB()).fit(X, pd.Series(y).astype(dtype))
    assert np.array_equal(
        model.predict(X), Classifier(GaussianNB()).fit(X, y).predict(X)
    )


def test_a_frozen_model_is_left_alone(data):
    X, y = data
    model = LogisticRegression().fit(X[:50], y[:50])
    before = model.coef_.copy()
    fitted = clone(Classifier(FrozenEstimator(model), method="empirical")).fit(X, y)
    assert np.array_equal(fitted.estimator_.coef_, before)
    assert fitted.operating_point_.cost == exactly(
        oracles.cheapest_cost(y, model.decision_function(X), 1, 1)
    )


def test_without_refit_the_split_model_is_kept(data):
    X, y = data
    model = Classifier(
        GaussianNB(), cv=[(range(200), range(200, 300))], refit=False
    ).fit(X, y)
    kept = GaussianNB().fit(X[:200], y[:200])
    assert np.array_equal(model.predict_proba(X), kept.predict_proba(X))
    assert model.curve_.auc() == exactly(
        roc_auc_score(y[200:], kept.predict_proba(X[200:])[:, 1])
    )
    curve = Classifier(GaussianNB(), cv=0.25, refit=False).fit(X, y).curve_
    assert curve.fp[-1] + curve.tp[-1] == 75


def test_one_vs_rest_uses_the_threshold(data):
    X, y = data
    model = Classifier(LogisticRegression(), fn_cost=10)
    assert np.array_equal(
        OneVsRestClassifier(model).fit(X, y).predict(X), model.fit(X, y).predict(X)
    )


def test_a_bare_search_picks_the_cheapest(data):
    search = GridSearchCV(
        Classifier(None, fn_cost=3), {"estimator": [DummyClassifier(), GaussianNB()]}
    )
    assert isinstance(search.fit(*data).best_params_["estimator"], GaussianNB)


def test_a_constant_model_flags_everybody_or_nobody(data):
    X, y = data
    assert Classifier(DummyClassifier(), fn_cost=20).fit(X, y).predict(X).all()
    assert not Classifier(DummyClassifier(), fp_cost=20).fit(X, y).predict(X).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fp_cost": np.inf}, "fp_cost must be finite"),
        ({"fn_cost": True}, "fn_cost must be a number"),
        ({"tp_cost": 2}, "fn_cost=1.0 is below tp_cost=2"),
        ({"fp_cost": 1, "tn_cost": 1, "tp_cost": 1}, "cost the same"),
        (
            {"fn_cost": np.ones(300)},
            "column of X, or a function of X, or pass the array to fit",
        ),
        ({"fn_cost": 2, "cost_matrix": [[0, 1], [1, 0]]}, "fn_cost and cost_matrix"),
        ({"method": "best"}, "method must be one of"),
        ({"method": "bayes", "min_tpr": 0.9}, "min_tpr and method='bayes'"),
        (
            {"method": "bayes", "response_method": "decision_function"},
            "needs predict_proba",
        ),
        ({"method": "bayes", "refit": False}, "refit=False and method='bayes'"),
        ({"fn_cost": "amount", "max_fpr": 0.1}, "max_fpr and a fn_cost per row"),
        (
            {"fn_cost": "amount", "method": "empirical"},
            "'empirical' and a fn_cost per row",
        ),
        ({"confidence_level": 0.9}, "confidence_level"),
        ({"min_tpr": 1, "max_fpr": 0}, "nearest that can be met"),
        ({"prevalence": 5.2}, "prevalence"),
        ({"refit": False}, "refit=False and a cv of 5 splits"),
        ({"refit": "no"}, "refit must be True or False"),
        ({"pos_label": "1"}, r"\[0, 1\]"),
        ({"cv": "prefit"}, "FrozenEstimator"),
        ({"random_state": "seed"}, "random_state"),
        ({"estimator": LogisticRegression}, "an instance"),
        ({"estimator": StandardScaler()}, "no predict_proba or decision_function"),
    ],
)
def test_a_refused_fit_changes_nothing(data, options, message):
    X, y = data
    model = Classifier(LogisticRegression()).fit(X, y)
    before = model.predict(X), model.score(X, y)
    vars(model).update(options)
    with pytest.raises(ValueError, match=message):
        model.fit(X[:, :3], y)
    assert np.array_equal(model.predict(X), before[0])
    assert (model.score(X, y), model.n_features_in_) == (before[1], 6)


def test_three_labels_need_a_matrix():
    with pytest.raises(ValueError, match=r"\['Yes', 'no', 'yes'\].*cost_matrix"):
        Classifier(Margins()).fit(column(S), ["yes", "Yes", "no", "no"])


def test_retune_equals_a_fresh_fit_and_trains_nothing(data, monkeypatch):
    X, y = data
    changes = [
        {"fn_cost": 7},
        {"prevalence": 0.05, "fn_cost": 10},
        {"min_tpr": 0.8, "confidence_level": 0.9},
        {"method": "empirical", "max_positive_rate": 0.1},
        {"method": "bayes", "fp_cost": 3},
        {"cost_matrix": [[0, 1], [4, 0]]},
        {"fn_cost": lambda X: np.abs(X[:, 0])},
    ]
    fresh = [Classifier(GaussianNB(), **change).fit(X, y) for change in changes]
    original = Classifier(GaussianNB()).fit(X, y)
    stored = pickle.dumps(original)
    monkeypatch.setattr(GaussianNB, "fit", None)
    for change, expected in zip(changes, fresh, strict=True):
        tuned = original.retune(**change)
        assert (tuned.threshold_, tuned.score(X, y)) == (
            expected.threshold_,
            expected.score(X, y),
        )
        assert repr(tuned) == repr(expected)
        tuned.set_params(estimator__var_smoothing=1)
    assert pickle.dumps(original) == stored


def test_what_retune_refuses():
    y, scores = binormal(0, 5000)
    model = Classifier(Margins()).fit(column(scores), y)
    small = model.retune(store_curve=False)
    assert (small.curve_, small.threshold_) == (None, model.threshold_)
    assert len(pickle.dumps(small)) < 4000 < 50_000 < len(pickle.dumps(model))
    with pytest.raises(ValueError, match="store_curve=True"):
        small.retune(fn_cost=2)
    with pytest.raises(ValueError, match=r"cannot change \['cv'\]"):
        model.retune(cv=3)
    with pytest.raises(ValueError, match="Fit again"):
        Classifier(Probabilities(), method="bayes").fit(column(S), Y).retune(
            method="auto"
        )


def test_evaluate_reports_a_test_set():
    model = tune([0, 0, 1, 1], [1, 2, 3, 4], fn_cost=3, prevalence=0.2)
    point = model.evaluate(
        column([1, 2, 3, 2, 4]), [0, 0, 0, 1, 1], [1, 2, 1, 1, 1], prevalence=0.2
    )
    assert (point.threshold, point.tp, point.fp, point.tn, point.fn) == (
        2.5,
        1,
        1,
        3,
        1,
    )
    assert (point.tpr, point.specificity) == (0.5, 0.75)
    assert point.precision == exactly(0.1 / (0.1 + 0.2))
    assert point.cost == exactly(0.8 / 4 + 3 * 0.2 / 2)
    assert model.evaluate(column([1, 2]), [0, 1], prevalence=0.2).positive_rate == 0


def test_evaluate_needs_two_classes(three_classes):
    model = Classifier(GaussianNB(), cost_matrix=1 - np.eye(3)).fit(*three_classes)
    with pytest.raises(ValueError, match="use score"):
        model.evaluate(*three_classes)


def test_each_label_gets_its_own_threshold():
    X, y = make_multilabel_classification(200, n_classes=3, random_state=0)
    model = Classifier(LogisticRegression(), objective="f1")
    each = [model.fit(X, own).predict(X) for own in y.T]
    assert np.array_equal(MultiOutputClassifier(model).fit(X, y).predict(X).T, each)
