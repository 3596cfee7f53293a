"""The positive class is named or implied, and never guessed where it matters."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve, ScoreColumn, SelectiveClassifier
from tests.helpers import FIVE_FOLDS, binormal, column, exactly

Y, SCORES = binormal(0, 120)
X, FOLDS = column(SCORES), np.arange(120) % 2
WORDS = np.where(Y, "bad", "good")
# In both, the class that matters is the lesser label.
each_labelling = pytest.mark.parametrize(
    ("y", "label"), [(WORDS, "bad"), (2 - Y, 1)], ids=["text", "numbers"]
)
DISPLAYS = [
    getattr(skroc, name)
    for name in skroc.__all__
    if hasattr(getattr(skroc, name), "from_curve")
]
QUEUE = {"bad": {"pass": 4, "stop": 0}, "good": {"pass": 0, "stop": 1}}


def fit(y, kind=Classifier, model=None, **options):
    return kind(model or LogisticRegression(), **options).fit(X, y)


def decided(y):
    return np.where(SCORES > 0.5, y[Y == 1][0], y[Y == 0][0])


# Each takes y and any pos_label, and gives numbers that depend on the class.
SIDED = {
    "partial AUC": lambda y, **kw: skroc.roc_auc_score(y, SCORES, max_fpr=0.2, **kw),
    "AUK": lambda y, **kw: skroc.auk_score(y, SCORES, **kw),
    "H": lambda y, **kw: skroc.h_measure_score(y, SCORES, **kw),
    "H on Dask": lambda y, **kw: skroc.h_measure_score(
        da.from_array(y, 50), da.from_array(SCORES, 50), **kw
    ),
    "cost": lambda y, **kw: skroc.cost_loss(y, decided(y), fn_cost=4, **kw),
    "savings": lambda y, **kw: skroc.savings_score(y, decided(y), prevalence=0.1, **kw),
    "interval": lambda y, **kw: skroc.confidence_interval(y, SCORES, **kw).low,
    "compare": lambda y, **kw: skroc.compare(y, SCORES, -SCORES, **kw).low,
    "band": lambda y, **kw: skroc.band(y, SCORES, **kw).low,
    "curve": lambda y, **kw: ROCCurve.from_predictions(y, SCORES, **kw).tpr,
    "chunks": lambda y, **kw: ROCCurve.from_chunks([(y, SCORES)], **kw).tpr,
    "decision report": lambda y, **kw: (
        skroc.decision_report(y, decided(y), **kw).interval("tpr").low
    ),
    "ranking report": lambda y, **kw: (
        skroc.ranking_report(y, SCORES, **kw).interval("auc").low
    ),
    "risk report": lambda y, **kw: (
        skroc.risk_report(y, ndtr(SCORES), **kw).interval("brier").low
    ),
    "stored folds": lambda y, **kw: (
        ROCAggregator.from_predictions(y, SCORES, folds=FOLDS, **kw).auc_
    ),
    "averaged column": lambda y, **kw: fit(y, ROCAggregator, ScoreColumn(0), **kw).auc_,
    "column": lambda y, **kw: fit(y, model=ScoreColumn(0), **kw).score(X, y),
    "column in a pipeline": lambda y, **kw: fit(
        y, model=make_pipeline(StandardScaler(), ScoreColumn(0)), **kw
    ).score(X, y),
    "scored column": lambda y, **kw: skroc.make_auc_scorer(**kw)(
        ScoreColumn(0).fit(X, y), X, y
    ),
    "zone": lambda y, **kw: fit(y, SelectiveClassifier, min_npv=0.9, **kw).score(X, y),
}
for _option in [
    {"fn_cost": 4},
    {"fn_cost": lambda X: 1 + X[:, 0] ** 2},
    {"prevalence": 0.1},
    {"min_tpr": 0.9},
    {"objective": "f1"},
    {"threshold": 0.2},
]:
    SIDED[f"model with {[*_option]}, {len(SIDED)}"] = lambda y, own=_option, **kw: fit(
        y, **own, **kw
    ).score(X, y)
for _make in [
    partial(skroc.make_auc_scorer, max_fpr=0.2),
    partial(skroc.make_auk_scorer, prevalence=0.1),
    partial(skroc.make_h_measure_scorer, severity_ratio=0.25),
    partial(skroc.make_rate_scorer, at_fpr=0.2),
    partial(skroc.make_cost_scorer, fn_cost=4),
]:
    SIDED[_make.func.__name__] = lambda y, make=_make, **kw: make(**kw)(
        LogisticRegression().fit(X, y), X, y
    )


@each_labelling
@pytest.mark.parametrize("call", SIDED.values(), ids=SIDED)
def test_a_result_that_depends_on_it_needs_pos_label(call, y, label):
    with pytest.raises(ValueError, match="Pass pos_label"):
        call(y)
    assert call(y, pos_label=label) == exactly(call(Y), 1e-6)


@pytest.mark.parametrize("call", SIDED.values(), ids=SIDED)
def test_booleans_and_signs_imply_it(call):
    assert call(Y == 1) == exactly(call(Y), 1e-6)
    assert call(2 * Y - 1) == exactly(call(Y), 1e-6)


@pytest.mark.parametrize("display", DISPLAYS)
def test_so_does_a_display(display):
    for draw in (
        partial(display.from_predictions, WORDS, ndtr(SCORES)),
        partial(display.from_estimator, LogisticRegression().fit(X, WORDS), X, WORDS),
    ):
        with pytest.raises(ValueError, match="Pass pos_label"):
            draw()
        assert draw(pos_label="bad").curve.tp[-1] == Y.sum()


@each_labelling
def test_the_full_auc_reads_scores_as_scikit_learn_does(y, label):
    expected = exactly(metrics.roc_auc_score(y, SCORES))
    assert skroc.roc_auc_score(y, SCORES) == expected
    assert skroc.roc_auc_score(da.from_array(y), da.from_array(SCORES)) == expected


@each_labelling
def test_under_equal_costs_a_model_decides_without_it(y, label):
    model, named = fit(y), fit(y, pos_label=label)
    assert np.array_equal(model.predict(X), named.predict(X))
    assert model.score(X, y) == named.score(X, y)
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X) != label)
    assert not hasattr(model, "threshold_")
    for use in (
        lambda: model.threshold_,
        lambda: model.curve_,
        lambda: model.operating_point_,
        lambda: fit(y, SelectiveClassifier).thresholds_,
        model.report,
        model.plot,
        partial(model.report, X, y),
        partial(model.evaluate, X, y),
        partial(model.retune, fn_cost=4),
        partial(model.score, X, y, fn_cost=np.full(120, 4)),
        partial(skroc.cv_report, {"a": model}),
        partial(skroc.ROCDisplay.from_estimator, model, X, y),
    ):
        with pytest.raises(ValueError, match="Pass pos_label"):
            use()


def test_a_frozen_regressor_has_not_learnt_text_labels():
    frozen = FrozenEstimator(LinearRegression().fit(X, Y))
    with pytest.raises(ValueError, match="Pass pos_label"):
        fit(WORDS, model=frozen)
    learnt = fit(WORDS, model=LinearRegression()).predict(X)
    assert np.array_equal(learnt == "bad", fit(Y, model=LinearRegression()).predict(X))


def test_a_report_on_other_actions_withholds_what_depends_on_it():
    model, named = (fit(WORDS, cost_matrix=QUEUE, pos_label=p) for p in (None, "bad"))
    for make in (
        lambda model: model.report(),
        lambda model: model.report(X[:99], WORDS[:99]),
        lambda model: model.report(X[:99]),
        lambda model: skroc.decision_report(
            WORDS, model.predict(X), cost_matrix=QUEUE, pos_label=model.pos_label
        ),
    ):
        report, full = make(model), make(named)
        assert "positive class" not in str(report)
        assert "Key figures" in report.to_html()
        for measure in ("cost", "share[bad|stop]"):
            found, expected = report.interval(measure), full.interval(measure)
            assert found.estimate == exactly(expected.estimate, 0.005)
        for measure in ("lr[stop]", "h_measure"):
            with pytest.raises(ValueError, match="Pass pos_label"):
                report.interval(measure)
    with pytest.raises(ValueError, match="metric='auk'.*Pass pos_label"):
        model.report(metric="auk")


@each_labelling
@pytest.mark.parametrize(
    ("make", "metric"),
    [
        (skroc.make_auc_scorer, skroc.roc_auc_score),
        (skroc.make_auk_scorer, skroc.auk_score),
        (skroc.make_h_measure_scorer, skroc.h_measure_score),
    ],
)
def test_a_default_scorer_takes_the_rarer_class(make, metric, y, label):
    model = LogisticRegression().fit(X, y)
    assert make()(model, X, y) == exactly(metric(Y, SCORES))
    weights = np.where(Y, 9, 1)  # as for repeated rows
    expected = metric(1 - Y, -SCORES, sample_weight=weights)
    assert make()(model, X, y, weights) == exactly(expected)


@pytest.mark.parametrize(("y", "label"), [(WORDS, "bad"), (2 - Y, 1), (1 - Y, 0)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"cv": [2]}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
    ],
    ids=["bare", "pipeline", "search", "calibration"],
)
def test_a_scorer_and_an_aggregator_take_the_models(wrap, y, label):
    model = wrap(Classifier(LogisticRegression(), fn_cost=4, pos_label=label, cv=2))
    decisions = model.fit(X, y).predict(X) == label
    cost = np.mean((decisions != Y) * np.where(Y, 4, 1))
    assert skroc.make_cost_scorer(fn_cost=4)(model, X, y) == exactly(-cost)
    partial_auc = metrics.roc_auc_score(Y, SCORES, max_fpr=0.2)
    assert skroc.make_auc_scorer(max_fpr=0.2)(model, X, y) == exactly(partial_auc)
    roc = ROCAggregator(model, cv=2).fit(X, y)
    assert roc.pos_label_ == roc.curves_[0].pos_label == label
    assert sum(curve.tp[-1] for curve in roc.curves_) == Y.sum()


def test_so_does_a_classifier_around_it():
    inner = FrozenEstimator(fit(1 - Y, pos_label=0))
    assert str(fit(1 - Y, model=inner, fn_cost=4).rule_).startswith("Flag 0 when")


def test_an_ensembles_members_name_it_by_position():
    member = Classifier(LogisticRegression(), fn_cost=4, pos_label=0)
    vote = VotingClassifier([("only", member)]).fit(X, WORDS)
    cost = np.mean(((vote.predict(X) == "bad") != Y) * np.where(Y, 4, 1))
    assert skroc.make_cost_scorer(fn_cost=4)(vote, X, WORDS) == exactly(-cost)


def test_a_scorers_own_comes_first():
    model = fit(WORDS, pos_label="bad")
    found = skroc.make_auc_scorer(max_fpr=0.2, pos_label="good")(model, X, WORDS)
    assert found == exactly(metrics.roc_auc_score(1 - Y, -SCORES, max_fpr=0.2))


def test_an_aggregator_takes_the_greater_number_and_names_it():
    roc = fit(2 - Y, ROCAggregator)
    assert roc.pos_label_ == 2
    assert "The positive class is 2." in str(skroc.cv_report({"a": roc}))
    assert "positive: 2" in roc.plot().ax_.get_ylabel()
    results = cross_validate(
        LogisticRegression(), X, WORDS, return_estimator=True, return_indices=True
    )
    for call in (
        partial(fit, WORDS, ROCAggregator),
        partial(fit, pd.Categorical(2 - Y, [2, 1], ordered=True), ROCAggregator),
        partial(ROCAggregator.from_cv_results, results, X, WORDS),
    ):
        with pytest.raises(ValueError, match="Pass pos_label"):
            call()


def search(model=None, scoring=None, **options):
    scoring = scoring or skroc.make_auc_scorer(max_fpr=0.2)
    model = model or LogisticRegression()
    return GridSearchCV(model, {}, scoring=scoring, cv=FIVE_FOLDS, **options)


@pytest.mark.parametrize(("y", "label"), [(WORDS, "bad"), (2 - Y, 1), (1 - Y, 0)])
@pytest.mark.parametrize(
    ("model", "inner"),
    [
        (search(), lambda fitted: fitted),
        (search(n_jobs=2), lambda fitted: fitted),
        (search(ScoreColumn(0)), lambda fitted: fitted),
        (search(LinearRegression()), lambda fitted: fitted),
        (
            search(scoring={"a": skroc.make_auc_scorer(max_fpr=0.2)}, refit="a"),
            lambda fitted: fitted,
        ),
        (make_pipeline(StandardScaler(), search()), lambda fitted: fitted[-1]),
        (
            VotingClassifier([("only", search())], voting="soft"),
            lambda fitted: fitted.estimators_[0],
        ),
    ],
    ids=["bare", "jobs", "column", "regressor", "dict", "pipeline", "recoded"],
)
def test_a_search_inside_scores_the_estimators_class(model, inner, y, label):
    scorer = metrics.make_scorer(
        metrics.roc_auc_score, max_fpr=0.2, response_method="decision_function"
    )
    expected = cross_val_score(
        LogisticRegression(), X, Y, scoring=scorer, cv=list(FIVE_FOLDS.split(X, y))
    )
    if isinstance(getattr(model, "estimator", None), LinearRegression):
        model = clone(model).set_params(cv=list(FIVE_FOLDS.split(X, y)))
        outer = {"cv": [(np.arange(120), np.arange(120))]}
    else:
        outer = {"cv": 2}
    before = repr(model)
    fitted = fit(y, model=model, pos_label=label, **outer).estimator_
    assert inner(fitted).best_score_ == exactly(expected.mean())
    assert repr(model) == before


def test_afterwards_its_scorer_names_that_class():
    fitted = fit(WORDS, model=search(), pos_label="bad", cv=2).estimator_
    assert "pos_label='bad'" in repr(fitted.scoring)
    assert fitted.score(X, WORDS) == exactly(
        metrics.roc_auc_score(Y, SCORES, max_fpr=0.2)
    )


@pytest.mark.parametrize("kind", [Classifier, ROCAggregator])
def test_a_search_for_the_other_class_is_refused(kind):
    y, other = 1 - Y, skroc.make_auc_scorer(pos_label=1)
    for model in (
        search(scoring="average_precision"),
        search(scoring=metrics.make_scorer(metrics.recall_score)),
        CalibratedClassifierCV(search(scoring="recall"), cv=2),
        search(ScoreColumn(0), lambda *_: 0.5),
        search(ScoreColumn(0), "roc_auc"),
        search(ScoreColumn(0), metrics.get_scorer("roc_auc")),
        search(ScoreColumn(0), other),
        FrozenEstimator(search(ScoreColumn(0)).fit(X, y)),
    ):
        with pytest.raises(ValueError, match="another positive class than 0"):
            fit(y, kind, model, pos_label=0)
    with pytest.raises(ValueError, match="another positive class than 1"):
        fit(2 - Y, kind, search(ScoreColumn(0), "average_precision"), pos_label=1)
    # A scorer that names the other class, as for the specificity, is meant.
    specificity = metrics.make_scorer(metrics.recall_score, pos_label=1)
    fit(y, kind, search(scoring=specificity), pos_label=0)
    with pytest.raises(ValueError, match="over ScoreColumn needs a scoring"):
        fit(Y, kind, GridSearchCV(ScoreColumn(0), {}))


@pytest.mark.parametrize("make", [skroc.make_cost_scorer, skroc.make_auc_scorer])
def test_ridges_leave_one_out_hands_a_scorer_no_labels(make):
    with pytest.raises(ValueError, match="a number of folds as cv"):
        RidgeClassifierCV(scoring=make()).fit(X, Y)
    assert abs(RidgeClassifierCV(scoring=make(), cv=3).fit(X, Y).best_score_) > 0.1
