import numpy as np
import pytest
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.svm import LinearSVC

from skroc import CostSensitiveThresholdClassifier, ROCAggregator, ROCCurve
from tests import oracles
from tests.helpers import (
    FIVE_FOLDS,
    REFERENCE,
    Probabilities,
    S,
    Y,
    binormal,
    column,
    exactly,
    random_rows,
)

METHODS = ["vertical", "threshold", "pooled", "diagonal"]


def random_folds(rng):
    parts = [random_rows(rng, rng.integers(6, 30))[:2] for _ in range(4)]
    parts = [(y, scores, rng.uniform(0.1, 3, len(y))) for y, scores in parts]
    y, scores, weights = map(np.concatenate, zip(*parts, strict=True))
    folds = np.repeat(list("abcd"), [len(part[0]) for part in parts])
    return parts, {
        "y_true": y,
        "y_score": scores,
        "sample_weight": weights,
        "folds": folds,
    }


@pytest.mark.parametrize("method", ["vertical", "diagonal", "pooled"])
def test_values_from_r(method):
    case = dict(REFERENCE["folds"]["five_folds"])
    expected = case.pop("expected")
    mean = ROCAggregator.from_predictions(**case, method=method)
    assert mean.auc_ == exactly(
        expected["pooled_auc" if method == "pooled" else "mean_fold_auc"]
    )
    assert mean.fold_aucs_.mean() == exactly(expected["mean_fold_auc"])


@pytest.mark.parametrize(
    ("method", "area"), list(zip(METHODS, [0.875, 0.6875, 0.6875, 0.875], strict=True))
)
def test_two_offset_folds(method, area):
    y, scores = [1, 0, 1, 0, 1, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1]
    assert (
        ROCAggregator.from_predictions(
            y, scores, folds=[0] * 4 + [1] * 4, method=method
        ).auc_
        == area
    )
    perfect = ROCAggregator.from_predictions(Y, Y, folds=[0, 0, 1, 1], method=method)
    assert (perfect.auc_, perfect.tpr_std_.max(), perfect.fpr_std_.max()) == (1, 0, 0)


@pytest.mark.parametrize("method", METHODS)
def test_every_point_and_its_spread(rng, method):
    parts, rows = random_folds(rng)
    mean = ROCAggregator.from_predictions(**rows, method=method)
    paths = [oracles.every_threshold(*part)[1:] for part in parts]
    if method == "vertical":
        # The bottom of an upright step is the limit from the left.
        side = np.where(np.append(np.diff(mean.fpr_) == 0, False), -1e-13, 1e-13)
        rates = [(mean.fpr_, np.interp(mean.fpr_ + side, f, t)) for f, t in paths]
    elif method == "diagonal":
        rates = [
            [np.interp(mean.fpr_ + mean.tpr_, f + t, r) for r in (f, t)]
            for f, t in paths
        ]
    else:
        rates = [
            oracles.rates_at(y, scores, mean.thresholds_, w) for y, scores, w in parts
        ]
    expected = np.mean(rates, axis=0)
    if method == "pooled":
        expected = oracles.every_threshold(
            rows["y_true"], rows["y_score"], rows["sample_weight"]
        )[1:]
    assert np.array([mean.fpr_, mean.tpr_]) == exactly(np.array(expected))
    assert np.array([mean.fpr_std_, mean.tpr_std_]) == exactly(np.std(rates, axis=0))
    assert mean.fold_aucs_ == exactly([oracles.auc(*part) for part in parts])
    assert (mean.fpr_[0], mean.tpr_[0], mean.fpr_[-1], mean.tpr_[-1]) == (0, 0, 1, 1)
    assert min(np.diff(mean.fpr_).min(), np.diff(mean.tpr_).min()) >= 0
    if method in ("vertical", "diagonal"):
        assert mean.auc_ == exactly(mean.fold_aucs_.mean(), 1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_tiny_folds_some_with_one_class(method):
    y, scores = binormal(0, 300, prevalence=0.12)
    folds = np.arange(300) // 10
    n_lacking = np.sum(np.bincount(folds, y) == 0)
    with pytest.warns(
        UndefinedMetricWarning, match=f"{n_lacking} of 30 folds"
    ) as caught:
        mean = ROCAggregator.from_predictions(y, scores, folds=folds, method=method)
    assert (len(caught), np.isnan(mean.fold_aucs_).sum()) == (1, n_lacking)
    if method == "threshold":
        alarms = [
            scores[(folds == k) & (y == 0)] >= mean.thresholds_[100] for k in range(30)
        ]
        assert mean.fpr_[100] == exactly(np.mean([fold.mean() for fold in alarms]))
    else:
        assert mean.auc_ == exactly(
            oracles.auc(y, scores)
            if method == "pooled"
            else np.nanmean(mean.fold_aucs_)
        )


def test_leave_one_out_can_only_be_pooled():
    with pytest.raises(ValueError, match="method='pooled'"):
        ROCAggregator.from_predictions(Y, S, folds=range(4))
    with pytest.warns(UndefinedMetricWarning):
        pooled = ROCAggregator.from_predictions(Y, S, folds=range(4), method="pooled")
    assert pooled.auc_ == 0.75
    with pytest.raises(ValueError, match="None of the 4 folds"):
        pooled.confidence_interval()


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(random_state=0)], ids=str
)
@pytest.mark.parametrize("pos_label", ["b", "a"])
def test_the_folds_are_cross_validates(data, model, pos_label):
    X, y = data[0], np.array(["a", "b"])[data[1]]
    results = cross_validate(
        model,
        X,
        y,
        scoring="roc_auc",
        cv=FIVE_FOLDS,
        return_estimator=True,
        return_indices=True,
    )
    fitted = ROCAggregator(model, pos_label=pos_label).fit(X, y)
    reused = ROCAggregator.from_cv_results(results, X, y, pos_label=pos_label)
    assert fitted.fold_aucs_ == exactly(results["test_score"])
    assert np.array_equal(reused.tpr_, fitted.tpr_)
    assert reused.curves_[0].pos_label == pos_label
    assert fitted.compare(reused).pvalue == 1


def test_shared_thresholds_are_probabilities(data):
    thresholds = (
        ROCAggregator(LogisticRegression(), method="threshold").fit(*data).thresholds_
    )
    assert 0 < thresholds[-1] < thresholds[1] < 1


def test_each_class_against_the_rest(three_classes):
    X, y = three_classes
    model = LogisticRegression()
    mean = ROCAggregator(model).fit(X, y)
    macro = cross_val_score(model, X, y, scoring="roc_auc_ovr", cv=FIVE_FOLDS)
    assert mean.fold_aucs_ == exactly(macro)
    assert (mean.auc_, mean.confidence_interval().estimate) == exactly(
        (macro.mean(),) * 2
    )
    for label, part in mean.per_class_.items():

        def one_class(model, X, y, label=label):
            return roc_auc_score(y == label, model.predict_proba(X)[:, label])

        assert part.fold_aucs_ == exactly(
            cross_val_score(model, X, y, scoring=one_class, cv=FIVE_FOLDS)
        )
        assert ROCCurve.merge(part.curves_).tp[-1] == np.sum(y == label)
    by_fold = [
        [np.interp(0.111, c.fpr, c.tpr) for c in p.curves_]
        for p in mean.per_class_.values()
    ]
    assert np.interp(0.111, mean.fpr_, mean.tpr_std_) == exactly(
        np.mean(by_fold, axis=0).std()
    )
    with pytest.raises(ValueError, match=r"per_class_\[label\].band"):
        mean.band()
    with pytest.raises(ValueError, match="pos_label and the 3 classes"):
        ROCAggregator(model, pos_label=1).fit(X, y)


def test_stored_predictions_of_several_classes(three_classes):
    X, y = three_classes
    scores = LogisticRegression().fit(X, y).predict_proba(X)
    mean = ROCAggregator.from_predictions(
        y, scores, folds=np.arange(300) % 3, method="pooled"
    )
    assert mean.auc_ == exactly(roc_auc_score(y, scores, multi_class="ovr"))


def test_refusals(data):
    with pytest.raises(ValueError, match="estimator must be an instance"):
        ROCAggregator().fit(*data)
    with pytest.raises(ValueError, match="method must be one of"):
        ROCAggregator(LogisticRegression(), method="mean").fit(*data)
    with pytest.raises(
        ValueError, match="return_estimator=True and return_indices=True"
    ):
        ROCAggregator.from_cv_results({"test_score": [1]}, *data)
    with pytest.raises(ValueError, match="folds is missing in 1 row"):
        ROCAggregator.from_predictions(Y, S, folds=[0, 0, 1, None])
    with pytest.raises(ValueError, match="folds has 2 rows"):
        ROCAggregator.from_predictions(Y, S, folds=[0, 1])
    with pytest.raises(NotFittedError):
        ROCAggregator().band()


def test_our_classifiers_tiny_probabilities_are_not_rounded_into_ties():
    y = np.tile([0, 1, 0, 1], 10)
    X = column(np.tile([1e-30, 1e-20, 0.4, 0.8], 10))
    model = CostSensitiveThresholdClassifier(Probabilities(), fp_cost=3)
    assert ROCAggregator(model).fit(X, y).auc_ == exactly(0.75)
    assert ROCAggregator(model.set_params(fp_cost=1)).fit(
        X, y, fn_cost=1 + y
    ).auc_ == exactly(0.75)


def test_results_for_fewer_rows_are_noticed(data):
    X, y = data
    options = {"return_estimator": True, "return_indices": True}
    results = cross_validate(LogisticRegression(), X[:200], y[:200], **options)
    with pytest.raises(ValueError, match="first 200 of the 300 rows"):
        ROCAggregator.from_cv_results(results, X, y)
