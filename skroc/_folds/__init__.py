"""Out-of-fold scores, for both estimators."""

from ._response import (
    MARGINS_FIRST,
    PROBABILITIES_FIRST,
    choose_response,
    last_step,
    model_classes,
    read_scores,
)
from ._routing import routing_is_on

__all__ = [
    "MARGINS_FIRST",
    "PROBABILITIES_FIRST",
    "choose_response",
    "last_step",
    "model_classes",
    "read_scores",
    "routing_is_on",
]
