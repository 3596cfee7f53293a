"""What costs that are not set mean, and which costs cannot be meant."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

import skroc
from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import ROCCurve, ScoreColumn
from tests.helpers import Margins, binormal, column, exactly, tune

Y, SCORES = binormal(0, 200)
X, CURVE = column(SCORES), ROCCurve.from_predictions(Y, SCORES)
FRAME = pd.DataFrame({"x": SCORES, "loss": np.exp(SCORES[::-1])})
FLAGS = np.append(SCORES, np.inf)[:, None] <= SCORES  # every rule that a cut can make
TPR, FPR = FLAGS[:, Y == 1].mean(axis=1), FLAGS[:, Y == 0].mean(axis=1)
PRECISION = FLAGS[:, Y == 1].sum(axis=1) / FLAGS.sum(axis=1).clip(1)


def chosen(**options):
    return tune(Y, SCORES, method="empirical", **options).operating_point_


@pytest.mark.parametrize("choose", [chosen, CURVE.best], ids=["model", "curve"])
@pytest.mark.parametrize(
    ("limits", "is_allowed"),
    [
        ({"max_fpr": 0.4}, FPR <= 0.4),
        ({"min_precision": 0.45}, PRECISION >= 0.45),
        ({"max_positive_rate": 0.5}, FLAGS.mean(axis=1) <= 0.5),
        ({"max_fpr": 0.4, "min_tpr": 0.2}, FPR <= 0.4),
    ],
)
def test_a_limit_alone_catches_the_most(choose, limits, is_allowed):
    assert choose(**limits).tpr == exactly(TPR[is_allowed].max())
    errors = (FLAGS != Y).mean(axis=1)[is_allowed].min()
    for priced in ({"objective": "cost"}, {"fp_cost": 1}, {"fn_cost": 1.0}):
        point = choose(**limits, **priced)
        assert point.cost == exactly(errors)
        assert point.tpr < TPR[is_allowed].max()


@pytest.mark.parametrize("choose", [chosen, CURVE.best], ids=["model", "curve"])
def test_a_floor_on_sensitivity_alone_flags_the_fewest(choose):
    assert choose(min_tpr=0.1).fpr == exactly(FPR[TPR >= 0.1].min())
    assert choose().cost == exactly((FLAGS != Y).mean(axis=1).min())


def test_a_cap_on_the_flag_is_a_limit_like_the_others():
    assert chosen(max_action_rate={1: 0.5}) == chosen(max_positive_rate=0.5)


def test_a_display_chooses_as_the_curve_does():
    display = skroc.DecisionDisplay.from_curve(CURVE, constraints={"max_fpr": 0.4})
    legend = [text.get_text() for text in display.ax_[1].get_legend().get_texts()]
    assert any(f"TPR {TPR[FPR <= 0.4].max():.2f}" in text for text in legend)


@pytest.mark.parametrize("cost", [1, 1.0])
def test_a_cost_of_one_is_a_cost_that_was_set(cost):
    with pytest.raises(ValueError, match="fn_cost and objective='f1'"):
        chosen(fn_cost=cost, objective="f1")
    with pytest.raises(ValueError, match="fn_cost and cost_matrix"):
        skroc.cost_loss(Y, Y, fn_cost=cost, cost_matrix=1 - np.eye(2))


@pytest.mark.parametrize(
    "call",
    [
        chosen,
        CURVE.best,
        lambda **costs: CURVE.at(0, **costs),
        lambda **costs: CURVE.table(**costs),
        lambda **costs: tune(Y, SCORES).retune(**costs),
        lambda **costs: tune(Y, SCORES).score(X, Y, **costs),
        lambda **costs: skroc.cost_loss(Y, Y, **costs),
        lambda **costs: skroc.savings_score(Y, Y, baseline=0, **costs),
        lambda **costs: skroc.decision_report(Y, Y, **costs),
        lambda **costs: skroc.ThresholdCostDisplay(CURVE, **costs),
        lambda **costs: skroc.MeasureDisplay(CURVE, **costs),
        skroc.make_cost_scorer,
    ],
)
def test_a_gain_needs_both_errors_costs(call):
    with pytest.raises(ValueError, match="tn_cost holds a gain.* no fp_cost"):
        call(tn_cost=-0.2, fn_cost=0.75)
    for fp_cost in (0, 1, 1.0):
        call(tn_cost=-0.2, fn_cost=0.75, fp_cost=fp_cost)


def test_so_does_a_gain_that_comes_with_the_rows():
    gains, model = -FRAME["loss"], Classifier(ScoreColumn("x"), fp_cost=2)
    scorer = skroc.make_cost_scorer(fp_cost=2, tp_cost=lambda _: gains)
    for call in (
        lambda: model.fit(FRAME, Y, tp_cost=gains),
        lambda: skroc.cost_loss(Y, Y, fp_cost=2, tp_cost=gains),
        lambda: scorer(model.fit(FRAME, Y), FRAME, Y),
    ):
        with pytest.raises(ValueError, match="tp_cost holds a gain.* no fn_cost"):
            call()


def test_a_negative_error_cost_names_its_first_row():
    losses = np.where(np.arange(200) % 50 == 7, -3.0, 3.0)
    model = Classifier(Margins()).fit(X, Y, fn_cost=abs(losses))
    matrix = {0: {0: 0, 1: 1}, 1: {0: lambda _: losses, 1: 0}}
    for call in (
        lambda: Classifier(Margins()).fit(X, Y, fn_cost=losses),
        lambda: Classifier(Margins(), fp_cost=lambda _: losses).fit(X, Y),
        lambda: Classifier(Margins(), cost_matrix=matrix).fit(X, Y),
        lambda: model.predict(X, fn_cost=losses),
        lambda: skroc.cost_loss(Y, Y, fn_cost=losses),
        lambda: skroc.make_cost_scorer(cost_matrix=matrix)(tune(Y, SCORES), X, Y),
    ):
        with pytest.raises(ValueError, match="4 rows, first at position 7.*Losses are"):
            call()


@pytest.mark.parametrize("scaler", [StandardScaler(), RobustScaler()])
def test_a_scaled_column_in_a_matrix_of_actions(scaler):
    matrix = {0: {"pass": 0, "stop": 1}, 1: {"pass": "loss", "stop": 0}}
    model = Classifier(LogisticRegression(), cost_matrix=matrix)
    with pytest.raises(ValueError, match="centred on 0.*Wrap the whole pipeline"):
        make_pipeline(scaler.set_output(transform="pandas"), model).fit(FRAME, Y)
    # Raw amounts may hold both losses and gains.
    mixed = FRAME.assign(loss=FRAME["loss"] - 1)
    assert set(model.fit(mixed, Y).predict(mixed)[mixed["loss"] < 0]) == {"pass"}
