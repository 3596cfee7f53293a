from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import skroc
from skroc import (
    AveragedROCDisplay,
    CostCurveDisplay,
    CostSensitiveThresholdClassifier,
    CostWeightDisplay,
    DecisionDisplay,
    KappaDisplay,
    ROCAggregator,
    ROCCurve,
    ROCDisplay,
    ScoreDisplay,
    ThresholdCostDisplay,
)
from tests import oracles
from tests.helpers import REFERENCE, Margins, S, Y, binormal, column, exactly, tune

NAMED = [
    ROCDisplay,
    ThresholdCostDisplay,
    KappaDisplay,
    CostCurveDisplay,
    CostWeightDisplay,
]
ALL = [*NAMED, ScoreDisplay, DecisionDisplay]
TEN, FAWCETT = (
    (REFERENCE["single"][name]["y_true"], REFERENCE["single"][name]["y_score"])
    for name in ("ten_rows", "fawcett_figure_3")
)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, label):
    (found,) = [line for line in ax.lines if label in line.get_label()]
    return found.get_xydata().T


def assert_tidy(figure):
    """Nothing is cut off, and no two pieces of text overlap."""
    figure.draw_without_rendering()
    for ax in figure.axes:
        box = ax.get_tightbbox()
        assert figure.bbox.padded(1).contains(*box.min)
        assert figure.bbox.padded(1).contains(*box.max)
        boxes = [artist.get_window_extent() for artist in (ax.get_legend(), *ax.texts)]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        assert boxes[0].width < ax.bbox.width


def test_scores_are_coloured_by_outcome():
    ax = ScoreDisplay.from_predictions(*TEN, threshold=0.5).ax_
    assert legend(ax) == ["TP 4", "FN 1", "FP 1", "TN 4", "threshold 0.5"]
    dots = [sorted(group.get_offsets()[:, 0]) for group in ax.collections[::2]]
    assert dots == [[0.5, 0.7, 0.8, 0.9], [0.4], [0.6], [0.0, 0.1, 0.2, 0.3]]


def test_ten_rows_have_every_threshold_and_cost_on_their_roc():
    display = ROCDisplay.from_predictions(*TEN, fn_cost=2, show_hull=True)
    _, f, t = oracles.every_threshold(*TEN)
    assert line(display.ax_, "hull")[1].tolist() == [0, 0.6, 1, 1]
    assert line(display.ax_, "AUC 0.920") == exactly(np.array([f, t]))
    assert line(display.ax_, "threshold 0.4").ravel() == exactly([0.2, 1])
    assert display.ax_.collections[0].get_array().data == exactly(f / 2 + (1 - t))
    written = {text.get_text() for text in display.ax_.texts}
    assert written == {"∞", *(f"{score:g}" for score in TEN[1])}
    assert_tidy(display.figure_)


def test_the_cost_line_is_the_cost_of_each_threshold():
    ax = ThresholdCostDisplay.from_predictions(*TEN, fn_cost=2, threshold=0.7).ax_
    x, cost = ax.lines[0].get_xydata().T
    f, t = oracles.rates_at(*TEN, x)
    assert cost == exactly(f / 2 + (1 - t))
    assert ax.lines[0].get_drawstyle() == "steps-pre"
    assert legend(ax) == [
        "minimum: threshold 0.4, cost 0.1",
        "chosen: threshold 0.7, cost 0.4",
    ]


def test_the_area_under_the_kappa_line_is_the_auk():
    y, scores = binormal(0, 60, 0.15)
    fpr, kappa = line(KappaDisplay.from_predictions(y, scores.round()).ax_, "AUK")
    assert np.trapezoid(kappa, fpr) == exactly(oracles.auk(y, scores.round()), 1e-4)


def test_the_least_loss_under_the_aucs_own_weights_is_hands_identity():
    costs, weights = line(CostWeightDisplay.from_predictions(*FAWCETT).ax_, "AUC")
    _, f, t = oracles.every_threshold(*FAWCETT)
    least = (np.outer(costs, f) + np.outer(1 - costs, 1 - t)).min(axis=1)
    assert (weights.sum(), least @ weights) == exactly((1, 0.245))


def test_the_strip_takes_the_colour_of_the_cheapest_model():
    y = [0, 0, 1, 1]
    ax = CostCurveDisplay.from_predictions(y, [0, 0, 0, 1], color="red").ax_
    CostCurveDisplay.from_predictions(y, [0, 1, 1, 1], color="blue", ax=ax)
    (strip,) = ax.collections
    assert strip.get_facecolors().tolist() == [[0, 0, 1, 1], [1, 0, 0, 1]]
    assert [path.vertices[:, 0].max() for path in strip.get_paths()] == [0.5, 1]


@pytest.mark.parametrize("kind", NAMED)
def test_models_share_axes_under_their_own_names(kind):
    names = ["_private", "$5 to $10", r"a_b^{ \bad $"]
    _, ax = plt.subplots()
    for seed, name in enumerate(names):
        y, scores = binormal(0, 100, shift=1 + seed)
        display = kind.from_predictions(y, scores, name=name, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    ax.figure.draw_without_rendering()
    for name in names:
        (text,) = [t for t in ax.get_legend().get_texts() if name in t.get_text()]
        assert "$" not in name or not text.get_parse_math()
    assert (
        len({line.get_color() for line in ax.lines if line.get_gid() == "skroc-model"})
        == 3
    )


@pytest.mark.parametrize("kind", ALL)
def test_a_coarse_curve_of_many_rows_stays_light_and_tidy(kind):
    curve = ROCCurve.from_chunks([binormal(0, 200_000)], max_points=20_000)
    figure = kind.from_curve(curve).figure_
    assert max(len(line.get_xdata()) for ax in figure.axes for line in ax.lines) < 6000
    assert_tidy(figure)


@pytest.mark.parametrize(
    "rows",
    [TEN, (Y, [3] * 4), (Y, np.array(S) * 1e-12), (Y, 1 - np.array(S))],
    ids=["ten", "constant", "tiny", "inverted"],
)
def test_the_classifier_draws_three_tidy_panels(rows):
    display = tune(*rows, fn_cost=2).plot()
    labels = [ax.get_xlabel() for ax in display.ax_]
    assert labels == ["Score", "False positive rate", "Threshold"]
    assert_tidy(display.figure_)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=str)
@pytest.mark.parametrize("pos_label", ["bad", "good"])
def test_a_classifier_brings_its_own_threshold_and_class(data, model, pos_label):
    X, y = data[0], np.where(data[1], "bad", "good")
    decider = CostSensitiveThresholdClassifier(model, fn_cost=3, pos_label=pos_label)
    pipeline = make_pipeline(StandardScaler(), decider).fit(X, y)
    flagged, positive = pipeline.predict(X) == pos_label, y == pos_label
    entries = legend(ScoreDisplay.from_estimator(pipeline, X, y).ax_)
    assert entries[0] == f"TP {np.sum(flagged & positive)}"
    assert entries[2] == f"FP {np.sum(flagged & ~positive)}"


def test_a_plain_model_is_read_for_the_class_asked_for(data):
    model = LinearSVC().fit(*data)
    area = oracles.auc(data[1], model.decision_function(data[0]))
    for pos_label in (0, 1):
        ax = ROCDisplay.from_estimator(model, *data, pos_label=pos_label).ax_
        assert legend(ax) == [f"AUC {area:.3f}"]


@pytest.mark.parametrize("method", ["vertical", "threshold", "pooled", "diagonal"])
def test_the_legend_tells_a_spread_from_a_band(method):
    y, scores = binormal(0, 200)
    cv = RepeatedStratifiedKFold(n_repeats=20, random_state=0)
    mean = ROCAggregator(Margins(), cv=cv, method=method).fit(column(scores), y)
    spread = mean.plot()
    assert legend(spread.ax_)[1] == "spread of 100 folds (±1 SD)"
    assert len(spread.ax_.collections[0].get_paths()) == 100
    assert legend(mean.plot(band=True).ax_)[1] == "95% simultaneous band"
    assert_tidy(spread.figure_)


def test_a_test_sets_band_and_several_classes(three_classes):
    band = skroc.band(*TEN, confidence_level=0.9, simultaneous=False)
    assert "90% pointwise band" in legend(
        ROCDisplay.from_predictions(*TEN, band=band).ax_
    )
    ax = AveragedROCDisplay.from_estimator(LogisticRegression(), *three_classes).ax_
    assert [entry.split()[0] for entry in legend(ax)] == [
        "0",
        "1",
        "2",
        "macro",
        "spread",
    ]
    ax = AveragedROCDisplay.from_predictions(
        *TEN, folds=[0, 1] * 5, method="pooled"
    ).ax_
    assert legend(ax)[0] == "pooled (AUC 0.920)"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: ROCDisplay.from_curve([0, 1]), "needs a ROCCurve"),
        (lambda: ROCDisplay.from_predictions([1, 1], [0, 1]), "one class"),
        (lambda: ROCDisplay.from_predictions(Y, S, band="yes"), r"result of band\(\)"),
        (lambda: ROCDisplay.from_predictions(Y, S, fn_cost=-1), "fn_cost"),
        (lambda: DecisionDisplay.from_predictions(Y, S, ax=plt.gca()), "three axes"),
        (lambda: tune(Y, S, store_curve=False).plot(), "store_curve=True"),
        (
            lambda: ROCDisplay.from_estimator(tune(Y, S), column(S), Y, pos_label=0),
            "its own",
        ),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


@pytest.mark.parametrize(
    "display", [ScoreDisplay, ThresholdCostDisplay, DecisionDisplay]
)
def test_costs_per_row_are_not_drawn_as_one_threshold(display, data):
    X, y = data
    model = CostSensitiveThresholdClassifier(LinearSVC()).fit(X, y, fn_cost=1 + y)
    with pytest.raises(ValueError, match="each row has its own"):
        display.from_estimator(model, X, y)
    auc = oracles.auc(y, model.estimator_.decision_function(X))
    assert legend(ROCDisplay.from_estimator(model, X, y).ax_) == [f"AUC {auc:.3f}"]


@pytest.mark.parametrize("pos_label", [0, 1])
def test_margins_are_drawn_on_the_scale_of_the_threshold(data, pos_label):
    X, y = data
    last = CostSensitiveThresholdClassifier(LinearSVC(), fn_cost=8, pos_label=pos_label)
    model = make_pipeline(StandardScaler(), last).fit(X, y)
    alarms = np.sum((model.predict(X) == pos_label) & (y != pos_label))
    for options in ({}, {"threshold": last.threshold_}):
        texts = legend(ScoreDisplay.from_estimator(model, X, y, **options).ax_)
        assert {f"FP {alarms}", f"threshold {last.threshold_:.6g}"} < set(texts)


def test_a_rare_outcome_keeps_all_its_dots():
    y, scores = binormal(0, 20_000)
    ax = ScoreDisplay.from_predictions(y, scores, threshold=3).ax_
    dots = np.concatenate([drawn.get_offsets() for drawn in ax.collections])
    alarms = dots[(dots[:, 0] >= 3) & (dots[:, 1] < 0.5), 0]
    assert sorted(alarms) == sorted(scores[(scores >= 3) & (y == 0)])
    assert len(dots) < 3200


def test_thresholds_that_miss_a_constraint_are_shaded():
    display = tune(Y, S, min_tpr=1, fp_cost=3).plot()
    (span,) = display.ax_[2].collections[0].get_paths()
    assert span.vertices[:, 0].min() == 0.3  # the lowest positive
    assert span.vertices[:, 0].max() > max(S)
    assert legend(display.ax_[2])[0] == "misses min_tpr=1"
    assert_tidy(display.figure_)
    chosen = DecisionDisplay.from_predictions(
        Y, S, fp_cost=3, constraints={"min_tpr": 1}
    )
    assert "threshold 0.3" in legend(chosen.ax_[0])
    with pytest.raises(ValueError, match="min_recall"):
        DecisionDisplay.from_predictions(Y, S, constraints={"min_recall": 1})


def test_two_models_fit_a_journals_column(data):
    figure, ax = plt.subplots(figsize=(3.5, 3.5), layout="constrained")
    for name, dashes in [
        ("Logistic regression", "-"),
        ("Support vector machine", "--"),
    ]:
        roc = ROCAggregator(LinearSVC()).fit(*data)
        roc.plot(ax=ax, name=name, band=True, color="black", linestyle=dashes)
    assert legend(ax)[2:] == ["95% simultaneous band"]
    assert ax.get_legend().get_lines()[1].get_linestyle() == "--"
    assert_tidy(figure)
    assert ax.bbox.contains(*ax.get_legend().get_window_extent().min)
    assert len(legend(roc.plot(band=False).ax_)) == 1


def test_a_band_is_shaded_between_its_limits():
    display = ROCDisplay.from_predictions(*TEN, band=True)
    (outline,), limits = display.ax_.patches, display.band
    sides = np.r_[np.c_[limits.fpr, limits.low], np.c_[limits.fpr, limits.high]]
    assert set(map(tuple, outline.get_xy())) == set(map(tuple, sides))


def test_band_true_is_the_default_band():
    drawn = ROCDisplay.from_predictions(*TEN, band=True).band
    assert drawn.low == exactly(skroc.band(*TEN).low)
    with pytest.raises(ValueError, match="Pass weight_type"):
        ROCDisplay.from_predictions(Y, S, sample_weight=[2] * 4, band=True)
