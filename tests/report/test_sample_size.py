"""Sample sizes, against textbook formulas and simulation."""

import math

import numpy as np
import pytest
from scipy import stats

from skroc import confidence_interval, decision_report, ranking_report, sample_size
from skroc._roc.confusion_measures import MEASURES
from tests.helpers import binormal, column, tune

Z = stats.norm.ppf(0.975)
Y, SCORES = binormal(0, 400)
RULES = {"a": 1 * (SCORES > 0.5), "b": 1 * (SCORES + np.sin(np.arange(400)) > 0.5)}


@pytest.mark.parametrize(("rate", "width"), [(0.9, 0.1), (0.5, 0.02), (1, 0.05)])
def test_a_rate_needs_wilsons_rows_over_its_classs_share(rate, width):
    def wilson(n):
        return 2 * Z * np.sqrt(n * rate * (1 - rate) + Z**2 / 4) / (n + Z**2)

    for measure, share, rates in (
        ("tpr", 0.2, {"tpr": rate}),
        ("specificity", 0.8, {"fpr": 1 - rate}),
    ):
        n_rows = sample_size(measure, width=width, prevalence=0.2, **rates)
        assert type(n_rows) is int
        assert wilson(share * n_rows) <= width < wilson(share * (n_rows - 1))


@pytest.mark.parametrize("measure", MEASURES)
def test_any_measure_asks_for_the_rows_of_the_table_that_gave_its_width(measure):
    y, decided = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [160, 80, 40, 720], axis=1)
    _, low, high, _ = decision_report(y, decided).interval(measure)
    width = (high - low) * 1.0001
    assert sample_size(measure, width=width, prevalence=0.2, tpr=0.8, fpr=0.1) == 1000


def test_the_size_for_an_auc_gives_that_width():
    n_rows = sample_size("auc", width=0.08, prevalence=0.15, auc=0.85)
    shift = np.sqrt(2) * stats.norm.ppf(0.85)
    found = [confidence_interval(*binormal(k, n_rows, 0.15, shift)) for k in range(100)]
    assert np.median([own.high - own.low for own in found]) == pytest.approx(
        0.08, rel=0.05
    )


def test_a_pilots_variance_is_scaled():
    report, is_right = (
        decision_report(Y, RULES),
        {n: own == Y for n, own in RULES.items()},
    )
    for name, models in ("a", None), ("b", ["b"]):
        expected = is_right[name].var() * (2 * Z / 0.02) ** 2
        assert report.sample_size("accuracy", width=0.02, models=models) == math.ceil(
            expected
        )
    variance = np.var(1 * is_right["a"] - is_right["b"])
    expected = variance * ((Z + stats.norm.ppf(0.9)) / 0.01) ** 2
    assert report.sample_size("accuracy", difference=-0.01, power=0.9) == math.ceil(
        expected
    )
    expected = variance * (2 * Z / 0.01) ** 2
    assert report.sample_size("accuracy", width=0.01, models=("a", "b")) == math.ceil(
        expected
    )


def test_a_pilots_rows_are_those_observed():
    weights = np.full(400, 5)
    plain, sampled, counted = (
        ranking_report(Y, SCORES, **options).sample_size("auc", width=0.05)
        for options in (
            {},
            {"sample_weight": weights, "weight_type": "sampling"},
            {"sample_weight": weights, "weight_type": "counts"},
        )
    )
    assert [sampled, counted] == pytest.approx([plain, plain], rel=0.01)


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("precision", {"tpr": 0.9}, "depends on fpr"),
        ("auc", {}, "depends on auc"),
        ("auc", {"auc": 0.8, "tpr": 0.9}, "tpr and measure='auc'"),
        ("tpr", {"auc": 0.8, "tpr": 0.9}, "auc and measure='tpr'"),
        ("lr_positive", {"tpr": 0.9, "fpr": 0}, "no sample gives it a finite interval"),
        ("tpr", {"tpr": 0.5, "width": 1e-9}, "needs more than"),
        ("tpr", {"tpr": 0.5, "width": 5}, "Write 5 points as 0.05"),
        ("tpr", {"tpr": 0.5, "width": 0}, "width must be"),
        ("tpr", {"tpr": 90}, "tpr must be"),
        ("cost", {}, "measure must be one of"),
    ],
)
def test_a_request_that_cannot_be_met(measure, options, message):
    with pytest.raises(ValueError, match=message):
        sample_size(measure, **{"width": 0.1, "prevalence": 0.2} | options)


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("tpr", {}, "either width"),
        ("tpr", {"width": 0.1, "power": 0.9}, "cannot be used together"),
        ("tpr", {"difference": 0, "models": ("a", "b")}, "difference must be"),
        ("tpr", {"difference": 0.1}, "Name two to compare"),
        ("tpr", {"difference": 0.1, "models": ("a", "twin")}, "standard error of 0"),
        ("tpr", {"difference": 0.1, "models": ("a", "b"), "power": 0.01}, "chance"),
        ("total_cost", {"width": 10}, "does not shrink"),
    ],
)
def test_a_request_that_a_pilot_cannot_answer(measure, options, message):
    with pytest.raises(ValueError, match=message):
        decision_report(Y, RULES | {"twin": RULES["a"]}).sample_size(measure, **options)


def test_figures_that_rest_on_the_held_out_rows_are_no_pilot():
    model = tune(Y, SCORES)
    for report, measure in (
        (model.report(column(SCORES)), "tpr"),
        (model.report(), "threshold"),
    ):
        with pytest.raises(ValueError, match="does not shrink"):
            report.sample_size(measure, width=0.1)


def test_a_pilots_rate_near_1_asks_for_the_rows_of_its_score_interval():
    y, decided = np.repeat([[1, 1, 0, 0], [0, 1, 0, 1]], [1, 99, 360, 40], axis=1)
    n_positive = decision_report(y, decided).sample_size("tpr", width=0.1) / 5
    wilson = 2 * Z * np.sqrt(n_positive * 0.99 * 0.01 + Z**2 / 4) / (n_positive + Z**2)
    assert wilson == pytest.approx(0.1, rel=0.005)
