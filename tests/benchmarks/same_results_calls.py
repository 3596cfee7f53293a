"""The calls of `same_results.py`, through the public names alone.

A part maps each case to a generator, which yields a question and the call that answers.
"""

import hashlib
import pickle
import sys
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from matplotlib import pyplot
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ScoreColumn, SelectiveClassifier

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT))  # the stored models name a module of the tests
pyplot.switch_backend("agg")

N_ROWS = 240
METRICS = [
    {},
    {"max_fpr": 0.3},
    {"min_tpr": 0.6},
    {"metric": "gini"},
    {"metric": "auk", "normalize": True},
    {"metric": "h_measure", "severity_ratio": 2},
    {"metric": "average_precision", "prevalence": 0.1},
    {"metric": "tpr", "at_fpr": 0.05},
    {"metric": "specificity", "at_tpr": 0.8},
]
MATRIX = [[0.1, 1, 2], [3, 0.2, 1], [6, 3, 0]]
QUEUE = {
    0: {"pass": 0, "look": 0.8, "stop": 3},
    1: {"pass": "amount", "look": 0.8, "stop": 0},
}
FIXED_QUEUE = QUEUE | {1: QUEUE[1] | {"pass": 4}}
REPEATED = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
LOGISTIC = LogisticRegression(C=0.1)
LOW = ScoreColumn("low", greater_is_positive=False)


def draw(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, N_ROWS)
    X = pd.DataFrame(rng.normal(y[:, None] / 1.2, size=(N_ROWS, 3)), columns=[*"abc"])
    low = (-X["a"] - X["b"]).round(1)
    return X.assign(amount=rng.integers(1, 9, N_ROWS), low=low), y


_rng = np.random.default_rng(99)
SIDE = _rng.choice(["east", "north", "south"], N_ROWS)
MONTH = np.repeat(["2025-01", "2025-02", "2025-03", "2025-04"], N_ROWS // 4)
CENTRE = _rng.integers(5, size=N_ROWS)
DESIGNS = {
    "plain": {},
    "counts": {"sample_weight": _rng.integers(4, size=N_ROWS), "weight_type": "counts"},
    "sampled": {
        "sample_weight": _rng.lognormal(size=N_ROWS),
        "weight_type": "sampling",
    },
    "grouped": {"groups": _rng.integers(60, size=N_ROWS)},
    "centres": {"groups": CENTRE},
}

# Each kind of rule: its classes, and its estimator.
RULES = {
    "default": (2, Classifier(LOGISTIC)),
    "lopsided": (2, Classifier(LinearSVC(), fn_cost=300)),
    "calibrated": (
        2,
        Classifier(LOGISTIC, fn_cost=4, tp_cost=1, prevalence=0.1, method="calibrated"),
    ),
    "empirical": (
        2,
        Classifier(
            KNeighborsClassifier(10), fn_cost=3, method="empirical", pos_label=0
        ),
    ),
    "bayes": (2, Classifier(LOGISTIC, fn_cost=3, method="bayes", prevalence=0.2)),
    "guarantee": (2, Classifier(LOGISTIC, min_tpr=0.7, confidence_level=0.8)),
    "cap": (2, Classifier(LOGISTIC, max_positive_rate=0.15)),
    "f1": (2, Classifier(LOW, objective="f1")),
    "given": (2, Classifier(LOGISTIC, threshold=0.3, fn_cost=2)),
    "amounts": (2, Classifier(LOGISTIC, fn_cost="amount", prevalence=0.2)),
    "budget": (2, Classifier(LOW, fn_cost="amount", max_positive_rate=0.2)),
    "queue": (
        2,
        Classifier(LOGISTIC, cost_matrix=QUEUE, max_action_rate={"look": 0.1}),
    ),
    "actions": (2, Classifier(LOGISTIC, cost_matrix=FIXED_QUEUE)),
    "one split": (2, Classifier(LOGISTIC, fn_cost=2, cv=0.3, refit=False)),
    "small": (2, Classifier(LOGISTIC, fn_cost=2, store_curve=False)),
    "ensemble": (2, Classifier(LOGISTIC, fn_cost=2, refit="ensemble")),
    "frozen": (
        2,
        Classifier(FrozenEstimator(clone(LOGISTIC).fit(*draw(7))), fn_cost=2),
    ),
    "repeated": (2, Classifier(LOGISTIC, fn_cost=2, cv=REPEATED)),
    "ordered": (2, Classifier(LOGISTIC, fn_cost=2, cv=TimeSeriesSplit(3))),
    "classes": (3, Classifier(LOGISTIC, cost_matrix=MATRIX)),
    "balanced": (4, Classifier(LinearSVC(), objective="balanced_accuracy")),
    "zones": (2, SelectiveClassifier(LOW, min_npv=0.85, max_fpr=0.1)),
    "unmet": (
        2,
        SelectiveClassifier(
            LOGISTIC, min_precision=0.999, min_tpr=0.8, confidence_level=0.9
        ),
    ),
    "confident": (
        3,
        SelectiveClassifier(LOGISTIC, min_accuracy=0.7, confidence_level=0.7),
    ),
}


@cache
def fitted(rule, design="plain"):
    n_classes, model = RULES[rule]
    extra = dict(DESIGNS[design])
    model = clone(model).set_params(weight_type=extra.pop("weight_type", None))
    return model.fit(*draw(0, n_classes), **extra)


def pixels(display):
    canvas = display.figure_.canvas
    canvas.draw()
    digest = hashlib.sha256(canvas.buffer_rgba()).hexdigest()
    pyplot.close("all")
    return digest


def page_without_pictures(report):
    with patch.dict(sys.modules, {"matplotlib": None}):
        return report.to_html()


def questions_on_report(make, *, is_drawn=False):
    report = cache(make)
    yield "text", lambda: str(report())
    try:
        models, segments = report().models, report().segments
    except ValueError:
        return
    report = report()
    yield "alerts", lambda: [str(alert) for alert in report.alerts]
    yield "figures", report.to_dict
    yield "table", report.table
    yield "methods", report.methods
    yield "notebook", report._repr_html_
    yield "page", report.to_html if is_drawn else partial(page_without_pictures, report)
    yield "confusion", report.confusion
    yield "reopened", lambda: str(pickle.loads(pickle.dumps(report)))
    for measure in report.measures[:: len(report.measures) // 5 + 1]:
        yield f"size {measure}", partial(report.sample_size, measure, width=0.05)
        for over, names in {"models": models, "segments": segments}.items():
            if len(names) > 1:
                pair = {over: names[:2]}
                yield (
                    f"pairs {over} {measure}",
                    partial(report.pairwise, measure, over=over),
                )
                yield (
                    f"joint {over} {measure}",
                    partial(report.joint_test, measure, over=over),
                )
                yield f"ratio {over} {measure}", partial(report.ratio, measure, **pair)
    for measure in {"auc", "calibration_slope"}.intersection(report.measures):
        yield f"pooled {measure}", partial(report.pooled, measure)


def questions_on_model(make, n_classes=2):
    X, y = draw(1, n_classes)
    model = cache(make)
    yield "rule", lambda: str(model().rule_)
    try:
        model = model()
    except ValueError:
        return
    yield "json", model.rule_.to_json
    yield "sql", partial(model.rule_.to_sql, "t", "s" if n_classes == 2 else [*"pqr"])
    yield "decisions", partial(model.predict, X)
    yield "risks", partial(model.predict_risk, X)
    yield "score", partial(model.score, X, y)
    yield "reopened", lambda: pickle.loads(pickle.dumps(model)).predict(X)
    if isinstance(model, Classifier):
        yield "point", lambda: model.operating_point_
        yield "evaluate", partial(model.evaluate, X, y, prevalence="observed")
        yield "retune", lambda: model.retune(prevalence=0.3).predict(X)
        yield "reprice", lambda: str(model.retune(X=X).rule_)


def rules():
    return {
        f"{rule}, {design}": partial(
            questions_on_model, partial(fitted, rule, design), RULES[rule][0]
        )
        for rule, design in product(RULES, DESIGNS)
    }


def questions_on_scores(design, n_classes):
    X, y = draw(2, n_classes)
    a, b = (X["a"].round(1), X["b"]) if n_classes == 2 else (X[[*"abc"]], -X[[*"cba"]])
    a, b, extra = a.to_numpy(), b.to_numpy(), DESIGNS[design]
    for options, method in product(METRICS, ("auto", "delong", "bootstrap")):
        rest = options | extra | {"n_resamples": 50, "method": method}
        yield (
            f"interval {options} {method}",
            partial(skroc.confidence_interval, y, a, **rest),
        )
        yield f"compare {options} {method}", partial(skroc.compare, y, a, b, **rest)
    yield "band", partial(skroc.band, y, a, **extra)
    weights = {"sample_weight": extra.get("sample_weight")}
    for score in (skroc.roc_auc_score, skroc.auk_score, skroc.h_measure_score):
        for scheme, average in product(("ovr", "ovo"), ("macro", "weighted", "micro")):
            how = {"multi_class": scheme, "average": average}
            yield f"{score.__name__} {how}", partial(score, y, a, **how, **weights)
    costs = {"fn_cost": X["amount"], "prevalence": 0.2}
    yield (
        "savings",
        partial(skroc.savings_score, y, 1 * (X["a"] > 0), **costs, **weights),
    )
    model = clone(LOGISTIC).fit(X, y)
    for scorer in (
        *skroc.make_roc_scorers(multi_class="ovr").values(),
        skroc.make_rate_scorer(at_fpr=0.2),
        skroc.make_cost_scorer(fn_cost="amount"),
        skroc.make_savings_scorer(cost_matrix=MATRIX),
    ):
        yield repr(scorer), partial(scorer, model, X, y, **weights)


def questions_on_aggregator(design, cv, method, n_classes):
    extra = dict(DESIGNS[design])
    kind = {"weight_type": extra.pop("weight_type", None)}

    @cache
    def fit(model):
        aggregator = ROCAggregator(model, cv=cv, method=method, **kind)
        return aggregator.fit(*draw(3, n_classes), **extra)

    mean, other = partial(fit, LOGISTIC), partial(fit, LinearSVC())
    yield "curve", lambda: [mean().tpr_, mean().tpr_std_, mean().fold_aucs_]
    yield "band", lambda: mean().band()
    yield "influence", lambda: mean().confidence_interval(method="influence")
    for options in METRICS:
        yield f"interval {options}", lambda o=options: mean().confidence_interval(**o)
        yield f"compare {options}", lambda o=options: mean().compare(other(), **o)


def functions():
    cases = {
        f"{design}, {n_classes}": partial(questions_on_scores, design, n_classes)
        for design, n_classes in product(DESIGNS, (2, 3))
    }
    for setting in [
        ("plain", 5, "vertical", 2),
        ("plain", 3, "vertical", 3),
        ("plain", TimeSeriesSplit(3), "pooled", 2),
        ("counts", REPEATED, "threshold", 2),
        ("sampled", 4, "diagonal", 2),
        ("grouped", 4, "vertical", 2),
        ("centres", 5, "pooled", 2),
    ]:
        cases[str(setting)] = partial(questions_on_aggregator, *setting)
    cases["sample sizes"] = lambda: (
        (name, partial(skroc.sample_size, name, width=0.1, prevalence=0.2, **rates))
        for name, rates in {"auc": {"auc": 0.8}, "f1": {"tpr": 0.8, "fpr": 0.1}}.items()
    )
    return cases


def reports():
    (X, y), (X3, y3) = draw(4), draw(4, 3)
    flags = {"new": 1 * (X["a"] > 0.4), "old": 1 * (X["b"] > 0), "nobody": 0}
    risks = {
        "bold": expit(3 * X["a"]),
        "fair": expit(X["b"] - 0.4),
        "sure": flags["new"],
    }
    grades = np.digitize(X["a"], [0, 1])
    draws = {"n_resamples": 40}
    makers = {
        "flags": partial(skroc.decision_report, y, flags, by=SIDE),
        "money": partial(
            skroc.decision_report,
            y,
            flags,
            fn_cost=X["amount"],
            prevalence=0.1,
            by=CENTRE,
        ),
        "rankings": partial(
            skroc.ranking_report,
            y,
            X[["a", "b", "low"]],
            metric=["auc", "h_measure"],
            by=CENTRE,
            **draws,
        ),
        "risks": partial(
            skroc.risk_report,
            y,
            risks,
            thresholds=[0.2, 0.5],
            grades={"A": 0.3, "B": 1},
            by=SIDE,
        ),
    }
    cases = {
        f"{name}, {design}": partial(make, **DESIGNS[design])
        for (name, make), design in product(makers.items(), DESIGNS)
    }
    words = np.where(y, "bad", "good")
    queue = {"good": FIXED_QUEUE[0], "bad": FIXED_QUEUE[1]}
    cases |= {
        "exact": partial(skroc.decision_report, y, flags, method="exact"),
        "months": partial(skroc.decision_report, y, flags["new"], by=MONTH),
        "classes": partial(skroc.decision_report, y3, {"a": grades, "b": 1}, by=SIDE),
        "undecided": partial(
            skroc.decision_report, y, np.r_[0, -1, 1][grades], abstain_label=-1
        ),
        "actions": partial(
            skroc.decision_report,
            words,
            np.array([*queue["bad"]])[grades],
            cost_matrix=queue,
        ),
        "wide": partial(
            skroc.ranking_report, y, {k: np.sin(k * X["a"]) for k in range(1, 20)}
        ),
        "rate": partial(
            skroc.ranking_report,
            words,
            X["a"],
            metric="tpr",
            at_fpr=0.1,
            pos_label="bad",
            **draws,
        ),
        "ranked classes": partial(
            skroc.ranking_report,
            y3,
            {"m": X3[[*"abc"]].to_numpy()},
            average="weighted",
            by=SIDE,
        ),
        "one risk": partial(skroc.risk_report, y, risks["bold"], prevalence=0.3),
    }
    drawn = {"risks, plain", "rankings, plain", "months"}
    return {
        name: partial(questions_on_report, make, is_drawn=name in drawn)
        for name, make in cases.items()
    }


def report_of(rule, design, rows, **options):
    """Report on the held-out rows, or on new ones with all, some or no outcomes."""
    model, (X, y) = fitted(rule, design), draw(5, RULES[rule][0])
    if rows == "held out":
        return model.report(**options)
    if rows == "seen":
        return model.report(*draw(0), **options)
    shifted, options = (
        X.assign(a=X["a"] + 1, low=X["low"] - 1),
        options | DESIGNS[design],
    )
    if rows == "test":
        return model.report(shifted, y, prevalence=model.prevalence, **options)
    if rows == "partly":
        known = np.where(np.arange(N_ROWS) % 3, y, np.nan)
        return model.report(shifted, known, missing="expected", **options)
    return model.report(shifted, **options)


def fitted_reports():
    auc = {"metric": "auc"}
    cases = {}
    for rule in RULES:
        cases[rule, "plain", "held out"] = auc
        cases[rule, "plain", "test"] = auc
    for rule in ("cap", "amounts", "queue", "classes", "zones", "small", "ensemble"):
        cases[rule, "plain", "none"] = {"by": MONTH}
    for design, rows in product(list(DESIGNS)[1:], ("held out", "test", "partly")):
        cases["cap", design, rows] = {"by": CENTRE} | (auc if rows != "partly" else {})
    cases |= {
        ("default", "plain", "held out"): {"baseline": 0, "by": SIDE},
        ("default", "plain", "test"): {"baseline": {"all": 1, "old": fitted("f1")}},
        ("default", "plain", "seen"): auc,
        ("amounts", "plain", "partly"): {"baseline": 0, "by": SIDE},
        ("queue", "sampled", "partly"): {"baseline": "pass"},
        ("budget", "grouped", "held out"): auc | {"baseline": fitted("cap", "grouped")},
        ("ordered", "plain", "held out"): {"by": MONTH},
    }
    drawn = {
        *product(["f1", "queue", "classes", "confident"], ["plain"], ["held out"]),
        ("zones", "plain", "none"),
    }
    found = {
        ", ".join(key): partial(
            questions_on_report,
            partial(report_of, *key, **options),
            is_drawn=key in drawn,
        )
        for key, options in cases.items()
    }

    def of_classifiers():
        models = {"a": fitted("given"), "b": fitted("ensemble")}
        return skroc.cv_report(models, baseline=1, by=SIDE)

    def of_aggregators():
        X, y = draw(0)
        models = {"a": ROCAggregator(LOGISTIC), "b": ROCAggregator(ScoreColumn("a"))}
        return skroc.cv_report({name: models[name].fit(X, y) for name in models})

    found["classifiers"] = partial(questions_on_report, of_classifiers)
    found["aggregators"] = partial(questions_on_report, of_aggregators)
    return found


def questions_on_file(path):
    thing = joblib.load(path)[0]
    if isinstance(thing, skroc.Report):
        yield "text", lambda: str(thing)
        yield "figures", thing.to_dict
        yield "methods", thing.methods
        yield "page", partial(page_without_pictures, thing)
        return
    yield "repr", lambda: repr(thing)
    if hasattr(thing, "rule_"):
        yield "rule", lambda: str(thing.rule_)
        yield "report", lambda: thing.report(metric="auc").methods()


def stored():
    folder = ROOT / "tests" / "promises" / "stored"
    paths = sorted([*folder.glob("*.joblib"), *folder.glob("reports/*.joblib")])
    return {
        str(path.relative_to(folder)): partial(questions_on_file, path)
        for path in paths
    }


def pictures():
    (X, y), (X3, y3) = draw(6), draw(6, 3)
    drawings = {
        rule: lambda rule=rule: fitted(rule).plot()
        for rule in ("guarantee", "f1", "budget", "actions", "balanced", "zones")
    }
    for name in skroc.__all__:
        kind = getattr(skroc, name)
        if hasattr(kind, "from_curve"):
            drawings[name] = partial(kind.from_predictions, y, expit(X["a"]))
            drawings[f"{name} of a model"] = lambda kind=kind: kind.from_estimator(
                fitted("calibrated"), X, y, prevalence=0.1
            )
    drawings |= {
        "low column": lambda: skroc.ScoreDisplay.from_estimator(fitted("f1"), X, y),
        "band": partial(
            skroc.ROCDisplay.from_predictions, y, X["a"], band=True, interval=True
        ),
        "classes": lambda: skroc.ROCDisplay.from_estimator(fitted("classes"), X3, y3),
        "averaged": partial(
            skroc.AveragedROCDisplay.from_estimator, LOGISTIC, X, y, band=True
        ),
        "averaged classes": partial(
            skroc.AveragedROCDisplay.from_estimator, LOGISTIC, X3, y3
        ),
        "forest": lambda: skroc.risk_report(y, expit(X["a"]), by=CENTRE).plot(
            pooled=True
        ),
        "run": lambda: report_of("cap", "plain", "partly", by=MONTH).plot(),
    }
    return {
        name: lambda draw=draw: [("pixels", lambda: pixels(draw()))]
        for name, draw in drawings.items()
    }


PARTS = {
    part.__name__: cache(part)
    for part in (functions, rules, reports, fitted_reports, stored, pictures)
}
