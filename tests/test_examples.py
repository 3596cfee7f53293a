"""Each example runs, saves its pictures, and shows what it says that it shows."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV

from skroc import Rule
from tests import oracles
from tests.helpers import REFERENCE, exactly

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(request, tmp_path, monkeypatch):
    """Return a function that runs the example that the test is named after."""
    monkeypatch.chdir(tmp_path)
    path = EXAMPLES / f"{request.node.name.replace('test', 'plot', 1)}.py"

    def run():
        names = runpy.run_path(str(path))
        assert len(list(tmp_path.glob("figures/*.png"))) == path.read_text().count(
            "savefig"
        )
        return SimpleNamespace(**names)

    return run


def mean_cost(is_bad, refused, fp_cost, fn_cost):
    return np.mean(is_bad * ~refused * fn_cost + ~is_bad * refused * fp_cost)


def test_every_example_has_a_test():
    names = {path.stem.replace("plot", "test", 1) for path in EXAMPLES.glob("*.py")}
    assert names
    assert names <= set(globals())


def test_titanic(example):
    run = example()
    assert len(run.y) == 1046
    assert (run.curve.auc(), run.aggregator.auc_) == exactly((0.842, 0.842), 0.002)
    assert run.classifier.threshold_ == exactly(0.39, 0.01)
    cuts = run.classifier.threshold_, 0.5, 0.7
    totals = [run.curve.at(cut, fn_cost=2).total_cost for cut in cuts]
    assert totals == exactly([332, 357, 422], 4)
    assert run.comparison.interval("auc", "linear").estimate == exactly(0.84, 0.01)
    assert "Sensitivity" in Path("figures/titanic_report.html").read_text(
        encoding="utf-8"
    )


def test_diagnostic_accuracy(example):
    assert example().report.interval("tpr")[:3] == exactly((0.633, 0.539, 0.718), 1e-3)


def test_marker_to_cut(example):
    report = example().model.report()
    assert report.interval("threshold").low < 128 < report.interval("threshold").high
    assert report.interval("youden").estimate < 0.459  # cutpointr's, on these same rows


def test_grey_zone(example):
    run = example()
    decided = run.model.predict(run.X)
    for label in run.model.classes_:
        is_right = run.y[decided == label] == label
        assert stats.binom.sf(is_right.sum() - 1, len(is_right), 0.95) <= 0.025


def test_external_validation(example):
    run = example()
    assert run.report.interval("auc").estimate == exactly(
        roc_auc_score(run.y.loc[4], run.risks)
    )
    page = Path("figures/external_validation.html").read_text(encoding="utf-8")
    assert all(
        words in page for words in ("each predicted risk", "net benefit", "Vickers")
    )


def test_three_markers(example):
    assert example().report.joint_test("auc").statistic == exactly(19.966, 1e-3)


def test_loan_policy(example):
    run = example()
    lost = run.X["loss"][run.loans["Status"] == "bad"].sum()
    assert run.report.interval("total_cost", "baseline").estimate == exactly(lost, 1e-6)
    assert run.report.compare("total_cost").high < -0.5 * lost
    assert "under 30" in Path("figures/loan_policy.html").read_text(encoding="utf-8")


def test_review_queue(example):
    run = example()
    rule = Rule.from_json(Path("figures/review_queue.json").read_text(encoding="utf-8"))
    decided = rule.decide(run.model.predict_proba(run.X)[:, 0], run.X)
    assert np.array_equal(decided, run.model.predict(run.X))
    assert np.mean(decided == "review") == exactly(0.1, 0.01)


def test_rule_in_use(example):
    run = example()
    assert run.decided["action"].tolist() == run.model.predict(run.new).tolist()
    assert "max_action_rate['review']=0.1 is not kept" in run.report.alerts[0]
    assert np.mean(run.model.predict(run.recent) == "review") > 0.13
    assert np.mean(run.repriced.predict(run.recent) == "review") == exactly(0.1, 0.002)


def test_ten_rows(example):
    run, case = example(), REFERENCE["single"]["ten_rows"]
    assert (run.y_true, run.y_score) == (case["y_true"], case["y_score"])
    assert run.curve.auc() == exactly(0.92)


def test_model_selection(example):
    run = example()
    test, model = run.results["indices"]["test"][0], run.results["estimator"][0]
    expected = roc_auc_score(run.y[test], model.decision_function(run.X.iloc[test]))
    assert run.results["test_auc"][0] == exactly(expected)
    assert run.aggregator.auc_ == exactly(run.results["test_auc"].mean())


def rival_costs(model, X, is_bad, X_test, is_bad_test):
    loss, mean_loss = 0.75 * X_test["Amount"], 0.75 * X["Amount"].mean()
    calibrated = CalibratedClassifierCV(model, ensemble=False).fit(X, is_bad)
    risks = calibrated.predict_proba(X_test)[:, 1]
    scorer = make_scorer(
        mean_cost, greater_is_better=False, fp_cost=200, fn_cost=mean_loss
    )
    tuner = TunedThresholdClassifierCV(model, scoring=scorer).fit(X, is_bad)
    return [
        mean_cost(is_bad_test, np.array(refused), 200, loss)
        for refused in (
            [p * lost > (1 - p) * 200 for p, lost in zip(risks, loss, strict=True)],
            risks * mean_loss > (1 - risks) * 200,  # empulse's rule inside a search
            tuner.predict(X_test),
        )
    ]


def test_cost_per_loan(example):
    run = example()
    X, is_bad = run.X, (run.y == "bad").to_numpy()
    folds = zip(run.results["estimator"], run.folds.split(X, run.y), strict=True)
    rivals = [
        rival_costs(
            search.best_estimator_.estimator,
            X.iloc[train],
            is_bad[train],
            X.iloc[test],
            is_bad[test],
        )
        for search, (train, test) in folds
    ]
    by_hand, averaged, tuned = np.mean(rivals, axis=0)
    ours = mean_cost(
        is_bad, run.rules["A cost per loan"] == "bad", 200, 0.75 * X["Amount"]
    )
    assert -run.results["test_score"].mean() == exactly(ours, 0.01)
    assert ours == pytest.approx(by_hand, rel=0.02)
    assert ours < min(averaged, tuned)


def test_prevalence(example):
    run = example()
    ours, blind, nobody = (
        mean_cost(run.y_test == "bad", np.array(decisions == "bad"), 1, 10)
        for decisions in run.rules.values()
    )
    assert ours < 0.48 < nobody < blind


def test_sensitivity_floor(example):
    run = example()
    assert len(run.sure) == 500
    assert np.mean(np.array(run.sure) >= 0.9) >= 0.93
    assert np.mean(np.array(run.plain) >= 0.9) < 0.6
    sure = run.classifier.retune(confidence_level=0.95).operating_point_
    # With one case fewer flagged, the guarantee would be gone.
    risks = stats.binom.sf([sure.tp - 1, sure.tp - 2], round(sure.tp + sure.fn), 0.9)
    assert risks[0] <= 0.05 < risks[1]


def test_cost_matrix(example):
    run = example()
    likeliest, cheapest = (
        np.mean([run.matrix.at[pair] for pair in zip(run.y_test, rule, strict=True)])
        for rule in run.rules.values()
    )
    assert cheapest < 0.8 * likeliest
    shuffled = run.classifier.retune(cost_matrix=run.matrix.iloc[[2, 0, 3, 1]])
    assert np.array_equal(shuffled.predict(run.X_test), run.rules["Cheapest class"])


def test_crossing_curves(example):
    run = example()
    assert min(test.pvalue for test in run.tests.values()) > 0.05
    decided = [span for span in run.ranges if len(span.models) == 1]
    assert {span.models[0] for span in decided} == set(run.scores)
    for low, high, (winner,) in decided:
        c = (low + high) / 2
        costs = {
            name: oracles.cheapest_cost(run.y_test, scores, c, 1 - c)
            for name, scores in run.scores.items()
        }
        assert winner == min(costs, key=costs.get)


def test_many_centres(example):
    run = example()
    each = [run.report.interval("auc", segment=name) for name in run.report.segments]
    pooled = run.report.pooled("auc")
    assert len(each) == 17
    assert pooled.estimate == exactly(np.median([own.estimate for own in each]), 0.01)
    assert pooled.prediction_low > 0.75
    level = run.report.pooled("observed_over_expected")
    assert level.prediction_low < 0.8 < 1.25 < level.prediction_high
