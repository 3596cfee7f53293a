"""The ROC curve and all that follows from its counts. No estimators, no plots."""

from ._areas import (
    beta_parameters,
    kappa_terms,
    least_loss,
    losses_per_row,
    perfect_auk,
)
from ._constraints import CONSTRAINT_NAMES, Constraints
from ._cost_space import CostRange, cheapest_ranges, check_curve, cost_curve, hull_sides
from ._hull import hull_starts
from ._metric import Metric
from ._operating import OperatingPoint
from ._roc import ROCCurve, curve_from_rows
from ._tally import (
    RankedRows,
    Tally,
    first_of_run,
    interpolate,
    rank_rows,
    running_share,
    running_total,
    starts_a_side,
)

__all__ = [
    "CONSTRAINT_NAMES",
    "Constraints",
    "CostRange",
    "Metric",
    "OperatingPoint",
    "ROCCurve",
    "RankedRows",
    "Tally",
    "beta_parameters",
    "cheapest_ranges",
    "check_curve",
    "cost_curve",
    "curve_from_rows",
    "first_of_run",
    "hull_sides",
    "hull_starts",
    "interpolate",
    "kappa_terms",
    "least_loss",
    "losses_per_row",
    "perfect_auk",
    "rank_rows",
    "running_share",
    "running_total",
    "starts_a_side",
]
