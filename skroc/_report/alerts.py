"""What needs attention: a broken limit, shifted scores, or risks that are wrong."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logit

from skroc._plot.report import are_times
from skroc._render.tables import number
from skroc._results.calibration import CalibrationSection
from skroc._results.drift import RiskCheckSection, ScoreShiftSection
from skroc._results.results import Contents
from skroc._validation.arrays import Array

_WORTH_A_LOOK = 0.1  # the customary bound on the population stability index
_MOST_NAMED = 12

# With enough rows any risks are surely off. Less than this factor, in the odds or in
# the slope, is not worth an alert.
_WORTH_SAYING = np.log(1.05)
_ROUNDED_AWAY = 0.005  # the greatest risk that two decimals write as 0


class Limit(NamedTuple):
    """A cap or a floor that a rule was chosen to keep."""

    option: str  # as the user would type it
    measure: str
    value: float
    is_floor: bool
    advice: str


@np.errstate(all="ignore")
def broken_limits(
    contents: Contents, limits: Iterable[Limit], caveat: str
) -> list[str]:
    """Name each limit that some interval lies wholly beyond."""
    alerts, n_segments = [], len(contents.segments)
    for option, measure, value, is_floor, advice in limits:
        tables = [contents.table(measure, [0], [0])[:3, 0, :1]]
        if n_segments:
            strict = copy.copy(contents.owners[measure])
            strict.level = 1 - (1 - contents.level) / n_segments  # Bonferroni's
            segments = np.arange(n_segments)
            tables.append(strict.estimates(measure, np.zeros(1, int), segments)[:3, 0])
        estimates, low, high = np.hstack(tables)
        beyond = value - high if is_floor else low - value
        if where := _where(contents, estimates, beyond):
            title = contents.titles[measure].strip()
            alerts.append(
                f"The limit {option}={value:g} is not kept. {title}: {where}. "
                f"{advice}{caveat}"
            )
    return alerts


@np.errstate(all="ignore")
def shifted_scores(
    contents: Contents, shift: ScoreShiftSection, caveat: str
) -> list[str]:
    """Name each place where the scores have moved, both surely and far."""
    places = np.arange(len(shift.sizes))
    values = shift.figures("score_shift", places, contents.level)[0]
    # Half the level, since the alert on risks takes the whole of it.
    is_sure = shift.pvalues() < (1 - contents.level) / 2 / len(places)
    if not (where := _where(contents, values, is_sure * (values - _WORTH_A_LOOK))):
        return []
    if contents.is_expected:
        caveat = f" Check the risks once outcomes arrive.{caveat}"
    if contents.segments and not are_times(contents):
        caveat += " A segment that has always differed from the whole shows here too."
    return [
        f"The scores have shifted from those of the held-out rows. Score shift (PSI): "
        f"{where}; {_WORTH_A_LOOK} is worth a look. Find out whether the rows or the "
        f"inputs have changed.{caveat}"
    ]


@np.errstate(all="ignore")
def contradicted_risks(
    contents: Contents, check: RiskCheckSection, caveat: str
) -> list[str]:
    """Name each place where the outcomes are not those that the risks foretold."""
    alpha, found = 1 - contents.level, []
    n_places = 1 + len(contents.segments)
    n_tests = len(check.titles) * n_places
    for measure, title in check.titles.items():
        # Bonferroni's correction, with half the level for the count over all rows.
        places = np.arange(n_places)
        levels = np.full(n_places, 1 - alpha / 2 / n_tests)
        if "[" not in measure:
            levels[0] = 1 - alpha / 2
        values, low, high, *_ = check.figures(measure, places, levels)
        if where := _where(contents, values, np.maximum(low - 1, 1 - high)):
            found.append(f"{title}: {where}.")
    if not found:
        return []
    return [
        "The outcomes contradict the calibrated risks. "
        f"{' '.join(found[:_MOST_NAMED])} "
        "The rule, and any expected figure, rest on those risks: fit again on recent "
        f"outcomes, with any feature that sets these rows apart.{caveat}"
    ]


def _where(contents: Contents, values: Array, excess: Array) -> str:
    """List the worst of the places whose excess is above 0, with their figures."""
    (places,) = np.nonzero(excess > 0)
    worst = np.sort(places[np.argsort(-excess[places])[:_MOST_NAMED]])
    named = [
        f"{number(values[place])} "
        + (f"in segment {contents.segments[place - 1]}" if place else "on all rows")
        for place in worst
    ]
    if n_more := len(places) - len(worst):
        named.append(f"and likewise in {n_more:,} more")
    return ", ".join(named)


@np.errstate(all="ignore")
def miscalibration(
    contents: Contents, *, has_segments: bool = True, beyond: float = 1.0
) -> list[str]:
    """Name the risks whose level or slope is surely off by more than a factor."""
    section = contents.owners["brier"]
    assert isinstance(section, CalibrationSection)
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
    contents: Contents, section: CalibrationSection, level: float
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
