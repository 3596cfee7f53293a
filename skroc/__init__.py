"""From classifier scores to decisions, for scikit-learn."""

from ._averaging._aggregator import ROCAggregator
from ._averaging._display import AveragedROCDisplay
from ._curve._cost_space import CostRange, cheapest_ranges, cost_curve
from ._curve._operating import OperatingPoint
from ._curve._roc import ROCCurve
from ._decision._classifier import CostSensitiveThresholdClassifier
from ._inference._bands import band
from ._inference._results import Band, Comparison, Interval
from ._inference._test_set import compare, confidence_interval
from ._metrics._cost import cost_loss, savings_score
from ._metrics._factories import (
    make_auc_scorer,
    make_auk_scorer,
    make_cost_scorer,
    make_h_measure_scorer,
    make_roc_scorers,
)
from ._metrics._ranking import auk_score, h_measure_score, roc_auc_score
from ._plot._cost_space import CostCurveDisplay, CostWeightDisplay
from ._plot._decision import DecisionDisplay
from ._plot._kappa import KappaDisplay
from ._plot._roc import ROCDisplay
from ._plot._scores import ScoreDisplay
from ._plot._threshold_cost import ThresholdCostDisplay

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
