"""Pictures of measures, net benefit, reports and rules."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import (
    MeasureDisplay,
    NetBenefitDisplay,
    ROCAggregator,
    ROCDisplay,
    ScoreColumn,
    ranking_report,
)
from tests import oracles
from tests.helpers import Margins, binormal, column, exactly
from tests.plot.test_displays import legend, line
from tests.rules.test_actions import matrix

Y, SCORES = binormal(0, 300)
X = pd.DataFrame(
    {"lab": 100 - SCORES, "loss": np.random.default_rng(0).lognormal(6, 1, 300)}
)
LOW = ScoreColumn("lab", greater_is_positive=False)


def test_measures_against_the_threshold_and_a_gain_chart():
    x, drawn = line(MeasureDisplay.from_predictions(Y, SCORES).ax_, "Specificity")
    assert drawn == exactly(1 - oracles.rates_at(Y, SCORES, x)[0])
    ax = MeasureDisplay.from_predictions(
        Y, SCORES, measures="recall", x="positive_rate"
    ).ax_
    share, gain = line(ax, "Sensitivity")
    assert (share[30], gain[30]) == exactly(
        (0.1, Y[np.argsort(-SCORES)[:30]].sum() / Y.sum())
    )


def test_net_benefit_flags_risks_of_t_or_more():
    risks = expit(SCORES).round(1)
    display = NetBenefitDisplay.from_predictions(Y, risks, thresholds=[0.3, 0.5])
    expected = [
        np.mean((risks >= t) * np.where(Y, 1, -t / (1 - t))) for t in (0.3, 0.5)
    ]
    assert display.net_benefit == exactly(expected)
    assert line(display.ax_, "treat all")[1, 1] == exactly(2 * Y.mean() - 1)
    with pytest.raises(ValueError, match="needs risks"):
        NetBenefitDisplay.from_predictions(Y, SCORES)
    with pytest.raises(ValueError, match="needs predict_proba"):
        NetBenefitDisplay.from_estimator(Margins().fit(X, Y), column(risks), Y)


def test_a_forest_plot_draws_each_interval():
    report = skroc.ranking_report(Y, {"$a$": SCORES, "_b": -SCORES})
    ax = report.plot().ax_
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$a$", "_b"]
    value, low, high, _ = report.interval("auc", "_b")
    assert [tuple(own.get_xdata()) for own in ax.lines[2:4]] == [(low, high), (value,)]
    many = skroc.ranking_report(Y, dict.fromkeys(range(100), SCORES)).plot()
    assert len(many.ax_.get_yticks()) == 41


def test_low_values_are_drawn_in_their_own_units():
    model = Classifier(LOW, objective="youden", min_tpr=0.9).fit(X, Y)
    axes, threshold = model.plot().ax_, f"threshold {model.rule_.thresholds[0]:.3g}"
    assert axes[0].get_title("left") == "Held-out rows"
    assert axes[2].get_ylabel() == "Youden's index"
    others = [
        kind.from_estimator(model, X, Y).ax_
        for kind in (skroc.ScoreDisplay, MeasureDisplay)
    ]
    for ax in (axes[0], axes[2], *others):
        assert 90 < ax.get_xlim()[0] < ax.get_xlim()[1] < 110
        assert "lab" in ax.get_xlabel()
        assert any(threshold in entry for entry in legend(ax))
    (shaded,) = axes[2].collections[0].get_paths()
    assert shaded.vertices[:, 0].max() <= model.rule_.thresholds[0]


@pytest.mark.parametrize("loss", [500, "loss"])
def test_the_regions_are_the_rules(loss):
    model = Classifier(LOW, cost_matrix=matrix(loss)).fit(X, Y)
    ax = model.plot().ax_
    (image,), decided = ax.images, model.predict(X)
    assert ax.get_title("left") == "Held-out rows"
    assert legend(ax)[1] == f"review ({np.mean(decided == 'review'):.0%})"
    left, right, bottom, top = image.get_extent()
    across = ((X["lab"] - left) / (right - left) * 599).round().astype(int)
    up = (
        ((X["loss"] - bottom) / (top - bottom) * 299).round().astype(int)
        if loss == "loss"
        else 0
    )
    assert np.mean(model.actions_[image.get_array()[up, across]] == decided) > 0.95


@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_rule_for_several_classes_is_drawn(n_classes):
    y = np.arange(300) % n_classes
    features = np.random.default_rng(0).normal(2 * np.eye(n_classes)[y])
    ax = (
        Classifier(GaussianNB(), cost_matrix=1 - np.eye(n_classes))
        .fit(features, y)
        .plot()
        .ax_
    )
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 300
    assert len(ax.images) == (n_classes == 3)


def test_a_threshold_alone_brings_no_costs():
    ax = ROCDisplay.from_predictions(Y, SCORES, threshold=0.5).ax_
    assert (ax.child_axes, list(ax.collections)) == ([], [])
    assert "threshold 0.5" in legend(ax)[1]


def test_an_overlay_carries_intervals_and_outlines_its_bands():
    _, ax = plt.subplots()
    for shift in range(3):
        ROCDisplay.from_predictions(
            Y, SCORES + shift * Y / 2, band=True, interval=True, ax=ax
        )
    found = skroc.confidence_interval(Y, SCORES)
    assert (
        legend(ax)[0]
        == f"AUC {found.estimate:.3f}, CI {found.low:.3f} to {found.high:.3f}"
    )
    assert [area.get_fill() for area in ax.patches] == [False] * 3
    curve = skroc.ROCCurve.from_predictions(Y, SCORES)
    assert ROCDisplay(curve, interval=True).interval == exactly(tuple(found))


def test_named_folds_keep_their_names_and_tiny_ones_give_way_to_a_band():
    sites = np.array(["Oslo", "Bern"])[np.arange(300) % 2]
    roc = ROCAggregator.from_predictions(Y, SCORES, folds=sites)
    assert roc.fold_names_ == ["Bern", "Oslo"]
    assert f"Bern (AUC {oracles.auc(Y[1::2], SCORES[1::2]):.3f})" in legend(
        roc.plot().ax_
    )
    folds = np.argsort(np.argsort(Y)) % 30
    ax = ROCAggregator.from_predictions(Y, SCORES, folds=folds).plot().ax_
    assert (legend(ax)[1], list(ax.collections)) == ("95% simultaneous band", [])


def test_the_strip_crowns_no_winner_among_curves_that_hardly_differ():
    ax = skroc.CostCurveDisplay.from_predictions(Y, SCORES).ax_
    skroc.CostCurveDisplay.from_predictions(
        Y, SCORES + np.random.default_rng(0).normal(0, 0.02, 300), ax=ax
    )
    assert np.unique(ax.collections[0].get_facecolors()[:, :3]).tolist() == [0.85]


def test_long_names_stay_distinct_in_a_plot():
    y, scores = binormal(0, 200)
    name = "gradient_boosting_with_depth_{}_and_all_of_the_bureau_features"
    scores = {name.format(k): scores + k * y for k in range(5)}
    labels = ranking_report(y, scores).plot().ax_.get_yticklabels()
    assert len({label.get_text() for label in labels}) == 5
