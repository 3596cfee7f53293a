"""Measure reports on rows without outcomes, their alerts, and caps priced anew.

    python tests/benchmarks/monitoring.py [--runs 200] [--save folder] [part ...]

A data set is the population, and one fixed logistic model scores it. Each run draws
1,000 held-out rows, and then new rows. A miss costs the ratio of the classes.
"""

import argparse
import time
import warnings
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_coverage import SETS, draw, figures, population
from reporting import print_table
from scipy.stats import norm, rankdata
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn

SHIFTS = ["none", "by score", "by a feature", "doubled odds"]


def tilted(values):
    """Return chances that move the values' normal scores up by 0.75."""
    weights = np.exp(0.75 * norm.ppf(rankdata(values) / (len(values) + 1)))
    return weights / weights.sum()


@cache
def setting(name):
    X, y, (scores, _), ratio, losses = population(name)
    # The feature on which the model errs most: its residuals rise with the square.
    squares = (X - X.mean(axis=0)) ** 2
    fit = np.nan_to_num([np.corrcoef(own, y - scores)[0, 1] for own in squares.T])
    chances = {
        "none": None,
        "by score": tilted(scores),
        "by a feature": tilted(squares[:, np.abs(fit).argmax()]),
        "doubled odds": (1 + y) / np.sum(1 + y),
    }
    return pd.DataFrame({"score": scores, "loss": losses}), y, ratio, chances


def fitted(rng, name, **options):
    X, y, *_ = setting(name)
    held = draw(rng, y, 1000, 5)
    column = FrozenEstimator(ScoreColumn("score").fit(X.iloc[held], y[held]))
    return Classifier(column, **options).fit(X.iloc[held], y[held]), held


def expected(rng, name):
    X, y, ratio, chances = setting(name)
    model, held = fitted(rng, name, fn_cost=ratio)
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(X["score"][held], y[held])
    for shift in SHIFTS:
        new = draw(rng, y, 1000, 1, chances[shift])
        report, flagged = model.report(X.iloc[new]), model.predict(X.iloc[new])
        shown, risks = (
            figures(y[new], flagged, ratio),
            isotonic.predict(X["score"][new]),
        )
        rival = {
            "cost": np.mean(np.where(flagged, 1 - risks, ratio * risks)),
            "precision": risks[flagged == 1].mean(),
        }
        for measure in rival if flagged.any() else ["cost"]:
            value, low, high, _ = report.interval(measure)
            yield {
                "figure": f"{measure}, {shift}",
                "holds": 100 * (low <= shown[measure] <= high),
                "error": abs(value - shown[measure]),
                "isotonic error": abs(rival[measure] - shown[measure]),
            }


def alerts(rng, name):
    X, y, ratio, chances = setting(name)
    model, _ = fitted(rng, name, fn_cost=ratio)
    for shift, n_rows, n_months, word in [
        ("none", 1200, 12, ""),
        ("none", 6000, 12, ""),
        ("doubled odds", 1000, 1, "contradict"),
        ("by score", 1000, 1, "shifted"),
        ("by score", 1000, 1, "contradict"),
    ]:
        new = draw(rng, y, n_rows, 1, chances[shift])
        by = np.arange(n_rows) % n_months if n_months > 1 else None
        found = model.report(X.iloc[new], y[new], by=by).alerts
        figure = f"{shift}, {n_rows:,} rows in {n_months}: {word or 'any alert'}"
        yield {"figure": figure, "fires": 100 * any(word in text for text in found)}


def caps(rng, name):
    X, y, ratio, chances = setting(name)
    queue = {
        0: {"pass": 0, "review": 0.2, "stop": 1},
        1: {"pass": "loss", "review": 0.2, "stop": 0},
    }
    for kind, action, options in [
        (
            "a queue",
            "review",
            {"cost_matrix": queue, "max_action_rate": {"review": 0.1}},
        ),
        ("a threshold", 1, {"fn_cost": ratio, "max_positive_rate": 0.1}),
    ]:
        model, _ = fitted(rng, name, **options)
        recent = X.iloc[draw(rng, y, 2000, 1, chances["by score"])]
        before, after = (
            100 * chances["by score"] @ (own.predict(X) == action)
            for own in (model, model.retune(X=recent))
        )
        is_near = 100 * (8.5 <= after <= 11.5)
        yield {"figure": kind, "before": before, "after": after, "8.5 to 11.5": is_near}


def simulate(part, name, runs):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([20, len(name)])
    rows = pd.DataFrame([row for _ in range(runs) for row in part(rng, name)])
    return rows.groupby("figure", sort=False).mean().reset_index().assign(data=name)


def summary(results):
    for figure, own in results.drop(columns="data").groupby("figure", sort=False):
        own = own.drop(columns="figure")
        if "error" in own:
            own["error over isotonic"] = own.pop("error") / own.pop("isotonic error")
        yield {"": figure} | {
            name: f"{values.mean():.2f} ({values.min():.2f} to {values.max():.2f})"
            for name, values in own.items()
        }


def seconds(call):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def speed():
    rng, n_rows = np.random.default_rng(0), 10_000_000
    y = rng.random(n_rows) < 0.2
    X = pd.DataFrame({"score": rng.normal(y), "loss": rng.lognormal(size=n_rows)})
    database, table = duckdb.connect(), []
    database.execute("CREATE TABLE loans AS SELECT * FROM X")
    for kind, cost in [("cuts", 4), ("costs per row", "loss")]:
        rule = (
            Classifier(ScoreColumn("score"), fn_cost=cost).fit(X[:5000], y[:5000]).rule_
        )
        query = (
            f"SELECT action, count(*) FROM ({rule.to_sql('loans', 'score')}) GROUP BY 1"
        )
        ours = seconds(lambda query=query: database.execute(query).fetchall())
        other = seconds(lambda rule=rule: rule.decide(X["score"], X))
        table.append({"": f"DuckDB, {kind}", "s": ours, "against": other})
        model = Classifier(LogisticRegression(), fn_cost=cost).fit(X[:5000], y[:5000])
        new = X[:1_000_000]
        ours = seconds(lambda model=model, new=new: model.report(new).to_dict())
        other = seconds(lambda model=model, new=new: model.predict_risk(new))
        table.append({"": f"report(X), {kind}", "s": ours, "against": other})
    print_table(
        "Against decide on ten million rows, and predict_risk on a million",
        [r | {n: f"{r[n]:.3f}" for n in ("s", "against")} for r in table],
    )


PARTS = {part.__name__: part for part in (expected, alerts, caps)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "speed"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--save", type=Path, help="a folder for each setting's figures")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part == "speed":
            speed()
            continue
        results = pd.concat(
            Parallel(arguments.jobs, backend="multiprocessing")(
                delayed(simulate)(PARTS[part], name, arguments.runs) for name in SETS
            )
        )
        print_table(
            f"{part}: the mean over the sets, and the range", list(summary(results))
        )
        if arguments.save:
            results.round(4).to_csv(arguments.save / f"{part}.csv", index=False)
