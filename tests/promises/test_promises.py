"""Stored models keep deciding as they did."""

import json
import pickle
import pickletools
import re
from unittest.mock import patch

import joblib
import pytest
from sklearn.base import clone

import skroc
from skroc._persistence.records import PICKLE_FORMAT
from skroc._roc.confusion_measures import MEASURES
from tests.helpers import exactly
from tests.promises import records, reports

PICKLES = sorted(records.STORED.glob("*.joblib"))
REPORTS = sorted(records.STORED.glob("reports/*.joblib"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_stored_object_gives_the_results_it_gave(path):
    thing, results = joblib.load(path)
    assert records.results(thing) == exactly(results)


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_stored_object_prints_clones_and_can_be_stored_again(path):
    thing, results = joblib.load(path)
    assert records.results(pickle.loads(pickle.dumps(thing))) == exactly(results)
    assert repr(thing)
    if hasattr(thing, "fit"):
        assert repr(clone(thing)) == repr(thing)
        assert thing.get_params()["groups"] is None


def test_what_release_one_stored_gains_what_it_can_and_says_what_it_lacks():
    def load(name):
        return joblib.load(records.STORED / f"format1_{name}.joblib")[0]

    model, X = load("smoothed"), records.X
    rule = skroc.Rule.from_json(model.rule_.to_json())
    assert (
        rule.decide(model.predict_proba(X)[:, 0]).tolist() == model.predict(X).tolist()
    )
    assert model.report(X, records.Y).interval("cost").estimate == exactly(
        -model.score(X, records.Y)
    )
    assert model.retune(objective="f1", fn_cost=None).threshold_ is not None
    assert load("small").expected_costs(X).shape == (60, 2)
    assert load("point").prevalence == exactly(0.1)
    for call in (model.report, lambda: load("row_costs").retune(max_positive_rate=0.1)):
        with pytest.raises(ValueError, match="stored without"):
            call()


@pytest.mark.parametrize("name", records.make_rules())
def test_a_stored_rule_decides_as_it_did(name):
    paths = sorted(records.STORED.glob(f"rule*_{name}.json"))
    assert records.STORED / f"rule{records.RULE_VERSION}_{name}.json" in paths
    for record in (json.loads(path.read_text()) for path in paths):
        rule, losses = skroc.Rule.from_json(record["rule"]), records.amount(records.X)
        assert (
            rule.decide(record["scores"], {"loss": losses}).tolist()
            == record["decided"]
        )


def test_every_kind_is_stored_and_holds_no_private_class():
    for name, thing in records.make_objects().items():
        assert records.STORED / f"format{records.FORMAT}_{name}.joblib" in PICKLES
        operations = pickletools.genops(pickle.dumps(thing, protocol=2))
        ours = {
            target
            for operation, target, _ in operations
            if operation.name == "GLOBAL" and target.startswith("skroc")
        }
        assert ours <= {f"skroc {name}" for name in skroc.__all__}


def test_a_newer_format_is_refused():
    objects = records.make_objects()
    keys = dict.fromkeys(["curve", "rule", "test_report"], "format") | dict.fromkeys(
        ["smoothed", "unfitted", "h_scorer"], "_format_"
    )
    for thing, key in ((objects[name], key) for name, key in keys.items()):
        with pytest.raises(ValueError, match="newer skroc"):
            thing.__setstate__(thing.__getstate__() | {key: PICKLE_FORMAT + 1})


def test_a_stored_report_gains_no_measure_that_came_later(monkeypatch):
    monkeypatch.setitem(MEASURES, "later", MEASURES["f1"])
    report, stored = joblib.load(records.STORED / "reports/format2_plain.joblib")
    assert report.measures == stored["measures"]


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)
def test_a_stored_report_opens_with_its_figures(path):
    report, stored = joblib.load(path)
    n_rows = int(re.search(r"(\d+) rows", str(report))[1])  # which a pilot needs
    with patch("skroc._render.html.page_pictures", return_value={}):
        assert "Key figures" in report.to_html()
    for opened in (report, pickle.loads(pickle.dumps(report))):
        found = reports.figures(opened)
        assert set(found) == set(stored)
        for name in set(stored) - {"table", "apparent"}:
            assert found[name] == stored[name]
        assert found.get("apparent", 0) == exactly(stored.get("apparent", 0))
        table, expected = found["table"], stored["table"]
        for column in ("model", "segment", "measure"):
            assert table[column] == expected[column]
        # Release 1.1.0 stored no limits, and so gets today's.
        has_limits = not path.stem.startswith("format2")
        for column in ("estimate", "low", "high") if has_limits else ("estimate",):
            assert table[column] == exactly(expected[column])
        assert opened._results.table.n_rows == pytest.approx(n_rows, rel=0.01)
        if len(opened.models) > 1:
            first, second = (
                opened.interval(opened.measures[0], m) for m in opened.models[:2]
            )
            test = opened.compare(opened.measures[0], models=opened.models[:2])
            assert test.difference == exactly(first.estimate - second.estimate)
