"""What the other tools decide on the regret panel. Each keeps its defaults."""

import warnings

import numpy as np
from empulse.models import CSThresholdClassifier
from remembered import DISK, Remembered, load
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

FACTORS = {
    "1/300": 1 / 300,
    "1/30": 1 / 30,
    "1/3": 1 / 3,
    "1": 1,
    "3": 3,
    "30": 30,
    "300": 300,
}
# The same values as scikit-learn's own functions give, without their checks.
OBJECTIVES = {
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "mcc": lambda tp, fp, fn, tn: (
        (tp * tn - fp * fn)
        / np.sqrt(np.maximum((tp + fp) * (fn + tn), 1) * (tp + fn) * (fp + tn))
    ),
}


def split(task, n_train, seed):
    """Return row numbers and labels, to train on and to test on."""
    y = load(task)[1]
    rows = np.arange(len(y))[:, None]
    return train_test_split(rows, y, train_size=n_train, stratify=y, random_state=seed)


def fn_cost_of(y, factor):
    return factor * (1 - y.mean()) / y.mean()


def mean_cost(y, flagged, fn_cost):
    return np.mean(np.where(y == 1, fn_cost * (flagged == 0), flagged == 1))


def objective_of(y, flagged, name):
    tn, fp, fn, tp = np.bincount(2 * y + flagged, minlength=4).astype(float)
    return OBJECTIVES[name](tp, fp, fn, tn)


@DISK.cache
def results_of_peers(task, name, n_train, seed):
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = split(task, n_train, seed)
    model, found = Remembered(task, name, seed), {}
    for label, factor in FACTORS.items():
        fn_cost = fn_cost_of(y, factor)
        scorer = make_scorer(mean_cost, greater_is_better=False, fn_cost=fn_cost)
        tools = {
            "scikit-learn": TunedThresholdClassifierCV(model, scoring=scorer),
            # It shuffles its calibration folds, so it needs a seed to repeat.
            "empulse": CSThresholdClassifier(
                model, fp_cost=1, fn_cost=fn_cost, random_state=seed
            ),
        }
        for tool, tuner in tools.items():
            found[tool, label] = mean_cost(
                y_test, tuner.fit(X, y).predict(X_test), fn_cost
            )
    for objective in OBJECTIVES:
        tuner = TunedThresholdClassifierCV(
            model, scoring=make_scorer(objective_of, name=objective)
        )
        found["scikit-learn", objective] = objective_of(
            y_test, tuner.fit(X, y).predict(X_test), objective
        )
    for method in ("sigmoid", "isotonic"):
        calibrated = CalibratedClassifierCV(model, method=method, ensemble=False).fit(
            X, y
        )
        found[method, "brier"] = np.mean(
            (calibrated.predict_proba(X_test)[:, 1] - y_test) ** 2
        )
    return found
