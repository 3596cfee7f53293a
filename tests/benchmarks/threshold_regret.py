"""Measure what each tool's threshold costs on rows that it has not seen.

    python tests/benchmarks/threshold_regret.py [--seeds 6] [main] [other]

Regret is the test cost, less the cost of the best threshold in hindsight, over the
cost of the better trivial rule. Every tool runs with its own defaults.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from empulse.models import CSThresholdClassifier
from joblib import Parallel, delayed
from reporting import print_table
from sklearn.metrics import make_scorer, roc_curve
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from tasks import MAIN_TASKS, OTHER_TASKS, make_models

from skroc import CostSensitiveThresholdClassifier

TASKS = {"main": MAIN_TASKS, "other": OTHER_TASKS}
TOOLS = ["scikit-learn", "empulse", "skroc", "empirical", "calibrated", "bayes"]


def mean_cost(y, flagged, fn_cost):
    return np.mean(np.where(y == 1, fn_cost * (flagged == 0), flagged == 1))


def cost_in_hindsight(y, scores, fn_cost):
    fpr, tpr, _ = roc_curve(y, scores)
    return np.min((1 - y.mean()) * fpr + fn_cost * y.mean() * (1 - tpr))


def fitted_tools(model, ours, X, y, fn_cost, seed):
    scorer = make_scorer(mean_cost, greater_is_better=False, fn_cost=fn_cost)
    # It shuffles its calibration folds, so it needs a seed for the figures to repeat.
    empulse = CSThresholdClassifier(
        model, fp_cost=1, fn_cost=fn_cost, random_state=seed
    )
    return {
        "scikit-learn": TunedThresholdClassifierCV(model, scoring=scorer).fit(X, y),
        "empulse": empulse.fit(X, y),
        "skroc": ours.retune(fn_cost=fn_cost),
        **{name: ours.retune(fn_cost=fn_cost, method=name) for name in TOOLS[3:]},
    }


def regrets(task, n_train, seed):
    warnings.simplefilter("ignore")
    X, y = task.load()
    if n_train > 500 and 2 * n_train > len(y):
        return []
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=n_train, stratify=y, random_state=seed
    )
    rows = []
    for name, model in make_models(seed).items():
        ours = CostSensitiveThresholdClassifier(model).fit(X, y)
        scores = ours.predict_proba(X_test)[:, 1]
        for factor in (1 / 3, 1, 3):
            fn_cost = factor * (1 - y.mean()) / y.mean()
            best = cost_in_hindsight(y_test, scores, fn_cost)
            trivial = min(1 - y_test.mean(), fn_cost * y_test.mean())
            costs = {
                tool: mean_cost(y_test, fitted.predict(X_test), fn_cost)
                for tool, fitted in fitted_tools(
                    model, ours, X, y, fn_cost, seed
                ).items()
            }
            rows.append(
                {"data": task.name, "model": name, "rows": n_train, "seed": seed}
                | {tool: 100 * (cost - best) / trivial for tool, cost in costs.items()}
            )
    return rows


def summary(label, results):
    means = results[TOOLS].mean()
    ratios = {f"÷ {peer}": means["skroc"] / means[peer] for peer in TOOLS[:2]}
    return {"": label} | {k: f"{v:.2f}" for k, v in (dict(means) | ratios).items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    for part in arguments.parts:
        batches = Parallel(-1)(
            delayed(regrets)(task, n_train, seed)
            for task in TASKS[part]
            for n_train in (500, 2000)
            for seed in range(arguments.seeds)
        )
        results = pd.DataFrame([row for batch in batches for row in batch])
        table = [summary("**all**", results)]
        for key in ("model", "rows", "data", "seed"):
            groups = results.groupby(key, sort=False)
            table += [summary(f"{key}: {value}", rows) for value, rows in groups]
        print_table(f"Mean regret in percent, {part} data sets", table)
