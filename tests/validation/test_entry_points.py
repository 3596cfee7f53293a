"""Every awkward input, through every public door that takes labels and scores."""

import copy
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.frozen import FrozenEstimator

import skroc
from skroc import ROCAggregator, ROCCurve
from tests.helpers import Margins, column, exactly

LABELS = np.array([0, 1, 0, 1, 1, 0, 0, 1, 0, 0, 1, 0])
SCORES = np.array([1, 3, 4, 8, 6, 2, 6, 9, 0, 5, 7, 7]) / 8
COUNTS = np.array([1, 2, 3, 1, 1, 2, 1, 3, 2, 1, 1, 2])
TEXT = np.where(LABELS, "yes", "no")
SEEDED = {"n_resamples": 20, "random_state": 0}


class AsGiven(Margins):
    """Its margins are X itself, in whatever form X has."""

    def decision_function(self, X):
        return X


def frozen(y):
    model = AsGiven()
    model.classes_ = np.array(sorted(set(np.ravel(y).tolist()), key=str), dtype=object)
    return FrozenEstimator(model)


def classify(y, scores, sample_weight=None, **options):
    model = skroc.CostSensitiveThresholdClassifier(frozen(y), fn_cost=2, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A column-vector y")
        point = model.fit(scores, y, sample_weight).operating_point_
    return point.tpr, point.fpr, point.cost


def score(y, scores, sample_weight=None, **options):
    scorer = skroc.make_h_measure_scorer(**options)
    return scorer(frozen(y), scores, y, sample_weight)


def drawn(kind):
    def draw(*rows, **options):
        return kind.from_predictions(*rows, **options).curve.summary()

    return draw


def chunked(y, scores, sample_weight=None, **options):
    return ROCCurve.from_chunks([(y, scores, sample_weight)], **options).summary()


def averaged(y, scores, **options):
    folds = np.zeros(len(y))
    return ROCAggregator.from_predictions(y, scores, folds=folds, **options).auc_


COUNTED = {"weight_type": "counts"}
DOORS = {
    "auc": skroc.roc_auc_score,
    "auk": skroc.auk_score,
    "h_measure": skroc.h_measure_score,
    "curve": lambda *rows, **kw: ROCCurve.from_predictions(*rows, **kw).summary(),
    "chunks": chunked,
    "interval": lambda *rows, **kw: tuple(
        skroc.confidence_interval(*rows, metric="auk", **SEEDED, **COUNTED | kw)
    ),
    "compare": lambda y, s, **kw: tuple(
        skroc.compare(y, s, np.zeros(len(y)), **COUNTED | kw)
    ),
    "compare, second": lambda y, s, **kw: tuple(
        skroc.compare(y, np.zeros(len(y)), s, **COUNTED | kw)
    ),
    "band": lambda *rows, **kw: skroc.band(*rows, **COUNTED | kw).low,
    "aggregator": averaged,
    "display": drawn(skroc.KappaDisplay),
    "classifier": classify,
    "scorer": score,
}
each_door = pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)
# The other two get their scores from a model, and their classes too.
each_direct_door = pytest.mark.parametrize(
    "door", list(DOORS.values())[:-2], ids=list(DOORS)[:-2]
)

HOLDERS = [
    lambda values: values.tolist(),
    lambda values: tuple(values.tolist()),
    lambda values: values.astype(np.float16),
    lambda values: values.astype(np.longdouble),
    lambda values: values.astype(">f8"),
    lambda values: values.astype(object),
    lambda values: np.repeat(values, 2)[::2],
    lambda values: np.ma.array(values),
    lambda values: [Decimal(str(value)) for value in values],
    lambda values: pd.Series(values, index=np.arange(12)[::-1]),
    lambda values: pd.Series(values).convert_dtypes(),
    lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    lambda values: pd.Series(values, dtype="category"),
    lambda values: pd.DataFrame({"only": values}),
    lambda values: pl.DataFrame({"only": values}),
    lambda values: pa.chunked_array([values[:5], values[5:]]),
    pl.Series,
    column,
]
RELABELLED = [
    (2 * LABELS - 1, None),
    (LABELS + 1, 2),
    (LABELS.astype(np.uint8) * 255, 255),
    (LABELS.astype(bool), None),
    (pd.Series(LABELS, dtype="boolean"), None),
    (1 - LABELS, 0),
    (np.where(LABELS, "да", "нет"), "да"),
    (TEXT.astype(np.dtypes.StringDType()), "yes"),
    (pd.Series(TEXT, dtype="string"), "yes"),
    (pd.Categorical(TEXT, ["yes", "unused", "no"]), "yes"),
    (pl.Series(TEXT, dtype=pl.Categorical), "yes"),
]


@each_door
def test_any_holder_gives_the_clean_result(door):
    clean = door(LABELS, SCORES, sample_weight=COUNTS)
    for hold in HOLDERS:
        result = door(hold(LABELS), hold(SCORES), sample_weight=hold(COUNTS))
        assert result == exactly(clean), hold(SCORES)


@each_door
def test_names_scale_order_and_repeats_do_not_matter(door):
    clean = door(LABELS, SCORES)
    for labels, pos_label in RELABELLED:
        scores = SCORES
        if door in (classify, score) and pos_label in (0, "да"):
            scores = -SCORES  # a model's margin points at its last class
        assert door(labels, scores, pos_label=pos_label) == exactly(clean), labels
    for scores in (SCORES - 0.5, np.exp(80 * SCORES), (8 * SCORES).astype(np.int8)):
        assert door(LABELS, scores) == exactly(clean)
    assert door(LABELS[::-1], SCORES[::-1]) == exactly(clean)
    rows = np.repeat(np.arange(12), COUNTS - (np.arange(12) == 0))
    weighted = door(LABELS, SCORES, sample_weight=np.bincount(rows))
    assert weighted == exactly(door(LABELS[rows], SCORES[rows]))


@each_door
def test_only_equal_scores_tie(door):
    clean = door(LABELS, LABELS)
    assert door(LABELS, np.where(LABELS, np.nextafter(0.3, 1), 0.3)) == exactly(clean)
    if door is classify:
        with pytest.raises(ValueError, match="more digits than a float threshold"):
            door(LABELS, 2**53 + LABELS)
    else:
        assert door(LABELS, 2**53 + LABELS) == exactly(clean)


@each_door
def test_the_input_is_left_as_it_was(door):
    rows = LABELS.copy(), SCORES[np.argsort(-SCORES)], COUNTS.astype(float)
    before = copy.deepcopy(rows)
    door(*rows[:2], sample_weight=rows[2])
    assert np.array_equal(rows, before)
    assert all(array.flags.writeable for array in rows)


def spoilt(values, value, dtype=object):
    values = values.astype(dtype)
    values[[2, 5]] = value
    return values


@each_door
def test_bad_scores_and_weights_are_refused(door):
    for scores, message in [
        (spoilt(SCORES, np.nan, float), "infinite in 2 rows"),
        (spoilt(SCORES, -np.inf, float), "infinite in 2 rows"),
        (spoilt(SCORES, None).tolist(), "missing.* in 2 rows"),
        (pd.Series(spoilt(SCORES, pd.NA), dtype="Float64"), "missing.* in 2 rows"),
        (pl.Series(spoilt(SCORES, None).tolist()), "missing.* in 2 rows"),
        (np.ma.masked_equal(SCORES, 7 / 8), "missing in 2 rows"),
        (SCORES.astype(str), "must be numbers"),
        (pd.Series(spoilt(SCORES, "0,5")), "must be numbers; got text such as '0,5'"),
        (SCORES[:-1], "1[12] rows, but .* has 1[12] rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            door(LABELS, scores)
    for weights, message in [
        (spoilt(COUNTS, -1, int), "sample_weight is negative in 2 rows"),
        (spoilt(COUNTS, np.inf, float), "sample_weight .*infinite in 2 rows"),
        (0 * COUNTS, "weight.* zero"),
        (COUNTS[1:], "sample_weight has 11 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            door(LABELS, SCORES, sample_weight=weights)
    with pytest.raises(ValueError, match=r"pos_label='1' .*\[0, 1\]"):
        door(LABELS, SCORES, pos_label="1")


@each_direct_door
def test_bad_labels_are_refused(door):
    for labels, scores, message in [
        (spoilt(LABELS, np.nan, float), SCORES, "y_true is missing.* in 2 rows"),
        (spoilt(TEXT, np.nan).tolist(), SCORES, "y_true is missing in 2 rows"),
        (pd.Series(spoilt(TEXT, None), dtype="string"), SCORES, "missing in 2 rows"),
        (spoilt(TEXT, "Yes"), SCORES, r"\['Yes', 'no', 'yes'\]"),
        (spoilt(LABELS, "1"), SCORES, "mixes labels of different types"),
        (SCORES, LABELS, "y_true looks continuous"),
        (LABELS, np.c_[1 - SCORES, SCORES], "pass the positive class's column"),
        ([], [], "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            door(labels, scores)


@pytest.mark.parametrize("metric", [skroc.cost_loss, skroc.savings_score])
def test_decisions_and_costs_in_any_holder(metric):
    decided = (SCORES > 0.6).astype(int)
    clean = metric(LABELS, decided, fn_cost=SCORES, sample_weight=COUNTS)
    for hold in HOLDERS:
        result = metric(
            hold(LABELS),
            hold(decided),
            fn_cost=hold(SCORES),
            sample_weight=hold(COUNTS),
        )
        assert result == exactly(clean)
