"""What happens at a threshold, and which threshold is best for an objective."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from skroc._costs.outcome_costs import Costs
from skroc._persistence.records import dump_state, load_state
from skroc._roc.measures import ALIASES, MEASURES, check_measure
from skroc._validation.arrays import Array
from skroc._validation.messages import warn
from skroc._validation.options import refuse_together

Objective: TypeAlias = str | Callable[..., Any]

# The limits that keep a threshold from running to one end.
_STOPS = {
    "everybody": ("max_fpr", "max_positive_rate", "min_precision"),
    "nobody": ("min_tpr",),
}
_RANKINGS = ("auc", "auk", "gini", "h_measure", "average_precision", "roc_auc")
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
        True positive rate (sensitivity, recall) and false positive rate (1 less
        the specificity).
    precision : float
        The share of flagged rows that are positive. NaN if nobody is flagged.
    positive_rate : float
        The share of all rows that are flagged.
    cost : float
        The mean cost per row.
    prevalence : float or None
        The share of positives at which the figures were restated. None if they
        describe the rows as they are.
    greater_is_positive : bool
        False for a :class:`ScoreColumn` whose low values are positive. The rows with
        ``score <= threshold`` are then flagged, and ``-inf`` flags nobody.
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

    if TYPE_CHECKING:

        def __getattr__(self, measure: str) -> float: ...

    def __repr__(self) -> str:
        counts = ("tp", "fp", "tn", "fn")
        shown = [
            f"{name}={float(value):.{10 if name in counts else 4}g}"
            for name, value in asdict(self).items()
            if value is not None and name != "greater_is_positive"
        ]
        if not self.greater_is_positive:
            shown.append("greater_is_positive=False")
        return f"OperatingPoint({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        return dump_state("point", vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(load_state("point", state))


def _measure_of_point(name: str) -> property:
    def read(point: OperatingPoint) -> float:
        sizes = point.fp + point.tn, point.tp + point.fn
        return float(Cuts(point.fp, point.tp, *sizes, point.prevalence).measure(name))

    return property(read, doc=f"{MEASURES[name].title}.")


for _name in {*MEASURES, *ALIASES} - OperatingPoint.__dataclass_fields__.keys():
    setattr(OperatingPoint, _name, _measure_of_point(ALIASES.get(_name, _name)))


class Cuts(NamedTuple):
    """False and true positives at some cuts, and the class balance to judge them at."""

    fp: Any
    tp: Any
    n_negative: float
    n_positive: float
    deployed_prevalence: float | None

    def take(self, index: Any) -> "Cuts":
        """Keep some of the cuts."""
        return self._replace(fp=self.fp[index], tp=self.tp[index])

    def shares(self) -> tuple[Any, Any, Any, Any]:
        """Return tp, fp, fn and tn as shares of all rows in deployment."""
        fn, tn = self.n_positive - self.tp, self.n_negative - self.fp
        if (p := self.deployed_prevalence) is None:
            total = self.n_negative + self.n_positive
            return self.tp / total, self.fp / total, fn / total, tn / total
        tp, fn = (p * (count / self.n_positive) for count in (self.tp, fn))
        fp, tn = ((1 - p) * (count / self.n_negative) for count in (self.fp, tn))
        return tp, fp, fn, tn

    def measure(self, name: str) -> Any:
        """Return a measure at each cut, from the counts themselves where they do."""
        if self.deployed_prevalence is not None and MEASURES[name].reads_prevalence:
            return MEASURES[name](*self.shares())
        # A power of two keeps products in range, and changes no digit.
        scale = -np.frexp(self.n_negative + self.n_positive)[1]
        counts = self.tp, self.fp, self.n_positive - self.tp, self.n_negative - self.fp
        return MEASURES[name](*(np.ldexp(count, scale) for count in counts))

    def columns(self, measures: Mapping[str, str], costs: Costs) -> dict[str, Array]:
        """Return some measures, cost among them, under the user's names for them."""
        return {
            name: self.mean_cost(costs) if own == "cost" else self.measure(own)
            for name, own in measures.items()
        }

    def mean_cost(self, costs: Costs) -> Any:
        """Return the mean cost per row at each cut."""
        tp, fp, fn, tn = self.shares()
        errors = fp * costs.fp_cost + fn * costs.fn_cost
        return errors + tp * costs.tp_cost + tn * costs.tn_cost

    def point(
        self, index: int, threshold: float, costs: Costs, sign: int = 1
    ) -> OperatingPoint:
        """Describe one of the cuts, given its threshold in the user's units."""
        cut = self.take(index)
        return OperatingPoint(
            threshold,
            tp=float(cut.tp),
            fp=float(cut.fp),
            tn=float(self.n_negative - cut.fp),
            fn=float(self.n_positive - cut.tp),
            **{
                n: float(cut.measure(n))
                for n in ("tpr", "fpr", "precision", "positive_rate")
            },
            cost=float(cut.mean_cost(costs)),
            prevalence=self.deployed_prevalence,
            greater_is_positive=sign > 0,
        )


def check_objective(
    given: Any, costs: Sequence[str], limits: Collection[str]
) -> Objective:
    """Return the objective, given the names of the costs and limits that are set."""
    objective = given
    if isinstance(objective, str) and objective == "auto":
        if costs or not limits:
            return "cost"
        # With no cost to weigh against it, a limit is an allowance to be used up.
        return "specificity" if set(limits) == {"min_tpr"} else "tpr"
    if isinstance(objective, str) and objective.startswith(_RANKINGS):
        raise ValueError(
            f"objective={objective!r} judges the ranking, which no threshold changes. "
            "Use it as a search's scoring, and give a measure such as 'youden' here."
        )
    if not callable(objective):
        objective = check_measure("objective", objective)
    if objective != "cost" and costs:
        raise refuse_together(
            costs[0],
            f"objective={given!r}",
            "costs are used only by objective='cost'. Leave out one or the other",
        )
    return objective


def require_limit(objective: Objective, limits: Collection[str]) -> None:
    """Refuse to tune on an objective that nothing keeps from one end of the curve."""
    end = favoured_end(objective)
    if end is None or set(_STOPS[end]) & set(limits):
        return
    advice = f"Add a limit such as {_STOPS[end][0]}, or use 'f1' or 'youden'."
    name, everybody = f"objective={objective!r}", float(end == "everybody")
    if np.isfinite(Cuts(everybody, everybody, 1.0, 1.0, None).measure(str(objective))):
        raise ValueError(f"{name} is always best when {end} is flagged. {advice}")
    warn(f"{name} is usually best when almost {end} is flagged. {advice}")


def favoured_end(objective: Objective) -> str | None:
    """Name the end of the curve that an objective runs to, until a limit stops it."""
    is_measure = isinstance(objective, str) and objective in MEASURES
    return MEASURES[str(objective)].favours if is_measure else None


def gains(objective: Objective, cuts: Cuts, costs: Costs) -> Array:
    """Return the objective at each cut, signed so that higher is better."""
    if objective == "cost":
        return -cuts.mean_cost(Costs(costs.false_alarm, costs.miss))
    if isinstance(objective, str):
        return MEASURES[objective].sign * cuts.measure(objective)
    shares = np.broadcast_arrays(*cuts.shares())
    form = "objective must be a function f(tp, fp, fn, tn) of four arrays of shares"
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.asarray(objective(*(s.flatten() for s in shares)), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{form}, but calling it so raised: {error}") from error
    if values.shape != (shares[0].size,):
        raise ValueError(
            f"{form} that returns one like them; got shape {values.shape}."
        )
    return values.reshape(shares[0].shape)


def best_cut(
    objective: Objective, cuts: Cuts, costs: Costs, allowed: Any = True
) -> int:
    """Return the index of the best cut; of equals, the one that flags least."""
    values = np.where(allowed, gains(objective, cuts, costs), np.nan)
    if np.isnan(best := np.fmax.reduce(values)):
        raise ValueError(
            f"objective={objective!r} is undefined (NaN) at every threshold that meets "
            "the limits. Loosen them."
        )
    is_best = values >= (best - _ROUNDING * abs(best) if np.isfinite(best) else best)
    index = int(np.argmax(is_best))
    if objective != "cost":
        # More true positives for no more false ones are never worse.
        index = int(np.flatnonzero(is_best & (cuts.fp == cuts.fp[index]))[-1])
    return index
