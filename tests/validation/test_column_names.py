"""Tables of scores are never read against their own column names."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.helpers import Probabilities

CODES = np.arange(30) % 3
SCORES = np.random.default_rng(0).dirichlet([1, 1, 1], 30) / 2 + np.eye(3)[CODES] / 2
NAMED = [
    (pd.DataFrame, [1, 2, 3], [1, 2, 3]),
    (pd.DataFrame, [0, 1, 2], [0, 1, 2]),
    (pd.DataFrame, [1.0, 2.0, 3.0], ["1", "2", "3"]),
    (pd.DataFrame, ["a", "b", "c"], ["A", "B", "C"]),
    (pd.DataFrame, ["a", "b", "c"], [".pred_a", ".pred_b", ".pred_c"]),
    (pd.DataFrame, [1, 10, 11], ["p1", "p10", "p11"]),
    (pd.DataFrame, ["a", "b", "c"], ["prob_a", "prob_b", "prob_c"]),
    (pd.DataFrame, ["a", "b", "c"], ["P(a)", "P(b)", "P(c)"]),
    (pd.DataFrame, ["a", "b", "c"], ["a_score", "b_score", "c_score"]),
    (pl.DataFrame, [1, 2, 3], ["1", "2", "3"]),
    (pa.table, [1, 2, 3], ["1", "2", "3"]),
    (pa.table, ["a", "b", "c"], ["a", "b", "c"]),
]


def readers(y):
    model = Classifier(Probabilities(), cost_matrix=1 - np.eye(3), cv=2).fit(SCORES, y)
    return [
        lambda table: model.rule_.decide(table).tolist(),
        lambda table: skroc.roc_auc_score(y, table, multi_class="ovr"),
        lambda table: skroc.confidence_interval(y, table),
        lambda table: (
            skroc.ROCAggregator.from_predictions(y, table, folds=np.arange(30) % 2).auc_
        ),
    ]


@pytest.mark.parametrize(("make", "classes", "names"), NAMED)
def test_columns_in_another_order_are_refused(make, classes, names):
    for read in readers(np.array(classes)[CODES]):
        assert read(make({names[k]: SCORES[:, k] for k in (0, 1, 2)})) == read(SCORES)
        with pytest.raises(ValueError, match="Reorder them"):
            read(make({names[k]: SCORES[:, k] for k in (2, 0, 1)}))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_default_names_say_nothing(make):
    for read in readers(CODES + 1):
        assert read(make(SCORES)) == read(SCORES)


def test_positions_as_names_pass_and_a_misplaced_class_is_refused():
    for codes, names in [(CODES, [1, 2, 3]), (CODES + 1, ["0", "1", "2"])]:
        for read in readers(codes):
            assert read(pd.DataFrame(SCORES, columns=names)) == read(SCORES)
    for read in readers(np.array([*"abc"])[CODES]):
        with pytest.raises(ValueError, match="Reorder or rename them"):
            read(pd.DataFrame(SCORES, columns=["other", "a", "b"]))


def test_several_labels_per_row_are_held_to_their_names_too():
    truth, scores = (
        pd.DataFrame(t, columns=[*"abc"]) for t in (np.eye(3)[CODES], SCORES)
    )
    assert skroc.roc_auc_score(truth, scores) == 1
    with pytest.raises(ValueError, match="Reorder them"):
        skroc.roc_auc_score(truth, scores[[*"cab"]])


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("cell", ["?", "", "n/a", "0,5", "<0.01", "NaN"])
def test_the_message_for_text_quotes_the_cell_that_is_no_number(make, cell):
    with pytest.raises(ValueError, match="must be numbers") as error:
        skroc.roc_auc_score([0, 1, 0, 1], make(["0.17", "0.5", cell, "0.9"]))
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize(
    "options",
    [{"estimator": skroc.ScoreColumn("a")}, {"fn_cost": "a"}, {"groups": "a"}],
)
def test_a_name_that_two_columns_share_is_refused_as_such(options):
    X = pd.DataFrame(SCORES, columns=["b", "a", "a"])
    with pytest.raises(ValueError, match="2 columns of that name"):
        Classifier(**{"estimator": Probabilities()} | options).fit(X, CODES == 0)
