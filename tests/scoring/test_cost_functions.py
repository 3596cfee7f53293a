import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import UndefinedMetricWarning

from skroc import cost_loss, savings_score
from tests.helpers import Y, exactly

MATRIX = pd.DataFrame([[0, 1, 2], [5, 0, 1], [9, 4, 1]], list("abc"), list("abc"))


def test_against_a_loop_over_rows(rng):
    y, decided = rng.integers(2, size=(2, 30))
    fn, tp, weights = rng.uniform(0, 9, (3, 30))

    def mean_cost(decided):
        costs = [[[0.5, 2], [fn[i], tp[i]]][y[i]][decided[i]] for i in range(30)]
        return np.average(costs, weights=weights)

    options = {
        "fp_cost": 2,
        "fn_cost": fn,
        "tp_cost": tp,
        "tn_cost": 0.5,
        "sample_weight": weights,
    }
    baseline = min(mean_cost([0] * 30), mean_cost([1] * 30))
    assert cost_loss(y, decided, **options) == exactly(mean_cost(decided))
    assert cost_loss(1 - y, 1 - decided, pos_label=0, **options) == exactly(
        mean_cost(decided)
    )
    assert savings_score(y, decided, **options) == exactly(
        1 - mean_cost(decided) / baseline
    )


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        MATRIX.to_numpy(),
        MATRIX.iloc[[2, 0, 1], [1, 2, 0]],
        MATRIX[::-1].to_dict("index"),
    ],
)
def test_a_matrix_in_any_form(matrix):
    y, decided = list("abcc"), list("caac")
    assert cost_loss(y, decided, cost_matrix=matrix) == (2 + 5 + 9 + 1) / 4
    assert savings_score(y, decided, cost_matrix=matrix) == exactly(1 - 17 / 5)


def test_a_matrix_may_hold_classes_that_the_rows_lack():
    assert cost_loss(["b"], ["a"], cost_matrix=MATRIX) == 5
    assert (
        cost_loss(["b"], ["a"], cost_matrix=MATRIX.to_numpy(), labels=list("abc")) == 5
    )


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_binary_matrix_does_not_depend_on_the_positive_class(pos_label):
    assert (
        cost_loss(Y, [1, 0, 0, 0], cost_matrix=[[0, 1], [5, 0]], pos_label=pos_label)
        == 11 / 4
    )


def test_prevalence_reweighs_the_classes():
    assert cost_loss(Y, [1, 0, 0, 0], fn_cost=10, prevalence=0.1) == exactly(
        0.9 / 2 + 1
    )
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(cost_loss([0, 0], [0, 1], prevalence=0.1))


def test_savings_keep_their_direction_with_gains():
    assert savings_score(Y, Y, fp_cost=1, fn_cost=1, tp_cost=-10) == exactly(
        (20 - 18) / 18
    )
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(savings_score([0, 0], [0, 1]))


def test_text_labels_need_pos_label_only_under_unequal_costs():
    y, decided = ["bad", "good"], ["bad", "bad"]
    assert (
        cost_loss(y, decided)
        == cost_loss(y, decided, fn_cost=9, pos_label="bad")
        == 0.5
    )
    with pytest.raises(ValueError, match="Pass pos_label"):
        cost_loss(y, decided, fn_cost=9)
    with pytest.raises(ValueError, match="Pass pos_label"):
        cost_loss(["bad"], ["bad"], tp_cost=0.5)


@pytest.mark.parametrize("metric", [cost_loss, savings_score])
@pytest.mark.parametrize(
    ("decided", "options", "message"),
    [
        ([0.1, 0.9, 0.2, 0.8], {}, "y_pred looks continuous"),
        ([0, 1, 2, 1], {}, r"\[0, 1, 2\].*cost_matrix"),
        (list("abab"), {}, "mixes labels"),
        ([0, 1], {}, "y_pred has 2 rows"),
        ([0, 1, None, 1], {}, "y_pred is missing in 1 row"),
        (Y, {"fn_cost": [1, 2]}, "fn_cost has 2 rows"),
        (Y, {"fn_cost": [1, 2, np.nan, 3]}, "fn_cost is missing"),
        (Y, {"pos_label": 2}, r"\[0, 1\]"),
        (Y, {"fn_cost": 2, "cost_matrix": [[0, 1], [1, 0]]}, "fn_cost and cost_matrix"),
        (Y, {"cost_matrix": MATRIX.to_numpy()}, "2 classes"),
        (Y, {"cost_matrix": MATRIX}, "not among"),
        (Y, {"cost_matrix": {0: {1: 1}, 1: {0: 1}}}, "matched by label"),
        (Y, {"cost_matrix": pl.DataFrame({"0": [0, 1], "1": [1, 0]})}, "row labels"),
        (Y, {"cost_matrix": np.eye(2)}, "predicting 1 for a true 0"),
        (Y, {"cost_matrix": np.ones((2, 2))}, "cost the same"),
        (Y, {"cost_matrix": [[0, np.inf], [1, 0]]}, "cost_matrix is missing"),
    ],
)
def test_refusals(metric, decided, options, message):
    with pytest.raises(ValueError, match=message):
        metric(Y, decided, **options)
