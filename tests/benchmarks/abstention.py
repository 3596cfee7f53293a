"""Measure whether SelectiveClassifier's floors hold, and how many rows it decides.

    python tests/benchmarks/abstention.py [part ...] [--runs 200] [--save folder]

Each data set is a population, from which samples are drawn. Its floors are the
precision and the NPV, rounded down, of a rule that leaves a given share undecided.
"""

import argparse
import math
import time
import warnings
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from remembered import load
from reporting import print_table
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from tasks import MAIN_TASKS, OTHER_TASKS, SEVERAL_CLASSES

from skroc import CostSensitiveThresholdClassifier, ScoreColumn, SelectiveClassifier
from skroc._rules import abstention

SIZES, GREY_ZONES, LEVEL = (500, 2000), (0.15, 0.5), 0.95
# The starts were chosen on the first eight sets with the seed 1. The rest uses 2.
TUNING_SEED, SEED = 1, 2
MODELS = {
    "logistic": LogisticRegression(solver="newton-cholesky"),
    "logistic, C=0.001": LogisticRegression(solver="newton-cholesky", C=1e-3),
    "tree": DecisionTreeClassifier(min_samples_leaf=25, random_state=0),
}


@cache
def fixed_model(task):
    return LogisticRegression(max_iter=1000).fit(*load(task))


@cache
def scores_of(task):
    return fixed_model(task).predict_proba(load(task)[0])[:, 1]


def rounded_down(share):
    return min(math.floor(100 * share) / 100, 0.99)


def floors_of(task, grey):
    ranked = load(task)[1][np.argsort(scores_of(task), kind="stable")]
    n_out, n_in = np.round((1 - grey) * np.bincount(ranked)).astype(int)
    return {
        "min_npv": rounded_down(1 - ranked[:n_out].mean()),
        "min_precision": rounded_down(ranked[-n_in:].mean()),
    }


def outcome(y, is_out, is_in, floors):
    """Return the share of the population that is decided, and whether a floor fails."""
    is_out = is_out & ~is_in
    fails = (is_out.any() and 1 - y[is_out].mean() < floors["min_npv"]) or (
        is_in.any() and y[is_in].mean() < floors["min_precision"]
    )
    return np.mean(is_out | is_in), bool(fails)


def growing_zones(scores, hits):
    """Return each distinct score from the top, and the rows and hits down to it."""
    levels, ranks = np.unique(-scores, return_inverse=True)
    return -levels, np.bincount(ranks).cumsum(), np.bincount(ranks, hits).cumsum()


def by_hindsight(scores, hits, floor):
    levels, sizes, totals = growing_zones(scores, hits)
    return levels[totals >= floor * sizes].min(initial=np.inf)


def by_prototype(scores, hits, floor):
    """Three starts, from twice the fewest rows to half of all, without fallback."""
    levels, sizes, totals = growing_zones(scores, hits)
    risk, cut = (1 - LEVEL) / 6, np.inf
    passes = binom.sf(totals - 1, sizes, floor) <= risk
    for start in np.geomspace(2 * math.log(risk, floor), len(scores) / 2, 3):
        at = sizes.searchsorted(start)
        cut = levels[at:][np.logical_and.accumulate(passes[at:])].min(initial=cut)
    return cut


def by_one_test(scores, hits, floor):
    """Take the largest zone that passes, uncorrected. This has no guarantee."""
    levels, sizes, totals = growing_zones(scores, hits)
    passes = binom.sf(totals - 1, sizes, floor) <= (1 - LEVEL) / 2
    return levels[passes].min(initial=np.inf)


def by_mapie(n_cuts, n_starts):
    from mapie.risk_control import BinaryClassificationController as Controller
    from mapie.risk_control import FWERFixedSequenceTesting

    def choose(scores, hits, floor):
        # Quantiles, so that no zone is empty, as ranks, which must lie in (0, 1).
        grid = np.unique(
            np.quantile(scores, np.arange(n_cuts) / n_cuts, method="lower")
        )
        ranks = (grid.searchsorted(scores, "right") - 0.5) / len(grid)
        controller = Controller(
            lambda rows: np.c_[1 - ranks[rows], ranks[rows]],
            "precision",
            floor,
            confidence_level=(1 + LEVEL) / 2,
            list_predict_params=np.arange(len(grid)) / len(grid),
            fwer_method=FWERFixedSequenceTesting(n_starts)
            if n_starts
            else "bonferroni_holm",
        ).calibrate(np.arange(len(hits)), hits)
        valid = np.round(controller.valid_predict_params * len(grid)).astype(int)
        return grid[valid].min(initial=np.inf)

    return choose


def by_sides(choose, task, rows, floors):
    scores, y = scores_of(task), load(task)[1]
    low = -choose(-scores[rows], 1 - y[rows], floors["min_npv"])
    high = choose(scores[rows], y[rows], floors["min_precision"])
    return outcome(y, scores <= low, scores >= high, floors)


def by_skroc(model, X, y, rows, floors):
    selective = SelectiveClassifier(model, confidence_level=LEVEL, **floors)
    decided = selective.fit(X[rows], y[rows]).predict(X)
    return outcome(y, decided == 0, decided == 1, floors)


def samples(task, n_rows, n_runs, seed=SEED):
    rng = np.random.default_rng([seed, n_rows])
    return [rng.integers(len(load(task)[1]), size=n_rows) for _ in range(n_runs)]


def summary(task, n_rows, setting, tool, hindsight, outcomes):
    share, fails = np.mean(outcomes, axis=0)
    return {
        "data": task.name,
        "set": "first" if task in MAIN_TASKS else "other",
        "rows": n_rows,
        "floors": setting,
        "tool": tool,
        "hindsight": round(100 * hindsight, 1),
        "decided": round(100 * share, 1),
        "ratio": round(share / hindsight, 3),
        "fails": round(100 * fails, 1),
    }


def one_population(task, n_rows, grey, n_runs, tools, seed=SEED):
    floors, drawn = floors_of(task, grey), samples(task, n_rows, n_runs, seed)
    best = by_sides(by_hindsight, task, slice(None), floors)[0]
    for name, tool in tools(task, floors).items():
        outcomes = [tool(rows) for rows in drawn]
        yield summary(task, n_rows, f"{grey:.0%} grey", name, best, outcomes)


def on_column(task, floors):
    X, y = scores_of(task)[:, None], load(task)[1]
    column = FrozenEstimator(ScoreColumn(0).fit(X, y))
    return lambda rows: by_skroc(column, X, y, rows, floors)


def fixed_tools(task, floors):
    rivals = {"prototype": by_prototype, "one test, no guarantee": by_one_test}
    for n_cuts, n_starts in [(10, 0), (20, 0), (50, 0), (50, 1), (20, 3), (50, 5)]:
        method = f"{n_starts} starts" if n_starts else "Holm"
        rivals[f"MAPIE, {n_cuts} cuts, {method}"] = by_mapie(n_cuts, n_starts)
    return {"skroc": on_column(task, floors)} | {
        name: lambda rows, choose=choose: by_sides(choose, task, rows, floors)
        for name, choose in rivals.items()
    }


def refitted_tools(task, floors):
    return {
        name: lambda rows, model=model: by_skroc(model, *load(task), rows, floors)
        for name, model in MODELS.items()
    }


def other_starts(task, floors):
    def variant(n_starts, room, latest):
        def run(rows):
            constants = {
                "_N_STARTS": n_starts,
                "_ROOM_FOR_ERRORS": room,
                "_LATEST_FIRST_START": latest,
            }
            with patch.multiple(abstention, **constants):
                return on_column(task, floors)(rows)

        return run

    settings = [
        (3, 3, 1 / 8),
        (3, 3, 1 / 4),
        (3, 1, 1),
        (3, 3, 1),
        (2, 3, 1 / 4),
        (5, 3, 1 / 8),
    ]
    return {
        "{} starts, {} times the fewest, by {:.3g}".format(*s): variant(*s)
        for s in settings
    }


def one_of_classes(task, n_rows, grey, n_runs):
    (X, y), model = load(task), fixed_model(task)
    risks = model.predict_proba(X)
    is_right = risks.argmax(axis=1) == y
    ranked = is_right[np.argsort(-risks.max(axis=1), kind="stable")]
    floor = rounded_down(ranked[: round((1 - grey) * len(y))].mean())
    best = np.mean(
        risks.max(axis=1) >= by_hindsight(risks.max(axis=1), is_right, floor)
    )
    for name, own in {
        "frozen": FrozenEstimator(model),
        "refitted": MODELS["logistic"],
    }.items():
        selective = SelectiveClassifier(own, min_accuracy=floor, confidence_level=LEVEL)
        outcomes = []
        for rows in samples(task, n_rows, n_runs):
            decided = selective.fit(X[rows], y[rows]).predict(X)
            n_decided = np.sum(decided >= 0)
            outcomes.append(
                [n_decided / len(y), np.sum(decided == y) < floor * n_decided]
            )
        yield summary(task, n_rows, f"{grey:.0%} grey", name, best, outcomes)


def quietly(job, *setting):
    warnings.simplefilter("ignore")
    return list(job(*setting))


def collect(job, tasks, *rest, greys=GREY_ZONES):
    batches = Parallel(-1, backend="multiprocessing")(
        delayed(quietly)(job, *setting, *rest)
        for setting in product(tasks, SIZES, greys)
    )
    return pd.DataFrame([row for batch in batches for row in batch])


def fixed(n_runs):
    return collect(one_population, MAIN_TASKS + OTHER_TASKS, n_runs, fixed_tools)


def refitted(n_runs):
    tasks = MAIN_TASKS + OTHER_TASKS
    return collect(one_population, tasks, n_runs, refitted_tools, greys=GREY_ZONES[:1])


def starts(n_runs):
    return collect(one_population, MAIN_TASKS, n_runs, other_starts, TUNING_SEED)


def classes(n_runs):
    return collect(one_of_classes, SEVERAL_CLASSES, n_runs)


def speed(n_runs):
    rng = np.random.default_rng(SEED)
    y = rng.random(1_000_000) < 0.3
    X, sure = (rng.normal(size=len(y)) + 2 * y)[:, None], {"confidence_level": LEVEL}
    column = FrozenEstimator(ScoreColumn(0).fit(X, y))
    models = {
        "a cost threshold": CostSensitiveThresholdClassifier(column, fn_cost=3),
        "two floors": SelectiveClassifier(
            column, min_npv=0.97, min_precision=0.9, **sure
        ),
        "four floors": SelectiveClassifier(
            column, min_npv=0.97, min_precision=0.9, min_tpr=0.95, max_fpr=0.02, **sure
        ),
        "min_accuracy": SelectiveClassifier(column, min_accuracy=0.95, **sure),
    }

    def seconds(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return pd.DataFrame(
        {"rule": name}
        | {"fit": round(min(seconds(lambda m=model: m.fit(X, y)) for _ in range(5)), 3)}
        | {"retune": round(min(seconds(model.retune) for _ in range(5)), 3)}
        for name, model in models.items()
    )


def condensed(results):
    table = []
    for (floors, tool), own in results.groupby(["floors", "tool"], sort=False):
        line = {"floors": floors, "tool": tool}
        for n_rows, rows in own.groupby("rows"):
            ratio, others = rows["ratio"], rows.query("set == 'other'")["ratio"]
            line[f"÷ hindsight at {n_rows}"] = (
                f"{ratio.mean():.2f} ({ratio.min():.2f} to {ratio.max():.2f}); "
                f"others {others.mean():.2f}"
            )
        table.append(
            line | {"fails": f"{own['fails'].mean():.1f}, {own['fails'].max()}"}
        )
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    for part in (fixed, refitted, classes, starts, speed):
        if part.__name__ in options.parts or not options.parts:
            results = part(options.runs)
            table = results.to_dict("records") if part is speed else condensed(results)
            print_table(part.__name__, table)
            if options.save and part is not speed:
                options.save.mkdir(exist_ok=True)
                results.to_csv(options.save / f"{part.__name__}.csv", index=False)
