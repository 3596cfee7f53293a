"""From classifier scores to decisions, for scikit-learn."""

from ._averaging import AveragedROCDisplay, ROCAggregator
from ._curve import CostRange, OperatingPoint, ROCCurve, cheapest_ranges, cost_curve
from ._decision import CostSensitiveThresholdClassifier
from ._inference import Band, Comparison, Interval, band, compare, confidence_interval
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
from ._plot import (
    CostCurveDisplay,
    CostWeightDisplay,
    DecisionDisplay,
    KappaDisplay,
    ROCDisplay,
    ScoreDisplay,
    ThresholdCostDisplay,
)

__version__ = "1.0.0"

__all__ = [
    "AveragedROCDisplay",
    "Band",
    "Comparison",
    "CostCurveDisplay",
    "CostRange",
    "CostSensitiveThresholdClassifier",
    "CostWeightDisplay",
    "DecisionDisplay",
    "Interval",
    "KappaDisplay",
    "OperatingPoint",
    "ROCAggregator",
    "ROCCurve",
    "ROCDisplay",
    "ScoreDisplay",
    "ThresholdCostDisplay",
    "auk_score",
    "band",
    "cheapest_ranges",
    "compare",
    "confidence_interval",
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
