"""Displays. Matplotlib is imported only when something is drawn."""

from ._canvas import INK, along, model_style, named, roc_axes, roc_legend, shade
from ._cost_space import CostCurveDisplay, CostWeightDisplay
from ._decision import DecisionDisplay
from ._display import Display
from ._kappa import KappaDisplay
from ._roc import ROCDisplay, draw_band
from ._scores import ScoreDisplay
from ._threshold_cost import ThresholdCostDisplay

__all__ = [
    "INK",
    "CostCurveDisplay",
    "CostWeightDisplay",
    "DecisionDisplay",
    "Display",
    "KappaDisplay",
    "ROCDisplay",
    "ScoreDisplay",
    "ThresholdCostDisplay",
    "along",
    "draw_band",
    "model_style",
    "named",
    "roc_axes",
    "roc_legend",
    "shade",
]
