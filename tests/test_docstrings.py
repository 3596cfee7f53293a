"""Each public docstring has an example, and names just the parameters it has."""

import inspect
import re

import numpy as np
import pytest

import skroc
from tests.helpers import binormal, exactly

SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", re.M | re.S)
DISPLAYS = [
    kind
    for name in skroc.__all__
    if name.endswith("Display") and hasattr(kind := getattr(skroc, name), "from_curve")
]


def documented():
    for name in skroc.__all__:
        yield name, (thing := getattr(skroc, name))
        for member in dir(thing) if inspect.isclass(thing) else ():
            own = getattr(thing, member, None)
            if callable(own) and str(getattr(own, "__module__", "")).startswith(
                "skroc"
            ):
                yield f"{name}.{member}", own


@pytest.mark.parametrize("name", skroc.__all__)
def test_each_public_name_has_an_example(name):
    assert ">>> " in getattr(skroc, name).__doc__  # which pytest runs as a doctest


def test_the_parameters_of_each_docstring_are_those_of_its_signature():
    wrong, n_checked = {}, 0
    for name, thing in documented():
        text = inspect.getdoc(thing) or ""
        if not (section := SECTION.search(text)) or name.endswith("__init__"):
            continue
        heads = re.findall(r"^(\S[^:\n]*?)(?: :.*)?$", section[1], re.M)
        named = {word.strip(" *\\") for head in heads for word in head.split(",")}
        accepted = set(inspect.signature(thing).parameters) - {"self"}
        n_checked += 1
        if named != accepted:
            wrong[name] = named ^ accepted
    assert wrong == {}
    assert n_checked > 50


@pytest.mark.parametrize("kind", DISPLAYS)
def test_every_display_takes_scores_where_low_is_positive(kind):
    y, scores = binormal(0, 60)
    risks = 1 / (1 + np.exp(-scores))
    low = kind.from_predictions(y, 1 - risks, greater_is_positive=False)
    high = kind.from_predictions(y, risks, greater_is_positive=True)
    assert low.curve.tpr == exactly(high.curve.tpr)
    if kind is skroc.NetBenefitDisplay:
        assert low.net_benefit == exactly(high.net_benefit)
