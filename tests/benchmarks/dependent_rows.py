"""Measure intervals and guarantees on rows that come in groups.

    python tests/benchmarks/dependent_rows.py [part ...] [--runs N]

Groups that are "different" vary in their prevalence, in how well the scores separate
the classes, and in the scores' level. The truth is that of all such groups together.
"""

import argparse
import warnings
from contextlib import suppress
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from reporting import print_table
from scipy.special import expit, ndtr, ndtri
from scipy.stats import t as student
from sklearn.frozen import FrozenEstimator

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn

SHAPES = [(5, 400), (10, 100), (30, 30), (100, 6), (400, 1)]
DECISIONS = ["tpr", "npv", "precision", "youden", "lr_positive", "cost"]
CALIBRATION = ["brier", "observed_over_expected", "calibration_slope"]
RANKINGS = {"metric": ["auc", "auk"], "n_resamples": 200}


def sizes_of(n_groups, mean, is_equal):
    """Unequal sizes are lognormal: of five, the largest has 13 times the smallest's."""
    spread = np.exp(ndtri((np.arange(n_groups) + 0.5) / n_groups) * (not is_equal))
    return np.ceil(mean * spread / spread.mean()).astype(int)


def draw(rng, sizes, are_alike):
    groups = np.arange(len(sizes)).repeat(sizes)
    odds, level, *skills = (not are_alike) * rng.normal(size=(4, len(sizes)))[:, groups]
    y = rng.random(len(groups)) < expit(-1 + 0.5 * odds)
    shared = rng.normal(size=len(y))
    scores = {
        name: (shift + 0.4 * skill) * y
        + 0.3 * level
        + (shared + rng.normal(size=len(y))) / np.sqrt(2)
        for name, shift, skill in zip("ab", (1.5, 1.2), skills, strict=True)
    }
    return y, scores, rng.lognormal(1, 0.5, len(y)), groups


def reports_on(y, scores, losses, groups, by=None):
    rules = {name: own > 0.6 for name, own in scores.items()}
    risks = {name: expit(1.4 * own - 2) for name, own in scores.items()}
    design = {"groups": groups, "by": by}
    decided = skroc.decision_report(y, rules, fn_cost=losses, **design)
    ranked = skroc.ranking_report(y, scores, **RANKINGS, **design)
    return (
        dict.fromkeys(DECISIONS, decided)
        | dict.fromkeys(RANKINGS["metric"], ranked)
        | dict.fromkeys(CALIBRATION, skroc.risk_report(y, risks, **design))
    )


def figures(y, scores, losses, groups, sites):
    """Return each figure's estimate and limits. Like segments differ by 0."""
    reports = reports_on(y, scores, losses, groups, by=np.arange(len(y)) % 2)
    found = {name: own.interval(name)[:3] for name, own in reports.items()}
    for name in ("tpr", "npv", "cost", "auc", "brier"):
        own = reports[name]
        found[f"{name}, models"] = own.compare(name, models=("a", "b"))[:3]
        found[f"{name}, segments"] = own.compare(name, segments=(0, 1))[:3]
    roc = skroc.ROCAggregator.from_predictions(
        y, scores["a"], folds=sites % 5, groups=groups
    )
    found["auc, folds"] = roc.confidence_interval()[:3]
    band = skroc.band(y, scores["a"], groups=groups, simultaneous=False)
    edges = band.tpr, band.low, band.high
    return found | {"band": [np.interp(0.2, band.fpr, own) for own in edges]}


@cache
def truths(are_alike):
    y, scores, losses, _ = draw(np.random.default_rng(1), [1] * 1_000_000, are_alike)
    rules = {name: own > 0.6 for name, own in scores.items()}
    decided = skroc.decision_report(y, rules, fn_cost=losses)
    risks = skroc.risk_report(y, {n: expit(1.4 * s - 2) for n, s in scores.items()})
    found = {}
    for name in [*DECISIONS, *CALIBRATION, "auc"]:
        report = decided if name in DECISIONS else risks
        a, b = (report.interval(name, model).estimate for model in "ab")
        found |= {name: a, f"{name}, models": a - b, f"{name}, segments": 0}
    curve = skroc.ROCCurve.from_predictions(y, scores["a"])
    return found | {"auk": curve.auk(), "band": np.interp(0.2, curve.fpr, curve.tpr)}


def one_design(shape, is_equal, are_alike, n_runs):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([*shape, is_equal, are_alike])
    sizes, grouped, plain = sizes_of(*shape, is_equal), [], []
    for run in range(n_runs):
        *rows, groups = draw(rng, sizes, are_alike)
        grouped.append(figures(*rows, groups, groups))
        if run < n_runs / 5:
            plain.append(figures(*rows, None, groups))
    n_effective = sizes.sum() ** 2 / (sizes @ sizes)
    allowance = student.ppf(0.975, n_effective - 1) / ndtri(0.975)
    about = {
        "groups": "{} of {}".format(*shape),
        "sizes": "equal" if is_equal else "unequal",
        "kind": "alike" if are_alike else "different",
    }
    results = []
    for name in grouped[0]:
        value, low, high = np.transpose([run[name] for run in grouped])
        _, plain_low, plain_high = np.transpose([run[name] for run in plain])
        # The folds' mean has no closed form, and is all but unbiased.
        truth = truths(are_alike).get(name, np.mean(value))
        ratios = (high - low)[: len(plain)] / (plain_high - plain_low)
        covers = 100 * np.mean((low <= truth) & (truth <= high))
        width = np.median(ratios)
        found = {"covers": covers, "width": width, "over t": width / allowance}
        results.append(about | {"figure": name} | found)
    return results


def intervals(n_runs):
    designs = product(SHAPES, [True, False], [True, False])
    batches = Parallel(-1, "multiprocessing")(
        delayed(one_design)(shape, is_equal, are_alike, n_runs)
        for shape, is_equal, are_alike in designs
        if is_equal or shape[1] > 1
    )
    results = pd.DataFrame([row for batch in batches for row in batch])
    for keys in (["groups", "sizes", "kind"], ["figure"]):
        table = []
        for names, own in results.groupby(keys, sort=False):
            worst = own.loc[own["covers"].idxmin()]
            alike = own[own["kind"] == "alike"]
            table.append(
                {
                    "": ", ".join(names),
                    "covers, mean": f"{own['covers'].mean():.1f}",
                    "least": f"{worst['covers']:.1f}",
                    "for": ", ".join(worst.iloc[:4].drop(keys)),
                    "width, median": f"{own['width'].median():.2f}",
                    "alike: over t / z, at most": f"{alike['over t'].max():.2f}",
                }
            )
        print_table(f"Coverage and width, by {keys[0]}", table)


def with_correlation(rng, n_groups, mean, is_equal, correlation, shares_outcome):
    """A positive's score is N(1.5, 1), and a negative's N(0, 1)."""
    groups = np.arange(n_groups).repeat(sizes_of(n_groups, mean, is_equal))
    y = rng.random(len(groups)) < 0.4
    if shares_outcome:
        y = (rng.random(n_groups) < 0.4)[groups]
    shared = np.sqrt(correlation) * rng.normal(size=n_groups)[groups]
    own = np.sqrt(1 - correlation) * rng.normal(size=len(groups))
    return (1.5 * y + shared + own)[:, None], y, groups


def true_rates(cut):
    tpr, fpr = ndtr(1.5 - cut), ndtr(-cut)
    precision = 0.4 * tpr / (0.4 * tpr + 0.6 * fpr) if tpr else 1
    return {"min_tpr": tpr, "max_fpr": -fpr, "min_precision": precision}


LIMITS = {"min_tpr": 0.9, "max_fpr": 0.1, "min_precision": 0.7}
PATIENTS = [(200, 10, True, r, True) for r in (0.98, 0.5, 0)]
PATIENTS += [(400, 5, False, 0.98, True), (100, 10, True, 0.98, False)]
CENTRES = [
    (n, 2000 // n, is_equal, r, False)
    for n, is_equal, r in product((5, 20), (True, False), (0, 0.1))
]


def one_guarantee(design, n_runs):
    rng, cuts = np.random.default_rng(0), {name: [] for name in LIMITS}
    for _ in range(n_runs):
        X, y, groups = with_correlation(rng, *design)
        frozen = FrozenEstimator(ScoreColumn(0).fit(X, y))
        model = Classifier(frozen, method="empirical").fit(X, y, groups=groups)
        for name, limit in LIMITS.items():
            with suppress(ValueError):
                sure = model.retune(**{name: limit}, confidence_level=0.95)
                cuts[name].append(sure.threshold_)
    n_groups, mean, is_equal, correlation, shares_outcome = design
    title = f"{n_groups} {'' if is_equal else 'unequal '}groups of {mean}"
    title += f", correlation {correlation}{', one outcome each' * shares_outcome}"
    row = {"": title}
    for name, limit in LIMITS.items():
        goal = -limit if name.startswith("max") else limit
        n_failed = sum(true_rates(cut)[name] < goal for cut in cuts[name])
        row[f"{name} fails"] = f"{n_failed / n_runs:.1%}"
        row[f"{name} refused"] = f"{1 - len(cuts[name]) / n_runs:.0%}"
    return row | {"specificity at min_tpr": f"{np.mean(ndtr(cuts['min_tpr'])):.2f}"}


def guarantees(n_runs):
    run = partial(one_guarantee, n_runs=n_runs)
    table = Parallel(-1, "multiprocessing")(map(delayed(run), PATIENTS + CENTRES))
    print_table("Limits at 95% confidence", table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    for part in (intervals, guarantees):
        if part.__name__ in arguments.parts or not arguments.parts:
            part(arguments.runs)
