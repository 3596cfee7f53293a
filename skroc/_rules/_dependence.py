"""How many independent rows a guarantee may rest on, under groups or order in time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._folds._held_out import HeldOut
from .._inference._across_folds import held_out_units
from .._inference._clusters import Widening, widening_of, widest
from .._inference._units import Segments
from .._inputs._arrays import Array
from .._persistence.records import stored_as

# Few rows lie beyond a cautious cut, so their likeness is taken at its greatest over
# these quantiles of the scores.
_QUANTILES = (0.1, 0.5, 0.9)
_ROWS_OF = {"max_fpr": [0], "min_tpr": [1]}  # any other limit involves all three


@stored_as("dependence")
class Dependence(NamedTuple):
    """The widening of a rate among the negatives, the positives, and all rows."""

    df: Array
    effect: Array
    greatest: Array  # the effect if each group's rows were all alike

    @classmethod
    def of(cls, held: HeldOut) -> "Dependence | None":
        """Measure it, unless the rows are independent."""
        if held.groups is None and not held.is_ordered:
            return None
        units, none = held_out_units(held, False), np.zeros(len(held.rows))
        of_all = widening_of(units, none, held.codes)
        if held.positive is None:
            return cls(*np.repeat([*of_all, of_all.effect], 3, axis=1))
        by_class = Segments(1 * held.is_positive, 2)
        greatest = np.r_[
            widening_of(units, none, held.codes, by_class).effect, of_all.effect
        ]
        of_rates = [_of_rate(held.take(by_class.codes == k)) for k in (0, 1)]
        df, effect = np.hstack([*of_rates, _greatest(held, _of_zones(held))])
        return cls(df, effect, greatest)

    def rows_per_trial(self, limits: Iterable[str], risk: float) -> float:
        """Return how many rows count as one, where each limit may fail at this risk."""
        level = max(1 - 2 * risk, 0.5)  # a limit is one-sided
        found = Widening(self.df, self.effect).rows_per_trial(level)
        found = np.fmin(found, self.greatest)
        each = (found[_ROWS_OF.get(name, slice(None))].max() for name in limits)
        return float(max(each, default=1.0))

    def at_worst(self) -> "Dependence":
        """Take each group's rows as all alike, for a rule that is no cut of a score."""
        return self._replace(effect=self.greatest)


def _greatest(held: HeldOut, influences: Iterable[Array]) -> Widening:
    """Return the widest of some figures' widenings, passing over flat ones."""
    units = held_out_units(held, False)
    varying = list(filter(np.any, influences)) or [np.zeros(len(held.rows))]
    return widest(widening_of(units, own, held.codes) for own in varying)


def _of_rate(one_class: HeldOut) -> Widening:
    cuts = np.quantile(one_class.scores, _QUANTILES)
    flags = (one_class.scores >= cut for cut in cuts)
    weights = held_out_units(one_class, False).weights
    return _greatest(one_class, (f - np.average(f, weights=weights) for f in flags))


def widening_of_rates(held: HeldOut, is_sampled: bool, threshold: float) -> Widening:
    """Return the widening of the FPR and of the TPR at a threshold."""
    units, by_class = (
        held_out_units(held, is_sampled),
        Segments(1 * held.is_positive, 2),
    )
    is_flagged = held.scores >= threshold
    rates = by_class.totals(units.weights * is_flagged) / by_class.totals(units.weights)
    return widening_of(units, is_flagged - rates[by_class.codes], held.codes, by_class)


def _of_zones(held: HeldOut) -> Iterable[Array]:
    """Yield the influences on the share flagged, the precision and the NPV."""
    weights = held_out_units(held, False).weights
    for cut in np.quantile(held.scores, _QUANTILES):
        is_flagged = held.scores >= cut
        yield is_flagged - np.average(is_flagged, weights=weights)
        for zone in filter(np.any, (is_flagged, ~is_flagged)):
            share = np.average(held.is_positive, weights=weights * zone)
            yield zone * (held.is_positive - share)
