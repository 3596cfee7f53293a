import numpy as np
import pytest
from scipy.special import expit

from skroc import ROCCurve, cheapest_ranges, cost_curve
from tests import oracles
from tests.helpers import REFERENCE, S, Y, exactly, random_rows

KINDS = ["optimal", "rate_driven", "brier"]


def loss_by_trial(y, scores, weights, kind, c, prevalence=None):
    _, f, t = oracles.every_threshold(y, scores, weights)
    p = prevalence or np.average(y, weights=weights)
    if kind == "brier":
        f, t = oracles.rates_at(y, scores, [c], weights)
    if kind == "rate_driven":
        f, t = (np.interp([1 - c], p * t + (1 - p) * f, rate) for rate in (f, t))
    return 2 * (c * (1 - p) * f + (1 - c) * p * (1 - t)).min()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("rate_driven", 0.2433333), ("brier", 0.22452625), ("optimal", 0.1898810)],
)
def test_mean_losses_on_fawcetts_example(kind, expected):
    case = REFERENCE["single"]["fawcett_figure_3"]
    curve = ROCCurve.from_predictions(case["y_true"], case["y_score"])
    assert cost_curve(curve, kind=kind).integrate(0, 1) == exactly(expected, 5e-8)


def test_flachs_identities(rng):
    y, scores, weights = random_rows(rng)
    scores, p = expit(scores), np.average(y, weights=weights)
    curve = ROCCurve.from_predictions(y, scores, sample_weight=weights)
    linear_in_auc = p * (1 - p) * (1 - 2 * oracles.auc(y, scores, weights))
    assert cost_curve(curve, kind="rate_driven").integrate(0, 1) == exactly(
        linear_in_auc + 1 / 3
    )
    brier = np.average((scores - y) ** 2, weights=weights)
    assert cost_curve(curve, kind="brier").integrate(0, 1) == exactly(brier)
    # With the flagged share uniform, whatever the cost, the mean c is 1/2.
    errors = (1 - p) * curve.fpr + p * (1 - curve.tpr)
    flagged = (1 - p) * curve.fpr + p * curve.tpr
    assert np.trapezoid(errors, flagged) == exactly(linear_in_auc + 1 / 2)


@pytest.mark.parametrize("kind", KINDS)
def test_losses_and_winners_at_single_costs(rng, kind):
    y, scores, weights = random_rows(rng)
    models = {
        "a": expit(scores),
        "b": expit(rng.normal(size=len(y)) + y),
        "c": expit(scores),
    }
    prevalence = rng.choice([None, 0.2])
    curves = {
        n: ROCCurve.from_predictions(y, s, sample_weight=weights)
        for n, s in models.items()
    }
    ranges = cheapest_ranges(curves, kind=kind, prevalence=prevalence)
    assert [span.low for span in ranges] + [1] == [0] + [span.high for span in ranges]
    loss_of_a = cost_curve(curves["a"], kind=kind, prevalence=prevalence)
    for c in rng.random(25):
        losses = {
            n: loss_by_trial(y, s, weights, kind, c, prevalence)
            for n, s in models.items()
        }
        assert loss_of_a(c) == exactly(losses["a"])
        winners = tuple(n for n in losses if losses[n] < min(losses.values()) + 1e-12)
        assert [span.models for span in ranges if span.low <= c < span.high] == [
            winners
        ]


def test_drummond_and_holtes_curve_is_the_balanced_mirror(rng):
    y, scores, _ = random_rows(rng)
    _, f, t = oracles.every_threshold(y, scores)
    x = np.linspace(0, 1, 21)
    envelope = (np.outer(x, 1 - t) + np.outer(1 - x, f)).min(axis=1)
    curve = ROCCurve.from_predictions(y, scores)
    assert cost_curve(curve, prevalence=0.5)(1 - x) == exactly(envelope)


def test_refusals():
    margins = ROCCurve.from_predictions([0, 0, 1], [-1, 0, 2])
    with pytest.raises(ValueError, match="needs probabilities"):
        cost_curve(margins, kind="brier")
    with pytest.raises(ValueError, match="differ in prevalence"):
        cheapest_ranges({"a": margins, "b": ROCCurve.from_predictions(Y, S)})
    with pytest.raises(ValueError, match="needs a ROCCurve"):
        cheapest_ranges({"a": S})
