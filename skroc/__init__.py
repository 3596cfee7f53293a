"""From classifier scores to decisions, for scikit-learn."""

from ._averaging._aggregator import ROCAggregator
from ._averaging._display import AveragedROCDisplay
from ._curve._cost_space import CostRange, cheapest_ranges, cost_curve
from ._curve._operating import OperatingPoint
from ._curve._roc import ROCCurve
from ._decision._classifier import CostSensitiveThresholdClassifier
from ._decision._cv_report import cv_report
from ._decision._selective import SelectiveClassifier
from ._folds._ensemble import FoldEnsemble
from ._folds._score_column import ScoreColumn
from ._inference._bands import band
from ._inference._results import Band, Comparison, Interval, JointTest, Pooled
from ._inference._test_set import compare, confidence_interval
from ._inputs._release import __version__ as __version__
from ._metrics._cost import cost_loss, savings_score
from ._metrics._factories import (
    make_auc_scorer,
    make_auk_scorer,
    make_cost_scorer,
    make_h_measure_scorer,
    make_rate_scorer,
    make_roc_scorers,
    make_savings_scorer,
)
from ._metrics._ranking import auk_score, h_measure_score, roc_auc_score
from ._metrics.scorer import Scorer
from ._persistence.old_paths import register_old_paths as _register_old_paths
from ._plot._abstention import AbstentionDisplay
from ._plot._actions import ActionDisplay
from ._plot._cost_space import CostCurveDisplay, CostWeightDisplay
from ._plot._decision import DecisionDisplay
from ._plot._forest import ReportDisplay
from ._plot._kappa import KappaDisplay
from ._plot._measures import MeasureDisplay
from ._plot._net_benefit import NetBenefitDisplay
from ._plot._reliability import ReliabilityDisplay
from ._plot._roc import ROCDisplay
from ._plot._scores import ScoreDisplay
from ._plot._threshold_cost import ThresholdCostDisplay
from ._reports._calls import decision_report, ranking_report
from ._reports._planning import sample_size
from ._reports._report import Report
from ._reports._risk_report import risk_report
from ._rules._rule import Rule

__all__ = [
    "AbstentionDisplay",
    "ActionDisplay",
    "AveragedROCDisplay",
    "Band",
    "Comparison",
    "CostCurveDisplay",
    "CostRange",
    "CostSensitiveThresholdClassifier",
    "CostWeightDisplay",
    "DecisionDisplay",
    "FoldEnsemble",
    "Interval",
    "JointTest",
    "KappaDisplay",
    "MeasureDisplay",
    "NetBenefitDisplay",
    "OperatingPoint",
    "Pooled",
    "ROCAggregator",
    "ROCCurve",
    "ROCDisplay",
    "ReliabilityDisplay",
    "Report",
    "ReportDisplay",
    "Rule",
    "ScoreColumn",
    "ScoreDisplay",
    "Scorer",
    "SelectiveClassifier",
    "ThresholdCostDisplay",
    "auk_score",
    "band",
    "cheapest_ranges",
    "compare",
    "confidence_interval",
    "cost_curve",
    "cost_loss",
    "cv_report",
    "decision_report",
    "h_measure_score",
    "make_auc_scorer",
    "make_auk_scorer",
    "make_cost_scorer",
    "make_h_measure_scorer",
    "make_rate_scorer",
    "make_roc_scorers",
    "make_savings_scorer",
    "ranking_report",
    "risk_report",
    "roc_auc_score",
    "sample_size",
    "savings_score",
]

# Stored files name a class or a function by its module, and this one will not move.
_public = {name: globals()[name] for name in __all__}
for _member in _public.values():
    _member.__module__ = __name__
_register_old_paths(_public)
