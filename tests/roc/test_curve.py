import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial import ConvexHull
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import cohen_kappa_score

from skroc import ROCCurve
from tests import oracles
from tests.helpers import REFERENCE, S, Y, exactly, random_rows


@pytest.mark.parametrize("name", REFERENCE["single"])
def test_summary_matches_r(name):
    case = REFERENCE["single"][name]
    expected = case["expected"]
    _, fpr, tpr = oracles.every_threshold(case["y_true"], case["y_score"])
    curve = ROCCurve.from_predictions(case["y_true"], case["y_score"])
    assert curve.summary() == exactly(
        {
            "auc": expected["auc"],
            "gini": 2 * expected["auc"] - 1,
            "hull_auc": expected["hull_auc"],
            "ks": max(abs(tpr - fpr)),
            "auk": expected["auk"],
            "h_measure": expected["h_default"],
        }
    )
    assert curve.auc(max_fpr=0.2) == exactly(expected["partial_auc_max_fpr_0.2"])
    assert curve.h_measure(severity_ratio=4) == exactly(expected["h_severity_4"])
    assert curve.auk() == exactly(expected["auk"])


def test_points_are_those_of_every_threshold(rng):
    y, scores, weights = random_rows(rng)
    curve = ROCCurve.from_predictions(y, scores, sample_weight=weights)
    thresholds, fpr, tpr = oracles.every_threshold(y, scores, weights)
    assert curve.thresholds.tolist() == thresholds.tolist()
    assert curve.fpr == exactly(fpr)
    assert curve.tpr == exactly(tpr)
    assert curve.tp[-1] == exactly(y.sum() if weights is None else y @ weights)
    kappas = [
        cohen_kappa_score(y, scores >= t, sample_weight=weights)
        for t in thresholds[::4]
    ]
    assert curve.kappa[::4] == exactly(kappas)


def test_hull_is_qhulls(rng):
    y, scores, weights = random_rows(rng)
    _, fpr, tpr = oracles.every_threshold(y, scores, weights)
    hull = ROCCurve.from_predictions(y, scores, sample_weight=weights).convex_hull()
    assert hull.auc() == exactly(ConvexHull(np.c_[[*fpr, 1], [*tpr, 0]]).volume)
    assert hull.tpr == exactly(oracles.rates_at(y, scores, hull.thresholds, weights)[1])


def test_columns_suit_pandas_and_polars_and_are_copies():
    curve = ROCCurve.from_predictions(Y, S)
    for frame in (pd.DataFrame(curve.to_dict()), pl.DataFrame(curve.to_dict())):
        assert list(frame["tp"]) == [0, 1, 1, 2, 2]
    curve.to_dict()["tp"][:] = 9
    assert curve.tp[0] == 0


@pytest.mark.parametrize(
    "through", [lambda c: c, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_curve_is_immutable(through):
    scores, weights = np.array(S), np.ones(4)
    curve = through(ROCCurve.from_predictions(Y, scores, sample_weight=weights))
    scores[:], weights[:] = 0, 5
    with pytest.raises(AttributeError, match="immutable"):
        curve.tpr = None
    with pytest.raises(AttributeError, match="immutable"):
        del curve.tpr
    for name in curve.to_dict():
        with pytest.raises(ValueError, match="read-only"):
            getattr(curve, name)[0] = 1
    assert (curve.auc(), curve.tp[-1]) == (0.75, 2)


def test_large_integers_stay_apart():
    curve = ROCCurve.from_predictions(Y, 2**53 + np.array([0, 1, 0, 1]))
    assert curve.thresholds.tolist() == [np.inf, 2**53 + 1, 2**53]
    point = curve.at(curve.best().threshold)
    assert (point.tp, point.fp) == (2, 0)


def test_one_class_has_counts_but_no_areas():
    curve = ROCCurve.from_predictions([0, 0], [1, 2])
    assert curve.fpr.tolist() == [0, 0.5, 1]
    assert np.isnan(curve.tpr).all()
    assert repr(curve) == "ROCCurve(0 positives, 2 negatives, 3 points)"
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(list(curve.summary().values())).all()
    with pytest.raises(ValueError, match="0 positives, 2 negatives"):
        curve.best()


def test_weights_that_overflow_are_refused():
    with pytest.raises(ValueError, match="sample_weight sums to infinity"):
        ROCCurve.from_predictions(Y, S, sample_weight=[1e308] * 4)
