"""What both estimators get from the shared fold loop."""

import itertools
import pickle

import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeavePOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skroc import CostSensitiveThresholdClassifier, ROCAggregator
from skroc._cv import rescaling
from tests.helpers import Margins, binormal, column, exactly

WEIGHTS = np.random.default_rng(0).uniform(0.1, 5, 300)
FOLDS = KFold(3)


def expected_failures(estimator):
    if isinstance(estimator, ROCAggregator):
        return {}
    return {"check_classifiers_train": "a moved threshold is not argmax(predict_proba)"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@parametrize_with_checks(
    [
        CostSensitiveThresholdClassifier(LogisticRegression()),
        ROCAggregator(LogisticRegression()),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.fixture(params=["classifier", "aggregator"])
def make(request, monkeypatch):
    if request.param == "classifier":
        # These tests follow the folds' own scores. Their rescaling has its own tests.
        monkeypatch.setattr(rescaling, "_is_noise", lambda *_: True)
        return CostSensitiveThresholdClassifier
    return lambda *args, **options: ROCAggregator(
        *args, method="pooled", response_method="auto", **options
    )


def pooled_auc(fitted):
    return fitted.auc_ if isinstance(fitted, ROCAggregator) else fitted.curve_.auc()


def pooled_by_hand(X, y, splits, fit_weights=None, weights=None, model=None):
    model, rows, scores = model or LogisticRegression(), [], []
    for train, test in splits:
        options = {} if fit_weights is None else {"sample_weight": fit_weights[train]}
        scores.extend(
            model.fit(X[train], y[train], **options).predict_proba(X[test])[:, 1]
        )
        rows.extend(test)
    return exactly(
        roc_auc_score(
            y[rows], scores, sample_weight=None if weights is None else weights[rows]
        )
    )


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_repeats=2, random_state=0),
        TimeSeriesSplit(3),
        ShuffleSplit(4, random_state=0),
    ],
    ids=["repeated", "time", "shuffle"],
)
def test_any_splitter(make, data, cv):
    expected = pooled_by_hand(*data, cv.split(*data))
    assert (
        pooled_auc(make(LogisticRegression(), cv=cv, n_jobs=2).fit(*data)) == expected
    )
    assert (
        pooled_auc(make(LogisticRegression(), cv=cv.split(*data)).fit(*data))
        == expected
    )


def test_a_training_fold_with_one_class(make):
    X, y = column(np.arange(12.0) % 2), np.array([0] * 4 + [0, 1] * 4)
    tree, cv = DecisionTreeClassifier(random_state=0), TimeSeriesSplit(2)
    for model in (tree, LogisticRegression()):
        # The first tree would give 0 throughout, and the second ranks without error.
        with pytest.warns(UserWarning, match="1 of 2 folds the training rows lack"):
            assert pooled_auc(make(model, cv=cv).fit(X, y)) == 1
    with pytest.raises(ValueError, match="every split of cv the training rows lack"):
        make(tree, cv=list(cv.split(X))[:1]).fit(X, y)


@pytest.mark.parametrize("cv", [5, GroupKFold(4)], ids=str)
@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_never_straddle_a_split(make, cv, is_routed, request):
    if is_routed:
        request.getfixturevalue("routing")
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 4)
    X, y = rng.normal(size=(80, 3))[groups], rng.integers(2, size=80)[groups]
    names = [f"patient {number}" for number in groups]
    # One neighbour would be perfect if a row's twins were in the training rows.
    assert (
        pooled_auc(make(KNeighborsClassifier(1), cv=cv).fit(X, y, groups=names)) < 0.7
    )


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m,
        lambda m: make_pipeline("passthrough", m),
        lambda m: GridSearchCV(m, {}, cv=2),
    ],
    ids=["bare", "pipeline", "search"],
)
def test_weights_reach_the_model_and_the_curve(make, data, wrap):
    fitted = make(wrap(LogisticRegression()), cv=FOLDS).fit(
        *data, sample_weight=WEIGHTS
    )
    assert pooled_auc(fitted) == pooled_by_hand(
        *data, FOLDS.split(*data), WEIGHTS, WEIGHTS
    )


def test_weights_reach_the_refit(data):
    fitted = CostSensitiveThresholdClassifier(Margins()).fit(
        *data, sample_weight=WEIGHTS
    )
    assert np.array_equal(fitted.estimator_.weights_, WEIGHTS)


def test_weights_that_the_model_cannot_take(make, data):
    model = KNeighborsClassifier()
    with pytest.warns(UserWarning, match="does not take sample_weight"):
        fitted = make(model, cv=FOLDS).fit(*data, sample_weight=WEIGHTS)
    assert pooled_auc(fitted) == pooled_by_hand(
        *data, FOLDS.split(*data), None, WEIGHTS, model
    )


def test_routing_rules(make, data, routing):
    def fit(request, **params):
        model = LogisticRegression().set_fit_request(sample_weight=request)
        return pooled_auc(make(model, cv=FOLDS).fit(*data, **params))

    def by_hand(fit_weights, weights):
        return pooled_by_hand(*data, FOLDS.split(*data), fit_weights, weights)

    assert fit(True, sample_weight=WEIGHTS) == by_hand(WEIGHTS, WEIGHTS)
    assert fit(False, sample_weight=WEIGHTS) == by_hand(None, WEIGHTS)
    assert fit("train_weight", train_weight=WEIGHTS) == by_hand(WEIGHTS, None)
    with pytest.raises(UnsetMetadataPassedError):
        fit(None, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="group 0 on both sides"):
        fit(None, groups=np.arange(300) % 7)
    with pytest.raises(
        ValueError, match="'sample_weights'. Did you mean 'sample_weight'"
    ):
        fit(True, sample_weights=WEIGHTS)


def test_an_outer_search_routes_groups_to_the_inner_folds(data, routing):
    model = CostSensitiveThresholdClassifier(LogisticRegression(), cv=GroupKFold(3))
    params = {"groups": np.arange(300) // 5}
    assert np.isfinite(
        cross_validate(model, *data, cv=GroupKFold(2), params=params)["test_score"]
    ).all()


def test_other_keywords_are_cut_to_the_fold(make, data):
    model = make(make_pipeline("passthrough", LogisticRegression()), cv=FOLDS)
    fitted = model.fit(*data, logisticregression__sample_weight=WEIGHTS.tolist())
    assert pooled_auc(fitted) == pooled_by_hand(*data, FOLDS.split(*data), WEIGHTS)


@pytest.mark.parametrize(
    "wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m), FrozenEstimator]
)
def test_misspelt_keywords(make, data, wrap):
    model = make(wrap(LogisticRegression().fit(*data)))
    with pytest.raises(
        ValueError, match="'sample_wieght'. Did you mean 'sample_weight'"
    ):
        model.fit(*data, sample_wieght=WEIGHTS)
    with pytest.raises(ValueError, match="colour"):
        model.fit(*data, colour=1)


def test_the_bar_shows_only_on_request(make, data, capsys):
    make(LogisticRegression()).fit(*data)
    assert capsys.readouterr() == ("", "")
    model = make(LogisticRegression(), verbose=1).fit(*data)
    n_fits = 5 + hasattr(model, "estimator_")
    assert f"{n_fits}/{n_fits}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (LeavePOut(20), "limit of 100,000"),
        (10**9, "limit of 100,000"),
        (1, "cv must be a whole number, 2 or more"),
        ([], "no splits"),
        ([([0, 1], [300])], "positions from 0 to 299"),
        ([([0, 1], [])], "one or more row positions"),
        (object(), "cv must be a number of folds"),
    ],
)
def test_refused_splits(make, data, cv, message):
    with pytest.raises(ValueError, match=message):
        make(LogisticRegression(), cv=cv).fit(*data)


def test_endless_or_huge_splits(make):
    y, scores = binormal(0, 100_000)
    for cv in (itertools.repeat(([0], [1])), ShuffleSplit(50_000, test_size=0.5)):
        with pytest.raises(ValueError, match="limit of"):
            make(Margins(), cv=cv).fit(column(scores), y)


def test_test_rows_of_one_class(make):
    with pytest.raises(ValueError, match="stratified folds"):
        make(Margins(), cv=[([0, 1], [2, 3])]).fit(column([1, 2, 3, 4]), [0, 1, 0, 0])


@pytest.mark.parametrize("failing_call", [1, 4, 5])
def test_an_interrupted_fit_leaves_the_earlier_one_whole(
    make, data, monkeypatch, failing_call
):
    X, y = data
    model = make(LogisticRegression(), cv=5).fit(X, y)
    stored, calls, real_fit = (
        pickle.dumps(model),
        itertools.count(1),
        LogisticRegression.fit,
    )

    def fit(self, X, y, sample_weight=None):
        if next(calls) == failing_call + hasattr(
            model, "threshold_"
        ):  # the last is the refit
            raise KeyboardInterrupt
        return real_fit(self, X, y)

    monkeypatch.setattr(LogisticRegression, "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :2], 1 - y)
    assert pickle.dumps(model) == stored


def test_weights_reach_the_members_of_a_vote(data):
    weights = 1 + 4 * data[1]
    vote = VotingClassifier([("only", LogisticRegression())], voting="soft")
    (member,) = (
        CostSensitiveThresholdClassifier(vote)
        .fit(*data, weights)
        .estimator_.estimators_
    )
    assert member.coef_ == exactly(LogisticRegression().fit(*data, weights).coef_)


def test_weights_that_cannot_be_routed_to_the_model_bring_a_warning(data, routing):
    with pytest.warns(UserWarning, match="trained without weights"):
        CostSensitiveThresholdClassifier(KNeighborsClassifier()).fit(*data, 1 + data[1])
