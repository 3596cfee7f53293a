"""Everything that can be pickled goes through skops too, and comes back whole."""

from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from tests.helpers import exactly
from tests.promises import records, reports
from tests.promises.records import CODES, X, Y

OBJECTS, RULES, REPORTS = (
    records.make_objects(),
    records.make_rules(),
    reports.make_reports(),
)
FRAME = pd.DataFrame({"x": X[:, 0], "loss": 1 + CODES, "site": np.arange(60) % 10})
BY_TRUTH = {False: {False: 0, True: 1}, True: {False: 4, True: 0}}


def through_skops(thing):
    data = skops.io.dumps(thing)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize("name", OBJECTS)
def test_each_kind_of_object(name):
    opened = through_skops(thing := OBJECTS[name])
    assert type(opened) is type(thing)
    assert repr(opened) == repr(thing)
    assert records.results(opened) == exactly(records.results(thing))


def test_the_types_to_trust_are_public():
    data = skops.io.dumps([OBJECTS, REPORTS])
    ours = {n for n in skops.io.get_untrusted_types(data=data) if n.startswith("skroc")}
    assert "skroc.Scorer" in ours
    assert ours <= {f"skroc.{name}" for name in skroc.__all__}


@pytest.mark.parametrize("name", RULES)
def test_each_kind_of_rule(name):
    rule, _ = RULES[name]
    assert through_skops(rule) == rule


@pytest.mark.parametrize("name", REPORTS)
def test_each_kind_of_report(name):
    opened = through_skops(report := REPORTS[name])
    assert (str(opened), opened.methods()) == (str(report), report.methods())
    assert opened.table(report.measures) == report.table(report.measures)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (CODES == 2, {"fn_cost": "loss", "groups": "site"}),
        (CODES == 2, {"max_action_rate": {True: 0.2}, "fn_cost": "loss"}),
        (CODES == 2, {"max_action_rate": OrderedDict({False: 0.6})}),
        (CODES == 2, {"cost_matrix": {k: pd.Series(v) for k, v in BY_TRUTH.items()}}),
        (CODES == 2, {"cost_matrix": BY_TRUTH}),
        (CODES // 2, {"cost_matrix": {0: {0: 0, 1: 1}, 1: {0: "loss", 1: 0}}}),
        (
            CODES / 1,
            {"cost_matrix": {k: {"go": k, "stop": 1} for k in (0.0, 1.0, 2.0)}},
        ),
        (Y, {"cost_matrix": pd.DataFrame(records.actions("loss")).T}),
        (Y, {"objective": "f1", "min_tpr": 0.5, "pos_label": "fraud"}),
    ],
)
def test_a_model_still_retunes_and_reports(y, options):
    model = Classifier(LogisticRegression(), cv=2, **options).fit(FRAME, y)
    opened = through_skops(model)
    assert opened.rule_ == opened.retune().rule_ == model.rule_
    assert opened.predict(FRAME).tolist() == model.predict(FRAME).tolist()
    assert str(opened.report(metric="auc")) == str(model.report(metric="auc"))


@pytest.mark.parametrize(
    "make",
    [
        lambda y, s: skroc.compare(y, s, -s),
        lambda y, s: skroc.band(y, s),
        lambda y, s: skroc.ranking_report(y, {0: s, 1: -s}).joint_test("auc"),
        lambda y, s: skroc.make_auc_scorer(max_fpr=0.2),
        lambda y, s: skroc.make_auk_scorer(),
        lambda y, s: skroc.make_cost_scorer(cost_matrix=BY_TRUTH),
        lambda y, s: Classifier(LogisticRegression(), cost_matrix=BY_TRUTH),
        lambda y, s: skroc.make_cost_scorer(
            cost_matrix={0: {0: 0, 1: 1}, 1: {0: 2, 1: 0}}
        ),
        lambda y, s: skroc.decision_report(
            y, s > 0, by=pd.date_range("2026", periods=2).repeat(30)
        ),
        lambda y, s: skroc.decision_report(
            y, s > 0, by=pd.date_range("2026", periods=2, tz="Asia/Tokyo").repeat(30)
        ),
        lambda y, s: skroc.decision_report(
            y, s > 0, by=pd.date_range("2026", periods=2).date.repeat(30)
        ),
        lambda y, s: skroc.decision_report(
            y, s > 0, by=pd.period_range("2026", periods=2, freq="M").repeat(30)
        ),
        lambda y, s: skroc.decision_report(y, s > 0, by=pd.cut(s, 2)),
    ],
)
def test_results_scorers_and_segments_of_other_types(make):
    thing = make(CODES // 2, X[:, 0])
    assert repr(through_skops(thing)) == repr(thing)
