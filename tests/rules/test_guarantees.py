"""The bounds behind confidence_level, against their formulas."""

import numpy as np
import pytest
from scipy import stats

from skroc import ROCCurve
from tests import oracles
from tests.helpers import binormal

Y, SCORES = binormal(0, 600)
CURVE = ROCCurve.from_predictions(Y, SCORES)
THRESHOLDS, FPR, TPR = oracles.every_threshold(Y, SCORES)
N, P = np.bincount(Y)
FP, TP = np.round(N * FPR), np.round(P * TPR)


def least(count, total, risk):
    return np.nan_to_num(stats.beta.ppf(risk, count, total - count + 1))


def cheapest(allowed, fp_cost, fn_cost):
    return THRESHOLDS[np.argmin(np.where(allowed, fp_cost * FP - fn_cost * TP, np.inf))]


def test_two_limits_share_the_risk():
    allowed = (least(TP, P, 0.1) >= 0.8) & (least(N - FP, N, 0.1) >= 0.2)
    best = CURVE.best(min_tpr=0.8, max_fpr=0.8, confidence_level=0.8, fp_cost=50)
    assert best.threshold == cheapest(allowed, 50, 1)


def test_a_floor_on_precision_gets_half_the_risk():
    best = CURVE.best(min_precision=0.5, confidence_level=0.8, fn_cost=50)
    assert best.threshold == cheapest(least(TP, TP + FP, 0.1) >= 0.5, 1, 50)


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_a_cap_on_the_flagged_share_is_a_binomial_bound(prevalence):
    passed = least(600 - TP - FP, 600, 0.1)
    if prevalence:
        passed = 0.9 * least(N - FP, N, 0.05) + 0.1 * least(P - TP, P, 0.05)
    options = {"confidence_level": 0.9, "fn_cost": 900, "prevalence": prevalence}
    best = CURVE.best(max_positive_rate=0.2, **options)
    assert best.threshold == cheapest(passed >= 0.8, 1, 900)
