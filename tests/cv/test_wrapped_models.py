"""Any model with a score, in any place that scikit-learn offers."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_imbalanced_pipeline
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import IsolationForest, StackingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
)
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCDisplay
from tests.helpers import Margins, Probabilities, binormal, column, exactly

Y, SCORES = binormal(0, 200)
X, AUC = column(SCORES), roc_auc_score(Y, SCORES)


@pytest.mark.parametrize(
    ("y", "pos_label"),
    [(Y, 1), (Y, 0), (Y == 1, True), (np.where(Y, "bad", "good"), "bad")],
    ids=["1", "0", "bool", "text"],
)
def test_a_regressors_prediction_is_its_score(y, pos_label):
    model = make_pipeline(StandardScaler(), LinearRegression())
    options = {"pos_label": pos_label}
    assert ROCAggregator(model, **options).fit(X, y).auc_ == exactly(
        ROCAggregator(Margins()).fit(X, Y).auc_
    )
    decided = Classifier(model, **options).fit(X, y).predict(column([-9, 9]))
    assert decided.tolist() == [y[Y == 0][0], y[Y == 1][0]]
    model.fit(X, Y)
    assert skroc.make_auc_scorer(**options)(model, X, y) == exactly(AUC)
    assert ROCDisplay.from_estimator(model, X, y, **options).curve.auc() == exactly(AUC)


def test_an_outlier_detector_keeps_its_own_labels():
    forest, labels = IsolationForest(n_estimators=10, random_state=0), 1 - 2 * Y
    expected = get_scorer("roc_auc")(forest.fit(X), X, labels)
    assert skroc.make_auc_scorer(pos_label=-1)(forest, X, labels) == exactly(expected)
    flagger = Classifier(forest, pos_label=-1, min_tpr=0.3).fit(X, labels)
    assert flagger.predict(column([0, 9])).tolist() == [1, -1]
    for call in (
        lambda: skroc.make_auc_scorer()(forest, X, Y),
        lambda: ROCDisplay.from_estimator(forest, X, Y),
        lambda: Classifier(forest).fit(X, Y),
        lambda: ROCAggregator(forest).fit(X, Y),
    ):
        with pytest.raises(ValueError, match=r"np.where\(is_outlier, -1, 1\)"):
            call()


@pytest.mark.parametrize(
    "model",
    [
        StackingClassifier([("a", LogisticRegression()), ("b", LinearSVC())], cv=2),
        GridSearchCV(
            Pipeline([("m", LogisticRegression())]), {"m": [LinearSVC()]}, cv=2
        ),
    ],
    ids=["stack", "search"],
)
def test_methods_that_are_known_only_after_fitting(model):
    assert Classifier(model, cv=2).fit(X, Y).curve_.auc() == exactly(AUC, 0.02)
    pooled = ROCAggregator(model, cv=2, method="pooled").fit(X, Y)
    assert pooled.auc_ == exactly(AUC, 0.03)


class Fickle(Margins):
    """It has probabilities only if its first training row is positive."""

    def fit(self, X, y):
        if y[0]:
            self.predict_proba = lambda X: 1 / (1 + np.exp(np.c_[X, -X]))
        return super().fit(X, y)


def test_folds_that_give_scores_of_different_kinds():
    rows = np.argsort(Y)
    cv = [(rows[:-1:2], rows[1::2]), (rows[::-2], rows[::2])]
    assert Classifier(Fickle(), cv=cv).fit(X, Y).curve_.auc() == exactly(AUC, 0.005)
    with pytest.raises(ValueError, match="decision_function and predict_proba"):
        ROCAggregator(Fickle(), cv=cv, method="pooled").fit(X, Y)


def test_one_column_of_probabilities_is_the_second_class():
    class Narrow(Probabilities):
        def predict_proba(self, X):
            return 1 / (1 + np.exp(-X))

    for pos_label in (0, 1):
        fitted = Classifier(Narrow(), pos_label=pos_label).fit(X, Y)
        assert fitted.curve_.auc() == exactly(AUC)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_scorer_inside_logistic_regression_cv(data):
    ours, theirs = (
        LogisticRegressionCV(Cs=3, scoring=scoring).fit(*data).scores_[1]
        for scoring in (skroc.make_auc_scorer(pos_label=1), "roc_auc")
    )
    assert ours == exactly(theirs)


def test_a_display_passes_samplers_and_stateless_steps_and_takes_a_subfigure():
    class Halve(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X / 2

    steps = Halve(), SMOTE(random_state=0), Classifier(Margins())
    model, ax = (
        make_imbalanced_pipeline(*steps),
        Figure().subfigures(1, 2)[0].subplots(),
    )
    drawn = ROCDisplay.from_estimator(model.fit(X, Y), X, Y, ax=ax).curve
    assert drawn.thresholds[1:] == exactly(np.sort(SCORES / 2)[::-1])


def test_a_curve_for_each_of_three_classes(three_classes):
    X, y = three_classes
    model = LogisticRegression().fit(X, y)
    expected = roc_auc_score(y, model.predict_proba(X), multi_class="ovr", average=None)
    for display in (
        ROCDisplay.from_estimator(model, X, y),
        ROCDisplay.from_predictions(y, model.predict_proba(X)),
    ):
        assert [d.curve.auc() for d in display.per_class_.values()] == exactly(expected)
    with pytest.raises(ValueError, match="Choose one with pos_label"):
        skroc.ScoreDisplay.from_estimator(model, X, y)


def test_weights_with_a_sampler_and_with_a_halving_search():
    weights = 1 + np.arange(200) % 3
    sampled = make_imbalanced_pipeline(SMOTE(random_state=0), Margins())
    with pytest.warns(UserWarning, match="trained without weights"):
        Classifier(sampled).fit(X, Y, weights)
    search = HalvingGridSearchCV(Margins(), {}, cv=2, scoring=skroc.make_auc_scorer())
    kept = Classifier(search, cv=2).fit(X, Y, weights).estimator_.best_estimator_
    assert np.array_equal(kept.weights_, weights)


def test_a_real_keyword_that_looks_like_ours():
    class Open(Margins):
        def fit(self, X, y, **params):
            self.params_ = params
            return super().fit(X, y)

    fitted = Classifier(Open()).fit(X, Y, sample_weight_eval_set=[1])
    assert fitted.estimator_.params_ == {"sample_weight_eval_set": [1]}


@pytest.fixture
def patients():
    """Five copies of each patient, on which one neighbour is perfect if it may look."""
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(90), 5)
    frame = pd.DataFrame({"a": rng.normal(size=90)[ids], "id": ids})
    return frame, (rng.random(90) < 0.4)[ids], ids


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize(
    "groups", ["id", lambda X: X[["id"]]], ids=["name", "function"]
)
def test_the_constructors_groups_survive_a_search(patients, groups, is_routed, request):
    X, y, ids = patients
    if is_routed:
        request.getfixturevalue("routing")
    passed = {"params": {"groups": ids}} if is_routed else {"groups": ids}
    model = Classifier(KNeighborsClassifier(1), min_tpr=0.9, groups=groups)
    recall = cross_val_score(model, X, y, cv=GroupKFold(3), scoring="recall", **passed)
    assert recall.mean() > 0.9
    assert ROCAggregator(KNeighborsClassifier(1), groups=groups).fit(X, y).auc_ < 0.7


def test_groups_that_disagree_or_cannot_follow_their_rows(patients):
    X, y, ids = patients
    with pytest.raises(ValueError, match="groups passed to fit"):
        Classifier(Margins(), groups="id").fit(X, y, groups=ids // 2)
    with pytest.raises(ValueError, match="Pass an array to fit"):
        Classifier(Margins(), groups=ids).fit(X, y)


@pytest.mark.parametrize("wrap", [lambda m: m, make_pipeline], ids=["bare", "pipeline"])
def test_groups_reach_the_folds_inside_the_model(patients, wrap):
    X, y, ids = patients
    search = GridSearchCV(KNeighborsClassifier(1), {}, cv=GroupKFold(3))
    fitted = Classifier(wrap(search)).fit(X, y, groups=ids).estimator_
    assert (fitted if hasattr(fitted, "cv") else fitted[-1]).best_score_ < 0.8
    inner = Classifier(KNeighborsClassifier(1), min_tpr=0.9)
    fitted = Classifier(wrap(inner)).fit(X, y, groups=ids).estimator_
    assert (fitted if hasattr(fitted, "cv") else fitted[-1]).curve_.auc() < 0.7
