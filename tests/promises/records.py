"""Record what a release promises: `python -m tests.promises.records`.

It adds a new format's pickles, skops file and rules, and never rewrites a stored file.
"""

import json
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from sklearn.base import clone

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve
from skroc._persistence.records import PICKLE_FORMAT
from tests.promises import reports
from tests.promises.models import Bag, Nearest, amount

FORMAT, RULE_VERSION = 4, 1  # those of the last release
STORED = Path(__file__).with_name("stored")

CODES = np.arange(60) % 3
X = np.c_[np.sin(np.arange(60) ** 2) + CODES / 2, np.cos(np.arange(60) * 7.0)]
Y = np.where(CODES == 2, "fraud", "good")


def make_objects():
    fraud = {"pos_label": "fraud"}
    methods = ("empirical", "smoothed", "calibrated", "bayes")
    scores = Nearest().fit(X, Y).predict_proba(X)[:, 0]
    matrix = [[0, 1, 2], [3, 0, 1], [6, 3, 0]]
    return {
        **{
            method: Classifier(Nearest(), fn_cost=2, method=method, **fraud).fit(X, Y)
            for method in methods
        },
        "row_costs": Classifier(Nearest(), fn_cost=amount, **fraud).fit(X, Y),
        "cost_matrix": Classifier(Nearest(), cost_matrix=matrix).fit(X, CODES),
        "aggregator": ROCAggregator(Nearest(), cv=3, **fraud).fit(X, Y),
        "aggregator_per_class": ROCAggregator(Nearest(), cv=2).fit(X, CODES),
        # A fitted search holds its scorers.
        "h_scorer": skroc.make_h_measure_scorer(severity_ratio=2, **fraud),
        "cost_scorer": skroc.make_cost_scorer(fn_cost=amount, **fraud),
        "curve": ROCCurve.from_predictions(Y, scores, **fraud),
        "coarse_curve": ROCCurve.from_chunks([(Y, scores)], max_points=9, **fraud),
        "unfitted": Classifier(Nearest(), fn_cost=2, method="empirical", **fraud),
        "unfitted_aggregator": ROCAggregator(Nearest(), cv=3, **fraud),
        "small": Classifier(Nearest(), fn_cost=amount, store_curve=False, **fraud).fit(
            X, Y
        ),
        "point": ROCCurve.from_predictions(Y, scores, **fraud).at(0.5, prevalence=0.1),
        "interval": skroc.confidence_interval(Y, scores, **fraud),
    } | make_newer_objects(scores, fraud)


def make_newer_objects(scores, fraud):
    low = skroc.ScoreColumn(0, greater_is_positive=False)
    queue = Classifier(
        Nearest(), cost_matrix=actions(amount), max_action_rate={"review": 0.1}, **fraud
    ).fit(X, Y)
    return {
        "ensemble": Classifier(Nearest(), refit="ensemble", **fraud).fit(X, Y),
        "column": Classifier(low, pos_label="good").fit(X, Y),
        "queue": queue,
        "rule": queue.rule_,
        "grey_zone": grey_zone(Nearest()).fit(X, Y),
        "confident": skroc.SelectiveClassifier(Nearest(), min_accuracy=0.6).fit(
            X, CODES
        ),
        "repriced": queue.retune(X=np.r_[X, X + 0.5]),
        "held_out_report": queue.report(baseline="approve", by=CODES == 0),
        "test_report": Classifier(Nearest(), **fraud).fit(X, Y).report(X, Y),
        "ranking_report": skroc.ranking_report(Y, {"a": scores, "b": X[:, 1]}, **fraud),
        "rate_scorer": skroc.make_rate_scorer(at_fpr=0.2, **fraud),
        "given_threshold": Classifier(Nearest(), threshold=0.4, **fraud).fit(X, Y),
        "out_of_bag": Classifier(Bag(), cv="oob", fn_cost=2, **fraud).fit(X, Y),
        "scorer_dict": skroc.make_roc_scorers(**fraud),
        "pooled": skroc.ranking_report(
            Y, scores, by=np.arange(60) // 20, **fraud
        ).pooled("auc"),
        "savings_scorer": skroc.make_savings_scorer(baseline="good", **fraud),
    }


def grey_zone(model):
    return skroc.SelectiveClassifier(model, min_npv=0.9, max_fpr=0.1, pos_label="fraud")


def actions(loss):
    return {
        "good": {"approve": 0, "review": 0.4, "decline": 1},
        "fraud": {"approve": loss, "review": 0.4, "decline": 0},
    }


def make_rules():
    """Return each kind of rule, with the scores to try it on."""
    frame, fraud = (
        pd.DataFrame({"x": X[:, 0], "loss": amount(X)}),
        {"pos_label": "fraud"},
    )
    policies = {
        "knots": {"fn_cost": "loss"},
        "threshold": {"min_tpr": 0.9},
        "nobody": {"fp_cost": 1e6},
        "cuts": {"cost_matrix": actions(2)},
        "budget": {
            "cost_matrix": actions("loss"),
            "max_action_rate": {"review": 0.1},
            "prevalence": 0.2,
        },
    }
    rules = {
        name: (
            Classifier(skroc.ScoreColumn("x"), **fraud, **own).fit(frame, Y).rule_,
            X[:, 0],
        )
        for name, own in policies.items()
    }
    model = Classifier(Nearest(), cost_matrix=1 - np.eye(3)).fit(X, CODES)
    confident = skroc.SelectiveClassifier(Nearest(), min_accuracy=0.6).fit(X, CODES)
    return rules | {
        "classes": (model.rule_, model.predict_proba(X)),
        "grey_zone": (grey_zone(skroc.ScoreColumn("x")).fit(frame, Y).rule_, X[:, 0]),
        "confident": (confident.rule_, model.predict_proba(X)),
    }


def results(thing):
    """Use an object as its owner would, and return what it gave as numbers."""
    if isinstance(thing, skroc.ScorerDict):
        return list(thing(Nearest().fit(X, Y), X, Y).values())
    if callable(thing):
        return [thing(Nearest().fit(X, Y), X, Y)]
    if isinstance(thing, skroc.Interval | skroc.Pooled):
        return list(thing)
    if isinstance(thing, skroc.OperatingPoint):
        return [thing.tpr, thing.specificity, thing.precision, thing.total_cost]
    if isinstance(thing, skroc.Report):
        table = thing.to_dict()
        return [*table["estimate"], *thing.interval("auc")[::3]]
    if isinstance(thing, skroc.Rule):
        return [thing.actions.index(a) for a in thing.decide(np.linspace(0, 1, 60), X)]
    if hasattr(thing, "fit") and not hasattr(thing, "classes_"):
        return results(clone(thing).fit(X, Y))[:3]
    if isinstance(thing, ROCCurve):
        best = thing.best(fn_cost=2)
        return [*thing.summary().values(), *thing.auc_bounds, best.threshold, best.cost]
    if isinstance(thing, ROCAggregator):
        interval = thing.confidence_interval(method="influence")
        return [thing.auc_, *thing.fold_aucs_, thing.tpr_std_.max(), *interval]
    y = CODES if len(thing.classes_) == 3 else Y
    labels = getattr(thing, "actions_", thing.classes_).tolist()
    numbers = [*map(labels.index, thing.predict(X)), thing.score(X, y)]
    if getattr(thing, "operating_point_", None) is not None:
        retuned = thing.retune(fn_cost=9, method="empirical")
        # Until format 4, a column whose low values are positive had negated thresholds.
        sign = 1 if thing.operating_point_.greater_is_positive else -1
        cost = thing.operating_point_.cost
        numbers += [sign * thing.threshold_, cost, sign * retuned.threshold_]
    return numbers


if __name__ == "__main__":
    assert FORMAT == PICKLE_FORMAT, "Raise FORMAT to that of this release."
    objects = {
        name: (thing, [float(value) for value in results(thing)])
        for name, thing in make_objects().items()
    }
    for name, record in objects.items():
        if not (path := STORED / f"format{FORMAT}_{name}.joblib").exists():
            joblib.dump(record, path)
    if not (path := STORED / f"format{FORMAT}.skops").exists():
        skops.io.dump(objects, path, compression=zipfile.ZIP_DEFLATED)
    for name, report in reports.make_reports().items():
        if not (path := STORED / "reports" / f"format{FORMAT}_{name}.joblib").exists():
            joblib.dump((report, reports.figures(report)), path, compress=True)
    for name, (rule, scores) in make_rules().items():
        if not (path := STORED / f"rule{RULE_VERSION}_{name}.json").exists():
            decided = rule.decide(scores, {"loss": amount(X)}).tolist()
            record = {
                "rule": rule.to_json(),
                "scores": scores.tolist(),
                "decided": decided,
            }
            path.write_text(json.dumps(record) + "\n")
