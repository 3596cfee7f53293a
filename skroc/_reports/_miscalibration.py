"""Calibration that is clearly off, in words."""

import numpy as np
from scipy.special import logit

from .._inputs._arrays import Array
from ._calibration import Calibration
from ._contents import Contents
from ._layout import number

# With enough rows any risks are surely off. Less than this factor, in the odds or in
# the slope, is not worth an alert.
_WORTH_SAYING = np.log(1.05)
_MOST_NAMED = 12


@np.errstate(all="ignore")
def miscalibration(
    contents: Contents, *, has_segments: bool = True, beyond: float = 1.0
) -> list[str]:
    """Name the risks whose level or slope is surely off by more than a factor."""
    section = contents.owners["brier"]
    assert isinstance(section, Calibration)
    splits = [False, True] if has_segments and contents.segments else [False]
    n_places = 1 + len(contents.segments) * (len(splits) - 1)
    # Bonferroni's correction, over the level, the slope and each grade's level.
    n_tests = section.n_models * n_places * (2 + len(section.grades))
    level, found = 1 - (1 - contents.level) / n_tests, []
    for model in range(section.n_models):
        slopes = [
            section.errors_at("calibration_slope", model, own, level) for own in splits
        ]
        checks = {"calibration_slope": np.log(np.hstack(slopes)[:3].clip(0))}
        for k, grade in [(None, None), *enumerate(section.grades)]:
            rates = np.hstack([section.rate(model, own, k, level) for own in splits])
            measure = "observed_over_expected" if k is None else f"observed[{grade}]"
            checks[measure] = logit(rates[[0, 2, 3]]) - logit(rates[1])
        for measure, (gap, low, high) in checks.items():
            is_sure = np.maximum(low, -high) > np.log(beyond)
            places = np.flatnonzero(is_sure & (np.abs(gap) > _WORTH_SAYING)).tolist()
            found += [(place, model, measure, gap[place] > 0) for place in places]
    contents.setting.append(
        f"An alert on calibration has Bonferroni's correction for {n_tests:,} figures: "
        "the slope by its interval, and each observed rate by a binomial test at the "
        "variance that the risks imply."
    )
    found.sort(key=lambda own: own[:2])  # those on all rows first
    alerts = [_sentence(contents, *own) for own in found[:_MOST_NAMED]]
    if n_more := len(found) - len(alerts):
        alerts.append(f"Calibration is clearly off in {n_more:,} more figures.")
    return alerts


def _sentence(
    contents: Contents, place: int, model: int, measure: str, is_above: bool
) -> str:
    def figure(name: str) -> Array:
        return contents.table(name, [model], [place])[:3, model, place]

    value, low, high = figure(measure)
    numbers = number(value)
    if np.isfinite(low + high):
        numbers += f", {number(low)} to {number(high)}"
    grade, fault = "", "too low" if is_above else "too high"
    if measure == "calibration_slope":
        fault, numbers = "too modest" if is_above else "too extreme", f"slope {numbers}"
        fault = "reversed" if high < 0 else fault
    elif measure == "observed_over_expected":
        numbers = f"observed / expected {numbers}"
    else:
        grade = f" in grade {measure.removeprefix('observed[')[:-1]}"
        expected = figure(measure.replace("observed", "expected", 1))[0]
        numbers = f"observed rate {numbers}, for a mean risk of {number(expected)}"
    has_rivals = contents.owners[measure].n_models > 1
    who = f"For {contents.models[model]!r}, the" if has_rivals else "The"
    where = f" in segment {contents.segments[place - 1]}" if place else ""
    return f"{who} risks are {fault}{grade}{where}: {numbers}."
