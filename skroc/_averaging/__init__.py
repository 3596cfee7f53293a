"""ROC curves averaged over folds."""

from ._aggregator import ROCAggregator
from ._display import AveragedROCDisplay

__all__ = ["AveragedROCDisplay", "ROCAggregator"]
