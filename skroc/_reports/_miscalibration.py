"""Calibration that is clearly off, in words."""

import numpy as np
from scipy.special import betaincinv, logit

from .._inputs._arrays import Array
from ._calibration import Calibration
from ._contents import Contents
from ._layout import number

# With enough rows any risks are surely off. Less than this factor, in the odds or in
# the slope, is not worth an alert.
_WORTH_SAYING = np.log(1.05)
_ROUNDED_AWAY = 0.005  # the greatest risk that two decimals write as 0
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
    alerts = _false_certainties(contents, section, level)
    alerts += [_sentence(contents, *own) for own in found[:_MOST_NAMED]]
    if n_more := len(found[_MOST_NAMED:]):
        alerts.append(f"Calibration is clearly off in {n_more:,} more figures.")
    return alerts


def _false_certainties(
    contents: Contents, section: Calibration, level: float
) -> list[str]:
    """Name the models whose risks of exactly 0 or 1 are wrong beyond any rounding."""
    alerts, units = [], section.units
    for model, risks in enumerate(section.risks[:_MOST_NAMED]):
        if not (is_wrong := risks == ~section.is_positive).any():
            continue
        is_sure = (risks == 0) | (risks == 1)
        share = np.average(is_wrong[is_sure], weights=units.weights[is_sure])
        n_units = units.size(is_sure)
        least = betaincinv(n_units * share, n_units * (1 - share) + 1, (1 - level) / 2)
        if least > _ROUNDED_AWAY:
            alerts.append(
                f"{_opening(contents, model)} too sure: {share:.1%} of those that are "
                "exactly 0 or 1 are wrong. Are they decisions, and not probabilities?"
            )
    return alerts


def _opening(contents: Contents, model: int) -> str:
    if contents.owners["brier"].n_models == 1:
        return "The risks are"
    return f"For {contents.models[model]!r}, the risks are"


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
    where = f" in segment {contents.segments[place - 1]}" if place else ""
    return f"{_opening(contents, model)} {fault}{grade}{where}: {numbers}."
