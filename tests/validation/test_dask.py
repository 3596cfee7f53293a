"""These tests start their own cluster of two processes, on this machine only."""

import contextlib
import os
import uuid

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import skroc
from skroc import ROCCurve
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 6000)
SCORES = SCORES.round(3)


@contextlib.contextmanager
def local_cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def own_cluster():
    """For a test that kills a worker, since Dask does not always restart it."""
    with local_cluster():
        yield


def assert_is_the_curve(curve, y=Y, scores=SCORES, **options):
    expected = metrics.roc_curve(y, scores, drop_intermediate=False, **options)
    for ours, theirs in zip(
        (curve.fpr, curve.tpr, curve.thresholds), expected, strict=True
    ):
        assert ours == exactly(theirs)


def test_arrays_in_unequal_chunks_some_with_one_class(client):
    order = np.argsort(Y)
    y, scores, weights = Y[order], SCORES[order], np.linspace(0.1, 2, len(Y))
    curve = ROCCurve.from_predictions(
        da.from_array(y, 500),
        da.from_array(scores[:, None], (700, 1)),
        sample_weight=da.from_array(weights, 1100),
    )
    assert_is_the_curve(curve, y, scores, sample_weight=weights)


def test_filtered_series_of_text_with_empty_partitions(client):
    table = pd.DataFrame({"y": np.where(Y, "bad", "good"), "score": SCORES})
    table["row"] = range(len(Y))
    lazy = dd.from_pandas(table, npartitions=6)
    lazy = lazy[lazy.row >= 2500]
    curve = ROCCurve.from_predictions(lazy.y, lazy.score, pos_label="bad")
    assert_is_the_curve(curve, Y[2500:], SCORES[2500:])
    area = skroc.roc_auc_score(lazy.y, lazy.score, pos_label="bad")
    assert area == exactly(metrics.roc_auc_score(Y[2500:], SCORES[2500:]))


def test_a_coarse_curve_equals_the_local_one(client):
    lazy = da.from_array(Y, 300), da.from_array(SCORES, 300)
    curve = ROCCurve.from_predictions(*lazy, max_points=50)
    local = ROCCurve.from_chunks([(Y, SCORES)], max_points=50)
    assert np.array_equal(curve.thresholds, local.thresholds)
    assert np.array_equal(curve.tp, local.tp)
    low, high = curve.auc_bounds
    assert low < metrics.roc_auc_score(Y, SCORES) < high


def test_rows_are_never_gathered(client, monkeypatch):
    lazy = da.from_array(Y, 500), da.from_array(SCORES, 500)
    for name in ("compute", "__array__"):
        monkeypatch.setattr(da.Array, name, lambda *_, **__: pytest.fail("gathered"))
    assert_is_the_curve(ROCCurve.from_predictions(*lazy))
    assert skroc.h_measure_score(*lazy) == exactly(skroc.h_measure_score(Y, SCORES))


def test_a_workers_error_arrives_with_its_cause(client):
    y, broken = da.from_array(Y, 500), np.where(np.arange(6000) == 4321, np.nan, SCORES)
    with pytest.raises(ValueError, match=r"y_score is missing \(NaN\).* in 1 row"):
        ROCCurve.from_predictions(y, da.from_array(broken, 500))

    def unreadable(block):
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        ROCCurve.from_predictions(y, y.map_blocks(unreadable, meta=np.empty(0)))
    with pytest.raises(ValueError, match="y_score is not a Dask collection"):
        ROCCurve.from_predictions(y, SCORES)
    with pytest.raises(ValueError, match="y_score has 10 rows"):
        ROCCurve.from_predictions(y, y[:10])


def make_killer(marker):
    """Return a function that ends the first worker process to call it."""
    own_process = os.getpid()

    def die_once():
        if os.getpid() != own_process:
            with contextlib.suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)

    return die_once


def test_a_worker_lost_midway_changes_no_curve(own_cluster, tmp_path):
    die_once = make_killer(marker := tmp_path / "died")

    def read(block, block_id=None):
        if block_id == (7,):
            die_once()
        return block

    scores = da.from_array(SCORES, 500).map_blocks(read, meta=np.empty(0))
    assert_is_the_curve(ROCCurve.from_predictions(da.from_array(Y, 500), scores))
    assert marker.exists()


@pytest.mark.parametrize(
    ("kind", "result"),
    [
        (skroc.CostSensitiveThresholdClassifier, "threshold_"),
        (skroc.ROCAggregator, "fold_aucs_"),
    ],
)
def test_folds_run_on_the_cluster(own_cluster, data, tmp_path, kind, result):
    die_once = make_killer(marker := tmp_path / "died")

    class Mortal(LogisticRegression):
        def fit(self, X, y):
            die_once()
            return super().fit(X, y)

    # On a busy machine, a killed worker takes more than joblib's 10 s to come back.
    with joblib.parallel_config("dask", wait_for_workers_timeout=120):
        remote = kind(Mortal(), n_jobs=-1).fit(*data)
        with pytest.raises(ValueError, match="'C' parameter"):
            kind(LogisticRegression(C=-1), n_jobs=-1).fit(*data)
    local = kind(LogisticRegression()).fit(*data)
    assert getattr(remote, result) == exactly(getattr(local, result))
    assert marker.exists()


@pytest.fixture(params=["shuffle", "set_index", "merge"])
def shuffled(request):
    """A frame whose row order differs from one computation to the next."""
    frame = pd.DataFrame({"id": np.arange(6000) % 499, "y": Y, "s": SCORES, "w": 1 + Y})
    lazy = dd.from_pandas(frame, npartitions=6)
    if request.param == "merge":
        other = dd.from_pandas(pd.DataFrame({"id": range(499), "x": 1}), npartitions=5)
        return lazy.merge(other, on="id", broadcast=False)
    return getattr(lazy, request.param)("id")


def test_columns_of_a_shuffled_frame_stay_paired(shuffled):
    y, scores, auc = shuffled["y"], 2 * shuffled["s"], metrics.roc_auc_score(Y, SCORES)
    assert skroc.roc_auc_score(y, scores, sample_weight=shuffled["w"]) == exactly(auc)
    assert skroc.confidence_interval(y == 1, scores).estimate == exactly(auc)
    assert skroc.cost_loss(y, scores > 1) == exactly(np.mean((SCORES > 0.5) != Y))
    fitted = skroc.ROCAggregator(LogisticRegression()).fit(shuffled[["s"]], y)
    assert fitted.auc_ == exactly(auc, 0.01)


def test_an_upstream_step_runs_once_for_each_partition(tmp_path):
    def step(part):
        (tmp_path / uuid.uuid4().hex).touch()
        return part

    frame = pd.DataFrame({"y": Y, "s": SCORES})
    lazy = dd.from_pandas(frame, npartitions=6).map_partitions(step, meta=frame[:0])
    assert_is_the_curve(ROCCurve.from_predictions(lazy["y"], lazy["s"]))
    assert len(list(tmp_path.iterdir())) == 6


def test_series_that_are_cut_at_other_rows_match_by_position():
    y = dd.from_pandas(pd.Series(Y), npartitions=2)
    scores = dd.from_pandas(pd.Series(SCORES), chunksize=4000)
    assert_is_the_curve(ROCCurve.from_predictions(y, scores))


def test_arrays_from_separate_shuffles_are_refused(shuffled):
    arrays = (shuffled[name].to_dask_array() for name in ("y", "s"))
    with pytest.raises(ValueError, match="separate shuffles"):
        skroc.roc_auc_score(*arrays)
