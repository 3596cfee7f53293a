"""A model keeps no X, so the amounts of a cost function are those read at `fit`."""

import pickle
from functools import partial

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import cv_report
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 120)
X = pd.DataFrame({"x": SCORES, "amount": 1 + abs(SCORES[::-1])})


def amount(frame):
    return frame["amount"]


def as_option(function):
    return {"fn_cost": function}


def in_a_matrix(function):
    return {"cost_matrix": {0: {0: 0, 1: 1}, 1: {0: function, 1: 0}}}


def fitted(**options):
    return Classifier(LogisticRegression(), cv=2, **options).fit(X, Y)


def cost_of(model):
    return model.report(metric="auc").interval("cost")


def test_the_held_out_rows_keep_the_amounts_of_fit():
    rates = {"loss": 1}
    model = fitted(fn_cost=lambda frame: rates["loss"] * frame["amount"])
    rates["loss"] = 10
    plain = fitted(fn_cost="amount")
    assert (
        model.retune(max_positive_rate=0.3).rule_.thresholds
        == plain.retune(max_positive_rate=0.3).rule_.thresholds
    )
    assert cost_of(model) == cost_of(plain)


@pytest.mark.parametrize("given", [as_option, in_a_matrix])
def test_a_function_that_is_passed_to_retune_has_no_amounts(given):
    tuned = fitted(**given(amount)).retune(**given(amount))
    for use in (
        tuned.report,
        tuned.plot,
        partial(cv_report, {"a": tuned}),
        partial(tuned.retune, max_positive_rate=0.3),
    ):
        with pytest.raises(ValueError, match="was not read from them"):
            use()
    # Neither of these needs the held-out rows' amounts.
    assert tuned.score(X, Y) == exactly(fitted(fn_cost="amount").score(X, Y))
    capped = tuned.retune(X=X, max_positive_rate=0.1)
    assert capped.predict(X).sum() == 12


def test_a_stored_model_keeps_its_amounts():
    opened = pickle.loads(pickle.dumps(fitted(fn_cost=amount)))
    assert cost_of(opened) == cost_of(fitted(fn_cost="amount"))
