"""Input that is more likely a slip than meant is refused, with the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve
from tests.helpers import Margins, Probabilities, S, Y, binormal, column, exactly, tune

LABELS, SCORES = binormal(0, 60)
WORDS, X = np.where(LABELS, "Case", "Control"), column(SCORES)


@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical(["Low", "Low", "High", "High"], ["Low", "High"], ordered=True),
        pd.DataFrame({"y": pd.Categorical([2, 2, 1, 1], [2, 1], ordered=True)}),
        pl.Series(["Low", "Low", "High", "High"], dtype=pl.Enum(["Low", "High"])),
    ],
    ids=["text", "numbers", "polars"],
)
def test_ordered_labels_that_sort_otherwise_need_pos_label_even_in_the_auc(y):
    with pytest.raises(ValueError, match="Pass pos_label"):
        skroc.roc_auc_score(y, [1, 2, 3, 4])
    assert skroc.roc_auc_score(y, [1, 2, 3, 4], pos_label=np.ravel(y)[-1]) == 1


def test_ordered_scores_are_never_read_backwards():
    for levels in ([3, 2, 1], ["low", "mid", "high"]):
        grade = pd.Series(pd.Categorical.from_codes([0, 0, 1, 2], levels, ordered=True))
        for held in (grade, grade.to_frame()):
            with pytest.raises(ValueError, match=r"ordered categorical.*\.cat\.codes"):
                skroc.roc_auc_score([0, 0, 1, 1], held)
    rising = pd.Categorical([1, 1, 5, 9], ordered=True)
    assert skroc.roc_auc_score([0, 0, 1, 1], rising) == 1


def test_an_array_of_costs_beside_ordered_classes():
    y = pd.Categorical.from_codes([0, 1, 2], ["low", "mid", "high"], ordered=True)
    y, lopsided = y.repeat(20), [[0, 1, 1], [2, 0, 1], [9, 2, 0]]
    model = LogisticRegression().fit(X, y)
    for call in (
        lambda matrix: skroc.cost_loss(y, y, cost_matrix=matrix),
        lambda matrix: skroc.make_cost_scorer(cost_matrix=matrix)(model, X, y),
        lambda matrix: Classifier(model, cost_matrix=matrix).fit(X, y),
    ):
        with pytest.raises(ValueError, match=r"sorted order, \['high', 'low', 'mid'\]"):
            call(lopsided)
        call(1 - np.eye(3))  # which is the same in any order
    first, last = y[:1], y[-1:]
    assert skroc.cost_loss(last, first, cost_matrix=lopsided, labels=y.categories) == 9


def test_two_spellings_of_one_class():
    y = np.array(["No", "Yes", "yes "] * 20)
    for call in (
        lambda: ROCAggregator(LogisticRegression()).fit(X, y),
        lambda: Classifier(LogisticRegression(), cost_matrix=1 - np.eye(3)).fit(X, y),
        lambda: skroc.roc_auc_score(y, np.c_[X, X, X], multi_class="ovr"),
        lambda: skroc.cost_loss(y, y, cost_matrix=1 - np.eye(3)),
    ):
        with pytest.raises(ValueError, match="'Yes' and 'yes '"):
            call()


@pytest.mark.parametrize("freeze", [FrozenEstimator, lambda model: model])
def test_bayes_refuses_what_cannot_be_probabilities(freeze):
    model = Classifier(freeze(Probabilities().fit(X, LABELS)), method="bayes")
    with pytest.raises(ValueError, match="needs probabilities, but predict_proba runs"):
        model.fit(X, LABELS)


def test_a_cv_that_cannot_be_used():
    with pytest.raises(ValueError, match="cv=5 and a FrozenEstimator"):
        tune(Y, S, cv=5)
    with pytest.raises(ValueError, match="cv=5 and method='bayes'"):
        Classifier(Probabilities(), method="bayes", cv=5).fit(column(S), Y)


def test_pooled_leave_one_out_is_biased():
    with pytest.warns(UserWarning, match="leave-one-out.*bias"):
        ROCAggregator(Margins(), cv=LeaveOneOut(), method="pooled").fit(X, LABELS)


def test_retune_checks_a_columns_name():
    model = Classifier(Margins()).fit(pd.DataFrame({"s": SCORES, "amount": 3}), LABELS)
    assert model.retune(fn_cost="amount").threshold_ is None
    with pytest.raises(ValueError, match=r"'amuont' names a column.*'amount'"):
        model.retune(fn_cost="amuont")


def test_a_vote_recodes_the_labels():
    member = Classifier(LogisticRegression(), pos_label="Case")
    with pytest.raises(ValueError, match="Voting, stacking.* recode y"):
        VotingClassifier([("only", member)]).fit(X, WORDS)


def test_a_reversed_score_keeps_its_ks():
    expected = ks_2samp(SCORES[LABELS == 1], SCORES[LABELS == 0]).statistic
    assert ROCCurve.from_predictions(LABELS, -SCORES).summary()["ks"] == exactly(
        expected
    )


@pytest.mark.parametrize("kind", [Classifier, ROCAggregator])
def test_decimal_labels_and_groups_in_a_frame(kind):
    def area(y, groups):
        fitted = kind(LogisticRegression(), cv=3).fit(X, y, groups=groups)
        return fitted.auc_ if kind is ROCAggregator else fitted.curve_.auc()

    groups = np.arange(60) // 2
    held = list(map(Decimal, LABELS.tolist())), pl.DataFrame({"g": groups})
    assert area(*held) == area(LABELS, groups)


@pytest.mark.parametrize("kind", [Classifier, ROCAggregator])
def test_an_id_column_is_refused_by_its_count(kind):
    with pytest.raises(ValueError, match="5,000 classes.*limit of 1,000"):
        kind(Margins()).fit(np.zeros((10_000, 1)), np.arange(10_000) // 2)


def test_evaluate_says_at_which_prevalence():
    model = tune(LABELS, SCORES, fn_cost=4, prevalence=0.05)
    flagged = model.predict(X) == 1
    seen = model.evaluate(X, LABELS, prevalence="observed")
    assert (seen.prevalence, seen.positive_rate) == (None, exactly(flagged.mean()))
    assert seen.cost == exactly(np.mean((flagged != LABELS) * (1 + 3 * LABELS)))
    for used in [0.05, 0.5]:
        point = model.evaluate(X, LABELS, prevalence=used)
        assert repr(point).endswith(f"prevalence={used})")
        assert point.cost == exactly(4 * used * (1 - seen.tpr) + (1 - used) * seen.fpr)
    with pytest.raises(ValueError, match="'observed'"):
        model.evaluate(X, LABELS, prevalence="own")
