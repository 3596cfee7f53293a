"""Reports before the outcomes, their alerts, caps priced anew, and what-if."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn, cost_loss, cv_report
from tests.helpers import Probabilities, exactly
from tests.rules.test_actions import matrix

QUICK = {"metric": "auc"}


def loans(seed, n=1000, shift=0.0, odds=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"s": rng.normal(shift, size=n), "loss": rng.lognormal(6, 0.5, n)})
    return X, 1 * (rng.random(n) < expit(1.5 * X["s"].to_numpy() - 1 + np.log(odds)))


def fitted(seed=0, **options):
    X, y = loans(seed)
    return Classifier(FrozenEstimator(ScoreColumn("s").fit(X, y)), **options).fit(X, y)


FLAG, PER_ROW = fitted(fn_cost=3), fitted(fp_cost=200, fn_cost="loss")
QUEUE = fitted(cost_matrix=matrix(), max_action_rate={"review": 0.1})
X, Y = loans(1)
MONTHS = np.arange(1000) // 250
DAYS = pd.date_range("2026-01-01", periods=200)


@pytest.mark.parametrize(
    "model", [FLAG, PER_ROW, QUEUE, FLAG.retune(prevalence=0.1)], ids=range(4)
)
def test_the_expected_cost_is_that_of_each_row_s_action(model):
    report, decided = model.report(X, by=MONTHS), model.predict(X)
    paid = model.expected_costs(X)[decided[:, None] == model.actions_]
    assert report.interval("cost").estimate == exactly(paid.mean())
    total = report.interval("total_cost", segment=2).estimate
    assert total == pytest.approx(paid[MONTHS == 2].sum())
    action = model.actions_[1]
    wilson = stats.binomtest(np.sum(decided == action), 1000).proportion_ci(
        method="wilson"
    )
    assert report.interval(f"share[{action}]")[1:3] == exactly(tuple(wilson), 1e-7)
    assert str(report).startswith("Expected figures")
    assert "assume that the risk at each score" in report.methods()
    assert "Expected mean cost" in report.to_html()


def test_a_row_counts_in_each_class_by_its_risk():
    risks, flags = FLAG.predict_risk(X), np.tile(FLAG.predict(X), 2)
    y = np.where(MONTHS < 2, Y, np.nan)
    for known, shares in [
        (None, risks),
        (y, np.where(MONTHS[:, None] < 2, np.c_[1 - Y, Y], risks)),
    ]:
        report = FLAG.report(X, known, missing="expected")
        f1 = f1_score(np.repeat([0, 1], 1000), flags, sample_weight=shares.T.ravel())
        assert report.interval("f1").estimate == exactly(f1)
        assert report.confusion()[1][0] == exactly(shares[flags[:1000] == 0, 1].sum())


def test_the_variance_is_the_outcomes_own_and_the_calibration_s():
    # Ten grades, which are the bins. Each has 100 held-out rows, and 30 new ones.
    held = pd.DataFrame({"s": np.arange(1000) // 100})
    y = np.arange(1000) % 100 < 5 + 9 * held["s"]
    model = Classifier(FrozenEstimator(ScoreColumn("s").fit(held, y)), fn_cost=3)
    new = pd.DataFrame({"s": np.arange(300) % 10})
    risk = model.fit(held, y).predict_risk(new)[:, 1]
    slopes = np.where(model.predict(new), -1, 3) / 300
    own = np.sum(risk * (1 - risk) * slopes**2)
    shared = np.sum((30 * slopes[:10]) ** 2 * risk[:10] * (1 - risk[:10]) / 100)
    assert model.report(new).interval("cost").std_error ** 2 == exactly(own + shared)
    # Two like halves share the calibration's error, so their gap has none of it.
    test = model.report(new, by=np.arange(300) < 150).compare("cost")
    assert test.high == exactly(stats.norm.ppf(0.975) * np.sqrt(4 * own))


def test_limits_hold_what_the_outcomes_then_show():
    held = []
    for seed in range(40):
        model, (new, y) = fitted(seed, fn_cost=3), loans(100 + seed, shift=0.5)
        found = model.report(new).interval("cost")
        held.append(found.low <= -model.score(new, y) <= found.high)
    assert np.mean(held) >= 0.875


def test_counts_equal_repeated_rows_and_the_scale_of_sampling_weights_is_nothing():
    counts, y = np.arange(1000) % 3, np.where(MONTHS < 2, Y, np.nan)
    rows = np.arange(1000).repeat(counts)

    def table(X, y, **options):
        report = PER_ROW.report(X, y, missing="expected", **options)
        return report.table(set(report.measures) - {"total_cost", "threshold"}, 6)

    assert table(X, y, sample_weight=counts, weight_type="counts") == table(
        X.iloc[rows], y[rows]
    )
    first, second = (
        table(X, y, sample_weight=k * counts, weight_type="sampling") for k in (1, 50)
    )
    assert first == second


def test_groups_widen_the_limits_as_far_as_their_outcomes_go_together():
    copies, groups = X.iloc[np.arange(200).repeat(5)], np.arange(200).repeat(5)
    grouped = FLAG.report(copies, groups=groups).interval("cost")
    assert grouped == pytest.approx(FLAG.report(X[:200]).interval("cost"), rel=0.01)
    X0, y0 = loans(0)
    loose = Classifier(FLAG.estimator, fn_cost=3).fit(X0, y0, groups=groups)
    apart = FLAG.report(copies).interval("cost").std_error
    assert loose.report(copies, groups=groups).interval("cost").std_error < 1.15 * apart


def test_more_classes():
    rng = np.random.default_rng(0)
    risks = softmax(rng.normal(0, 1.5, (2000, 3)), axis=1)
    y = np.array([*"abc"])[np.sum(rng.random((2000, 1)) > risks.cumsum(axis=1), axis=1)]
    options = {"cost_matrix": 1 - np.eye(3), "max_action_rate": {"a": 0.2}}
    model = Classifier(Probabilities(), **options).fit(risks[:1000], y[:1000])
    new, y = risks[1000:], y[1000:]
    report, decided = model.report(new), model.predict(new)
    right = model.predict_risk(new)[decided[:, None] == model.classes_].mean()
    found = report.interval("accuracy")
    assert found.estimate == exactly(right)
    assert found.low < np.mean(decided == y) < found.high
    assert report.interval("share[a]").estimate == exactly(np.mean(decided == "a"))
    assert model.report(new, y).alerts == []
    assert (
        "Observed / calibrated risk, c"
        in model.report(new, np.where(y == "b", "c", y)).alerts[0]
    )
    assert "max_action_rate['a']" in model.report(new[new[:, 0] > 0.4]).alerts[0]


def test_the_score_shift_is_the_population_stability_index():
    held, (new, _) = loans(0)[0]["s"], loans(2, shift=0.5)
    edges = np.quantile(held, np.arange(1, 10) / 10, method="midpoint")
    shares = np.bincount(edges.searchsorted(new["s"])) / 1000
    found = FLAG.report(new).interval("score_shift")
    assert found.estimate == exactly(np.sum((shares - 0.1) * np.log(shares / 0.1)))
    assert found.low < 0.24 < found.high  # that of two normals, half a unit apart


@pytest.mark.parametrize(
    "hold",
    [
        lambda y, gone: np.where(gone, np.nan, y),
        lambda y, gone: np.where(gone, None, y).tolist(),
        lambda y, gone: pd.Series(y, dtype="Int64").mask(gone),
        lambda y, gone: pd.Series(y == 1, dtype="boolean").mask(gone),
        lambda y, gone: pl.Series(np.where(gone, None, y).tolist()),
        lambda y, gone: np.ma.array(y, mask=gone),
    ],
)
def test_known_outcomes_test_the_risks_by_action(hold):
    decided, risks = QUEUE.predict(X), QUEUE.predict_risk(X)[:, 1]
    y = hold(Y, gone := decided == "decline")
    with pytest.raises(ValueError, match=f"{gone.sum()} rows.*missing='expected'"):
        QUEUE.report(X, y)
    report = QUEUE.report(X, y, missing="expected")
    for name, rows in [("", ~gone), ("[review]", decided == "review")]:
        found = report.interval(f"observed_over_expected{name}").estimate
        assert found == exactly(Y[rows].sum() / risks[rows].sum())
    assert np.isnan(report.interval("observed_over_expected[decline]").estimate)
    assert "declined loans, cannot be checked" in report.methods()


def test_with_nothing_missing_it_is_the_plain_report():
    plain, other = (
        QUEUE.report(X, Y, missing=m, **QUICK) for m in ("raise", "expected")
    )
    assert (str(plain), plain.table(plain.measures)) == (
        str(other),
        other.table(other.measures),
    )


def test_alerts_name_the_limit_the_segment_the_figure_and_the_remedy():
    new, y = loans(3, 4000, shift=np.repeat([0, 0, 0, 1.0], 1000))
    by = np.repeat(["2026-01", "2026-02", "2026-03", "2026-04"], 1000)
    model = FLAG.retune(max_positive_rate=0.2)
    share = model.predict(new[3000:]).mean()
    for report in model.report(new, by=by), model.report(new, y, by=by, **QUICK):
        by_kind = {(a.kind, a.segment): a for a in report.alerts}
        cap, shift = (
            by_kind["broken_limit", "2026-04"],
            by_kind["score_shift", "2026-04"],
        )
        assert "max_positive_rate=0.2 is not kept" in cap
        assert f"{share:.3f} in segment 2026-04" in cap
        assert "retune(X=rows)" in report.alerts[0]
        assert "shifted" in shift
        assert "2026-04" in shift
        assert "2026-02" not in cap + shift
    floor = FLAG.retune(min_tpr=0.9).report(*loans(4, 4000, shift=-1), **QUICK)
    assert "min_tpr=0.9 is not kept. Sensitivity" in floor.alerts[0]


def test_doubled_odds_are_noticed_and_no_change_is_not():
    doubled, quiet = FLAG.report(*loans(5, odds=2), **QUICK), []
    assert "contradict the calibrated risks" in doubled.alerts[0]
    for seed in range(20):
        # So many outcomes would show up the calibration's own error, were it ignored.
        new, y = loans(200 + seed, 12_000)
        report = fitted(seed).report(new, y, by=DAYS[np.arange(12_000) % 12], **QUICK)
        quiet.append(report.alerts == [])
    assert np.mean(quiet) >= 0.9


def test_many_segments_are_allowed_for():
    capped = FLAG.retune(max_positive_rate=0.2).retune(X=(new := loans(6, 20_000)[0]))
    assert capped.report(new, by=DAYS[np.arange(20_000) % 200]).alerts == []


def test_without_held_out_rows_there_are_figures_but_no_limits():
    rows = pd.DataFrame({"p": expit(1.5 * X["s"] - 1)})
    model = Classifier(Probabilities(), fn_cost=3, method="bayes").fit(rows, Y)
    report = model.report(rows)
    found = report.interval("cost")
    assert found.estimate == exactly(np.minimum(3 * rows["p"], 1 - rows["p"]).mean())
    assert np.isnan(found.low)
    assert "have no intervals" in " ".join(str(report).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 0.1}, "prevalence"),
        ({"metric": "auc"}, "metric"),
        ({"max_fpr": 0.1}, "max_fpr"),
        ({"missing": "drop"}, "missing"),
    ],
)
def test_options_without_meaning_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        FLAG.report(X, **options)


def test_a_stored_report_still_compares():
    report = PER_ROW.report(X, by=MONTHS, baseline={"none": 0, "flat": FLAG})
    opened = pickle.loads(pickle.dumps(report))
    assert str(opened) == str(report)
    for measure in "cost", "precision", "positive_rate", "score_shift":
        assert 0 < opened.joint_test(measure, over="segments").pvalue < 1
        assert opened.ratio(measure, segments=(0, 1)) == report.ratio(
            measure, segments=(0, 1)
        )
    assert opened.joint_test("cost").pvalue < 0.001


@pytest.mark.parametrize(
    "by",
    [
        np.char.add("2026-0", (MONTHS + 1).astype(str)),
        pd.period_range("2026", periods=4, freq="M").repeat(250),
    ],
)
def test_months_are_drawn_as_a_run_with_the_limit(by):
    report = QUEUE.report(X, by=by)
    run, limit = report.plot("share[review]").ax_.lines
    shares = np.bincount(MONTHS, QUEUE.predict(X) == "review") / 250
    assert (*run.get_ydata(), limit.get_ydata()[0]) == exactly((*shares, 0.1))


@pytest.mark.parametrize(
    ("model", "action"),
    [
        (QUEUE, "review"),
        (FLAG.retune(max_positive_rate=0.1), 1),
        (FLAG.retune(max_positive_rate=0.1, fn_cost=None), 1),
        (PER_ROW.retune(max_positive_rate=0.1, prevalence=0.2), 1),
        (fitted(cost_matrix=matrix(500), max_action_rate={"review": 0.1}), "review"),
    ],
)
def test_a_cap_is_priced_again_on_new_rows(model, action):
    recent, before = loans(7, 2000, shift=0.7)[0], model.predict(X)
    tuned = pickle.loads(pickle.dumps(model.retune(X=recent)))
    for own in tuned, tuned.retune(store_curve=False):
        assert np.sum(own.predict(recent) == action) in (199, 200)
        assert "on 2,000 new rows" in str(own.rule_)
    assert (model.predict(X) == before).all()
    assert tuned.report(**QUICK).interval("cost").estimate > 0


def test_a_later_retune_keeps_those_rows_or_says_why_not():
    recent = loans(7, 2000, shift=0.7)[0]
    tuned = FLAG.retune(max_positive_rate=0.1, X=recent)
    assert tuned.retune(max_positive_rate=0.3).predict(recent).sum() == 600
    assert tuned.retune(max_positive_rate=None).rule_ == FLAG.rule_
    sure = tuned.retune(confidence_level=0.9).predict(recent).sum()
    assert (
        stats.binom.cdf(sure, 2000, 0.1) <= 0.1 < stats.binom.cdf(sure + 1, 2000, 0.1)
    )
    with pytest.raises(ValueError, match="its rows' fn_cost.*Pass the rows"):
        tuned.retune(fn_cost="loss")
    with pytest.raises(ValueError, match="max_positive_rate=0.1.*min_tpr=0.5"):
        tuned.retune(min_tpr=0.5)
    with pytest.raises(ValueError, match="there is none"):
        FLAG.retune(X=recent)


def test_recent_rows_bring_their_arrays_of_costs():
    X0, y0 = loans(0)
    model = Classifier(FLAG.estimator, fp_cost=200, max_positive_rate=0.1)
    tuned = model.fit(X0, y0, fn_cost=X0["loss"]).retune(X=X, fn_cost=X["loss"])
    assert tuned.predict(X, fn_cost=X["loss"]).sum() == 100


def test_every_baseline_is_priced_at_the_reporting_model_s_costs():
    rival, today = LogisticRegression().fit(*loans(0)), 1 * (X["s"] > 1)
    baselines = {"today": today, "nobody": 0, "flat": FLAG, "rival": rival}
    report = PER_ROW.report(X, Y, baseline=baselines, **QUICK)
    assert report.models == ["model", *baselines]
    decided = [today, 0 * Y, FLAG.predict(X), rival.predict(X)]
    for name, flags in zip(baselines, decided, strict=True):
        cost = cost_loss(Y, flags, fp_cost=200, fn_cost=X["loss"])
        assert report.interval("cost", name).estimate == exactly(cost)
    assert "priced at the costs of 'model'" in str(report)
    with pytest.raises(ValueError, match="favour the model"):
        FLAG.report(X, baseline=rival)
    with pytest.raises(ValueError, match="a model of that name"):
        FLAG.report(X, baseline={"model": 0})
    with pytest.raises(ValueError, match=r"baseline\['queue'\].*approve"):
        FLAG.report(X, baseline={"queue": QUEUE})


def test_without_rows_a_baseline_is_validated_on_the_same_folds():
    tighter = FLAG.retune(fn_cost=9)
    report = FLAG.report(baseline={"tighter": tighter}, **QUICK)
    assert report.interval("tpr", "tighter") == tighter.report(**QUICK).interval("tpr")
    both = cv_report({"a": FLAG}, baseline=tighter, **QUICK)
    assert both.apparent("cost", "baseline") == exactly(
        cost_loss(loans(0)[1], tighter.predict(loans(0)[0]), fn_cost=3)
    )
    for other, message in [(fitted(1), "other labels"), (LogisticRegression(), "no X")]:
        with pytest.raises(ValueError, match=message):
            FLAG.report(baseline=other)


def test_a_baseline_that_knows_more_than_the_scores_needs_outcomes():
    other = np.random.default_rng(0).normal(Y) > 0.5  # it has seen the outcomes
    with pytest.raises(ValueError, match=r"\['today'\] cannot be compared without"):
        FLAG.report(X, baseline={"today": other, "nobody": 0})
    fair = {"cut": X["s"] > 1, "retuned": FLAG.retune(fn_cost="loss"), "nobody": 0}
    assert FLAG.report(X, baseline=fair).alerts == []
    assert FLAG.report(X, Y, baseline=other, **QUICK).alerts == []


def test_an_amount_that_predicts_the_outcome_has_no_expected_cost():
    rows, y = loans(0)
    rows["loss"] *= 1 + y
    model = Classifier(ScoreColumn("s"), fp_cost=200, fn_cost="loss").fit(rows, y)
    ratio = rows["loss"] @ y / (rows["loss"] @ model.predict_risk(rows)[:, 1])
    report = model.report(X)
    with pytest.raises(ValueError, match=f"'loss' predicts.*{ratio:.2f} times"):
        report.interval("total_cost")
    assert "are left out" in report.alerts[0]
    assert not {"cost", "total_cost"} & set(report.measures)
    assert report.interval("positive_rate").estimate == exactly(model.predict(X).mean())
    assert "expected cost per row" not in report.to_html()


def test_rows_that_are_all_alike():
    model = Classifier(ScoreColumn("s"), fn_cost=3).fit(X * 0, Y)
    rows = X[:500] * 0
    assert model.report(rows).interval("positive_rate").estimate == 1
    found = model.report(rows, Y[:500], **QUICK).interval("cost").estimate
    assert found == exactly(1 - Y[:500].mean())


def test_the_calibrated_risks_are_checked_whether_or_not_an_outcome_is_missing():
    balanced = LogisticRegression(class_weight="balanced")
    model = Classifier(balanced, fn_cost=3).fit(*loans(0))
    report = model.report(X, Y, **QUICK)
    for measure, risks in [
        ("observed_over_expected", model.predict_proba(X)),
        ("observed_over_calibrated", model.predict_risk(X)),
    ]:
        assert report.interval(measure).estimate == exactly(Y.sum() / risks[:, 1].sum())
    assert "observed_over_expected[0]" in report.measures


def test_rows_that_were_sampled_by_class_can_price_a_cap_by_their_weights():
    model = fitted(fn_cost=30, max_positive_rate=0.1, prevalence=0.05)
    assert "sampled by class, pass sample_weight" in model.report(X).alerts[0]
    weights = np.where(Y, 1, 9)
    repriced = model.retune(X=X, sample_weight=weights, prevalence=None)
    assert 0.09 < np.average(repriced.predict(X), weights=weights) <= 0.1
    with pytest.raises(ValueError, match="for the rows of X"):
        model.retune(sample_weight=weights)
    with pytest.warns(UserWarning, match="at least 100 rows"):
        model.retune(X=X[:5])


def test_the_rows_of_the_fit_are_known_by_some_of_their_outcomes():
    rows, y = loans(0)
    report = FLAG.report(rows, np.where(MONTHS, y, np.nan), missing="expected")
    assert "passed to fit" in report.alerts[0]


def test_a_baseline_decides_on_the_costs_that_are_passed():
    report = PER_ROW.report(X, fn_cost=3 * X["loss"], baseline=PER_ROW)
    assert report.compare("positive_rate").difference == 0
    with pytest.raises(ValueError, match="Pass its model"):
        FLAG.report(X, baseline=FLAG.rule_)
