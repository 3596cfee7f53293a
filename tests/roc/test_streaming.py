import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from skroc import ROCCurve
from skroc._roc import streaming
from tests import oracles
from tests.helpers import S, Y, binormal, exactly, random_rows

SHAPES = {
    "margins": lambda s: s,
    "near one": lambda s: expit(3 * s + 20),
    "near zero": lambda s: expit(20 * s - 200),
    "offset": lambda s: 1e6 + s,
    "float32": lambda s: s.astype(np.float32),
}


def chunks(y, scores, n=10):
    return list(zip(np.array_split(y, n), np.array_split(scores, n), strict=True))


def test_merging_is_exact(rng):
    y, scores, _ = random_rows(rng)
    weights, shard = rng.uniform(0.1, 2, len(y)), rng.integers(15, size=len(y))
    parts = [
        (y[shard == k], scores[shard == k], weights[shard == k]) for k in range(15)
    ]
    curves = (
        ROCCurve.from_predictions(a, b, sample_weight=c) for a, b, c in parts if len(a)
    )
    thresholds, fpr, tpr = oracles.every_threshold(y, scores, weights)
    for curve in (
        ROCCurve.merge(curves),
        ROCCurve.from_chunks(parts, max_points=len(y)),
    ):
        assert curve.thresholds.tolist() == thresholds.tolist()
        assert np.r_[curve.fpr, curve.tpr] == exactly(np.r_[fpr, tpr])
        assert curve.auc_bounds == exactly((oracles.auc(y, scores, weights),) * 2)


@pytest.mark.parametrize(
    "labels", [(0, 1), (1, 2), (-1, 1), (False, True), ("no", "yes")]
)
@pytest.mark.parametrize("flip", [False, True])
def test_shards_of_one_class_find_their_side(labels, flip):
    is_implied = labels[1] == 1
    pos_label = labels[0] if flip else None if is_implied else labels[1]
    parts = [([labels[0]] * 2, S[::2]), ([labels[1]] * 2, S[1::2])]
    for ordered in (parts, parts[::-1]):
        curves = [ROCCurve.from_predictions(*p, pos_label=pos_label) for p in ordered]
        assert ROCCurve.merge(curves).auc() == (0.25 if flip else 0.75)
        assert ROCCurve.from_chunks(ordered, pos_label=pos_label).auc() == (
            0.25 if flip else 0.75
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_coarse_curves_are_true_tight_and_blind_to_order(shape):
    y, scores = binormal(0, 20_000)
    scores = SHAPES[shape](scores)
    curve = ROCCurve.from_chunks(chunks(y, scores), max_points=200)
    low, high = curve.auc_bounds
    assert len(curve.thresholds) <= 200
    assert low <= roc_auc_score(y, scores) <= high < low + 2 / 200
    assert curve.tpr == exactly(oracles.rates_at(y, scores, curve.thresholds)[1])
    order = np.argsort(scores)
    for parts in (
        chunks(y, scores, 7)[::-1],
        chunks(y[order], scores[order], 30),
        [(y, scores)],
    ):
        other = ROCCurve.from_chunks(parts, max_points=200)
        assert other.thresholds.tolist() == curve.thresholds.tolist()
        assert other.auc_bounds == (low, high)


@pytest.mark.parametrize("max_points", [2, 3, 8])
def test_bounds_hold_at_any_size(rng, max_points):
    y, scores, weights = random_rows(rng, 200)
    curve = ROCCurve.from_predictions(
        y, scores, sample_weight=weights, max_points=max_points
    )
    low, high = curve.auc_bounds
    assert low - 1e-15 <= oracles.auc(y, scores, weights) <= high + 1e-15


def test_a_coarse_curve_does_all_that_an_exact_one_does():
    y, scores = binormal(0, 20_000)
    halves = [
        ROCCurve.from_chunks([part], max_points=500) for part in chunks(y, scores, 2)
    ]
    curve = pickle.loads(pickle.dumps(ROCCurve.merge(halves)))
    low, high = curve.auc_bounds
    assert low < roc_auc_score(y, scores) < high < low + 0.005
    assert curve.summary() == exactly(
        ROCCurve.from_predictions(y, scores).summary(), 0.003
    )
    for point in (
        curve.at(0.123),
        curve.best(fn_cost=3, min_tpr=0.9, confidence_level=0.9),
    ):
        assert point.tp == y[scores >= point.threshold].sum()


def test_memory_does_not_grow_with_the_rows():
    tracemalloc.start()
    ROCCurve.from_chunks((binormal(seed, 2000) for seed in range(200)), max_points=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6  # the scores alone are 3.2 MB


def test_parquet_row_groups_with_a_bar(tmp_path, capsys):
    y, scores = binormal(0, 1000)
    pq.write_table(pa.table({"y": y, "s": scores}), tmp_path / "f", row_group_size=300)
    with pq.ParquetFile(tmp_path / "f") as file:
        groups = (file.read_row_group(k).columns for k in range(file.num_row_groups))
        assert ROCCurve.from_chunks(groups, verbose=1).auc() == exactly(
            roc_auc_score(y, scores)
        )
    assert "1.00k rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "empty"),
        ([(Y, S), (Y, [np.nan] * 4)], "In chunk 1: y_score is missing"),
        ([(Y, S), ([2], [1])], r"\[0, 1, 2\]"),
        ((Y, S), "Each chunk must be a tuple"),
    ],
)
def test_bad_chunks(pairs, message):
    with pytest.raises(ValueError, match=message):
        ROCCurve.from_chunks(pairs)


def test_curves_must_agree_on_the_positive_class():
    with pytest.raises(ValueError, match="disagree"):
        ROCCurve.merge(
            [ROCCurve.from_predictions(Y, S, pos_label=p) for p in (0, None)]
        )
    with pytest.raises(ValueError, match="one or more ROCCurve"):
        ROCCurve.merge([])


def test_small_chunks_are_not_each_merged_into_the_total(monkeypatch):
    sizes, merge = [], streaming.merge_shards

    def counting(shards, max_points):
        sizes.append(sum(len(shard.tally.scores) for shard in shards))
        return merge(shards, max_points)

    monkeypatch.setattr(streaming, "merge_shards", counting)
    y, scores = binormal(0, 20_000)
    ROCCurve.from_chunks(zip(np.split(y, 200), np.split(scores, 200), strict=True))
    assert sum(sizes) < 4 * len(y)
