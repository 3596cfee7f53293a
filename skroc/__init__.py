"""From classifier scores to decisions, for scikit-learn."""

from ._curve import CostRange, OperatingPoint, ROCCurve, cheapest_ranges, cost_curve
from ._metrics import (
    auk_score,
    cost_loss,
    h_measure_score,
    make_auc_scorer,
    make_auk_scorer,
    make_cost_scorer,
    make_h_measure_scorer,
    make_roc_scorers,
    roc_auc_score,
    savings_score,
)

__version__ = "1.0.0"

__all__ = [
    "CostRange",
    "OperatingPoint",
    "ROCCurve",
    "auk_score",
    "cheapest_ranges",
    "cost_curve",
    "cost_loss",
    "h_measure_score",
    "make_auc_scorer",
    "make_auk_scorer",
    "make_cost_scorer",
    "make_h_measure_scorer",
    "make_roc_scorers",
    "roc_auc_score",
    "savings_score",
]
