"""Record the objects whose calls release 2.0 changes, with a release before it.

Run `python -m tests.promises.upgraded` with that release first on the path.
"""

import warnings

import joblib
import numpy as np
import skops.io

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ROCCurve
from tests.promises.models import Nearest, amount
from tests.promises.records import CODES, STORED, X, Y, actions

FORMAT = {"1.0.0": 1, "1.1.0": 2, "1.2.0": 3}[skroc.__version__]
FOLDER = STORED / "upgraded"
NUMBERED = np.where(Y == "fraud", 1, 2)
SCORES = Nearest().fit(X, Y).predict_proba(X)[:, 0]


def by_hand(model, threshold):
    model.fit(X, Y).threshold_ = threshold
    return model


def classifiers():
    fraud = {"pos_label": "fraud"}
    guarded = {"min_tpr": 0.5, "confidence_level": 0.9, **fraud}
    found = {
        "by_hand": by_hand(Classifier(Nearest(), min_tpr=0.9, **fraud), 0.55),
        "by_hand_small": by_hand(
            Classifier(Nearest(), store_curve=False, **fraud), 0.55
        ),
        "guessed": Classifier(Nearest(), fn_cost=3).fit(X, Y),
        "guessed_even": Classifier(Nearest()).fit(X, Y),
        "guessed_number": Classifier(Nearest(), fn_cost=3).fit(X, NUMBERED),
        "limit_alone": Classifier(Nearest(), max_fpr=0.6, **fraud).fit(X, Y),
        "gain": Classifier(Nearest(), tp_cost=-2, **fraud).fit(X, Y),
        "grouped": Classifier(Nearest(), **guarded).fit(
            X, Y, groups=np.arange(60) // 2
        ),
    }
    if FORMAT == 1:
        return found
    low = skroc.ScoreColumn(0, greater_is_positive=False)
    found |= {
        "low": Classifier(low, pos_label="good").fit(X, Y),
        "low_by_hand": by_hand(Classifier(low, pos_label="good"), -0.75),
        "by_hand_f1": by_hand(Classifier(Nearest(), objective="f1", **fraud), 0.55),
        "by_hand_amounts": by_hand(
            Classifier(Nearest(), fn_cost=amount, **fraud), 0.55
        ),
        "guessed_queue": Classifier(Nearest(), cost_matrix=actions(2)).fit(X, Y),
        "sampled": Classifier(Nearest(), weight_type="sampling", **guarded).fit(
            X, Y, sample_weight=1 + CODES
        ),
    }
    if FORMAT == 3:
        zone = {"min_npv": 0.7, "max_fpr": 0.2}
        found["guessed_zone"] = skroc.SelectiveClassifier(Nearest(), **zone).fit(X, Y)
        found["low_zone"] = skroc.SelectiveClassifier(low, **zone).fit(X, Y)
    return found


def records():
    found = {}
    for name, model in classifiers().items():
        facts = {"decisions": model.predict(X).tolist()}
        facts["threshold"] = getattr(model, "threshold_", None)
        facts["score"] = model.score(X, NUMBERED if "number" in name else Y)
        found[name] = model, facts
    curve = ROCCurve.from_predictions(Y, SCORES)
    found["guessed_curve"] = curve, {"tpr": curve.tpr.tolist()}
    roc = ROCAggregator(Nearest(), cv=3).fit(X, Y)
    found["guessed_aggregator"] = roc, {"tpr": roc.tpr_.tolist()}
    scorer = skroc.make_cost_scorer(tp_cost=-2, pos_label="fraud")
    found["gain_scorer"] = scorer, {"score": scorer(Nearest().fit(X, Y), X, Y)}
    limits = skroc.band(Y, SCORES, pos_label="fraud")
    found["band"] = limits, {n: np.array(v).tolist() for n, v in vars(limits).items()}
    results = {"comparison": skroc.compare(Y, SCORES, X[:, 1], pos_label="fraud")}
    curves = {k: ROCCurve.from_predictions(CODES // 2, X[:, k]) for k in (0, 1)}
    results["cost_range"] = skroc.cheapest_ranges(curves)[-1]
    if FORMAT > 1:
        report = skroc.ranking_report(CODES // 2, {"a": SCORES, "b": X[:, 1]})
        results["joint_test"] = report.joint_test("auc")
        low = found["low"][0]
        for name, thing in {"curve": low.curve_, "point": low.operating_point_}.items():
            facts = {"threshold": low.threshold_, "tp": low.operating_point_.tp}
            found[f"low_{name}"] = thing, facts
        roc = ROCAggregator(low.estimator, method="pooled", pos_label="good").fit(X, Y)
        found["low_aggregator"] = roc, {"thresholds": roc.thresholds_.tolist()}
        report = low.report()
        found["low_report"] = report, {"threshold": low.threshold_}
    return found | {name: (own, own._asdict()) for name, own in results.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    joblib.dump(records(), FOLDER / f"format{FORMAT}.joblib", compress=True)
    if FORMAT == 3:
        from zipfile import ZIP_DEFLATED

        from tests.promises import records as released

        things = {
            name: (thing, [float(value) for value in released.results(thing)])
            for name, thing in released.make_objects().items()
        }
        skops.io.dump(things, STORED / "format3.skops", compression=ZIP_DEFLATED)
        skops.io.dump(records(), FOLDER / "format3.skops", compression=ZIP_DEFLATED)
