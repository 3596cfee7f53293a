"""An alert is a sentence, which also says what it is about."""

import pickle
import re
from pathlib import Path
from typing import get_args

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import (
    ScoreColumn,
    SelectiveClassifier,
    cv_report,
    ranking_report,
    risk_report,
)
from skroc._results.results import AlertKind
from skroc._stats.design import Segments
from skroc._stats.recalibration import fit_bend
from tests.helpers import Probabilities, binormal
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


def test_a_limit_and_a_shift_are_sought_in_periods_but_not_in_other_segments():
    model = Classifier(ScoreColumn(0), max_positive_rate=0.2).fit(X, Y)
    shifted = X + np.where(SIDE == "south", 1.2, -0.2)[:, None]
    months = np.where(SIDE == "south", "2026-02", "2026-01")
    assert about(model.report(shifted, by=months)) == [
        ("broken_limit", "positive_rate", "2026-02"),
        ("score_shift", "score_shift", "2026-02"),
        ("action_shift", "positive_rate", "2026-02"),
    ]
    assert model.report(shifted, by=SIDE).alerts == []


def test_risks_that_are_off_on_all_rows_stay_so_beside_segments_and_models():
    risks = np.tile([0.2, 0.5], 280)
    events = np.zeros(560, dtype=bool)
    events[:134:2] = events[1:314:2] = True  # 224 for 196, which is just significant
    (alone,) = risk_report(events, {"a": risks}).alerts
    others = {k: np.full(560, 0.4) for k in range(9)}
    for options in {"by": np.arange(560) // 2 % 40}, {"grades": {"A": 0.3, "B": 1}}:
        assert alone in risk_report(events, others | {"a": risks}, **options).alerts


@pytest.mark.parametrize("seed", range(12))
def test_the_alerts_on_all_new_rows_are_the_same_with_any_periods(seed):
    model = Classifier(ScoreColumn(0), fn_cost=2, max_fpr=0.2).fit(X, Y)
    y, scores = binormal(100 + seed, 600)
    new = scores[:, None] + 0.15 + seed / 30  # where one alert after another sets in
    days = pd.date_range("2026-01-01", periods=60).repeat(10)
    plain = model.report(new, y, metric="auc").alerts
    split = model.report(new, y, metric="auc", by=days, baseline=0).alerts
    assert [alert for alert in split if "on all rows" in alert] == plain


def test_a_classifier_keeps_its_alert_beside_another():
    risks = expit(3 * X)
    models = {k: Classifier(Probabilities(), fn_cost=2).fit(risks, Y) for k in "ab"}
    (alone,) = cv_report({"a": models["a"]}, metric="auc").alerts
    assert alone in cv_report(models, metric="auc").alerts
    models["b"] = Classifier(ScoreColumn(0), fn_cost=2).fit(risks, Y)
    assert cv_report(models, metric="auc").alerts == [alone]


def bent(seed, curvature, n=4000):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1, 1, n)
    true = log_odds + curvature * ((log_odds + 1) ** 2 - 1)
    return rng.random(n) < expit(true), expit(log_odds)


@pytest.mark.parametrize(("curvature", "ends"), [(0.25, "low"), (-0.25, "high")])
def test_risks_that_are_bent_though_right_in_level_and_slope(curvature, ends):
    y, risks = bent(0, curvature)
    line = LogisticRegression(C=1e9).fit(logit(risks)[:, None], y)
    (alert,) = risk_report(y, line.predict_proba(logit(risks)[:, None])[:, 1]).alerts
    assert "non-linear" in alert
    assert f"too {ends} at the ends" in alert


def test_the_bend_has_raos_score_test():
    y, risks = bent(1, 0.1, 500)
    x = logit(risks)
    line = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky")
    p = line.fit(x[:, None], y).predict_proba(x[:, None])[:, 1]
    design = np.c_[x**0, x, x**2]
    score = design.T @ (y - p)
    rao = score @ np.linalg.solve((design.T * p * (1 - p)) @ design, score)
    bend, leverages = fit_bend(y, x, p, np.ones(500), Segments.single(500))
    assert bend[0] ** 2 / np.sum(leverages**2 * p * (1 - p)) == pytest.approx(rao, 1e-5)


def test_right_risks_seldom_bring_any_alert():
    options = {"by": np.arange(400) % 4, "grades": {"A": 0.2, "B": 0.4, "C": 1}}
    fired = [bool(risk_report(*bent(k, 0, 400), **options).alerts) for k in range(150)]
    assert sum(fired) <= binom.ppf(0.95, 150, 0.07)


@pytest.mark.parametrize("metric", ["auc", "h_measure"])
def test_a_reversed_marker_brings_an_alert_and_is_not_ranked(metric):
    markers = {"low": -SCORES, "weak": SCORES + np.sin(range(2000)), "none": 0 * Y}
    report = ranking_report(Y, markers, metric=metric, n_resamples=20)
    (alert,) = report.alerts
    assert (alert.kind, "'low'" in alert) == ("reversed_score", True)
    assert re.findall(r"(\w+) - (\w+)", str(report)) == [("weak", "none")]


def test_a_wave_in_a_rare_class_moves_no_decile_but_is_noticed():
    rng = np.random.default_rng(0)
    before, after = rng.random(60_000) < 0.003, rng.random(30_000) < 0.06
    model = Classifier(ScoreColumn(0), fn_cost=20)
    model.fit(rng.normal(3 * before)[:, None], before)
    (alert,) = model.report(wave := rng.normal(3 * after)[:, None]).alerts
    assert (alert.kind, alert.measure) == ("action_shift", "positive_rate")
    assert f"Share flagged: {model.predict(wave).mean():.3f} on all rows" in alert
    assert "expected figures are in doubt" in alert


@pytest.mark.parametrize("n_flagged", [*range(38, 56, 3), *range(176, 200, 4)])
def test_a_share_must_be_surely_beyond_the_factor(n_flagged):
    model = Classifier(ScoreColumn(0), threshold=np.sort(SCORES)[-200]).fit(X, Y)
    new = np.where(np.arange(1000) < n_flagged, 9.0, -9.0)[:, None]
    n = n_flagged + 200
    above = binom.sf(n_flagged - 1, n, 1.5 * 1000 / (1.5 * 1000 + 2000))
    below = binom.cdf(n_flagged, n, 1000 / (1000 + 1.5 * 2000))
    kinds = [alert.kind for alert in model.report(new).alerts]
    assert ("action_shift" in kinds) == (min(above, below) < 0.0125)


def test_outcomes_of_one_class_alone_are_refused_unless_they_are_few():
    model = Classifier(ScoreColumn(0), fn_cost=3).fit(X, Y)
    y, scores = binormal(1, 2000)
    for label in 0, 1:
        with pytest.raises(
            ValueError, match=f"known outcomes are of the class {label}"
        ):
            model.report(
                scores[:, None], np.where(y == label, y, np.nan), missing="expected"
            )
    few = [0, 0, *[None] * 1998]
    assert (
        model.report(scores[:, None], few, missing="expected").interval("cost")[0] > 0
    )


def test_the_rows_of_fit_and_outcomes_that_have_changed():
    model = Classifier(ScoreColumn(0)).fit(X, Y)
    assert about(model.report(X, Y, metric="auc")) == [("training_rows", None, None)]
    assert model.retune(threshold=0).report(X, Y, metric="auc").alerts == []
    alert, *_ = model.report(X, Y[::-1], metric="auc").alerts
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
    listed = re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)
    assert set(listed) - {"kind"} == set(get_args(AlertKind))
