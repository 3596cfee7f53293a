"""What happens at a threshold, and which threshold is best for an objective."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.outcome_costs import Costs
from skroc._persistence.records import State, dump_state, load_state
from skroc._roc.confusion_measures import ALIASES, MEASURES, check_measure
from skroc._validation.arrays import Array
from skroc._validation.messages import warn
from skroc._validation.options import conflict_error

Objective: TypeAlias = str | Callable[..., ArrayLike]

# The limits that keep a threshold from running to one end.
_STOPPING_LIMITS = {
    "everybody": ("max_fpr", "max_positive_rate", "min_precision"),
    "nobody": ("min_tpr",),
}
_RANKING_METRICS = ("auc", "auk", "gini", "h_measure", "average_precision", "roc_auc")
# Values that differ only by rounding are equal.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    """The outcome of flagging every row with ``score >= threshold``.

    Every measure is an attribute, at `prevalence` if there is one: those below, and
    ``specificity``, ``npv``, ``accuracy``, ``balanced_accuracy``, ``youden``, ``f1``,
    ``mcc``, ``kappa``, ``lr_positive``, ``lr_negative``, ``odds_ratio`` and ``lift``.

    Attributes
    ----------
    threshold : float
        ``inf`` flags nobody, and ``-inf`` everybody. NaN if each row has its own.
    tp, fp, tn, fn : float
        The rows of each outcome, or their total weight. `prevalence` leaves these
        as they were counted.
    tpr, fpr : float
        True positive rate (sensitivity, recall) and false positive rate
        (1 - specificity).
    precision : float
        The share of flagged rows that are positive. NaN if nobody is flagged.
    positive_rate : float
        The share of all rows that are flagged.
    cost : float
        The mean cost per row.
    prevalence : float or None
        The share of positives that the measures were reweighted to. None if they
        describe the rows as they are.
    greater_is_positive : bool
        False for a :class:`ScoreColumn` whose low values are positive. The rows with
        ``score <= threshold`` are then flagged, and ``-inf`` flags nobody.

    Examples
    --------
    >>> from skroc import ROCCurve
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> point = ROCCurve.from_predictions(y_true, y_score).at(0.5)
    >>> point.tpr, point.fpr, point.precision
    (0.8, 0.2, 0.8)
    """

    threshold: float
    tp: float
    fp: float
    tn: float
    fn: float
    tpr: float
    fpr: float
    precision: float
    positive_rate: float
    cost: float
    prevalence: float | None = None
    greater_is_positive: bool = True

    @property
    def total_cost(self) -> float:
        """The mean cost times the number of rows."""
        return self.cost * (self.tp + self.fp + self.tn + self.fn)

    if TYPE_CHECKING:  # for the properties that `_add_measure_properties` adds

        def __getattr__(self, measure: str) -> float: ...

    def __repr__(self) -> str:
        shown = []
        for name, value in asdict(self).items():
            if value is None or name == "greater_is_positive":
                continue
            digits = 10 if name in ("tp", "fp", "tn", "fn") else 4
            shown.append(f"{name}={float(value):.{digits}g}")
        if not self.greater_is_positive:
            shown.append("greater_is_positive=False")
        return f"OperatingPoint({', '.join(shown)})"

    def __getstate__(self) -> State:
        return dump_state("point", vars(self))

    def __setstate__(self, state: State) -> None:
        vars(self).update(load_state("point", state))


def _measure_property(name: str) -> property:
    def compute(point: OperatingPoint) -> float:
        cut = Cuts(
            fp=point.fp,
            tp=point.tp,
            n_negative=point.fp + point.tn,
            n_positive=point.tp + point.fn,
            deployed_prevalence=point.prevalence,
        )
        return float(cut.measure(name))

    return property(compute, doc=f"{MEASURES[name].title}.")


def _add_measure_properties() -> None:
    """Make each measure and alias an attribute of a point, unless it is a field."""
    for name in [*MEASURES, *ALIASES]:
        if name not in OperatingPoint.__dataclass_fields__:
            setattr(OperatingPoint, name, _measure_property(ALIASES.get(name, name)))


_add_measure_properties()


class Cuts(NamedTuple):
    """False and true positives at some cuts, and the prevalence to judge them at."""

    # Arrays, or numbers for a single cut. Stacked draws have a column of each total.
    fp: Any
    tp: Any
    n_negative: Any
    n_positive: Any
    deployed_prevalence: float | None

    @property
    def fn(self) -> Array:
        """The false negatives at each cut."""
        return self.n_positive - self.tp

    @property
    def tn(self) -> Array:
        """The true negatives at each cut."""
        return self.n_negative - self.fp

    def take(self, index: ArrayLike | slice) -> "Cuts":
        """Keep some of the cuts."""
        return self._replace(fp=self.fp[index], tp=self.tp[index])

    def shares(self) -> tuple[Array, Array, Array, Array]:
        """Return tp, fp, fn and tn as shares of all rows in deployment."""
        p = self.deployed_prevalence
        if p is None:
            total = self.n_negative + self.n_positive
            return self.tp / total, self.fp / total, self.fn / total, self.tn / total
        return (
            p * (self.tp / self.n_positive),
            (1 - p) * (self.fp / self.n_negative),
            p * (self.fn / self.n_positive),
            (1 - p) * (self.tn / self.n_negative),
        )

    def measure(self, name: str) -> Array:
        """Return a measure at each cut, reweighting the counts only if that matters."""
        measure = MEASURES[name]
        if self.deployed_prevalence is not None and measure.depends_on_prevalence:
            return measure(*self.shares())
        # Dividing by a power of two keeps products in range, and changes no digit.
        _, exponent = np.frexp(self.n_negative + self.n_positive)
        counts = self.tp, self.fp, self.fn, self.tn
        return measure(*(np.ldexp(count, -exponent) for count in counts))

    def columns(self, measures: Mapping[str, str], costs: Costs) -> dict[str, Array]:
        """Return some measures, cost among them, under the user's names for them."""
        return {
            column: self.mean_cost(costs) if name == "cost" else self.measure(name)
            for column, name in measures.items()
        }

    def mean_cost(self, costs: Costs) -> Array:
        """Return the mean cost per row at each cut."""
        tp, fp, fn, tn = self.shares()
        cost_of_errors = fp * costs.fp_cost + fn * costs.fn_cost
        return cost_of_errors + tp * costs.tp_cost + tn * costs.tn_cost

    def point(
        self, index: int, threshold: float, costs: Costs, sign: int = 1
    ) -> OperatingPoint:
        """Describe one of the cuts, given its threshold in the user's units."""
        cut = self.take(index)
        return OperatingPoint(
            threshold,
            tp=float(cut.tp),
            fp=float(cut.fp),
            tn=float(cut.tn),
            fn=float(cut.fn),
            tpr=float(cut.measure("tpr")),
            fpr=float(cut.measure("fpr")),
            precision=float(cut.measure("precision")),
            positive_rate=float(cut.measure("positive_rate")),
            cost=float(cut.mean_cost(costs)),
            prevalence=self.deployed_prevalence,
            greater_is_positive=sign > 0,
        )


def check_objective(
    given: Objective, costs: Sequence[str], limits: Collection[str]
) -> Objective:
    """Return the objective, given the names of the costs and limits that are set."""
    if isinstance(given, str) and given == "auto":
        return _default_objective(costs, limits)
    if isinstance(given, str) and given.startswith(_RANKING_METRICS):
        raise ValueError(
            f"objective={given!r} judges the ranking, which no threshold changes. "
            "Use it as a search's scoring, and give a measure such as 'youden' here."
        )

    objective = given if callable(given) else check_measure("objective", given)
    if objective != "cost" and costs:
        raise conflict_error(
            costs[0],
            f"objective={given!r}",
            "costs are used only by objective='cost'. Leave out one or the other",
        )
    return objective


def _default_objective(costs: Sequence[str], limits: Collection[str]) -> str:
    if costs or not limits:
        return "cost"
    # With no cost to weigh against it, a limit is an allowance to be used up.
    return "specificity" if set(limits) == {"min_tpr"} else "tpr"


def require_limit(objective: Objective, limits: Collection[str]) -> None:
    """Refuse to tune on an objective that nothing keeps from one end of the curve."""
    end = favoured_end(objective)
    if end is None:
        return
    stopping_limits = _STOPPING_LIMITS[end]
    if any(name in limits for name in stopping_limits):
        return

    # An objective that is undefined at the very end has its best just short of it.
    flagged = 1.0 if end == "everybody" else 0.0
    end_cut = Cuts(
        fp=flagged, tp=flagged, n_negative=1.0, n_positive=1.0, deployed_prevalence=None
    )
    subject = f"objective={objective!r}"
    advice = f"Add a limit such as {stopping_limits[0]}, or use 'f1' or 'youden'."
    if np.isfinite(end_cut.measure(str(objective))):
        raise ValueError(f"{subject} is always best when {end} is flagged. {advice}")
    warn(f"{subject} is usually best when almost {end} is flagged. {advice}")


def favoured_end(objective: Objective) -> str | None:
    """Name the end of the curve that an objective runs to, until a limit stops it."""
    if isinstance(objective, str) and objective in MEASURES:
        return MEASURES[objective].favours
    return None


def objective_values(objective: Objective, cuts: Cuts, costs: Costs) -> Array:
    """Return the objective at each cut, signed so that higher is better."""
    if objective == "cost":
        # Only what an error adds to the right answer's cost differs between cuts.
        return -cuts.mean_cost(Costs(fp_cost=costs.false_alarm, fn_cost=costs.miss))
    if isinstance(objective, str):
        return MEASURES[objective].sign * cuts.measure(objective)
    return _call_objective(objective, cuts)


def _call_objective(objective: Callable[..., ArrayLike], cuts: Cuts) -> Array:
    """Call the user's function on flat copies of the shares, and check its result."""
    tp, fp, fn, tn = np.broadcast_arrays(*cuts.shares())
    usage = "objective must be a function f(tp, fp, fn, tn) of four arrays of shares"
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            result = objective(tp.flatten(), fp.flatten(), fn.flatten(), tn.flatten())
            values = np.asarray(result, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{usage}, but calling it so raised: {error}") from error
    if values.shape != (tp.size,):
        raise ValueError(
            f"{usage} that returns one like them; got shape {values.shape}."
        )
    return values.reshape(tp.shape)


def best_cut(
    objective: Objective, cuts: Cuts, costs: Costs, allowed: Array | bool = True
) -> int:
    """Return the index of the best cut; of equals, one with the least FPR."""
    values = np.where(allowed, objective_values(objective, cuts, costs), np.nan)
    best_value = np.fmax.reduce(values)
    if np.isnan(best_value):
        raise ValueError(
            f"objective={objective!r} is undefined (NaN) at every threshold that meets "
            "the limits. Loosen them."
        )

    tolerance = _ROUNDING * abs(best_value) if np.isfinite(best_value) else 0.0
    is_best = values >= best_value - tolerance
    first_best = int(np.argmax(is_best))
    if objective == "cost":
        return first_best
    # More true positives for no more false ones are never worse.
    return int(np.flatnonzero(is_best & (cuts.fp == cuts.fp[first_best]))[-1])
