"""Measure what a rule loses by its 16 knots, against the full calibration curve.

    python tests/benchmarks/knots.py

Each set is halved once. A miss costs a lognormal amount, whose mean is the ratio of the
classes times some factor. Both rules decide on the other half.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from reporting import print_table
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from tasks import MAIN_TASKS, OTHER_TASKS, make_models

from skroc import CostSensitiveThresholdClassifier as Classifier

QUEUE = {
    0: {"pass": 0, "review": 0.2, "stop": 1},
    1: {"pass": "loss", "review": 0.2, "stop": 0},
}
SETTINGS = {
    "even stakes": {},
    "misses 30 times as dear": {"fp_cost": 1 / 30},
    "misses 30 times as cheap": {"fp_cost": 30},
    "flags capped at 5%": {"max_positive_rate": 0.05},
    "reviews capped at 10%": {
        "fp_cost": None,
        "fn_cost": None,
        "cost_matrix": QUEUE,
        "max_action_rate": {"review": 0.1},
    },
}


def measure(task, name):
    warnings.simplefilter("ignore")
    X, y = task.load()
    loss = np.random.default_rng(0).lognormal(-0.5, 1, len(y)) * (1 / y.mean() - 1)
    X = pd.DataFrame(X).add_prefix("x").assign(loss=loss)
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    features = make_column_transformer(("drop", ["loss"]), remainder="passthrough")
    model = make_pipeline(features, make_models(0)[name])
    fitted = Classifier(model, fp_cost=1, fn_cost="loss").fit(X, y)
    rows = []
    for setting, options in SETTINGS.items():
        short = fitted.retune(**options)
        with patch("skroc._rules.choose.with_few_knots", lambda curve, *_: curve):
            full = fitted.retune(**options)
        rows.append(
            {
                "setting": setting,
                "model": name,
                "moved": 100 * np.mean(short.predict(X_test) != full.predict(X_test)),
                "cost": 100
                * (short.score(X_test, y_test) / full.score(X_test, y_test) - 1),
                "kB": len(short.rule_.to_sql("t", "p", dialect="postgres")) / 1000,
            }
        )
    return rows


def summary(results, by):
    return [
        {
            "": name,
            "decisions moved, percent": f"{rows['moved'].mean():.2f}",
            "at most": f"{rows['moved'].max():.1f}",
            "cost, percent more": f"{rows['cost'].mean():.2f}",
            "range": f"{rows['cost'].min():.1f} to {rows['cost'].max():.1f}",
            "SQL, kB at most": f"{rows['kB'].max():.1f}",
        }
        for name, rows in results.groupby(by, sort=False)
    ]


if __name__ == "__main__":
    batches = Parallel(-1, backend="multiprocessing")(
        delayed(measure)(task, name)
        for task in MAIN_TASKS + OTHER_TASKS
        for name in make_models(0)
    )
    results = pd.DataFrame([row for batch in batches for row in batch])
    for by in "setting", "model":
        print_table(f"By {by}", summary(results, by))
