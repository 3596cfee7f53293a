"""The jobs that users wait for, for `speed.py`: `fit` and `cross_validate`."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, make_scorer
from sklearn.model_selection import (
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier

import skroc

FN_COST = 5
FOREST = RandomForestClassifier(random_state=0)
# The model, its rows, our options, and how many rounds to time.
FITS = {
    'a forest, `cv="oob"`': (FOREST, 2000, {"cv": "oob"}, 3),
    "15 neighbours": (KNeighborsClassifier(15), 10_000, {}, 5),
    "logistic": (LogisticRegression(), 1000, {}, 40),
    "logistic, large": (LogisticRegression(), 100_000, {}, 7),
    "boosting": (HistGradientBoostingClassifier(random_state=0), 10_000, {}, 3),
    "a forest, `n_jobs=2`": (FOREST, 2000, {"n_jobs": 2}, 3),
}


def data(n_rows):
    return make_classification(n_rows, weights=[0.8], random_state=0)


def quick_cost(y, flagged):
    return np.count_nonzero(flagged > y) + FN_COST * np.count_nonzero(flagged < y)


def usual_cost(y, flagged):
    return np.sum(confusion_matrix(y, flagged) * [[0, 1], [FN_COST, 0]])


def bare_fits(model, X, y, cv=None, n_jobs=None):
    """What no tool can do without: the fits, and a score for each row."""
    if cv == "oob":
        return clone(model).set_params(oob_score=True).fit(X, y)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    cross_val_predict(model, X, y, cv=folds, method="predict_proba", n_jobs=n_jobs)
    return clone(model).fit(X, y)


def fit_jobs(model, n_rows, options):
    from empulse.models import CSThresholdClassifier

    def tuner(cost):
        scoring = make_scorer(cost, greater_is_better=False)
        n_jobs = options.get("n_jobs")
        return TunedThresholdClassifierCV(model, scoring=scoring, n_jobs=n_jobs)

    tools = {
        "skroc": skroc.CostSensitiveThresholdClassifier(
            model, fn_cost=FN_COST, **options
        ),
        "scikit-learn": tuner(quick_cost),
        "with `confusion_matrix`": tuner(usual_cost),
        "empulse": CSThresholdClassifier(
            model, fp_cost=1, fn_cost=FN_COST, random_state=0
        ),
    }
    X, y = data(n_rows)
    jobs = {name: partial(tool.fit, X, y) for name, tool in tools.items()}
    return jobs | {"bare fits": partial(bare_fits, model, X, y, **options)}


def scoring_jobs():
    model, rows = KNeighborsClassifier(15), data(10_000)
    theirs = ["roc_auc", "average_precision", "neg_brier_score"]
    return {
        "skroc": partial(
            cross_validate, model, *rows, scoring=skroc.make_roc_scorers()
        ),
        "scikit-learn": partial(cross_validate, model, *rows, scoring=theirs),
        "bare fits": partial(cross_val_predict, model, *rows, method="predict_proba"),
    }
