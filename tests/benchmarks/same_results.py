"""Show that a change moves no result, on a wide seeded set of calls.

    python tests/benchmarks/same_results.py FILE

The first run writes FILE, which holds fitted objects too. A later one, on other code,
compares its own results with those, and with what the stored objects now give.
"""

import pickle
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import skroc

METRICS = [
    {},
    {"max_fpr": 0.3},
    {"metric": "auk"},
    {"metric": "auk", "normalize": True},
    {"metric": "h_measure", "severity_ratio": 2},
]
POLICIES = [
    {},
    {"fn_cost": 300},
    {"fn_cost": 4, "tp_cost": 1, "prevalence": 0.1, "method": "calibrated"},
    {"fn_cost": 3, "method": "empirical", "pos_label": 0},
    {"fn_cost": 3, "method": "bayes", "prevalence": 0.2},
    {"min_tpr": 0.7, "max_fpr": 0.9, "confidence_level": 0.8},
    {"fn_cost": "amount", "prevalence": 0.2},
    {"fn_cost": "amount", "method": "bayes", "pos_label": 0},
    {"cost_matrix": [[1, 2], [5, 0]], "cv": 0.3, "refit": False},
    {"fn_cost": 2, "store_curve": False},
]
COUNTED = {"weight_type": "counts"}
MATRIX = [[0.1, 1, 2], [3, 0.2, 1], [6, 3, 0]]
REPEATED = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)


def draw(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, 240)
    X = pd.DataFrame(rng.normal(y[:, None] / 2, size=(240, 3)), columns=list("abc"))
    extras = [{}, {"sample_weight": rng.integers(4, size=240)}]
    extras.append({"groups": rng.integers(80, size=240)})
    return X.assign(amount=rng.integers(1, 9, 240)), y, extras[seed % 3]


def attempt(call, *args, **options):
    try:
        return call(*args, **options)
    except (ValueError, AttributeError):
        return None


def fit_all():
    models = LogisticRegression(C=0.01), KNeighborsClassifier(10), LinearSVC()
    several = [{"cost_matrix": MATRIX, "method": m} for m in ("auto", "bayes")]
    for seed, model in product(range(6), models):
        for n_classes, policies in [(2, POLICIES), (3, several)]:
            X, y, extra = draw(seed, n_classes)
            kinds = [
                skroc.CostSensitiveThresholdClassifier(model, **p) for p in policies
            ]
            kinds.append(skroc.ROCAggregator(model, cv=REPEATED))
            for kind in kinds:
                if fitted := attempt(kind.fit, X, y, **extra):
                    yield seed, n_classes, fitted


def use(seed, n_classes, fitted):
    X, y, _ = draw(seed + 100, n_classes)
    repr(clone(fitted))
    if isinstance(fitted, skroc.ROCAggregator):
        band = attempt(fitted.band, **COUNTED)
        yield from (fitted.tpr_, fitted.fold_aucs_, band and band.low)
        yield from (
            fitted.confidence_interval(**options, **COUNTED) for options in METRICS
        )
        return
    yield from (fitted.predict(X), fitted.score(X, y), fitted.threshold_)
    point = attempt(fitted.evaluate, X, y, prevalence=fitted.prevalence)
    yield point and (point.tpr, point.precision, point.cost)
    changes = {"cost_matrix": np.transpose(MATRIX)} if n_classes > 2 else {"fp_cost": 2}
    if tuned := attempt(fitted.retune, method="auto", **changes):
        yield tuned.predict(X)


def functions():
    for seed, options in product(range(12), METRICS):
        X, y, extra = draw(seed)
        extra |= COUNTED
        a, b = X["a"].round(seed % 4), X["b"]
        for method in ("auto", "bootstrap"):
            rest = {"n_resamples": 50, "random_state": 0, "method": method, **extra}
            yield skroc.confidence_interval(y, a, **options, **rest)
            yield skroc.compare(y, a, b, **options, **rest)
        yield skroc.band(y, a, **extra).high
        yield list(skroc.ROCCurve.from_predictions(y, a).summary().values())
        yield skroc.savings_score(y, a > 0, fn_cost=X["amount"], prevalence=0.2)


def count_changes(old, new):
    old, new = ([np.array(value, dtype=float) for value in side] for side in (old, new))
    pairs = zip(old, new, strict=True)
    changed = sum(not np.allclose(a, b, 1e-9, 1e-12, equal_nan=True) for a, b in pairs)
    return f"{changed} of {len(old):,} results changed"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    path, fitted = Path(sys.argv[1]), list(fit_all())
    used, plain = [value for fit in fitted for value in use(*fit)], list(functions())
    if path.exists():
        stored, old_used, old_plain = pickle.loads(path.read_bytes())
        print("functions:", count_changes(old_plain, plain))
        print("fresh fits:", count_changes(old_used, used))
        reused = [value for fit in stored for value in use(*fit)]
        print("stored fits:", count_changes(old_used, reused))
    else:
        path.write_bytes(pickle.dumps((fitted, used, plain)))
