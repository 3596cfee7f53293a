"""Intervals for decisions, against formulas, brute force and small simulations."""

import pickle
from datetime import date, datetime
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import skroc
from skroc import decision_report
from skroc._roc.confusion_measures import MEASURES, Measure
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 400)
A, B = 1 * (SCORES > 0.5), 1 * (SCORES + np.random.default_rng(1).normal(size=400) > 1)
LOSSES, SIDE = (
    np.random.default_rng(2).lognormal(size=400),
    np.where(np.arange(400) % 3, "x", "y"),
)
Z = stats.norm.ppf(0.975)
ORACLES = {
    "tpr": metrics.recall_score,
    "precision": metrics.precision_score,
    "npv": lambda *rows, **kw: metrics.precision_score(*rows, pos_label=0, **kw),
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "youden": lambda *rows, **kw: metrics.balanced_accuracy_score(
        *rows, adjusted=True, **kw
    ),
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
    "lift": lambda y, a, **kw: (
        metrics.precision_score(y, a, **kw) / np.average(y, weights=kw["sample_weight"])
    ),
}


def restated(y, prevalence):
    return (
        np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))
        if prevalence
        else y * 0 + 1.0
    )


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_every_measure_is_scikit_learns(prevalence):
    report, weights = (
        decision_report(Y, A, by=SIDE, prevalence=prevalence),
        restated(Y, prevalence),
    )
    point = skroc.ROCCurve.from_predictions(Y, A).at(1, prevalence=prevalence)
    own = SIDE == "y"
    for name, oracle in ORACLES.items():
        expected = exactly(oracle(Y, A, sample_weight=weights))
        assert report.interval(name).estimate == expected
        assert getattr(point, name) == expected
        # A segment keeps its own class mix.
        assert report.interval(name, segment="y").estimate == exactly(
            oracle(Y[own], A[own], sample_weight=weights[own])
        )


def test_either_class_can_be_positive():
    words = np.array(["well", "ill"])
    named = decision_report(
        words[Y], words[A], pos_label="ill", fn_cost=LOSSES
    ).to_dict()
    plain = decision_report(Y, A, fn_cost=LOSSES).to_dict()
    for name in ("estimate", "low", "high"):
        assert named[name] == exactly(plain[name])
    with pytest.raises(ValueError, match="Pass pos_label"):
        decision_report(words[Y], words[A])


@pytest.mark.parametrize("measure", ["precision", "f1", "positive_rate", "cost"])
def test_the_error_at_a_prevalence_is_that_of_resampling(measure):
    rng, values = np.random.default_rng(0), []
    for rows in rng.integers(400, size=(1500, 400)):
        y, a, w = Y[rows], A[rows], restated(Y[rows], 0.1) * (SIDE[rows] == "x")
        tp, flagged, cost = (
            w @ (y * a),
            w @ a,
            w @ np.where(y, LOSSES[rows] * (1 - a), a),
        )
        values.append(
            {
                "precision": tp / flagged,
                "f1": 2 * tp / (flagged + w @ y),
                "positive_rate": flagged / w.sum(),
                "cost": cost / w.sum(),
            }[measure]
        )
    report = decision_report(Y, A, by=SIDE, prevalence=0.1, fn_cost=LOSSES)
    assert report.interval(measure, segment="x").std_error == pytest.approx(
        np.std(values), rel=0.07
    )


def test_a_total_and_a_shifted_cost_follow_the_mean():
    paid = np.where(Y, 9 * LOSSES * (1 - A), A)
    report = decision_report(Y, A, fn_cost=9 * LOSSES)
    m, low, high, std_error = report.interval("cost")
    assert (m, std_error) == exactly((paid.mean(), paid.std() / 20))
    assert report.interval("total_cost")[:3] == exactly(
        (400 * m, 400 * low, 400 * high), 1e-7
    )
    fixed = decision_report(Y, A, fn_cost=9).interval("cost")
    shifted = decision_report(Y, A, fn_cost=14, fp_cost=6, tp_cost=5, tn_cost=5)
    assert shifted.interval("cost")[:3] == exactly(tuple(np.add(fixed[:3], 5)))


def test_gains_on_a_rare_class_are_skewed_the_other_way():
    found = decision_report(
        Y, A, tp_cost=-(LOSSES**2), fn_cost=0, fp_cost=0.01
    ).interval("cost")
    assert found.estimate - found.low > 1.2 * (found.high - found.estimate) > 0


def test_a_difference_in_cost_is_paired_and_skewed():
    report = decision_report(
        Y, {"new": A, "nobody": 0, "same": A}, fn_cost=5 * LOSSES**2
    )
    gaps = np.where(Y, -5 * LOSSES**2, 1) * A
    test = report.compare("cost", models=("new", "nobody"))
    assert test.difference == exactly(gaps.mean())
    assert (
        test.difference - test.low
        > Z * stats.sem(gaps)
        > test.high - test.difference
        > 0
    )
    back = report.compare("cost", models=("nobody", "new"))
    assert (back.low, back.high, back.pvalue) == exactly(
        (-test.high, -test.low, test.pvalue)
    )
    same = report.compare("cost", models=("new", "same"))
    assert (same.difference, same.pvalue) == (0, 1)
    # They agree on these rows, which does not show that they always do.
    assert same.high == exactly(-same.low)
    assert same.high > 3 * 5 * np.mean(LOSSES**2) / 400


@pytest.mark.parametrize("measure", ["cost", "f1"])
def test_a_limit_reaches_zero_at_the_level_of_the_pvalue(measure):
    def tests(**options):
        report = decision_report(
            Y, {"a": A, "b": B}, by=SIDE, fn_cost=LOSSES, **options
        )
        return [
            report.compare(measure, **pair)
            for pair in ({"models": ("a", "b")}, {"segments": ("x", "y")})
        ]

    for k, test in enumerate(tests()):
        edge = tests(confidence_level=1 - test.pvalue)[k]
        assert min(abs(edge.low), abs(edge.high)) < 1e-5


def test_paired_shares_have_the_score_interval():
    test = decision_report(Y, {"a": A, "b": B}).compare("tpr")
    n, only_a, only_b = Y.sum(), np.sum(Y * A * (1 - B)), np.sum(Y * B * (1 - A))
    for limit, z in [(test.low, Z), (test.high, -Z)]:
        q = np.linspace(max(0, -limit), (1 - limit) / 2, 200_001)[1:-1]
        fit = (
            only_a * np.log(q + limit)
            + only_b * np.log(q)
            + (n - only_a - only_b) * np.log(1 - 2 * q - limit)
        )
        variance = n * (2 * q[fit.argmax()] + limit - limit**2)
        assert (only_a - only_b - n * limit) / variance**0.5 == exactly(z, 1e-3)


def test_few_disagreements_are_no_certainty():
    test = decision_report(Y, {"a": A, "b": A}).compare("f1")
    assert test.low < 0 == test.difference < test.high
    assert test.pvalue == 1


def test_a_constant_rule_has_no_other_action():
    report = decision_report(Y, {"a": A, "nobody": 0})
    assert report.interval("tpr", "nobody") == (0, 0, 0, 0)
    assert report.compare("tpr")[:3] == exactly(report.interval("tpr")[:3])


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
def test_a_difference_from_a_constant_can_be_certain(groups):
    report = decision_report(Y, {"a": A, "nobody": 0, "all": 1}, groups=groups)
    assert report.interval("tpr", "all")[:3] == (1, 1, 1)
    assert report.ratio("tpr", models=("a", "nobody"))[:3] == (np.inf,) * 3
    assert report.compare("f1", models=("a", "nobody"))[3:] == (np.inf, 0)
    test = report.compare("tpr", models=("all", "nobody"))
    assert (test.low, test.high, test.pvalue) == exactly((1, 1, 0))


def test_grades_are_not_taken_for_classes():
    with pytest.raises(ValueError, match=r"\[2\], which y_true lacks.*grades"):
        decision_report(Y, A + B)
    assert "recall[2]" in decision_report(Y, A + B, labels=[0, 1, 2]).measures


def test_segments_that_differ_only_in_spelling_bring_a_warning():
    with pytest.warns(UserWarning, match="'North' and 'north '.*two segments"):
        decision_report(Y, A, by=np.where(SIDE == "x", "North", "north "))


@pytest.mark.parametrize("hold", [pl.Series, pd.Series, pl.DataFrame])
@pytest.mark.parametrize(
    "make", [date, datetime, partial(datetime, tzinfo=ZoneInfo("Europe/Paris"))]
)
def test_times_name_their_segments_and_find_them(hold, make):
    months = [make(2020, 1 + k % 3, 1) for k in range(400)]
    report = decision_report(Y, A, by=hold(months))
    assert report.segments == months[:3]
    found = report.interval("positive_rate", segment=months[1])
    assert found.estimate == exactly(A[1::3].mean())


def test_segments_that_share_groups_are_not_independent():
    y, twice = (
        np.tile(Y, 2),
        {"by": np.repeat([0, 1], 400), "groups": np.tile(np.arange(400), 2)},
    )
    decided = np.r_[A, 1 * (SCORES > 0.6)]
    test = decision_report(y, decided, **twice).compare("positive_rate")
    assert test.high - test.low == pytest.approx(
        2 * Z * stats.sem(A - decided[400:]), rel=0.15
    )


def test_paired_segments_that_agree_are_not_certain_to():
    twice = {"by": np.repeat([0, 1], 400), "groups": np.tile(np.arange(400), 2)}
    test = decision_report(np.tile(Y, 2), np.tile(A, 2), **twice).compare(
        "positive_rate"
    )
    assert 2 / 400 < test.high < 4 / 400


def test_a_joint_test_of_segments_is_pearsons():
    by = np.arange(400) % 4
    expected = stats.chi2_contingency(pd.crosstab(by, A)).pvalue
    assert decision_report(Y, A, by=by).joint_test(
        "positive_rate", over="segments"
    ).pvalue == exactly(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prevalence": 0.1},
        {"groups": np.arange(20) // 2},
        {"sample_weight": [20] * 10 + [1] * 10, "weight_type": "sampling"},
    ],
    ids=["plain", "prevalence", "groups", "sampled"],
)
def test_a_zero_cell_never_gives_a_width_of_zero(options):
    y = np.arange(20) // 10
    table = pd.DataFrame(
        decision_report(
            y, {"perfect": y, "wrong": 1 - y, "all": 0 * y + 1}, **options
        ).to_dict()
    ).dropna(subset="estimate")
    assert (table["low"] < table["high"]).all()
    assert table["estimate"].between(table["low"], table["high"]).all()


def test_a_small_or_one_class_segment_shows_what_it_has():
    report = decision_report([0, 0, 0, 1, 1, 0], [0, 1, 0, 1, 0, 0], by=list("aaabbc"))
    assert report.interval("specificity", segment="a").estimate == exactly(2 / 3)
    assert report.interval("specificity", segment="c").low == exactly(1 / (1 + Z**2))
    for name in ("tpr", "mcc", "kappa", "youden"):
        assert np.isnan(report.interval(name, segment="a")).all()
    assert np.isnan(report.compare("tpr", segments=("a", "b"))).all()
    assert report.ratio("positive_rate", segments=("c", "b")).low == 0


def test_weights_as_counts_as_samples_and_copies_in_groups():
    def numbers(*rows, **options):
        table = pd.DataFrame(decision_report(*rows, **options).to_dict())
        return table.query("measure != 'total_cost'").iloc[:, 3:].to_numpy()

    counts = np.arange(400) % 4
    rows = np.repeat(np.arange(400), counts)
    assert numbers(Y, A, sample_weight=counts, weight_type="counts") == exactly(
        numbers(Y[rows], A[rows])
    )
    small, large = (
        numbers(Y, A, sample_weight=k * LOSSES, weight_type="sampling")
        for k in (1e-200, 7)
    )
    assert small == exactly(large)
    rows = np.tile(np.arange(400), 5)
    assert numbers(Y[rows], A[rows], groups=rows) == pytest.approx(
        numbers(Y, A), rel=0.02
    )


def test_one_sampled_false_alarm_may_stand_for_many():
    y, flagged = np.repeat([1, 0], [10, 100]), np.repeat([1, 0], [10, 100])
    report = decision_report(
        y, flagged, sample_weight=20 - 19 * y, weight_type="sampling"
    )
    assert report.interval("precision").low < 10 / (10 + 20 * 3)


def test_several_classes():
    rng = np.random.default_rng(0)
    y = rng.choice(list("abc"), 300)
    decided, matrix = (
        np.where(rng.random(300) < 0.7, y, "b"),
        [[0, 1, 2], [3, 0, 1], [6, 3, 0]],
    )
    report, table = (
        decision_report(y, decided, cost_matrix=matrix),
        metrics.confusion_matrix(y, decided),
    )
    assert pd.DataFrame(report.confusion()).T.to_numpy() == exactly(table)
    assert report.interval("cost").estimate == exactly(np.sum(table * matrix) / 300)
    for name, total in [
        ("recall[b]", table[1].sum()),
        ("precision[b]", table[:, 1].sum()),
    ]:
        expected = stats.binomtest(table[1, 1], total).proportion_ci(method="wilson")
        assert report.interval(name)[1:3] == exactly(tuple(expected))
    assert decision_report(y, decided).interval("cost").estimate == exactly(
        np.mean(y != decided)
    )


def test_holm_and_the_columns_of_pairs():
    pairs = decision_report(Y, {"a": A, "b": B, "c": 1 * (SCORES > 0.55)}).pairwise(
        "tpr"
    )
    assert list(pairs) == [
        "a",
        "b",
        "difference",
        "low",
        "high",
        "pvalue",
        "adjusted_pvalue",
    ]
    p = pairs["pvalue"]
    expected = [max(min(1, q * np.sum(p >= q)) for q in p if q <= own) for own in p]
    assert pairs["adjusted_pvalue"] == exactly(expected)


@pytest.mark.parametrize(
    "by",
    [
        pd.Series(pd.to_datetime(np.where(SIDE == "x", "2026-01-01", "2026-02-01"))),
        pd.Categorical(
            np.where(SIDE == "x", "low", "high"), ["low", "high"], ordered=True
        ),
        pd.DataFrame({"side": SIDE}),
        pl.Series(SIDE),
        pd.cut(1 * (SIDE == "y"), 2),
    ],
    ids=["dates", "ordered", "frame", "polars", "bins"],
)
def test_segments_as_users_hold_them(by):
    report = decision_report(Y, A, by=by)
    first = by.iloc[1] if isinstance(by, pd.Series) else report.segments[0]
    assert report.interval("tpr", segment=first).estimate == exactly(
        A[(Y == 1) & (SIDE == "x")].mean()
    )
    assert len(report.segments) == 2


def test_a_report_is_columns_and_survives_a_pickle_and_a_change_of_its_input():
    losses = LOSSES.copy()
    report = decision_report(Y, pd.DataFrame({"a": A, "b": B}), by=SIDE, fn_cost=losses)
    losses[:] = 0
    frame = pl.DataFrame(pickle.loads(pickle.dumps(report)).to_dict())
    assert frame.columns == ["model", "segment", "measure", "estimate", "low", "high"]
    (row,) = frame.filter(model="b", segment="y", measure="cost").rows()
    assert row[3] == exactly(np.where(Y, LOSSES * (1 - B), B)[SIDE == "y"].mean())


def test_a_new_measure_is_one_row(monkeypatch):
    jaccard = Measure("Jaccard", lambda tp, fp, fn, tn: tp / (tp + fp + fn))
    monkeypatch.setitem(MEASURES, "jaccard", jaccard)
    found = decision_report(Y, A).interval("jaccard")
    assert found.low < found.estimate == exactly(metrics.jaccard_score(Y, A))
    curve = skroc.ROCCurve.from_predictions(Y, SCORES)
    assert curve.best(objective="jaccard") == curve.best(objective="f1")


REPORT = decision_report(Y, {"a": A, "b": B, "c": 0}, by=SIDE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decision_report(Y, np.c_[A, B]), "Name the models"),
        (lambda: decision_report(Y, SCORES), "looks continuous"),
        (lambda: decision_report(Y, A, sample_weight=1 + Y), "'counts'.*'sampling'"),
        (
            lambda: decision_report(Y, A, sample_weight=LOSSES, weight_type="counts"),
            "whole numbers",
        ),
        (
            lambda: decision_report(Y, A, groups=SIDE, method="exact"),
            "method='exact' and groups",
        ),
        (lambda: decision_report(Y, A, by=SIDE[1:]), "by has 399 rows"),
        (lambda: decision_report(Y, {"a": A[1:]}), r"y_pred\['a'\] has 399 rows"),
        (
            lambda: decision_report(Y, np.where(B, 7, A), pos_label=1),
            r"pos_label is for two classes, but there are 3: \[0, 1, 7\]",
        ),
        (lambda: REPORT.table(digits=-1), "digits"),
        (lambda: REPORT.table([]), "measures is empty"),
        (lambda: decision_report(Y, {}), "a name of its own"),
        (lambda: REPORT.interval("sensitivty"), "measure must be one of"),
        (
            lambda: REPORT.interval("tpr", "d"),
            r"model='d' is not among.*\['a', 'b', 'c'\]",
        ),
        (lambda: REPORT.compare("tpr"), "Name two"),
        (
            lambda: REPORT.compare("tpr", models=("a", "b"), model="a"),
            "names both itself",
        ),
        (lambda: REPORT.apparent("tpr"), "no uncorrected"),
        (lambda: decision_report(Y, A).pairwise("tpr", over="segments"), "no segments"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_savings_against_a_baseline():
    paid = [np.where(Y, LOSSES * (1 - rule), rule).mean() for rule in (A, B, 1)]
    for baseline, cost in [(B, paid[1]), (1, paid[2])]:
        assert skroc.savings_score(Y, A, baseline=baseline, fn_cost=LOSSES) == exactly(
            1 - paid[0] / cost
        )
    X = pd.DataFrame({"s": SCORES, "loss": LOSSES, "today": B})
    model = skroc.CostSensitiveThresholdClassifier(skroc.ScoreColumn("s")).fit(X, Y)
    model = model.retune(threshold=0.5)
    scorer = skroc.make_savings_scorer(baseline="today", fn_cost="loss")
    assert scorer(model, X, Y) == exactly(1 - paid[0] / paid[1])


def test_a_segments_total_cost_is_that_of_its_own_rows():
    report = decision_report(Y, A, fn_cost=LOSSES, by=SIDE)
    paid = np.where(Y, LOSSES * (1 - A), A)
    for side in "xy":
        found = report.interval("total_cost", segment=side)
        assert found.estimate == exactly(paid[side == SIDE].sum())
