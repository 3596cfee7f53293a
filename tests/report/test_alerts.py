"""An alert is a sentence, which also says what it is about."""

import pickle
import re
from pathlib import Path
from typing import get_args

import joblib
import numpy as np

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn, SelectiveClassifier, risk_report
from skroc._results.results import AlertKind
from tests.helpers import binormal
from tests.promises.records import STORED

Y, SCORES = binormal(0, 2000)
X = SCORES[:, None]
SIDE = np.where(np.arange(2000) % 10, "north", "south")


def about(report):
    return [(alert.kind, alert.measure, alert.segment) for alert in report.alerts]


def test_risks_that_are_off_in_one_segment():
    y = np.tile([0, 0, 0, 1], 500)
    side = np.repeat(["north", "south"], 1000)
    report = risk_report(y, np.where(side == "south", 0.5, 0.25), by=side)
    assert ("miscalibration", "observed_over_expected", "south") in about(report)
    assert "north" not in [alert.segment for alert in report.alerts]
    assert about(pickle.loads(pickle.dumps(report))) == about(report)


def test_a_limit_and_a_shift_in_one_segment():
    model = Classifier(ScoreColumn(0), max_positive_rate=0.2).fit(X, Y)
    shifted = X + np.where(SIDE == "south", 1.0, -0.2)[:, None]
    assert about(model.report(shifted, by=SIDE)) == [
        ("broken_limit", "positive_rate", "south"),
        ("score_shift", "score_shift", "south"),
    ]


def test_the_rows_of_fit_and_outcomes_that_have_changed():
    model = Classifier(ScoreColumn(0)).fit(X, Y)
    assert about(model.report(X, Y, metric="auc")) == [("training_rows", None, None)]
    (alert,) = model.report(X, Y[::-1], metric="auc").alerts
    assert alert.kind == "contradicted_risks"


def test_a_floor_that_cannot_be_met(recwarn):
    model = SelectiveClassifier(ScoreColumn(0), min_npv=0.9999, confidence_level=0.95)
    assert about(model.fit(X, Y).report(metric="auc")) == [("unmet_floor", None, None)]


def test_those_of_an_older_report_are_sentences_alone():
    report, _ = joblib.load(STORED / "reports" / "format3_test_set.joblib")
    assert set(about(report)) == {(None, None, None)}


def test_the_manual_lists_every_kind():
    manual = Path(__file__).parents[2] / "docs" / "monitoring.md"
    section = manual.read_text(encoding="utf-8").split("## Alerts")[1].split("\n## ")[0]
    listed = re.findall(r"^\|[^|]+\| `(\w+)` \|", section, re.MULTILINE)
    assert set(listed) - {"kind"} == set(get_args(AlertKind))
