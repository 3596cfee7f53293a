"""Measure rules and reports from out-of-bag scores, on rows that no tree has seen.

    python tests/benchmarks/out_of_bag.py [regret] [promises] [folds] [--runs 50]

A model trains on some rows of a set, and all its other rows stand for the population.
skroc refuses a guarantee on these scores. The refusal is lifted here, to show why.
"""

import argparse
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_coverage import SETS, population
from reporting import print_table
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import train_test_split

from skroc import CostSensitiveThresholdClassifier as Classifier

MODELS = {
    "forest": RandomForestClassifier(),
    "balanced forest": RandomForestClassifier(class_weight="balanced"),
    "30 bagged trees": BaggingClassifier(n_estimators=30),
}
# Costs push against each limit. The last two cut where noise in the scores flatters.
LIMITS = [
    ("min_tpr", 0.8, {"fp_cost": 1000}),
    ("max_fpr", 0.1, {"fn_cost": 1000}),
    ("max_positive_rate", 0.1, {"fn_cost": 1000}),
    ("min_tpr", 0.2, {"fp_cost": 1000}),
    ("max_fpr", 0.6, {"fn_cost": 1000}),
]


def halves(name, n_rows, seed):
    X, y, _, ratio, _ = population(name)
    parts = train_test_split(X, y, train_size=n_rows, stratify=y, random_state=seed)
    return *parts, ratio


def regret(name, seed):
    for n_rows in 500, 1500:
        X, X_test, y, y_test, ratio = halves(name, n_rows, seed)
        forest, share = RandomForestClassifier(random_state=seed), y_test.mean()
        for cv in 5, "oob":
            model = Classifier(forest, cv=cv).fit(X, y)
            scores = model.predict_proba(X_test)[:, 1]
            fpr, tpr, _ = roc_curve(y_test, scores)
            regrets = []
            for cost in ratio * np.array([1 / 3, 1, 3]):
                flags = scores >= model.retune(fn_cost=cost).threshold_
                paid = np.mean(np.where(y_test, cost * ~flags, flags))
                best = np.min((1 - share) * fpr + cost * share * (1 - tpr))
                regrets.append(100 * (paid - best) / min(1 - share, cost * share))
            capped = scores >= model.retune(max_positive_rate=0.1).threshold_
            yield {
                "": f"cv={cv!r}",
                "regret": np.mean(regrets),
                "flagged under a 10% cap": 100 * capped.mean(),
            }


def promises(name, seed, models=MODELS, cv="oob"):
    X, X_test, y, y_test, ratio = halves(name, 1000, seed)
    for kind, bag in models.items():
        model = Classifier(bag.set_params(random_state=seed), cv=cv, fn_cost=ratio)
        try:
            model.fit(X, y)
        except ValueError:
            yield {"": kind, "refused": 100}
            continue
        scores = model.predict_proba(X_test)[:, 1]

        def rates(threshold, scores=scores):
            flags = scores >= threshold
            return {
                "cost": np.mean(np.where(y_test, ratio * ~flags, flags)),
                "tpr": flags[y_test == 1].mean(),
                "fpr": flags[y_test == 0].mean(),
                "positive_rate": flags.mean(),
            }

        row = {"": kind, "refused": 0}
        report = model.report(metric="auc")
        truths = rates(model.threshold_) | {"auc": roc_auc_score(y_test, scores)}
        for measure, truth in truths.items():
            _, low, high, _ = report.interval(measure)
            row[f"{measure} covered"] = 100 * (low <= truth <= high)
        for option, limit, costs in LIMITS:
            options = {"fn_cost": 1, option: limit, "confidence_level": 0.95} | costs
            with patch("skroc._rules.fitted_rule.refuse_unreliable_limits"):
                rate = rates(model.retune(**options).threshold_)[option[4:]]
            fails = rate < limit if option.startswith("min") else rate > limit
            row[f"{option}={limit} fails"] = 100 * fails
        yield row


def folds(name, seed):
    """The same for a forest with five folds, to compare with."""
    return promises(name, seed, {"forest, cv=5": MODELS["forest"]}, cv=5)


def run(part, name, seed):
    warnings.simplefilter("ignore")
    return [row | {"data": name} for row in part(name, seed)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["regret", "promises", "folds"])
    parser.add_argument(
        "--runs", type=int, default=50, help="fewer for parts with folds"
    )
    arguments = parser.parse_args()
    for part, divisor in (regret, 10), (promises, 1), (folds, 3):
        n_runs = arguments.runs // divisor
        if part.__name__ not in arguments.parts:
            continue
        batches = Parallel(-1, backend="multiprocessing")(
            delayed(run)(part, name, seed) for name in SETS for seed in range(n_runs)
        )
        results = pd.DataFrame([row for batch in batches for row in batch])
        by_set = results.groupby(["", "data"], sort=False).mean()
        table = [
            {"": column}
            | {
                kind: "{:.1f} ({:.1f} to {:.1f})".format(
                    *values.agg(["mean", "min", "max"])
                )
                for kind, values in by_set[column].groupby(level=0, sort=False)
            }
            for column in by_set
        ]
        print_table(f"{part.__name__}: the mean over the sets, and the range", table)
