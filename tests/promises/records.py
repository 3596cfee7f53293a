"""Record what a release promises: `python -m tests.promises.records`.

It adds the pickles of a new format and the names of new features. It never rewrites
a pickle that exists.
"""

import inspect
import json
from pathlib import Path

import joblib
import numpy as np

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve
from tests.promises.models import Nearest, amount

FORMAT = 2
STORED = Path(__file__).with_name("stored")
API = Path(__file__).with_name("public_api.json")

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
    }


def results(thing):
    """Use an object as its owner would, and return what it gave as numbers."""
    if callable(thing):
        return [thing(Nearest().fit(X, Y), X, Y)]
    if isinstance(thing, ROCCurve):
        best = thing.best(fn_cost=2)
        return [*thing.summary().values(), *thing.auc_bounds, best.threshold, best.cost]
    if isinstance(thing, ROCAggregator):
        interval = thing.confidence_interval(method="influence")
        return [thing.auc_, *thing.fold_aucs_, thing.tpr_std_.max(), *interval]
    y = CODES if len(thing.classes_) == 3 else Y
    decisions = np.searchsorted(thing.classes_, thing.predict(X))
    numbers = [*decisions.tolist(), thing.score(X, y)]
    if thing.operating_point_ is not None:
        retuned = thing.retune(fn_cost=9, method="empirical")
        numbers += [thing.threshold_, thing.operating_point_.cost, retuned.threshold_]
    return numbers


def parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def public_api():
    """Map each public name to its parameters, or to None if it is an attribute."""
    api = {}
    for name in skroc.__all__:
        thing = getattr(skroc, name)
        api[name] = [] if thing is ROCCurve else parameters(thing)
        for base in getattr(thing, "__mro__", ()):
            if not base.__module__.startswith("skroc"):
                continue
            for member in (*vars(base), *getattr(base, "__dataclass_fields__", ())):
                # scikit-learn writes the set_..._request methods.
                if not member.startswith(("_", "set_")):
                    value = getattr(thing, member, None)
                    api[f"{name}.{member}"] = (
                        parameters(value) if callable(value) else None
                    )
    for thing in make_objects().values():
        fitted = [n for n in vars(thing) if n.endswith("_") and not n.startswith("_")]
        api |= {f"{type(thing).__name__}.{name}": None for name in fitted}
    return api


if __name__ == "__main__":
    lines = [
        f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(public_api().items())
    ]
    API.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for name, thing in make_objects().items():
        if not (path := STORED / f"format{FORMAT}_{name}.joblib").exists():
            joblib.dump((thing, [float(value) for value in results(thing)]), path)
