"""How many rows a study needs: from assumed rates, or from a pilot."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri, owens_t

from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import MeasureKey
from skroc._results.table import EstimateTable
from skroc._roc.confusion_measures import ALIASES, MEASURES, Measure
from skroc._roc.ranking_metrics import AUC
from skroc._stats.design_effect import DesignEffect
from skroc._stats.intervals import SamplingError, critical_value, logit_interval
from skroc._stats.score_solver import score_limits_of_counts
from skroc._validation.arrays import Array
from skroc._validation.options import (
    check_choice,
    check_positive,
    check_proportion,
    conflict_error,
    is_number,
)

_MAX_ROWS = 10**12
_DEFAULT_POWER = 0.8
# A score interval may exceed the wanted width by this factor before rows are added.
_WIDTH_TOLERANCE = 1.02


def sample_size(
    measure: str,
    *,
    width: float,
    prevalence: float,
    tpr: float | None = None,
    fpr: float | None = None,
    auc: float | None = None,
    confidence_level: float = 0.95,
) -> int:
    """Return the fewest rows at which an interval is expected to be so narrow.

    The interval is the one that a report would give on the expected table. About half
    of all studies of that size get a narrower one. For a cost, or for the power to
    tell two models apart, use :meth:`Report.sample_size` on a pilot.

    Parameters
    ----------
    measure : str
        ``"auc"``, or a measure of flagging one of two classes, such as ``"tpr"``.
    width : float
        From end to end: 0.1 is about 5 points either side.
    prevalence : float
        The share of positives among the study's rows.
    tpr, fpr : float, optional
        The rule's assumed rates. Each is needed if the measure depends on it.
    auc : float, optional
        The assumed AUC. Its variance is that of two normal classes of equal spread.
    confidence_level : float, default=0.95
        That of the interval.

    Returns
    -------
    int
        The independent rows, of both classes together.

    References
    ----------
    Buderer (1996). Incorporating the prevalence of disease into the sample size
    calculation for sensitivity and specificity. It uses Wald's interval, and this
    function the score interval, so the sizes differ.

    Examples
    --------
    >>> from skroc import sample_size
    >>> sample_size("sensitivity", width=0.1, prevalence=0.2, tpr=0.9)
    705
    """
    check_choice("measure", measure, ["auc", *MEASURES, *ALIASES])
    width = check_positive("width", width)
    prevalence = check_proportion("prevalence", prevalence)
    level = check_proportion("confidence_level", confidence_level)
    rates = {
        name: check_proportion(name, value, "(0, 1)" if name == "auc" else "[0, 1]")
        for name, value in {"tpr": tpr, "fpr": fpr, "auc": auc}.items()
        if value is not None
    }

    if measure == "auc":
        _check_rates(measure, rates, allowed=["auc"], needed=["auc"])
        _refuse_whole_range("width", width, 1)
        return _fewest_rows(partial(_auc_width, rates["auc"], prevalence, level), width)

    definition = MEASURES[ALIASES.get(measure, measure)]
    needed = _rates_needed(definition)
    _check_rates(measure, rates, allowed=["tpr", "fpr"], needed=needed)
    _refuse_whole_range("width", width, np.ptp(definition.range))

    # A rate that the measure does not depend on may be anything.
    cells = _cell_shares(rates.get("tpr", 0.5), rates.get("fpr", 0.5), prevalence)
    expected = definition(*cells)
    if not np.isfinite(expected):
        raise ValueError(
            f"At tpr={tpr} and fpr={fpr}, {measure} is {expected}, so no sample "
            "gives it a finite interval. Assume rates inside (0, 1)."
        )
    return _fewest_rows(partial(_score_width, definition, cells, level), width)


def _check_rates(
    measure: str, rates: dict[str, float], *, allowed: list[str], needed: list[str]
) -> None:
    for name in rates:
        if name not in allowed:
            raise conflict_error(
                name, f"measure={measure!r}", "its interval does not depend on it"
            )
    missing = [name for name in needed if name not in rates]
    if missing:
        raise ValueError(
            f"The interval of {measure} depends on {' and '.join(missing)}. Pass the "
            "value that you expect."
        )


def _rates_needed(measure: Measure) -> list[str]:
    """Find the rates that a measure depends on, by changing each in a trial table."""
    # The cells are TP, FP, FN and TN. Each change keeps the classes' totals.
    baseline = measure(1, 2, 3, 5)
    changed = {"tpr": measure(2, 2, 2, 5), "fpr": measure(1, 3, 3, 4)}
    return [rate for rate, value in changed.items() if value != baseline]


def _cell_shares(tpr: float, fpr: float, prevalence: float) -> Array:
    """Return the expected shares of TP, FP, FN and TN among all rows."""
    rates = np.array([tpr, fpr, 1 - tpr, 1 - fpr])
    return rates * [prevalence, 1 - prevalence, prevalence, 1 - prevalence]


def _score_width(measure: Measure, cells: Array, level: float, n_rows: int) -> float:
    """Return the width of the score interval on the expected table of so many rows."""
    return float(np.ptp(score_limits_of_counts(measure.formula, n_rows * cells, level)))


def _auc_width(auc: float, prevalence: float, level: float, n_rows: int) -> float:
    """Return the width of the AUC's interval, for two normal classes of equal spread.

    The variance is (A (1 - A) + (n - 2) (Q - A^2)) / (n_0 n_1), as in Hanley and McNeil
    (1982). Q is the chance that two rows of one class are both ranked correctly against
    one of the other. In place of their exponential approximation, it is the binormal
    value, A - 2 T(ndtri(A), 1 / sqrt(3)), with Owen's T.
    """
    n_positive = n_rows * prevalence
    n_negative = n_rows * (1 - prevalence)
    if min(n_positive, n_negative) < 2:
        return math.inf

    q = auc - 2 * owens_t(ndtri(auc), 1 / math.sqrt(3))
    n_pairs = n_positive * n_negative
    variance = (auc * (1 - auc) + (n_rows - 2) * (q - auc**2)) / n_pairs
    error = SamplingError(variance, n_negative, n_positive, prevalence)
    interval = logit_interval(AUC(), auc, error, level)
    return interval.high - interval.low


def _fewest_rows(interval_width_at: Callable[[int], float], width: float) -> int:
    """Return the least n whose interval is narrow enough, by doubling and bisection."""

    def is_enough(n_rows: int) -> bool:
        return interval_width_at(n_rows) <= width

    upper = 2
    while not is_enough(upper):
        upper *= 2
        if upper > _MAX_ROWS:
            raise _too_many_rows("width", width)
    candidates = range(upper // 2, upper)
    return candidates.start + bisect_left(candidates, True, key=is_enough)


def _too_many_rows(name: str, value: float) -> ValueError:
    return ValueError(
        f"{name}={value:g} needs more than {_MAX_ROWS:,} rows. Ask for a larger one."
    )


def _refuse_whole_range(name: str, value: float, span: float) -> None:
    if value >= span:
        raise ValueError(
            f"{name}={value:g} is not less than the figure's whole range, {span:g}. "
            "Write 5 points as 0.05."
        )


def size_from_pilot(
    table: EstimateTable,
    measure: MeasureKey,
    std_error: float,
    width: float | None,
    difference: float | None,
    power: float,
) -> int:
    """Scale a pilot's n rows until its standard error SE is small enough.

    A width needs n (2 z SE / width)^2 rows, and a difference needs
    n ((z + z_power) SE / difference)^2.
    """
    name, target, n_errors = _check_target(width, difference, power, table.level)
    _refuse_whole_range(name, target, 1 if table.is_share(measure) else math.inf)
    if table.is_expected or not table.section(measure).variance_falls_with_rows(
        measure
    ):
        raise ValueError(
            f"The error of this {measure.name} does not shrink with the rows alone. "
            "Plan for a rate, a metric or the mean cost, on a pilot with all its "
            "outcomes."
        )
    if not 1e-12 * target < std_error < math.inf:
        raise ValueError(
            f"The pilot's {measure.name} has a standard error of {std_error:.2g}, "
            "which no size can be scaled from: its rows are too few, or show no "
            "disagreement. Use a larger pilot, or sample_size with assumed rates."
        )

    n_rows = table.n_rows * (n_errors * std_error / target) ** 2
    if n_rows > _MAX_ROWS:
        raise _too_many_rows(name, target)
    return math.ceil(n_rows)


def _check_target(
    width: float | None, difference: float | None, power: float, level: float
) -> tuple[str, float, float]:
    """Return the target's name, its size, and the standard errors that it must span."""
    if (width is None) == (difference is None):
        raise ValueError(
            "Pass either width, for the interval, or difference, for the power to tell "
            "two models apart."
        )
    z = critical_value(level)
    if width is not None:
        if power != _DEFAULT_POWER:
            raise conflict_error("power", "width", "it is for a difference")
        return "width", check_positive("width", width), 2 * z

    if difference and is_number(difference):
        difference = abs(difference)
    size = check_positive("difference", difference)
    if check_proportion("power", power) <= 1 - level:
        raise ValueError(f"power={power:g} is no more than chance. Try 0.8.")
    return "difference", size, z + float(ndtri(power))


@np.errstate(all="ignore")
def adjust_for_skew(
    table: EstimateTable,
    measure: MeasureKey,
    models: list[int],
    width: float,
    n_rows: int,
) -> int:
    """Add rows where a score interval is wider than its variance says, as near 1."""
    section = table.section(measure)
    if not isinstance(section, DecisionSection):
        return n_rows

    def interval_width_at(size: int) -> float:
        return section.interval_width_at(measure, models, size / table.n_rows)

    if interval_width_at(n_rows) <= _WIDTH_TOLERANCE * width:
        return n_rows
    return _fewest_rows(interval_width_at, width)


def adjust_for_groups(
    n_independent: int, n_pilot: float, design_effect: DesignEffect, level: float
) -> int:
    """Return the rows that are worth so many independent ones, in the pilot's groups.

    That is the least n with n >= n_independent * d * (t / z)^2, for the design effect
    d (Korn and Graubard, 1998). A larger study has more groups, and so a smaller t.
    """

    def needed_per_row(n_rows: int) -> float:
        n_groups = (design_effect.df + 1) * n_rows / n_pilot
        of_study = design_effect._replace(df=np.maximum(n_groups - 1, 0))
        return n_independent * of_study.rows_per_trial(level).item() / n_rows

    return _fewest_rows(needed_per_row, 1)
