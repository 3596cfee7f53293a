"""What earlier releases stored for the calls that release 2.0 has changed.

Each file maps a name to an object, and to what that release got from it. The
thresholds of a column whose low values are positive were then negated.
"""

import pickle

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.base import clone

from tests.helpers import exactly
from tests.promises import records
from tests.promises.models import Nearest
from tests.promises.records import STORED, X, Y


def load(path):
    if path.suffix == ".joblib":
        return joblib.load(path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


FILES = {path.name: load(path) for path in sorted(STORED.glob("upgraded/*"))}


def each(*names):
    """Run a test on the stored objects of some names, or else on the classifiers."""
    found = {
        f"{file}-{name}": (name, *record)
        for file, stored in FILES.items()
        for name, record in stored.items()
        if (name in names if names else "decisions" in record[1])
    }
    assert found
    return pytest.mark.parametrize(
        ("name", "thing", "facts"), found.values(), ids=found
    )


each_classifier = each()


def labels_of(name):
    return np.where(Y == "fraud", 1, 2) if "number" in name else Y


@each_classifier
def test_a_classifier_decides_and_scores_as_it_did(name, thing, facts):
    for model in (thing, pickle.loads(pickle.dumps(thing))):
        assert model.predict(X).tolist() == facts["decisions"]
        assert model.score(X, labels_of(name)) == exactly(facts["score"])
        if facts["threshold"] is not None:
            sign = -1 if name.startswith("low") else 1
            assert model.threshold_ == sign * facts["threshold"]
            assert model.rule_.thresholds == (model.threshold_,)


@each_classifier
def test_its_parameters_give_the_same_decisions_again(name, thing, facts):
    if name == "by_hand_amounts":
        with pytest.raises(ValueError, match="threshold and a fn_cost per row"):
            clone(thing).fit(X, Y)
    # Two were fitted with other arguments, and release 1.0.0 smoothed in another way.
    elif name not in ("grouped", "sampled") and (thing._held_out_ or "hand" in name):
        refitted = clone(thing).fit(X, labels_of(name))
        assert refitted.predict(X).tolist() == facts["decisions"]


@each_classifier
def test_it_still_reports_and_keeps_the_class_that_it_took(name, thing, facts):
    y = labels_of(name)
    if name.startswith(("guessed", "low")):
        assert thing.pos_label == max(y.tolist())
    confusion = thing.report(X, y, metric="auc", weight_type="counts").confusion()
    for action in set(facts["decisions"]):
        n_given = sum(row[action] for row in confusion.values())
        assert n_given == facts["decisions"].count(action)
    if thing._held_out_ is not None:
        assert thing.report(metric="auc").interval("auc").estimate > 0.5


@pytest.mark.parametrize("file", FILES)
def test_an_assigned_threshold_becomes_the_parameter(file):
    model, _ = FILES[file]["by_hand"]
    assert (model.threshold, model.min_tpr) == (0.55, None)
    assert model.operating_point_ == model.curve_.at(0.55)
    assert model.retune(threshold=None, min_tpr=0.9).operating_point_.tpr >= 0.9


@pytest.mark.parametrize("file", FILES)
def test_a_new_guarantee_allows_for_the_groups(file):
    model, _ = FILES[file]["grouped"]
    if file.startswith("format1"):
        with pytest.raises(ValueError, match="sizes of the groups"):
            model.retune(min_tpr=0.4)
    else:
        # The stored folds, since scikit-learn 1.7 deals groups in another way.
        tested = [fold.rows for fold in model._held_out_.folds()]
        cv = [(np.setdiff1d(range(60), rows), rows) for rows in tested]
        fresh = clone(model).set_params(cv=cv).fit(X, Y, groups=np.arange(60) // 2)
        assert model.retune().threshold_ == exactly(fresh.threshold_)


@pytest.mark.parametrize("file", ["format2.joblib", "format3.joblib"])
def test_and_is_refused_under_sampling_weights(file):
    model, _ = FILES[file]["sampled"]
    with pytest.raises(ValueError, match="confidence_level and sampling weights"):
        model.retune(min_tpr=0.4)
    assert model.retune(confidence_level=None).operating_point_.tpr >= 0.5


@each("guessed_curve", "guessed_aggregator")
def test_a_curve_keeps_the_class_that_it_took(name, thing, facts):
    assert thing.pos_label == "good"
    if name == "guessed_curve":
        assert thing.tpr.tolist() == facts["tpr"]
        return
    assert thing.tpr_.tolist() == facts["tpr"]
    assert clone(thing).fit(X, Y).tpr_ == exactly(facts["tpr"])  # on the same folds
    auks = [curve.auk() for curve in thing.curves_]
    assert thing.confidence_interval("auk").estimate == exactly(np.mean(auks))


@each("low_point", "low_aggregator", "low_report")
def test_a_low_column_is_in_its_own_units(name, thing, facts):
    if name == "low_aggregator":
        assert (-thing.thresholds_).tolist() == facts["thresholds"]
        assert set(thing.curves_[0].thresholds[1:]) <= set(X[:, 0])
    elif name == "low_report":
        assert thing.interval("threshold").estimate == -facts["threshold"]
        assert f"{-facts['threshold']:.4g}" in thing.to_html()
    else:
        # On its own, a point of format 2 does not show where it came from.
        sign = 1 if thing.greater_is_positive else -1
        assert (sign * thing.threshold, thing.tp) == (facts["threshold"], facts["tp"])


@pytest.mark.parametrize("file", ["format3.joblib", "format3.skops"])
def test_so_are_its_curve_and_its_point(file):
    (curve, facts), (point, _) = FILES[file]["low_curve"], FILES[file]["low_point"]
    assert point.threshold == -facts["threshold"]
    assert curve.at(point.threshold) == point


@each("gain_scorer")
def test_a_scorer_keeps_the_costs_that_it_added_to_a_gain(name, thing, facts):
    assert thing(Nearest().fit(X, Y), X, Y) == exactly(facts["score"])


@each("band", "comparison", "cost_range", "joint_test")
def test_a_result_has_the_fields_that_it_had(name, thing, facts):
    for field, value in facts.items():
        assert np.array_equal(getattr(thing, field), value)


@pytest.mark.parametrize("number", range(3, records.FORMAT + 1))
def test_what_skops_stored_gives_the_results_it_gave(number):
    stored = load(STORED / f"format{number}.skops")
    pickles = STORED.glob(f"format{number}_*.joblib")
    assert {f"format{number}_{name}" for name in stored} == {p.stem for p in pickles}
    for thing, results in stored.values():
        assert records.results(thing) == exactly(results)
