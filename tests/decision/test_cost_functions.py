"""A model keeps no X, so it must tell when a cost function may have changed."""

import multiprocessing
import pickle
import sys
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import cv_report
from tests.helpers import binormal

Y, SCORES = binormal(0, 120)
X = pd.DataFrame({"x": SCORES, "amount": 1 + abs(SCORES[::-1])})
RATE, SETTINGS = 1.0, ModuleType("settings")
SETTINGS.rate = 1.0
STALE = "may have changed since fit.*Pass X and y to report, or fit again"


def by_global(frame):
    return RATE * frame["amount"]


def scaled(frame, rates):
    return rates["loss"] * frame["amount"]


class Loss:
    rate = 1.0

    def __call__(self, frame):
        return self.rate * frame["amount"]

    def of(self, frame):
        return self(frame)


class Slotted(Loss):
    __slots__ = ("factor",)

    def __init__(self):
        self.factor = 1.0

    def __call__(self, frame):
        return self.factor * super().__call__(frame)


def fitted(function, **options):
    return Classifier(LogisticRegression(), fn_cost=function, cv=2, **options).fit(X, Y)


@pytest.fixture(params=range(12))
def changing(request, monkeypatch):
    """Return a function, and a way to change what it returns."""
    rates, loss, here = {"loss": 1.0}, Loss(), sys.modules[__name__]
    doubled, look_up = np.vectorize(lambda amount: 2 * RATE * amount), rates.get
    function, holder, name = [
        (lambda frame: rates["loss"] * frame["amount"], rates, "loss"),
        (partial(scaled, rates=rates), rates, "loss"),
        (by_global, vars(here), "RATE"),
        (lambda frame: 2 * by_global(frame), vars(here), "RATE"),
        (lambda frame: SETTINGS.rate * frame["amount"], vars(SETTINGS), "rate"),
        (loss, vars(loss), "rate"),
        (loss.of, vars(loss), "rate"),
        (loss, Loss, "rate"),
        (Slotted(), Loss, "rate"),
        (slotted := Slotted(), slotted, "factor"),
        (lambda frame: doubled(frame["amount"]), vars(here), "RATE"),
        (lambda frame: look_up("loss") * frame["amount"], rates, "loss"),
    ][request.param]
    setter = monkeypatch.setitem if isinstance(holder, dict) else monkeypatch.setattr
    return function, partial(setter, holder, name, 10.0)


def test_a_change_is_told_wherever_the_held_out_costs_are_used(changing):
    function, change = changing
    model = fitted(function)
    capped = model.retune(max_positive_rate=0.3)
    assert capped.report(metric="auc").alerts == []
    change()
    with pytest.warns(UserWarning, match=STALE):
        assert "may have changed" in model.report(metric="auc").alerts[0]
    with pytest.warns(UserWarning, match=STALE):
        model.retune(max_positive_rate=0.3)
    # Neither of these rests on the held-out costs.
    cost = model.retune(fp_cost=2).report(X, Y, metric="auc").interval("cost")
    assert cost.estimate == pytest.approx(-fitted(function, fp_cost=2).score(X, Y))


def test_a_function_that_is_passed_again_is_not_trusted():
    tuned = fitted(by_global).retune(fn_cost=by_global)
    for use in (tuned.report, tuned.plot, partial(cv_report, {"a": tuned})):
        with pytest.warns(UserWarning, match=STALE):
            use()


def test_nor_after_retune_is_one_whose_values_cannot_be_seen():
    lock = multiprocessing.Lock()
    model = fitted(lambda frame: bool(lock) * frame["amount"])
    assert model.report(metric="auc").alerts == []
    with pytest.warns(UserWarning, match=STALE):
        model.retune(max_positive_rate=0.3)


@pytest.mark.parametrize("function", [by_global, Loss(), Loss().of])
def test_storing_a_model_is_no_change(function):
    opened = pickle.loads(pickle.dumps(fitted(function)))
    assert opened.retune(max_positive_rate=0.3).report(metric="auc").alerts == []


def test_code_counts_as_a_value_but_an_attribute_is_no_global():
    names = {"__name__": "notebook"}
    exec("def rate(): return 1\ndef loss(frame): return rate() * frame.amount", names)
    model = fitted(names["loss"])
    names["amount"] = 5
    assert model.report(metric="auc").alerts == []
    exec("def rate(): return 10", names)
    with pytest.warns(UserWarning, match=STALE):
        model.report(metric="auc")
