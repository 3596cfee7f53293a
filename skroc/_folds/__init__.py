"""Out-of-fold scores, for both estimators."""

from ._estimator import CrossValidated
from ._loop import Fold, feature_attributes, score_fitted
from ._response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    choose_response,
    input_of_last_step,
    last_step,
    model_classes,
    read_scores,
)
from ._routing import Routed, route, routing_is_on
from ._splits import make_splits

__all__ = [
    "MARGINS_FIRST",
    "PROBABILITIES_FIRST",
    "CrossValidated",
    "Fold",
    "Routed",
    "choose_response",
    "feature_attributes",
    "input_of_last_step",
    "last_step",
    "make_splits",
    "model_classes",
    "read_scores",
    "route",
    "routing_is_on",
    "score_fitted",
]
