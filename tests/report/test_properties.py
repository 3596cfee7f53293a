"""What must hold of any report of decisions, on small and awkward tables."""

import numpy as np
import pandas as pd
import pytest

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ScoreColumn, cv_report, decision_report, ranking_report
from skroc._roc.confusion_measures import MEASURES

DESIGNS = ["plain", "prevalence", "sampled", "groups", "amounts", "everything"]
COMPARED = ["tpr", "precision", "youden", "f1", "lr_positive", "cost"]
SEEDS = range(2)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(design, seed):
    """Return columns of a few dozen rows, which often leave a cell empty."""
    rng = np.random.default_rng([seed, DESIGNS.index(design)])
    n = rng.choice([16, 40, 120])
    y = rng.permutation(np.arange(n) < max(2, n * rng.choice([0.1, 0.5])))
    errors = rng.choice([0.02, 0.1, 0.4], (2, 1))
    a, b = y ^ (rng.random((2, n)) < errors)
    columns = {"y": y, "a": a, "b": b, "by": rng.permutation(np.arange(n) % 3 // 2)}
    if design in ("sampled", "everything"):
        columns["sample_weight"] = rng.lognormal(size=n)
    if design in ("groups", "everything"):
        columns["groups"] = rng.integers(rng.choice([4, 12]), size=n)
    if design in ("amounts", "everything"):
        columns["fn_cost"] = rng.lognormal(1, 1, n)
    return pd.DataFrame(columns)


def report_of(design, table, models=("a", "b"), **options):
    options |= table.drop(columns=["y", "a", "b"]).to_dict("series")
    if design in ("prevalence", "everything"):
        options["prevalence"] = 0.05
    if design in ("sampled", "everything"):
        options["weight_type"] = "sampling"
    return decision_report(table["y"], table[list(models)], **options)


def check_contrasts(report, measure, is_exact=False, **pair):
    test = report.compare(measure, **pair)
    if np.isnan(test.difference):
        return
    least, most = MEASURES[measure].range if measure in MEASURES else (0, np.inf)
    assert least - most <= test.low <= test.difference <= test.high <= most - least
    differs = not test.low <= 0 <= test.high
    assert is_exact or differs == (test.pvalue < 0.05)
    if measure != "youden":  # which may be negative
        ratio = report.ratio(measure, **pair)
        assert differs == (not ratio.low <= 1 <= ratio.high)
        assert not ratio.estimate < ratio.low
        assert not ratio.estimate > ratio.high


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("design", DESIGNS)
def test_limits_lie_in_range_and_hold_the_estimate(design, seed):
    table = pd.DataFrame(report_of(design, rows(design, seed), ["a"]).to_dict())
    for row in table.dropna(subset="estimate").itertuples():
        known = MEASURES.get(row.measure)
        least, most = known.range if known else (0, np.inf)
        assert least <= row.low <= row.estimate <= row.high <= most
        assert row.low < row.high


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("design", DESIGNS)
def test_the_interval_the_pvalue_and_the_ratio_agree(design, seed):
    report = report_of(design, rows(design, seed))
    for measure in COMPARED:
        check_contrasts(report, measure, measure == "tpr", models=("a", "b"))
        check_contrasts(report, measure, segments=(0, 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_they_agree_once_the_optimism_is_off(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(80) % 2
    X = rng.normal(np.c_[1.5 * y, 0.3 * y])
    options = {"objective": "youden", "method": "empirical"}
    models = {k: Classifier(ScoreColumn(k), **options).fit(X, y) for k in (0, 1)}
    report = cv_report(models, by=np.arange(80) < 30)
    for measure in COMPARED:
        check_contrasts(report, measure, measure == "tpr", models=(0, 1))
        check_contrasts(report, measure, segments=(False, True))


@pytest.mark.parametrize("groups", [None, np.arange(60) // 6])
@pytest.mark.parametrize("shift", [0.2, 0.8, 9])
def test_they_agree_for_rankings(shift, groups):
    y = np.arange(60) % 2
    a, b = np.random.default_rng(0).normal([(0.4 + shift) * y, 0.4 * y])
    report = ranking_report(
        y, {"a": a, "b": b}, by=np.arange(60) % 3 > 0, groups=groups
    )
    check_contrasts(report, "auc", models=("a", "b"))
    check_contrasts(report, "auc", segments=(False, True))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("design", DESIGNS)
def test_order_does_not_matter(design, seed):
    table = rows(design, seed)
    turned = table.sample(frac=1, random_state=0).assign(by=lambda own: 1 - own["by"])
    first, second = report_of(design, table), report_of(design, turned, ("b", "a"))
    for measure in ("tpr", "mcc", "cost"):
        for pair in ({}, {"segments": (0, 1), "model": "a"}):
            gap, low, high, z, p = second.compare(measure, **pair)
            assert first.compare(measure, **pair) == pytest.approx(
                (-gap, -high, -low, -z, p), abs=1e-6, nan_ok=True
            )


@pytest.mark.parametrize("design", ["plain", "prevalence", "groups", "amounts"])
def test_integer_counts_equal_repeated_rows(design):
    table = rows(design, 0)
    counts = np.arange(len(table)) % 4
    weighted = report_of(design, table, sample_weight=counts, weight_type="counts")
    repeated = report_of(design, table.loc[table.index.repeat(counts)])
    assert str(weighted) == str(repeated)
    for measure in COMPARED:
        for ask in ("interval", "compare"):
            assert getattr(weighted, ask)(measure) == pytest.approx(
                getattr(repeated, ask)(measure), nan_ok=True
            )
