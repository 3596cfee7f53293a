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
from tasks import make_models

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


def months(n_rows):
    return pd.period_range("2026-01", periods=12, freq="M")[
        12 * np.arange(n_rows) // n_rows
    ]


def fires(report, *kinds):
    return 100 * any(not kinds or alert.kind in kinds for alert in report.alerts)


def at_share(is_chosen, share):
    """Return the chances at which some rows make up a share of the draws."""
    chances = np.where(
        is_chosen, share / is_chosen.sum(), (1 - share) / np.sum(~is_chosen)
    )
    return chances / chances.sum()


def waves(rng, name):
    """Rows above the cut become five times as common, or positives twenty times."""
    X, y, *_ = setting(name)
    cut = X["score"].quantile(0.97)
    is_above = (X["score"] >= cut).to_numpy()
    wave = at_share(is_above, 5 * is_above.mean())
    model, _ = fitted(rng, name, threshold=cut)
    at_once = model.report(X.iloc[draw(rng, y, 1000, 0, wave)])
    year = np.r_[draw(rng, y, 11_000, 0), draw(rng, y, 1000, 0, wave)]
    in_december = model.report(X.iloc[year], by=months(12_000))

    held = draw(rng, y, 60_000, 5, at_share(y == 1, 0.003))
    column = FrozenEstimator(ScoreColumn("score").fit(X.iloc[held], y[held]))
    rare = Classifier(column, fn_cost=20).fit(X.iloc[held], y[held])
    after, calm = (
        X.iloc[draw(rng, y, 30_000, 0, at_share(y == 1, share))]
        for share in (0.06, 0.003)
    )
    for figure, report in {
        "3% flagged become 15%": at_once,
        "the same in the last of twelve months": in_december,
        "0.3% positive become 6%": rare.report(after),
        "0.3% positive stay so for twelve months": rare.report(calm, by=months(30_000)),
    }.items():
        yield {
            "figure": figure,
            "a share": fires(report, "action_shift"),
            "any alert": fires(report),
            "percent flagged": 100 * report.interval("positive_rate").estimate,
        }


def refitted(rng, name):
    """Nothing changes. A model is fitted on 1,000 rows, and watched on the others."""
    X, y, _, ratio, _ = population(name)
    order = rng.permutation(len(y))
    train, new = order[:1000], order[1000:7000]
    models = make_models(int(rng.integers(1000)))
    for kind in "logistic", "random forest", "boosting":
        model = Classifier(models[kind], fn_cost=ratio).fit(X[train], y[train])
        by = months(len(new))
        known = model.report(X[new], y[new], by=by, metric="auc")
        on_change = (
            "score_shift",
            "action_shift",
            "contradicted_risks",
            "reversed_score",
        )
        yield {
            "figure": kind,
            "without outcomes": fires(model.report(X[new], by=by)),
            "with outcomes": fires(known, *on_change),
            "with that on its own probabilities": fires(known),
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
        by = months(n_rows) if n_months > 1 else None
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


PARTS = {part.__name__: part for part in (expected, alerts, waves, refitted, caps)}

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
