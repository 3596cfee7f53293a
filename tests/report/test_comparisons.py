"""Models that agree, or that show no spread, still get honest tests."""

import numpy as np
import pytest

from skroc import decision_report, ranking_report
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)


@pytest.mark.parametrize(
    ("only_a", "only_b"), [(1, 0), (3, 0), (5, 0), (8, 0), (5, 1), (12, 2), (0, 4)]
)
def test_a_difference_of_unit_costs_has_mcnemars_statistic(only_a, only_b):
    y = np.tile([1, 0], 100)
    a, b = y.copy(), y.copy()
    a[:only_a], b[200 - only_b :] = 1 - y[:only_a], 1 - y[200 - only_b :]
    found = decision_report(y, {"a": a, "b": b}).compare("cost")
    assert (found.pvalue < 0.05) == (not found.low < 0 < found.high)
    assert found.statistic == exactly(
        (only_a - only_b) / (only_a + only_b) ** 0.5, 1e-6
    )


@pytest.mark.parametrize("measure", ["f1", "tpr", "cost"])
def test_a_duplicate_rule_counts_once(measure):
    y = np.r_[[1] * 4, [0] * 30]
    rules = {"a": y, "b": np.r_[1, [0] * 33]}
    found = decision_report(y, rules | {"c": y}).joint_test(measure)
    assert found.pvalue == exactly(decision_report(y, rules).compare(measure).pvalue)


def test_models_without_spread_still_differ():
    report = ranking_report(Y, {"perfect": Y, "blind": 0 * Y, "reversed": -1.0 * Y})
    assert report.joint_test("auc").pvalue < 1e-6


def test_rules_that_agree_on_every_positive_have_a_ratio_of_some_width():
    flagged = 1 * (SCORES > 0.5)
    found = decision_report(Y, {"a": flagged, "b": flagged * Y}).ratio("tpr")
    assert found.low < 0.99 < 1.01 < found.high
