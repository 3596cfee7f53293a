"""One rule for groups: the interval without them, with t(G - 1) sqrt(d) for z."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.model_selection import LeaveOneGroupOut

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCAggregator, ScoreColumn, decision_report, ranking_report
from tests import oracles
from tests.helpers import binormal, column, exactly

Y, SCORES = binormal(0, 2000)
CENTRES, T4 = np.arange(2000) % 5, stats.t.ppf(0.975, 4) / stats.norm.ppf(0.975)
# The same centres, of which some separate the classes far better than others.
UNEVEN = SCORES + 0.4 * (CENTRES - 2) * Y
METRICS = ["auc", "gini", "auk", "h_measure", "average_precision"]


def width(interval):
    return interval.high - interval.low


def reports(y, scores, **design):
    rng = np.random.default_rng(0)
    both = {"a": scores, "b": scores + rng.normal(size=len(y))}
    rules = {name: own > 0.6 for name, own in both.items()}
    losses = rng.lognormal(size=len(y))
    risks = {name: expit(own - 1.5) for name, own in both.items()}
    return [
        decision_report(y, rules, fn_cost=losses, **design),
        decision_report(y, rules, prevalence=0.1, **design),
        ranking_report(y, both, metric=METRICS, n_resamples=50, **design),
        skroc.risk_report(
            y, risks, thresholds=[0.2], grades={"A": 0.3, "B": 1}, **design
        ),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_group_for_each_row_changes_no_limit(seed):
    rng = np.random.default_rng(seed)
    y, scores = binormal(seed, 450, shift=rng.uniform(0.5, 3.5))
    design = {"by": np.arange(450) % 2}
    if seed % 2:
        design |= {"sample_weight": rng.uniform(1, 3, 450), "weight_type": "sampling"}
    pairs = zip(
        reports(y, scores, **design),
        reports(y, scores, **design, groups=rng.permutation(450)),
        strict=True,
    )
    for plain, grouped in pairs:
        expected, found = plain.to_dict(), grouped.to_dict()
        for limit in ("low", "high"):
            with np.errstate(invalid="ignore"):  # a ratio may be infinite
                margins = [own[limit] - own["estimate"] for own in (found, expected)]
            assert margins[0] == pytest.approx(margins[1], rel=0.02, nan_ok=True)
        measure = plain.measures[0]
        for pair in ({"models": ("a", "b")}, {"segments": (0, 1)}):
            found, expected = (own.compare(measure, **pair) for own in (grouped, plain))
            assert width(found) == pytest.approx(width(expected), rel=0.02)


def test_nor_across_folds_or_in_a_band():
    def results(**design):
        roc = ROCAggregator.from_predictions(Y, SCORES, folds=CENTRES, **design)
        return [
            *roc.confidence_interval(),
            *roc.band().low,
            *skroc.band(Y, SCORES, **design).low,
        ]

    assert results(groups=np.arange(2000)) == exactly(results())


@pytest.mark.parametrize("size", [1, 2])
def test_one_error_does_not_void_the_npv(size):
    y, flags = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [45, 1, 20, 334], axis=1)
    groups = np.random.default_rng(0).permutation(400) // size
    found = decision_report(y, flags, groups=groups).interval("npv")
    wilson = stats.binomtest(334, 335).proportion_ci(method="wilson")
    assert found[1:3] == exactly(tuple(wilson), 0.001)


def test_like_centres_cost_little_more_than_students_t():
    ratios = {}
    for seed in range(5):
        rows = binormal(seed, 1000)
        pairs = zip(reports(*rows), reports(*rows, groups=CENTRES[:1000]), strict=True)
        for kind, (plain, grouped) in enumerate(pairs):
            for measure in plain.measures:
                ratio = width(grouped.interval(measure)) / width(
                    plain.interval(measure)
                )
                ratios.setdefault((kind, measure), []).append(ratio)
    medians = np.median(list(ratios.values()), axis=1)
    assert medians.min() > 0.9 * T4
    assert np.median(medians) < 1.1 * T4


def test_an_auc_follows_the_rule():
    groups = np.arange(2000) // 400
    y = np.arange(2000) % 4 == 0
    scores = np.random.default_rng(0).normal((1 + 0.3 * groups) * y)
    wins = oracles.pair_wins(y, scores)
    influence = np.zeros(2000)
    influence[y] = (wins.mean(axis=1) - wins.mean()) / y.sum()
    influence[~y] = (wins.mean(axis=0) - wins.mean()) / (~y).sum()
    effect = 5 / 4 * np.sum(np.bincount(groups, influence) ** 2) / np.sum(influence**2)
    plain, grouped = (
        skroc.confidence_interval(y, scores, groups=own) for own in (None, groups)
    )
    assert effect > 5
    ratio = np.ptp(logit(grouped[1:3])) / np.ptp(logit(plain[1:3]))
    assert ratio == pytest.approx(T4 * np.sqrt(effect), rel=0.02)


def test_a_large_group_cannot_hide_by_pulling_the_estimate_towards_itself():
    rng, sizes, n_covered = np.random.default_rng(0), [300, *[20] * 15], 0
    groups = np.arange(16).repeat(sizes)
    for _ in range(100):
        flags = rng.random(600) < rng.beta(3, 3, 16)[groups]
        found = decision_report(np.ones(600, int), flags, groups=groups).interval("tpr")
        n_covered += found.low <= 0.5 <= found.high
    assert n_covered >= 93


def test_a_perfect_rate_counts_each_group_as_one_row():
    groups = np.arange(40).repeat(10)
    found = decision_report(groups < 20, groups < 20, groups=groups).interval("tpr")
    z = stats.t.ppf(0.975, 19)
    assert found.low == exactly(20 / (20 + z**2), 0.005)


def test_a_rare_class_within_one_group_does_not_void_the_accuracy():
    groups = np.arange(1000) // 2
    found = decision_report(groups == 0, groups < 5, groups=groups).interval("accuracy")
    assert 0.97 < found.low < 0.992
    risks = 0.002 + 0.01 * np.random.default_rng(0).random(1000)
    # Its AUC needs two groups. Four positives in 1,000 put the Brier score near 0.004.
    found = skroc.risk_report(groups < 2, risks, groups=groups).interval("brier")
    assert 0 < found.low < 0.004 < found.high < 0.03


@pytest.mark.parametrize("scores", [SCORES, UNEVEN], ids=["alike", "different"])
def test_centres_as_folds_get_students_interval_on_their_aucs(scores):
    roc = ROCAggregator(ScoreColumn(0), cv=LeaveOneGroupOut())
    roc.fit(column(scores), Y, groups=CENTRES)
    plain = ROCAggregator.from_predictions(Y, scores, folds=CENTRES)
    std_error = max(stats.sem(roc.fold_aucs_), plain.confidence_interval().std_error)
    expected = 2 * stats.t.ppf(0.975, 4) * std_error
    assert width(roc.confidence_interval()) == pytest.approx(expected, rel=0.08)
    assert np.all(roc.band().low <= plain.band().low)
    with pytest.raises(ValueError, match="method='influence'.*one has 1"):
        roc.confidence_interval(method="influence")


def test_a_band_widens_with_the_centres_differences():
    def gap(scores, groups):
        found = skroc.band(Y, scores, groups=groups, simultaneous=False)
        return np.interp(0.2, found.fpr, found.high - found.low)

    assert 1.2 < gap(SCORES, CENTRES) / gap(SCORES, None) < 1.25 * T4
    assert gap(UNEVEN, CENTRES) / gap(UNEVEN, None) > 3


def test_a_pilots_groups_never_shrink_a_study():
    for kind, measure in [(0, "cost"), (0, "tpr"), (2, "auc"), (3, "brier")]:
        plain, alike, different = (
            reports(Y, scores, groups=groups)[kind].sample_size(measure, width=0.02)
            for scores, groups in [(SCORES, None), (SCORES, CENTRES), (UNEVEN, CENTRES)]
        )
        assert plain <= alike < 3 * plain
        assert different > 1.5 * plain


def test_copies_in_a_pilots_groups_multiply_the_rows():
    rows = np.arange(2000).repeat(3)
    plain = ranking_report(Y, SCORES).sample_size("auc", width=0.05)
    copied = ranking_report(Y[rows], SCORES[rows], groups=rows)
    assert copied.sample_size("auc", width=0.05) == pytest.approx(3 * plain, rel=0.02)


def test_like_centres_leave_a_guarantee_and_a_threshold_of_use():
    model = Classifier(ScoreColumn(0), min_tpr=0.9, confidence_level=0.95)
    plain = model.fit(column(SCORES), Y).operating_point_.tpr
    grouped = model.fit(column(SCORES), Y, groups=CENTRES).operating_point_.tpr
    assert plain < grouped < 0.95
    plain, grouped = (
        Classifier(ScoreColumn(0), objective="youden")
        .fit(column(SCORES), Y, groups=groups)
        .report(metric="auc")
        .interval("threshold")
        for groups in (None, CENTRES)
    )
    assert width(plain) < width(grouped) < 2.5 * width(plain)


def test_pairs_of_segments_need_no_table_of_pairs_by_groups():
    rng = np.random.default_rng(0)
    by, groups = rng.integers(60, size=20_000), rng.integers(2000, size=20_000)
    report = decision_report(*rng.integers(2, size=(2, 20_000)), by=by, groups=groups)
    tracemalloc.start()
    pairs = report.pairwise("tpr", over="segments")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 2**20
    assert pairs["pvalue"][0] == exactly(report.compare("tpr", segments=(0, 1)).pvalue)


def test_a_segment_has_the_uncertainty_of_its_own_groups():
    y, scores = binormal(0, 200)
    groups = np.r_[[0] * 40, [1] * 20, [2] * 20, [3] * 20, 4:104]
    by, flagged = np.digitize(groups, [1, 4]), 1 * (scores > 0.5)
    report = decision_report(y, flagged, by=by, groups=groups)
    three = decision_report(y[40:100], flagged[40:100], groups=groups[40:100])
    for measure in ("accuracy", "cost"):
        assert report.interval(measure, segment=0)[1:3] == (0, 1)
        assert report.compare(measure, segments=(0, 1)).pvalue == 1
        assert report.interval(measure, segment=1) == exactly(three.interval(measure))
    assert 0 < report.compare("lr_positive", segments=(1, 2)).pvalue <= 1


def test_segments_that_share_no_group_have_welchs_degrees_of_freedom():
    # Four centres that differ widely, against 400 independent rows.
    n_right = [30, 45, 60, 75]
    in_centres = (np.arange(100) < np.c_[n_right]).ravel()
    is_right = np.r_[in_centres, np.arange(400) < 140]
    y = np.arange(800) % 2
    groups = np.r_[np.arange(400) // 100, 4:404]
    report = decision_report(
        y, np.where(is_right, y, 1 - y), groups=groups, by=np.arange(800) // 400
    )
    expected = stats.ttest_ind(np.divide(n_right, 100), is_right[400:], equal_var=False)
    pvalue = report.compare("accuracy", segments=(0, 1)).pvalue
    assert pvalue == pytest.approx(expected.pvalue, rel=0.1)


def test_the_source_for_clusters_is_cited_only_with_groups():
    weights = {"sample_weight": 1 + CENTRES, "weight_type": "sampling"}
    assert "Obuchowski" not in ranking_report(Y, SCORES, **weights).methods()
    groups = np.arange(2000) // 4
    assert "Obuchowski" in ranking_report(Y, SCORES, groups=groups, **weights).methods()
