"""Measure the alerts on calibration, and studies of the size that skroc returns.

    python tests/benchmarks/planning.py [alerts] [bends] [widths] [pilots]

The populations are those of real_coverage.py.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_coverage import SETS, population, true_risks
from reporting import print_table
from scipy.special import expit, logit, ndtri
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression

import skroc

DESIGNS = [
    "plain",
    "grades and segments",
    "20 groups",
    "sampling weights",
    "prevalence",
]
MEASURES = ["tpr", "specificity", "precision", "npv", "f1", "mcc", "youden"]
# The prevalence, TPR and FPR, the AUC, and the width.
STUDIES = [
    (0.5, 0.7, 0.3, 0.7, 0.2),
    (0.2, 0.9, 0.1, 0.85, 0.1),
    (0.05, 0.8, 0.05, 0.95, 0.05),
    (0.3, 0.98, 0.2, 0.9, 0.06),
]


def alerts(name, design, n, n_runs):
    """Outcomes are drawn from a real model's risks, and then those are made extreme."""
    rng, every = np.random.default_rng([3, n]), true_risks(name)[0]["a"]
    fired = []
    while len(fired) < n_runs:
        risks, options = rng.choice(every, n), {}
        chances = rng.random(n)
        if design == "20 groups":  # within which a third of the rows share their luck
            groups = rng.integers(20, size=n)
            chances = np.where(rng.random(n) < 1 / 3, rng.random(20)[groups], chances)
            options = {"groups": groups}
        y = chances < risks
        if design == "grades and segments":
            tops = [*np.quantile(every, [0.2, 0.4, 0.6, 0.8]), 1]
            options = {"grades": dict(enumerate(np.unique(tops)))}
            options["by"] = rng.integers(4, size=n)
        elif design in ("sampling weights", "prevalence"):  # a quarter of the negatives
            risks = rng.choice(every, 4 * n)
            y = rng.random(4 * n) < risks
            kept = np.flatnonzero(y | (rng.random(4 * n) < 1 / 4))[:n]
            y, risks = y[kept], risks[kept]
            options = {"sample_weight": np.where(y, 1, 4), "weight_type": "sampling"}
            options = (
                {"prevalence": every.mean()} if design == "prevalence" else options
            )
        extreme = expit(2 * logit(risks) - logit(every.mean()))
        try:
            reports = [skroc.risk_report(y, own, **options) for own in (risks, extreme)]
        except ValueError:  # fewer than two positives
            continue
        fired.append([bool(report.alerts) for report in reports])
    false, noticed = 100 * np.mean(fired, axis=0)
    return {
        "": f"{design}, {n:,} rows",
        "false alerts": false,
        "slope 0.5 noticed": noticed,
    }


def bends(name, curvature, n, n_runs):
    """The true log odds bend by `curvature` per squared SD. The told ones do not."""
    rng, every = np.random.default_rng([5, n]), true_risks(name)[0]["a"]
    z = zscore(logit(every))
    true = expit(logit(every) + curvature * (z**2).clip(None, 9))
    line = LogisticRegression(C=1e9).fit(
        np.r_[z, z][:, None], np.repeat([0, 1], len(z)), np.r_[1 - true, true]
    )
    told = line.predict_proba(z[:, None])[:, 1]
    fired = []
    for rows in rng.integers(len(z), size=(n_runs, n)):
        report = skroc.risk_report(rng.random(n) < true[rows], told[rows])
        fired.append(any("non-linear" in alert for alert in report.alerts))
    return {"": f"a bend of {curvature}, {n:,} rows", "noticed": 100 * np.mean(fired)}


def widths(measure, study, n_runs):
    rng, (prevalence, tpr, fpr, auc, width) = np.random.default_rng(4), study
    rates = {"auc": auc} if measure == "auc" else {"tpr": tpr, "fpr": fpr}
    n = skroc.sample_size(measure, width=width, prevalence=prevalence, **rates)
    found = []
    for _ in range(n_runs):
        y = rng.random(n) < prevalence
        if measure == "auc":
            scores = rng.normal(size=n) + np.sqrt(2) * ndtri(auc) * y
            interval = skroc.confidence_interval(y, scores)
        else:
            flagged = rng.random(n) < np.where(y, tpr, fpr)
            interval = skroc.decision_report(y, flagged).interval(measure)
        found.append(interval.high - interval.low)
    return {"": measure, "median width over that asked": np.nanmedian(found) / width}


def pilots(name, measure, n_runs):
    """Each run has a new pilot of 1,000 rows, and then the study that it asks for.

    For the power, the first model is blended with noise, so that the true difference
    needs a study of some hundreds or thousands of rows.
    """
    rng, (_, y, (scores, _), ratio, _) = np.random.default_rng(5), population(name)
    noise = rng.normal(0, logit(scores).clip(-9, 9).std() / 2, len(y))
    models = {"a": scores, "b": expit(logit(scores) + noise)}

    def report(rows):
        if measure in ("auc", "brier"):
            return skroc.risk_report(y[rows], {k: v[rows] for k, v in models.items()})
        decided = {k: 1 * (v[rows] >= y.mean()) for k, v in models.items()}
        return skroc.decision_report(y[rows], decided, fn_cost=ratio)

    whole = report(slice(None))
    gap = whole.compare(measure).difference
    width = 4 * whole.interval(measure).std_error * np.sqrt(len(y) / 2000)
    found = []
    for _ in range(n_runs):
        pilot = report(rng.integers(len(y), size=1000))
        sizes = [
            pilot.sample_size(measure, **{k: v})
            for k, v in [("width", width), ("difference", gap)]
        ]
        for_width, for_power = (report(rng.integers(len(y), size=n)) for n in sizes)
        interval = for_width.interval(measure)
        found.append(
            [interval.high - interval.low, for_power.compare(measure).pvalue < 0.05]
        )
    return {
        "": measure,
        "median width over that asked": np.median(found, axis=0)[0] / width,
        "power, for 80": 100 * np.mean(found, axis=0)[1],
    }


def quietly(part, *setting):
    warnings.simplefilter("ignore")
    return part(*setting)


def spread(values):
    digits = 2 if values.max() < 2 and "width" in values.name else 1
    return "{:.{n}f} ({:.{n}f} to {:.{n}f})".format(
        *values.agg(["mean", "min", "max"]), n=digits
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    for part, settings in {
        alerts: product(SETS, DESIGNS, (100, 1000)),
        bends: product(SETS, (0, 0.3), (1000, 5000)),
        widths: product([*MEASURES, "auc"], STUDIES),
        pilots: product(SETS, ["auc", "brier", "cost"]),
    }.items():
        if part.__name__ in arguments.parts or not arguments.parts:
            results = Parallel(-1, backend="multiprocessing")(
                delayed(quietly)(part, *setting, arguments.runs) for setting in settings
            )
            table = [
                {"": name}
                | {column: spread(rows[column]) for column in rows.columns[1:]}
                for name, rows in pd.DataFrame(results).groupby("", sort=False)
            ]
            print_table(part.__name__, table)
