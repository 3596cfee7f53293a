"""A report's figure, pooled over its segments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from .._inference._pooling import random_effects
from .._inference._results import Pooled
from .._inputs._arrays import Array
from .._inputs._messages import listed, warn
from ._calibration import Calibration
from ._contents import Contents
from ._influence import InfluenceSection
from ._rankings import FoldRankings, TestSetRankings

_FEWEST_SEGMENTS = 3


class Scale(NamedTuple):
    """A map onto the whole line, its slope, and its inverse."""

    link: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


_AS_IT_IS = Scale(np.asarray, np.ones_like, np.asarray)
_OF_CALIBRATION = {
    "observed_over_expected": Scale(np.log, np.reciprocal, np.exp),
    "calibration_intercept": _AS_IT_IS,
    "calibration_slope": _AS_IT_IS,
}


def _logit_scale(least: float) -> Scale:
    """Return the logit of a metric that runs from `least` to 1."""
    return Scale(
        lambda x: logit((x - least) / (1 - least)),
        lambda x: (1 - least) / ((x - least) * (1 - x)),
        lambda x: least + (1 - least) * expit(x),
    )


def scale_of(contents: Contents, measure: str) -> Scale | None:
    """Return the scale on which a measure is pooled, if it can be."""
    section = contents.owners[measure]
    if isinstance(section, TestSetRankings | FoldRankings):
        is_signed = section.procedures[measure].metric.range(0.5)[0] < 0
        return _logit_scale(-1.0 if is_signed else 0.0)
    return _OF_CALIBRATION.get(measure) if isinstance(section, Calibration) else None


def pool(contents: Contents, measure: str, model: int) -> tuple[Pooled, list[Any]]:
    """Return one model's random-effects mean, and the segments that are left out."""
    contents.require_segments(None)
    section, scale = contents.owners[measure], scale_of(contents, measure)
    if scale is None or not isinstance(section, InfluenceSection):
        raise ValueError(
            f"{measure} cannot be pooled over the segments. The metrics of a ranking "
            f"can, and from a model's own probabilities {listed(_OF_CALIBRATION)}."
        )
    if section.segments_are_linked():
        raise ValueError(
            "Pooling needs independent segments, but some groups, or after ordered "
            "splits some stretches of time, have rows in several. Split the rows by "
            "something that each of those lies within."
        )
    with np.errstate(all="ignore"):
        each = section.errors(measure, model, np.arange(len(contents.segments)))
        values = scale.link(each.value)
        # Not the sandwich's, which among few groups can be near 0 by chance.
        variances = (each.test_error * scale.slope(each.value)) ** 2
    is_usable = np.isfinite(values + variances) & (each.test_error > 1e-12)
    left_out = [contents.segments[k] for k in np.flatnonzero(~is_usable)]
    of_model = f" of {contents.models[model]!r}" if len(contents.models) > 1 else ""
    why = (
        f"The segments {listed(left_out, 20)} have no {measure}{of_model} with a "
        "standard error: a class has too few rows or groups, or the scores are all "
        "alike, or separate the classes."
    )
    if is_usable.sum() < _FEWEST_SEGMENTS:
        raise ValueError(
            f"Pooling needs at least {_FEWEST_SEGMENTS} segments, but only "
            f"{is_usable.sum()} can be used.{f' {why}' if left_out else ''}"
        )
    if left_out:
        warn(f"{why} They are left out of the pooled figure.")
    found = random_effects(values[is_usable], variances[is_usable], contents.level)
    with np.errstate(over="ignore"):
        in_own_units = scale.inverse(np.array(found[:5])).tolist()
    return Pooled._make([*in_own_units, found.tau, found.i_squared]), left_out
