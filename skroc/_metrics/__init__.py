"""Score functions and the scorers made from them."""

from ._cost import cost_loss, savings_score
from ._factories import (
    make_auc_scorer,
    make_auk_scorer,
    make_cost_scorer,
    make_h_measure_scorer,
    make_roc_scorers,
)
from ._ranking import auk_score, h_measure_score, roc_auc_score

__all__ = [
    "auk_score",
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
