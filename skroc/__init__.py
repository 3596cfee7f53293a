"""From classifier scores to decisions, for scikit-learn."""

from skroc._cv.ensemble import FoldEnsemble
from skroc._cv.score_column import ScoreColumn
from skroc._estimators.aggregator import ROCAggregator
from skroc._estimators.cost_sensitive import CostSensitiveThresholdClassifier
from skroc._estimators.selective import SelectiveClassifier
from skroc._persistence.old_paths import register_old_paths as _register_old_paths
from skroc._plot.averaged_roc import AveragedROCDisplay
from skroc._plot.cost_curves import CostCurveDisplay, CostWeightDisplay
from skroc._plot.probabilities import NetBenefitDisplay, ReliabilityDisplay
from skroc._plot.report import ReportDisplay
from skroc._plot.roc import KappaDisplay, ROCDisplay
from skroc._plot.rule import AbstentionDisplay, ActionDisplay
from skroc._plot.threshold import (
    DecisionDisplay,
    MeasureDisplay,
    ScoreDisplay,
    ThresholdCostDisplay,
)
from skroc._report.functions import decision_report, ranking_report, risk_report
from skroc._report.held_out import cv_report
from skroc._report.report import Report
from skroc._results.results import Alert
from skroc._results.sample_size import sample_size
from skroc._roc.cost_curves import CostRange, cheapest_ranges, cost_curve
from skroc._roc.curve import ROCCurve
from skroc._roc.operating_point import OperatingPoint
from skroc._rules.public_rule import Rule
from skroc._scoring.functions import (
    auk_score,
    cost_loss,
    h_measure_score,
    roc_auc_score,
    savings_score,
)
from skroc._scoring.scorer_dict import ScorerDict
from skroc._scoring.scorer_factories import (
    make_auc_scorer,
    make_auk_scorer,
    make_cost_scorer,
    make_h_measure_scorer,
    make_rate_scorer,
    make_roc_scorers,
    make_savings_scorer,
)
from skroc._scoring.scorers import Scorer
from skroc._stats.bands import band
from skroc._stats.ranking_intervals import compare, confidence_interval
from skroc._stats.result_types import Band, Comparison, Interval, JointTest, Pooled
from skroc._version import __version__ as __version__

__all__ = [
    "AbstentionDisplay",
    "ActionDisplay",
    "Alert",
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
    "ScorerDict",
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
