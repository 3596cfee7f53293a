"""Measure how often intervals hold the truth, with real data as the population.

    python tests/benchmarks/real_coverage.py [--runs 500] [--save folder] [part ...]

Rows are drawn with replacement from a large data set, so the truth is the figure on the
whole set. "Width" is the median width over 3.92 standard deviations of the error.
"""

import argparse
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from reporting import print_table
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from tasks import MAIN_TASKS, OTHER_TASKS, SEVERAL_CLASSES

import skroc

TASKS = {task.name: task for task in MAIN_TASKS + OTHER_TASKS + SEVERAL_CLASSES}
SETS = ["lending_club", "credit_data", "spam7", "Wells"]
SETS += ["Default", "wa_churn", "Arrests", "nwtco"]
METRICS = {
    "AUC": {},
    "partial AUC": {"max_fpr": 0.2},
    "AUK": {"metric": "auk"},
    "H": {"metric": "h_measure"},
    "average precision": {"metric": "average_precision"},
    "TPR at FPR 0.1": {"metric": "tpr", "at_fpr": 0.1},
    "specificity at TPR 0.9": {"metric": "specificity", "at_tpr": 0.9},
}
NEWTON = {"solver": "newton-cholesky"}  # the same model, in fewer steps
QUICK = {"n_resamples": 200, "random_state": 0}


@cache
def population(name):
    """Return the rows, two fixed models' scores, and lognormal losses."""
    X, y = TASKS[name].load()
    scores = [
        LogisticRegression(max_iter=1000).fit(own, y).predict_proba(own)[:, 1]
        for own in (X, X[:, ::2])
    ]
    ratio = (1 - y.mean()) / y.mean()
    losses = ratio * np.random.default_rng(0).lognormal(-0.5, 1, len(y))
    return X, y, scores, ratio, losses


def draw(rng, y, n, least, chances=None):
    """Draw again in the rare case that a class is too small for the method to run."""
    while (
        np.bincount(y[rows := rng.choice(len(y), n, p=chances)], minlength=2).min()
        < least
    ):
        pass
    return rows


def figures(y, flagged, fn_cost):
    hits, n_flagged = np.sum(y * flagged), flagged.sum()
    return {
        "tpr": hits / y.sum(),
        "precision": hits / n_flagged if n_flagged else np.nan,
        "f1": 2 * hits / (y.sum() + n_flagged),
        "cost": np.mean(np.where(y, fn_cost * (1 - flagged), flagged)),
    }


def other_figures(y, flagged):
    """Return the rest of a report's measures. A ratio of nothing is NaN."""
    tn, fp, fn, tp = np.bincount(2 * y + flagged, minlength=4) / len(y)
    tpr, fpr, share = tp / (tp + fn), fp / (fp + tn), tp + fp
    chance = share * (tp + fn) + (1 - share) * (fp + tn)
    margins = share * (1 - share) * (tp + fn) * (fp + tn)
    return {
        "fpr": fpr,
        "specificity": 1 - fpr,
        "npv": tn / (tn + fn),
        "positive_rate": share,
        "accuracy": tp + tn,
        "balanced_accuracy": (tpr + 1 - fpr) / 2,
        "youden": tpr - fpr,
        "mcc": (tp * tn - fp * fn) / np.sqrt(margins or 1),
        "kappa": (tp + tn - chance) / (1 - chance),
        "lr_positive": tpr / fpr,
        "lr_negative": (1 - tpr) / (1 - fpr),
        "lift": tpr / share,
    }


def decisions(rng, name, n):
    _, y, scores, ratio, losses = population(name)
    rules = {
        "a": 1 * (scores[0] >= y.mean()),
        "b": 1 * (scores[1] >= y.mean()),
        "nobody": 0 * y,
    }
    weights = np.where(y, 1, np.clip(round(ratio), 2, 20))
    rows, found = draw(rng, y, n, 1), {}
    kept = draw(rng, y, n, 1, 1 / weights / np.sum(1 / weights))
    sampled = {"sample_weight": weights[kept], "weight_type": "sampling"}
    for label, own, cost, options, measures in [
        ("", rows, ratio + 0 * losses, {}, ["tpr", "precision", "f1", "cost"]),
        (" per row", rows, losses, {}, ["cost"]),
        (", sampled", kept, losses, sampled, ["tpr", "precision", "f1", "cost"]),
    ]:
        decided = {rule: flagged[own] for rule, flagged in rules.items()}
        report = skroc.decision_report(y[own], decided, fn_cost=cost[own], **options)
        truth = {rule: figures(y, flagged, cost) for rule, flagged in rules.items()}
        for measure in measures:
            found[measure + label] = report.interval(measure)[:3], truth["a"][measure]
            for rival in ["b", "nobody"] if measure == "cost" else ["b"]:
                test, gap = (
                    report.compare(measure, models=("a", rival)),
                    truth["a"][measure] - truth[rival][measure],
                )
                found[f"{measure}{label}, less {rival}"] = test[:3], gap
    return found


def exact_values(y, scores):
    """Return each metric on the whole set, from one sort."""
    curve = skroc.ROCCurve.from_predictions(y, scores)
    values = [curve.auc(), curve.auc(max_fpr=0.2), curve.auk(), curve.h_measure()]
    values.append(np.diff(curve.tpr) @ (curve.tp[1:] / (curve.tp + curve.fp)[1:]))
    values += [
        np.interp(0.1, curve.fpr, curve.tpr),
        1 - np.interp(0.9, curve.tpr, curve.fpr),
    ]
    return dict(zip(METRICS, values, strict=True)), curve


@cache
def true_rankings(name):
    _, y, (scores, _), _, _ = population(name)
    return exact_values(y, scores)


def holds(band, curves):
    """Return a stand-in for an interval, which holds 0 if the band holds the curve."""
    truth = np.mean([np.interp(band.fpr, c.fpr, c.tpr) for c in curves], axis=0)
    is_held = np.all((band.low <= truth + 1e-9) & (truth <= band.high + 1e-9))
    return (np.nan, 0, 0), 1 - is_held


def rankings(rng, name, n):
    (_, y, (scores, _), _, _), (truth, curve) = population(name), true_rankings(name)
    rows = draw(rng, y, n, 2)
    found = {
        label: (
            skroc.confidence_interval(y[rows], scores[rows], **options, **QUICK)[:3],
            truth[label],
        )
        for label, options in METRICS.items()
    }
    return found | {"band": holds(skroc.band(y[rows], scores[rows]), [curve])}


def folds(rng, name, n):
    X, y, *_ = population(name)
    rows, models = draw(rng, y, n, 5), []

    class Kept(LogisticRegression):
        def fit(self, X, y):
            models.append(self)
            return super().fit(X, y)

    roc = skroc.ROCAggregator(Kept(**NEWTON), cv=StratifiedKFold())
    roc.fit(X[rows], y[rows])  # the rows were drawn in a random order
    truths, curves = zip(
        *(exact_values(y, X @ model.coef_[0]) for model in models), strict=True
    )
    found = {}
    for label, options in METRICS.items():
        report = skroc.cv_report({"model": roc}, **{"metric": "auc"} | options)
        interval = report.interval(report.measures[0])
        found[label] = interval[:3], np.mean([truth[label] for truth in truths])
    return found | {"band": holds(roc.band(), curves)}


def held_out(rng, name, n):
    """The truth is that of the final model and its rule."""
    X, y, _, ratio, losses = population(name)
    rows, found = draw(rng, y, n, 5), {}
    model = skroc.CostSensitiveThresholdClassifier(LogisticRegression(**NEWTON))
    per_row = model.fit(X[rows], y[rows], fn_cost=losses[rows])
    fixed = per_row.retune(fn_cost=ratio)
    report, flagged = fixed.report(), fixed.predict(X)
    for measure, truth in (
        figures(y, flagged, ratio) | other_figures(y, flagged)
    ).items():
        found[measure] = report.interval(measure)[:3], truth
    truth = figures(y, per_row.predict(X, fn_cost=losses), losses)["cost"]
    return found | {"cost per row": (per_row.report().interval("cost")[:3], truth)}


def null(rng, name, n):
    """Five equally good scores, and five random segments. A false alarm is a miss."""
    _, y, (scores, _), _, _ = population(name)
    rows, found = draw(rng, y, n, 2), {}
    normal = np.log(scores / (1 - scores)).clip(-9, 9)[rows]
    noisy = {k: normal + rng.normal(0, normal.std() / 2, n) for k in range(5)}
    report = skroc.ranking_report(y[rows], noisy, by=rng.integers(5, size=n))
    for over in ("models", "segments"):
        least = np.fmin.reduce(report.pairwise("auc", over=over)["adjusted_pvalue"])
        for test, pvalue in [
            ("joint test", report.joint_test("auc", over=over).pvalue),
            ("Holm", least),
        ]:
            found[f"{test} of {over} stays silent"] = (
                (np.nan, 0, 0),
                1 * (pvalue < 0.05),
            )
    return found


def of_risks(y, risks, cut):
    """Return a risk report's figures, with one threshold, which parts two grades."""
    logits, is_high, odds = logit(risks)[:, None], risks >= cut, cut / (1 - cut)
    benefit = np.mean(is_high * np.where(y, 1, -odds))
    return {
        "brier": np.mean((y - risks) ** 2),
        "observed_over_expected": y.mean() / risks.mean(),
        "calibration_intercept": brentq(
            lambda a: expit(a + logits).mean() - y.mean(), -9, 9
        ),
        "calibration_slope": LogisticRegression(C=1e9, **NEWTON)
        .fit(logits, y)
        .coef_.item(),
        "net_benefit[{}]": benefit,
        "net_benefit_over_all[{}]": benefit - np.mean(np.where(y, 1, -odds)),
        "share[high]": is_high.mean(),
        "expected[high]": risks[is_high].mean(),
        "observed[high]": y[is_high].mean(),
    }


@cache
def true_risks(name):
    """The second model's risks are also made too extreme."""
    _, y, (first, second), _, _ = population(name)
    models = {"a": first, "b": expit(1.5 * logit(second) + 0.5)}
    models = {own: risks.clip(1e-4, 1 - 1e-4) for own, risks in models.items()}
    cut = round(float(y.mean()), 2)
    return models, cut, {own: of_risks(y, risks, cut) for own, risks in models.items()}


def risks(rng, name, n):
    y, (models, cut, truth) = population(name)[1], true_risks(name)
    rows, found = draw(rng, y, n, 2), {}
    report = skroc.risk_report(
        y[rows],
        {own: values[rows] for own, values in models.items()},
        thresholds=cut,
        grades={"low": cut, "high": 1},
    )
    for figure, value in truth["a"].items():
        measure, label = figure.format(cut), figure.format("t")
        found[label] = report.interval(measure)[:3], value
        if figure.startswith(("calibration", "observed_over")):
            found[f"{label}, of b"] = (
                report.interval(measure, "b")[:3],
                truth["b"][figure],
            )
        if figure in ("brier", "net_benefit[{}]"):
            found[f"{label}, less b"] = (
                report.compare(measure)[:3],
                value - truth["b"][figure],
            )
    return found


@cache
def rules_and_truths(name):
    """Return two rules' decisions, and their figures by scikit-learn or by hand."""
    X, y = TASKS[name].load()
    models = [LogisticRegression(max_iter=1000).fit(own, y) for own in (X, X[:, ::2])]
    if y.max() > 1:
        rules = models[0].predict(X), models[1].predict(X[:, ::2])
        measures = {
            "f1_macro": partial(metrics.f1_score, average="macro"),
            "balanced_accuracy": metrics.balanced_accuracy_score,
            "mcc": metrics.matthews_corrcoef,
            "kappa": metrics.cohen_kappa_score,
        }
    else:
        rules = [1 * (scores >= y.mean()) for scores in population(name)[2]]

        def odds_ratio(y, flagged):
            tn, fp, fn, tp = np.bincount(2 * y + flagged)
            return tp * tn / (fp * fn)

        measures = {"odds_ratio": odds_ratio}
    return y, rules, {m: [f(y, rule) for rule in rules] for m, f in measures.items()}


def measures(rng, name, n):
    y, (a, b), truths = rules_and_truths(name)
    rows, found = draw(rng, y, n, 1), {}
    report = skroc.decision_report(y[rows], {"a": a[rows], "b": b[rows]})
    for measure, (first, second) in truths.items():
        found[measure] = report.interval(measure)[:3], first
        if measure != "odds_ratio":
            found[f"{measure}, less b"] = report.compare(measure)[:3], first - second
    return found


def simulate(experiment, name, n, runs):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([n, len(name)])
    results, rows = [experiment(rng, name, n) for _ in range(runs)], []
    for figure in results[0]:
        value, low, high, truth = np.transpose(
            [(*r[figure][0], r[figure][1]) for r in results]
        )
        has = ~np.isnan(low + truth)  # a precision needs a flagged row
        is_finite = has & np.isfinite(value + truth)  # unlike some likelihood ratios
        rows.append(
            {
                "figure": figure,
                "data": name,
                "rows": n,
                "covers": 100 * np.mean(((low <= truth) & (truth <= high))[has]),
                "width": np.median((high - low)[has])
                / 3.92
                / np.std((value - truth)[is_finite]),
                "bias": 100 * (value[is_finite].mean() / truth[is_finite].mean() - 1),
            }
        )
    return rows


def span(values, digits):
    return (
        ""
        if values.isna().all()
        else f"{values.min():.{digits}f} to {values.max():.{digits}f}"
    )


def summary(figure, results, part):
    row = {"figure": figure}
    row |= {
        f"covers, {n:,} rows": span(own["covers"], 1)
        for n, own in results.groupby("rows")
    }
    row["mean"] = f"{results['covers'].mean():.1f}"
    row["width, from 300 rows"] = span(results.query("rows >= 300")["width"], 2)
    if part in ("held_out", "folds"):
        for n, own in results.groupby("rows"):
            row[f"bias in percent, {n:,} rows"] = span(own["bias"], 0)
    return row


PARTS = {
    part.__name__: part
    for part in (decisions, held_out, rankings, folds, null, risks, measures)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--other", action="store_true", help="only the last four sets")
    parser.add_argument("--save", type=Path, help="a folder for each setting's figures")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for part in arguments.parts:
        sets = SETS[4:] if arguments.other else SETS
        sets = sets + [task.name for task in SEVERAL_CLASSES if part == "measures"]
        batches = Parallel(arguments.jobs, backend="multiprocessing")(
            delayed(simulate)(PARTS[part], name, n, arguments.runs)
            for name in sets
            for n in (100, 300, 1000)
        )
        results = pd.DataFrame([row for batch in batches for row in batch])
        groups = results.groupby("figure", sort=False)
        print_table(part, [summary(figure, own, part) for figure, own in groups])
        if arguments.save:
            results.round(2).to_csv(arguments.save / f"{part}.csv", index=False)
