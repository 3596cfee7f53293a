"""The ROC curve and all that follows from its counts. No estimators, no plots."""

from ._cost_space import CostRange, cheapest_ranges, cost_curve
from ._metric import Metric
from ._operating import OperatingPoint
from ._roc import ROCCurve

__all__ = [
    "CostRange",
    "Metric",
    "OperatingPoint",
    "ROCCurve",
    "cheapest_ranges",
    "cost_curve",
]
