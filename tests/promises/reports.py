"""A report of each design, to be stored by each release that changes their format."""

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, TimeSeriesSplit

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import (
    ROCAggregator,
    ScoreColumn,
    SelectiveClassifier,
    cv_report,
    decision_report,
    ranking_report,
    risk_report,
)
from tests.promises.models import Bag, Nearest, amount

CODES = np.arange(90) % 3
X = np.c_[np.sin(np.arange(90) ** 2) + CODES / 2, np.cos(np.arange(90) * 7.0)]
Y = 1 * (CODES == 2)
SIDE, GROUPS = np.where(np.arange(90) % 4, "north", "south"), np.arange(90) // 5
WEIGHTS = 1 + np.arange(90) % 7
RULES = {"new": 1 * (X[:, 0] > 0.7), "old": 1 * (X[:, 1] > 0), "nobody": 0}
SCORES = {"a": X[:, 0], "b": X[:, 1]}
QUEUE = {0: {"pass": 0, "look": 0.4, "stop": 1}, 1: {"pass": 3, "look": 0.4, "stop": 0}}


def make_reports():
    sampled = {"sample_weight": WEIGHTS, "weight_type": "sampling"}
    counted = {"sample_weight": WEIGHTS - 1, "weight_type": "counts"}
    repeated = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)

    def fitted(model=None, y=Y, **options):
        return Classifier(model or Nearest(), **options).fit(X, y)

    return {
        "plain": decision_report(Y, RULES, by=SIDE, fn_cost=3),
        "exact": decision_report(Y, RULES, method="exact", **counted),
        "amounts": decision_report(Y, RULES, by=SIDE, fn_cost=amount(X), groups=GROUPS),
        "sampled": decision_report(Y, RULES, by=SIDE, prevalence=0.1, **sampled),
        "classes": decision_report(CODES, np.digitize(X[:, 0], [0.2, 0.8]), by=SIDE),
        "rankings": ranking_report(
            Y, SCORES, metric=["auc", "h_measure"], by=SIDE, n_resamples=50
        ),
        "grouped_rankings": ranking_report(Y, SCORES, groups=GROUPS, method="delong"),
        "wide": ranking_report(Y, {k: np.sin(k * X[:, 0]) for k in range(1, 20)}),
        "test_set": fitted(fn_cost=amount).report(
            X[::2], Y[::2], baseline=0, by=SIDE[::2], prevalence=0.2
        ),
        "held_out": fitted(objective="youden", method="empirical").report(by=SIDE),
        "column": fitted(ScoreColumn(0), fn_cost=amount).report(baseline=1),
        "queue": fitted(cost_matrix=QUEUE).report(baseline="pass"),
        "held_out_classes": fitted(y=CODES, cost_matrix=1 - np.eye(3)).report(),
        "repeated": fitted(fn_cost=2, cv=repeated).report(by=SIDE),
        "ordered": fitted(fn_cost=2, cv=TimeSeriesSplit(3)).report(),
        "out_of_bag": fitted(Bag(), fn_cost=2, cv="oob").report(),
        "reversed": ranking_report(
            Y, {"a": X[:, 0], "b": -X[:, 0]}, greater_is_positive={"a": False}
        ),
        "classifiers": cv_report(
            {m: fitted(fn_cost=2, method=m) for m in ("empirical", "calibrated")},
            metric=["average_precision", "h_measure"],
        ),
        "expected": fitted(fn_cost=amount).report(X[::2], baseline=0, by=SIDE[::2]),
        "partly_expected": fitted(cost_matrix=QUEUE).report(
            X, np.where(GROUPS % 2, Y, np.nan), missing="expected", by=SIDE
        ),
        "grey_zone": SelectiveClassifier(Nearest(), min_npv=0.9, max_fpr=0.1)
        .fit(X, Y)
        .report(by=SIDE),
        "risks": risk_report(
            Y,
            {name: 1 / (1 + np.exp(1 - own)) for name, own in SCORES.items()},
            thresholds=[0.2, 0.4],
            grades={"A": 0.3, "B": 1},
            by=SIDE,
        ),
        "aggregators": cv_report(
            {"a": ROCAggregator(Nearest(), cv=3).fit(X, Y)}, by=SIDE
        ),
    }


def figures(report):
    """Return what a reader could have published from a report."""
    found = {"models": report.models, "segments": report.segments}
    found |= {"measures": report.measures, "table": report.to_dict()}
    if "cost" in report.measures:
        found["confusion"] = [report.confusion(model) for model in report.models]
    if "Uncorrected" in str(report) and "cost" in report.measures:
        found["apparent"] = report.apparent("cost")
    return found
