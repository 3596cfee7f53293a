"""The packed sort against the plain one, on the floats most likely to break it."""

import numpy as np
import pytest

from skroc import ROCCurve, auk_score, h_measure_score, roc_auc_score
from skroc._roc import sorting
from tests import oracles
from tests.helpers import exactly


def awkward_scores(rng, dtype, n=60):
    info = np.finfo(dtype)
    pool = np.array(
        [
            0,
            info.smallest_subnormal,
            info.tiny,
            1e-20,
            0.3,
            1,
            2,
            1e20,
            info.max / 4,
            info.max,
        ],
        dtype,
    )
    values = rng.choice(rng.choice(pool, 3), n)
    values = np.where(rng.random(n) < 0.4, np.nextafter(values, dtype(0)), values)
    return values * rng.choice([1, rng.choice([1, -1])], n).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("block", [7, 1 << 15])
def test_no_bit_is_lost(rng, dtype, block, monkeypatch):
    monkeypatch.setattr(sorting, "_BLOCK", block)
    for _ in range(8):
        scores = awkward_scores(rng, dtype)
        y, ones = rng.permutation(np.arange(len(scores)) % 2), np.ones(len(scores))
        assert roc_auc_score(y, scores) == oracles.auc(y, scores)
        curve = ROCCurve.from_predictions(y, scores)
        thresholds, _, tpr = oracles.every_threshold(y, scores.astype(float))
        assert curve.thresholds.tolist() == thresholds.tolist()
        assert curve.tpr == exactly(tpr)
        for metric in (auk_score, h_measure_score):  # weights take the plain path
            assert metric(y, scores) == exactly(metric(y, scores, sample_weight=ones))


def test_it_declines_only_when_scaling_would_underflow():
    labels = np.array([True, False])
    assert sorting.sort_with_labels(np.array([-1e100, 1e-100]), labels) is not None
    assert sorting.sort_with_labels(np.array([1.0, 5e-324]), labels) is not None
    assert sorting.sort_with_labels(np.array([1e300, 1e-300]), labels) is None


def test_the_two_zeros_tie():
    assert (
        roc_auc_score([0, 1], [-0.0, 0.0]) == roc_auc_score([0, 1], [0.0, -0.0]) == 0.5
    )
