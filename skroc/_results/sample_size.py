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
from skroc._roc.measures import ALIASES, MEASURES, Measure
from skroc._roc.ranking_metrics import AUC
from skroc._stats.design_effect import DesignEffect
from skroc._stats.intervals import SamplingError, critical_value, logit_interval
from skroc._stats.score_solver import limits_of_counts
from skroc._validation.arrays import Array
from skroc._validation.options import (
    check_choice,
    check_positive,
    check_share,
    is_number,
    refuse_together,
)

_MOST_ROWS = 10**12
_DEFAULT_POWER = 0.8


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
    """Return the fewest rows at which a figure's interval is expected to be so narrow.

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
    calculation for sensitivity and specificity.

    Examples
    --------
    >>> from skroc import sample_size
    >>> sample_size("sensitivity", width=0.1, prevalence=0.2, tpr=0.9)
    705
    """
    check_choice("measure", measure, ["auc", *MEASURES, *ALIASES])
    width, share = check_positive("width", width), check_share("prevalence", prevalence)
    level = check_share("confidence_level", confidence_level)
    rates = {
        name: check_share(name, value, "(0, 1)" if name == "auc" else "[0, 1]")
        for name, value in {"tpr": tpr, "fpr": fpr, "auc": auc}.items()
        if value is not None
    }
    own = MEASURES.get(ALIASES.get(measure, measure))
    if unused := [name for name in rates if (name == "auc") != (own is None)]:
        raise refuse_together(
            unused[0], f"measure={measure!r}", "its interval does not depend on it"
        )
    if missing := [name for name in _rates_needed(own) if name not in rates]:
        raise ValueError(
            f"The interval of {measure} depends on {' and '.join(missing)}. Pass the "
            "value that you expect."
        )
    _refuse_trivial("width", width, np.ptp(own.range) if own else 1)
    if own is None:
        return _fewest(partial(_auc_width, rates["auc"], share, level), width)
    sensitivity, false_rate = rates.get("tpr", 0.5), rates.get("fpr", 0.5)
    table = np.array([sensitivity, false_rate, 1 - sensitivity, 1 - false_rate])
    table *= [share, 1 - share, share, 1 - share]
    if not np.isfinite(own(*table)):
        raise ValueError(
            f"At tpr={tpr} and fpr={fpr}, {measure} is {own(*table)}, so no sample "
            "gives it a finite interval. Assume rates inside (0, 1)."
        )
    return _fewest(partial(_table_width, own, table, level), width)


def _rates_needed(measure: Measure | None) -> list[str]:
    if measure is None:
        return ["auc"]
    moved = {"tpr": measure(2, 2, 2, 5), "fpr": measure(1, 3, 3, 4)}
    return [name for name, value in moved.items() if value != measure(1, 2, 3, 5)]


def _table_width(measure: Measure, table: Array, level: float, n_rows: int) -> float:
    return float(np.ptp(limits_of_counts(measure.formula, n_rows * table, level)))


def _auc_width(auc: float, prevalence: float, level: float, n_rows: int) -> float:
    n_positive, n_negative = n_rows * prevalence, n_rows * (1 - prevalence)
    if min(n_positive, n_negative) < 2:
        return math.inf
    # The chance that two rows of one class are both ranked rightly against a third.
    both = auc - 2 * owens_t(ndtri(auc), 1 / math.sqrt(3))
    total = auc * (1 - auc) + (n_rows - 2) * (both - auc**2)
    variance = total / (n_positive * n_negative)
    spread = SamplingError(variance, n_negative, n_positive, prevalence)
    interval = logit_interval(AUC(), auc, spread, level)
    return interval.high - interval.low


def _fewest(width_at: Callable[[int], float], width: float) -> int:
    enough = 2
    while not width_at(enough) <= width:
        if (enough := 2 * enough) > _MOST_ROWS:
            raise _too_many("width", width)
    sizes = range(enough // 2, enough)
    return sizes.start + bisect_left(sizes, True, key=lambda n: width_at(n) <= width)


def _too_many(name: str, value: float) -> ValueError:
    return ValueError(
        f"{name}={value:g} needs more than {_MOST_ROWS:,} rows. Ask for a larger one."
    )


def _refuse_trivial(name: str, value: float, span: float) -> None:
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
    """Scale a report's rows until a standard error is small enough."""
    z = critical_value(table.level)
    if (width is None) == (difference is None):
        raise ValueError(
            "Pass either width, for the interval, or difference, for the power to tell "
            "two models apart."
        )
    if width is not None:
        if power != _DEFAULT_POWER:
            raise refuse_together("power", "width", "it is for a difference")
        name, size, n_errors = "width", check_positive("width", width), 2 * z
    else:
        given = abs(difference) if difference and is_number(difference) else difference
        name, size = "difference", check_positive("difference", given)
        if check_share("power", power) <= 1 - table.level:
            raise ValueError(f"power={power:g} is no more than chance. Try 0.8.")
        n_errors = z + float(ndtri(power))
    _refuse_trivial(name, size, 1 if table.is_share(measure) else math.inf)
    if table.is_expected or not table.section(measure).shrinks(measure):
        raise ValueError(
            f"The error of this {measure.name} does not shrink with the rows alone. "
            "Plan "
            "for a rate, a metric or the mean cost, on a pilot with all its outcomes."
        )
    if not 1e-12 * size < std_error < math.inf:
        raise ValueError(
            f"The pilot's {measure.name} has a standard error of {std_error:.2g}, "
            "which no "
            "size can be scaled from: its rows are too few, or show no disagreement. "
            "Use a larger pilot, or sample_size with assumed rates."
        )
    if (n_rows := table.n_rows * (n_errors * std_error / size) ** 2) > _MOST_ROWS:
        raise _too_many(name, size)
    return math.ceil(n_rows)


@np.errstate(all="ignore")
def allowing_for_skew(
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

    def width_at(size: int) -> float:
        return section.width_at(measure, models, size / table.n_rows)

    return n_rows if width_at(n_rows) <= 1.02 * width else _fewest(width_at, width)


def allowing_for_groups(
    n_independent: int, n_pilot: float, design_effect: DesignEffect, level: float
) -> int:
    """Return the rows that are worth so many independent ones, in the pilot's groups.

    A larger study has more groups, and so a smaller t.
    """

    def shortfall(n_rows: int) -> float:
        df = np.maximum((design_effect.df + 1) * n_rows / n_pilot - 1, 0)
        return (
            n_independent
            * design_effect._replace(df=df).rows_per_trial(level).item()
            / n_rows
        )

    return _fewest(shortfall, 1)
