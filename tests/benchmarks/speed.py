"""Time skroc beside one `np.sort` and beside its peers.

    python tests/benchmarks/speed.py [part ...]

The parts are fits, auc, jobs, reports, decisions, risks, rules, memory and stream; and,
only if named, releases.

Each time is the best of several runs, which take turns with their rivals. Results
are checked to agree before they are timed. Run it on an idle machine, with
OMP_NUM_THREADS=1 and POLARS_MAX_THREADS=1 for one thread.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from main_job import FITS, data, fit_jobs, scoring_jobs
from reporting import print_table
from scipy import stats
from scipy.special import expit, ndtr
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skroc

MILLION = 1_000_000
SHAPES = {
    "probabilities": expit,
    "margins": lambda margins: margins,
    "float32 probabilities": lambda margins: expit(margins).astype(np.float32),
    "100 distinct scores": lambda margins: expit(margins).round(2),
}


def draw(n, prevalence=0.4, shape="probabilities", seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    return y, SHAPES[shape](rng.normal(size=n) + 1.2 * y - 0.6)


def race(*jobs, rounds=7, calls=1):
    """Return each job's best time in seconds."""
    best = np.full(len(jobs), np.inf)
    for _ in range(rounds):
        for place, job in enumerate(jobs):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            best[place] = min(best[place], (time.perf_counter() - start) / calls)
    return best


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ms(seconds):
    return f"{1000 * seconds:,.0f} ms" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def fits():
    races = {"`cross_validate`, 15 neighbours, 10,000 rows": (scoring_jobs(), 5)}
    for name, (model, n_rows, options, rounds) in FITS.items():
        races[f"`fit`, {name}, {n_rows:,} rows"] = (
            fit_jobs(model, n_rows, options),
            rounds,
        )
    rivals = ["scikit-learn", "with `confusion_matrix`", "empulse", "bare fits"]
    for job, (tools, rounds) in races.items():
        times = dict(zip(tools, race(*tools.values(), rounds=rounds), strict=True))
        yield {"job": job, "skroc": ms(times["skroc"])} | {
            f"÷ {rival}": f"{times['skroc'] / times[rival]:.2f}"
            if rival in times
            else ""
            for rival in rivals
        }


def auc():
    from rapidstats.metrics import roc_auc

    settings = [(MILLION, p, s) for s in list(SHAPES)[:2] for p in (0.4, 0.03)]
    settings += [(MILLION, 0.4, shape) for shape in list(SHAPES)[2:]]
    settings += [(10 * MILLION, 0.4, shape) for shape in list(SHAPES)[:2]]
    for n, prevalence, shape in settings:
        y, scores = draw(n, prevalence, shape)
        tools = skroc.roc_auc_score, metrics.roc_auc_score, roc_auc
        jobs = [partial(tool, y, scores) for tool in tools]
        assert np.ptp([job() for job in jobs]) < 1e-9
        sort, ours, scikit, rapid = race(
            partial(np.sort, scores), *jobs, rounds=7 if n == MILLION else 2
        )
        yield {
            "rows": f"{n:,}",
            "scores": shape,
            "prevalence": prevalence,
            "skroc": ms(ours),
            "time ÷ `np.sort`": f"{ours / sort:.1f}",
            "scikit-learn ÷ time": f"{scikit / ours:.0f}",
            "rapidstats ÷ time": f"{rapid / ours:.1f}",
        }


def versus(job, rival, ours, theirs, agree=True, **options):
    if agree:
        assert abs(ours() - theirs()) < 1e-6, job
    ours, theirs = race(ours, theirs, **{"rounds": 5} | options)
    return {
        "job": job,
        "skroc": ms(ours),
        "rival": rival,
        "its time": ms(theirs),
        "rival ÷ skroc": f"{theirs / ours:.3g}",
    }


def six_fits(X, y):
    for train, test in StratifiedKFold(shuffle=True, random_state=0).split(X, y):
        LogisticRegression().fit(X[train], y[train]).predict_proba(X[test])
    LogisticRegression().fit(X, y)


def jobs():
    from hmeasure import h_score
    from MLstatkit import Delong_test
    from rapidstats import Bootstrap

    warnings.filterwarnings("ignore", module="hmeasure")
    rng = np.random.default_rng(1)
    y, scores = draw(MILLION)
    both = skroc.roc_auc_score, metrics.roc_auc_score
    small = (partial(tool, *draw(200)) for tool in both)
    yield versus("AUC, 200 rows", "scikit-learn", *small, calls=200)
    weights = rng.random(MILLION)
    weighted = (partial(tool, y, scores, sample_weight=weights) for tool in both)
    yield versus("weighted AUC", "scikit-learn", *weighted)
    measures = (partial(tool, y, scores) for tool in (skroc.h_measure_score, h_score))
    yield versus("H-measure", "hmeasure", *measures)
    areas = (partial(tool, y, scores) for tool in (skroc.auk_score, both[1]))
    yield versus("AUK", "scikit-learn's AUC", *areas, agree=False)
    other = scores + rng.normal(0, 0.001, MILLION)
    yield versus(
        "paired DeLong",
        "MLstatkit",
        lambda: skroc.compare(y, scores, other, method="delong").pvalue,
        lambda: Delong_test(y, scores, other)[1],
        rounds=3,
    )
    rows = draw(20_000)
    yield versus(
        "1,000 bootstrap draws, 20,000 rows",
        "rapidstats",
        partial(skroc.confidence_interval, *rows, method="bootstrap", n_resamples=1000),
        partial(Bootstrap(iterations=1000).roc_auc, *rows),
        agree=False,
        rounds=3,
    )
    labels = y[:200_000]
    X = rng.normal(size=(len(labels), 20)) + 0.27 * labels[:, None]
    model = skroc.CostSensitiveThresholdClassifier(LogisticRegression(), fn_cost=3)
    yield versus(
        "the classifier's `fit`, 200,000 rows, 20 features",
        "its six fits and predictions",
        partial(model.fit, X, labels),
        partial(six_fits, X, labels),
        agree=False,
        rounds=9,
    )
    folds = list(zip(y.reshape(100, -1), scores.reshape(100, -1), strict=True))
    for method, job in averages().items():
        yield versus(
            f"{method} average, 100 folds of 10,000 rows",
            "`roc_curve` on each fold",
            job,
            lambda: [metrics.roc_curve(*fold) for fold in folds],
            agree=False,
        )


def reports():
    import polars as pl
    import polars_ds

    rng, y = np.random.default_rng(0), draw(500)[0]
    values = rng.normal(0.3 * y[:, None], size=(500, 20_000))
    for kind, shaped in {
        "": values,
        ", one decimal": values.round(1),
        ", two decimals": values.round(2),
        ", mostly zeros": np.where(values > 1, values, 0),
    }.items():
        table = pd.DataFrame(shaped)
        by_column, genes = np.ascontiguousarray(table.T), table.to_numpy()
        yield against_a_sort(
            f"AUC and interval, 20,000 columns of 500 rows{kind}",
            "SciPy's `mannwhitneyu`",
            lambda table=table: skroc.ranking_report(y, table).to_dict()["estimate"][7],
            lambda genes=genes: (
                stats.mannwhitneyu(genes[y == 1], genes[y == 0])[0][7]
                / y.sum()
                / (1 - y).sum()
            ),
            partial(np.sort, by_column),
        )
    segments = rng.integers(50_000, size=2 * MILLION)
    for kind, shape in [("", "probabilities"), (", tied", "100 distinct scores")]:
        rows = draw(2 * MILLION, shape=shape)
        frame = pl.DataFrame({"by": segments, "y": rows[0], "score": rows[1]})
        area = polars_ds.query_roc_auc("y", "score")
        yield against_a_sort(
            f"AUC and interval, 50,000 segments of 2,000,000 rows{kind}",
            "polars-ds, the AUC alone",
            lambda rows=rows: skroc.ranking_report(*rows, by=segments).to_dict()[
                "estimate"
            ][8],
            lambda frame=frame, area=area: (
                frame.group_by("by").agg(area).sort("by")[7, 1]
            ),
            partial(np.sort, rows[1]),
        )
    y, scores = draw(MILLION)
    flagged = 1 * (scores > 0.5)
    yield against_a_sort(
        "`decision_report`, every figure",
        "`classification_report`",
        lambda: skroc.decision_report(y, flagged, fn_cost=3).to_dict()["estimate"][0],
        lambda: metrics.classification_report(y, flagged, output_dict=True)["1"][
            "recall"
        ],
        partial(np.sort, scores),
    )


def decisions():
    rng, (y, scores) = np.random.default_rng(1), draw(MILLION)
    flagged, segments = 1 * (scores > 0.5), rng.integers(50_000, size=MILLION)
    for job, options in {
        "plain": {},
        "50,000 segments": {"by": segments},
        "an amount per row": {"fn_cost": rng.lognormal(1, 1, MILLION)},
        "50,000 groups": {"groups": segments},
    }.items():
        make = partial(skroc.decision_report, y, flagged, **options)
        every, printed = race(
            lambda make=make: make().to_dict(), lambda make=make: str(make()), rounds=3
        )
        yield {"a million rows": job, "`to_dict`": ms(every), "printed": ms(printed)}


def risks():
    y, scores = draw(MILLION)
    more = {"thresholds": [0.1, 0.2, 0.3], "grades": {"A": 0.2, "B": 0.5, "C": 1}}
    for job, options in {"plain": {}, "three thresholds and grades": more}.items():
        make = partial(skroc.risk_report, y, scores, **options)
        (printed,) = race(lambda make=make: str(make()), rounds=3)
        yield {"`risk_report`, a million rows": job, "printed": ms(printed)}


IN_A_PROCESS = """
import skroc, speed
y, a = speed.draw(speed.MILLION)
b = speed.draw(speed.MILLION, seed=1)[1]
print(*speed.race(
    lambda: skroc.roc_auc_score(y, a),
    lambda: skroc.h_measure_score(y, a),
    lambda: skroc.confidence_interval(y, a, method="delong"),
    lambda: skroc.compare(y, a, b, method="delong"),
))
"""


def releases():
    """Take turns with the checkout in the folder that SKROC_OLD_RELEASE names."""
    here, times = Path(__file__).parent, []
    for root in [here.parents[1], os.environ["SKROC_OLD_RELEASE"]] * 5:
        command, paths = [sys.executable, "-c", IN_A_PROCESS], {"PYTHONPATH": str(root)}
        times.append(
            subprocess.check_output(command, cwd=here, env=os.environ | paths).split()
        )
    best = np.array(times, dtype=float).reshape(5, 2, -1).min(axis=0)
    for job, new, old in zip(
        ["AUC", "H", "DeLong", "paired DeLong"], *best, strict=True
    ):
        yield {"a million rows": job, "now": ms(new), "then": ms(old)}


def against_a_sort(job, rival, ours, theirs, sort):
    assert abs(ours() - theirs()) < 1e-6, job
    quick, slow, sorting = race(ours, theirs, sort, rounds=3)
    return {
        "job": job,
        "skroc": ms(quick),
        "÷ `np.sort`": f"{quick / sorting:.1f}",
        "rival": rival,
        "rival ÷ skroc": f"{slow / quick:.1f}",
        "extra memory": f"{peak_bytes(ours) / 1e6:.0f} MB",
    }


def rules():
    y, scores = draw(3000)
    X = pd.DataFrame({"a": scores, "b": scores**2, "loss": 1000 * np.roll(scores, 1)})
    pipeline, row = make_pipeline(StandardScaler(), LogisticRegression()), X[:1]
    queue = {0: {"pass": 0, "review": 30, "stop": 200}, 1: {"review": 30, "stop": 0}}
    kinds = {
        "one threshold": {"fn_cost": 3},
        "costs per row": {"fp_cost": 200, "fn_cost": "loss"},
        "three actions": {"cost_matrix": queue | {1: queue[1] | {"pass": 500}}},
        "three actions, per row, with a cap and a prevalence": {
            "cost_matrix": queue | {1: queue[1] | {"pass": "loss"}},
            "max_action_rate": {"review": 0.1},
            "prevalence": 0.2,
        },
        "three classes": {"cost_matrix": 1 - np.eye(3)},
    }
    for kind, options in kinds.items():
        labels = y + (scores > 0.7) * y * (kind == "three classes")
        model = skroc.CostSensitiveThresholdClassifier(pipeline, **options).fit(
            X, labels
        )
        jobs = partial(model.predict, row), partial(model.estimator_.predict_proba, row)
        ours, bare = race(*jobs, calls=50)
        yield {
            "job": f"one row's `predict`, {kind}",
            "is": f"{ours / bare:.2f} times the pipeline's own call",
        }
    y, scores = draw(MILLION)
    chunked = (
        lambda k=k: skroc.ROCCurve.from_chunks(
            zip(np.split(y, k), np.split(scores, k), strict=True)
        )
        for k in (1000, 10)
    )
    many, few = race(*chunked, rounds=2)
    yield {
        "job": "`from_chunks`, 1,000 chunks",
        "is": f"{many / few:.2f} times 10 chunks",
    }
    model = skroc.CostSensitiveThresholdClassifier(skroc.ScoreColumn(0)).fit(
        scores[:, None], y
    )
    limits = {
        "objective": "cost",
        "min_tpr": 0.6,
        "max_fpr": 0.4,
        "min_precision": 0.5,
        "confidence_level": 0.95,
    }
    sure, plain = race(partial(model.retune, **limits), model.retune, rounds=2)
    yield {
        "job": "`retune`, three limits and a confidence",
        "is": f"{ms(sure)}, or {ms(plain)} without",
    }


def averages():
    folds = np.arange(MILLION) // 10_000
    job = partial(skroc.ROCAggregator.from_predictions, *draw(MILLION), folds=folds)
    methods = ("vertical", "diagonal", "threshold", "pooled")
    return {method: partial(job, method=method) for method in methods}


def memory():
    model = skroc.CostSensitiveThresholdClassifier(LogisticRegression(), fn_cost=5)
    peak = peak_bytes(partial(model.fit, *data(MILLION)))
    yield {"job": "`fit`, logistic, 1,000,000 rows", "extra": f"{peak / 1e6:.0f} MB"}
    for shape in list(SHAPES)[:2]:
        peak = peak_bytes(partial(skroc.roc_auc_score, *draw(10 * MILLION, 0.4, shape)))
        yield {"job": f"AUC, 10,000,000 {shape}", "extra": f"{peak / 1e7:.0f} B a row"}
    for method, job in averages().items():
        name = f"{method} average, 100 folds of 10,000 rows"
        yield {"job": name, "extra": f"{peak_bytes(job) / 1e6:.0f} MB"}


def stream():
    """Runs first, so that the process's peak is this job's and no other's."""
    shapes = {
        "margins": lambda margins: margins,
        "probabilities crowded near 1": lambda margins: expit(margins + 14),
    }
    for name, shape in shapes.items():
        chunks = (draw(MILLION, 0.4, "margins", seed) for seed in range(100))
        start = time.perf_counter()
        curve = skroc.ROCCurve.from_chunks(
            ((y, shape(margins)) for y, margins in chunks), verbose=sys.stderr.isatty()
        )
        low, high = curve.auc_bounds
        assert abs(low - ndtr(1.2 / np.sqrt(2))) < 3e-4  # the population's AUC
        unit = 1 if sys.platform == "darwin" else 1024
        peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        yield {
            "100,000,000 rows": name,
            "time, with drawing them": f"{time.perf_counter() - start:.0f} s",
            "peak of the process": f"{peak / 1e6:.0f} MB",
            "width of `auc_bounds`": f"{high - low:.1e}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    warnings.filterwarnings("ignore", ".*segments hold only one class")
    chosen = parser.parse_args().parts
    parts = stream, fits, auc, jobs, reports, decisions, risks, rules, memory, releases
    for part in parts:
        if part.__name__ in chosen or not (chosen or part is releases):
            print_table(part.__name__, list(part()))
