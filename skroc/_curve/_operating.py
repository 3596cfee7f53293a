"""What happens at a threshold, and which threshold is cheapest."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._inputs._arrays import Array
from .._inputs._costs import Costs
from .._persistence.records import dump_state, load_state
from ._measures import ALIASES, MEASURES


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
