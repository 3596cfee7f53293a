"""Measure the intervals of decisions at the extremes, and the tests' false alarms.

    python tests/benchmarks/extreme_coverage.py [--runs 500] [--save folder] [part ...]

Each setting is a population in which the truth is known. Where the tables are few, all
are enumerated with their chances. The rest are drawn, with a seed for each setting.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from reporting import print_table
from scipy import stats

import skroc
from skroc import decision_report

MEASURES = ["tpr", "precision", "youden", "f1", "mcc", "lr_positive", "cost"]
FN_COST = 5


def value(measure, tp, fn, fp, tn):
    tpr, fpr = tp / (tp + fn), fp / (fp + tn)
    margins = (tp + fp) * (fn + tn) * (tp + fn) * (fp + tn)
    return {
        "tpr": tpr,
        "precision": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "youden": tpr - fpr,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / margins**0.5,
        "lr_positive": tpr / fpr,
        "cost": (FN_COST * fn + fp) / (tp + fn + fp + tn),
    }[measure]


def truth(measure, p, tpr, fpr):
    return value(measure, p * tpr, p * (1 - tpr), (1 - p) * fpr, (1 - p) * (1 - fpr))


def holds(found, right):
    return np.nan if np.isnan(found[0]) else float(found[1] <= right <= found[2])


def enumerated(n_positive, n_negative, tpr, fpr, prevalence=None):
    """Every table with these class sizes is one segment or one report."""
    tp, fp = np.indices((n_positive + 1, n_negative + 1)).reshape(2, -1)
    chances = stats.binom.pmf(tp, n_positive, tpr) * stats.binom.pmf(
        fp, n_negative, fpr
    )
    tp, fp, chances = (own[chances > 1e-6] for own in (tp, fp, chances))
    counts = np.c_[tp, n_positive - tp, fp, n_negative - fp]

    def table(own):
        report = decision_report(
            np.tile([1, 1, 0, 0], len(own)),
            np.tile([1, 0, 1, 0], len(own)),
            by=np.arange(len(own)).repeat(4),
            sample_weight=own.ravel(),
            weight_type="counts",
            fn_cost=FN_COST,
            prevalence=prevalence,
        )
        return pd.DataFrame(report.to_dict()).dropna(subset="segment")

    # A prevalence ties the segments of a report together.
    found = pd.concat(map(table, counts[:, None] if prevalence else [counts]))
    p = prevalence or n_positive / (n_positive + n_negative)
    for measure in [*MEASURES, "npv"]:
        own = found[found["measure"] == measure][["estimate", "low", "high"]].to_numpy()
        held = np.array([holds(row, truth(measure, p, tpr, fpr)) for row in own])
        has = ~np.isnan(held)
        yield measure, np.average(held[has], weights=chances[has])


def drawn(one_run):
    """Turn one run's outcomes into their means over many."""

    def setting(*arguments, rng, runs):
        results = [dict(one_run(rng, *arguments)) for _ in range(runs)]
        return pd.DataFrame(results).mean().items()

    return setting


def agreeing(rng, n, p, gap):
    """Rule b flags what rule a does, and `gap` more of each class."""
    y, u = rng.random(n) < p, rng.random(n)
    rates = np.where(y, 0.8, 0.1)
    rules = {"a": u < rates, "b": u < rates + gap}
    report = decision_report(y, rules, fn_cost=FN_COST)
    for measure in ("tpr", "precision", "f1", "cost"):
        a, b = (truth(measure, p, 0.8 + more, 0.1 + more) for more in (0, gap))
        yield f"{measure}, difference", holds(report.compare(measure), a - b)
        if measure in ("precision", "cost"):
            yield f"{measure}, ratio", holds(report.ratio(measure), a / b)


def segments(rng, n_small, n_large, tpr):
    by = np.repeat([0, 1], [n_small, n_large])
    y = rng.random(len(by)) < 0.3
    rates = np.where(y, np.where(by, 0.7, tpr), np.where(by, 0.1, 0.2))
    report = decision_report(y, rng.random(len(by)) < rates, by=by, fn_cost=FN_COST)
    for measure in ("tpr", "f1", "cost"):
        a, b = truth(measure, 0.3, tpr, 0.2), truth(measure, 0.3, 0.7, 0.1)
        yield f"{measure}, difference", holds(report.compare(measure), a - b)
        yield f"{measure}, ratio", holds(report.ratio(measure), a / b)


def group_rates(rng, mean, n_groups, correlation=0.2):
    size = 1 / correlation - 1
    return rng.beta(mean * size, (1 - mean) * size, n_groups)


def grouped(rng, n_ill, tpr):
    """Some patients hold ten lesions each, beside 50 who have ten healthy sites."""
    groups = np.arange(n_ill + 50).repeat(10)
    rates = np.r_[group_rates(rng, tpr, n_ill), group_rates(rng, 0.1, 50)]
    flags = rng.random(len(groups)) < rates[groups]
    report = decision_report(groups < n_ill, flags, groups=groups, fn_cost=FN_COST)
    for measure in ("tpr", "youden", "f1", "cost"):
        right = truth(measure, n_ill / (n_ill + 50), tpr, 0.1)
        yield measure, holds(report.interval(measure), right)


def graded(rng, n, method):
    """Two of the three cuts are nearly as good. The truth is the chosen one's."""
    shares = np.array([[40, 22, 3, 7], [4, 12, 1, 24]], dtype=float)
    cells = rng.choice(8, n, p=shares.ravel() / shares.sum())
    y, X = np.divmod(cells, 4)[0], 1.0 * (cells % 4)[:, None]
    model = skroc.CostSensitiveThresholdClassifier(
        skroc.ScoreColumn(0), objective="youden", method=method
    )
    report, flags = model.fit(X, y).report(), np.arange(4) >= model.threshold_
    (fp, tp), (tn, fn) = shares @ flags, shares @ ~flags
    for measure in ("tpr", "precision", "youden"):
        yield measure, holds(report.interval(measure), value(measure, tp, fn, fp, tn))


def alarms(rng, n_groups):
    """Equal rules, scores and segments, in groups of 20. A false alarm is a miss."""
    groups = np.arange(n_groups).repeat(20)
    y = rng.random(len(groups)) < 0.4
    skill = rng.normal(1.2, 0.5, (3, n_groups))[:, groups]
    scores = dict(enumerate(rng.normal(skill * (y - 0.5))))
    rules = {k: own > 0 for k, own in scores.items()}
    pvalues = {}
    for where, by in [("apart", groups % 2), ("sharing", np.arange(len(y)) % 3)]:
        decided = decision_report(y, rules, by=by, groups=groups, fn_cost=FN_COST)
        ranked = skroc.ranking_report(y, scores, by=by, groups=groups)
        for report, measure in [(decided, "tpr"), (decided, "cost"), (ranked, "auc")]:
            joint = report.joint_test(measure, over="segments")
            pvalues[f"{measure}, segments {where}"] = joint.pvalue
    for report, measure in [(decided, "tpr"), (decided, "f1"), (ranked, "auc")]:
        pvalues[f"{measure}, 2 models"] = report.compare(measure, models=(0, 1)).pvalue
        pvalues[f"{measure}, 3 models"] = report.joint_test(measure).pvalue
    return ((name, float(not p < 0.05)) for name, p in pvalues.items())


def small_aucs(rng, n, n_positive):
    y = np.arange(n) < n_positive
    a, b = rng.normal(1.0 * y, size=(2, n))
    for method in ("auto", "delong"):
        yield method, float(skroc.compare(y, a, b, method=method).pvalue >= 0.05)


def exactly(*arguments, rng, runs):
    return enumerated(*arguments)


PARTS = {
    "high_rates": (
        exactly,
        [(n, n, r, round(1 - r, 3)) for n in (40, 100, 400) for r in (0.99, 0.995)],
    ),
    "few_positives": (
        exactly,
        [(n, 200, r, 0.1) for n in (3, 5, 10, 15) for r in (0.6, 0.9)],
    ),
    "prevalence": (
        exactly,
        [(50, 50, 0.9, fpr, p) for fpr in (0.005, 0.05) for p in (0.01, 0.2)],
    ),
    "agreeing": (drawn(agreeing), list(product((100, 1000), [0.2], (0.002, 0.02)))),
    "segments": (drawn(segments), [(20, 200, 0.7), (50, 50, 0.95), (300, 1000, 0.8)]),
    "grouped": (drawn(grouped), list(product((1, 2, 3, 5, 10), (0.7, 0.95)))),
    "graded": (drawn(graded), list(product((113, 400), ("empirical", "auto")))),
    "alarms": (drawn(alarms), [(4,), (8,), (20,), (100,)]),
    "small_aucs": (drawn(small_aucs), [(30, 15), (30, 5), (100, 8)]),
}


def run(part, place, runs):
    warnings.simplefilter("ignore")
    experiment, settings = PARTS[part]
    rng = np.random.default_rng([list(PARTS).index(part), place])
    setting = " ".join(map(str, settings[place]))
    return [
        {"part": part, "setting": setting, "figure": figure, "covers": 100 * covers}
        for figure, covers in experiment(*settings[place], rng=rng, runs=runs)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--save", type=Path, help="a folder for each setting's figures")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for part in arguments.parts:
        batches = Parallel(arguments.jobs, backend="multiprocessing")(
            delayed(run)(part, place, arguments.runs)
            for place in range(len(PARTS[part][1]))
        )
        results = pd.DataFrame([row for batch in batches for row in batch]).round(1)
        table = results.pivot_table("covers", "setting", "figure", sort=False)
        print_table(part, table.reset_index().to_dict("records"))
        if arguments.save:
            results.to_csv(arguments.save / f"{part}.csv", index=False)
