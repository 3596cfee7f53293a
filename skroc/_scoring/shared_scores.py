"""One model's scores for some rows, worked out once for the scorers of one call."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skroc._cv.response import model_output, refuse_pairwise_margins, scores_from_output
from skroc._roc.ranking_metric_base import ScoredRows
from skroc._validation.arrays import Array
from skroc._validation.labels import check_binary, refuse_unknown_labels
from skroc._validation.types import Features, Label

_Result = TypeVar("_Result")


class SharedScores:
    """It must not outlive the call, since a model can change in place."""

    def __init__(self, model: BaseEstimator, X: Features) -> None:
        self.model = model
        self.X = X
        self._known: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def scores(self, method: str, classes: list[Label], positive: int | None) -> Array:
        """Return one class's scores, or with None a column for each class."""

        def read() -> Array:
            model = self.model
            output = self._once(method, lambda: model_output(model, self.X, method))
            scores = scores_from_output(model, output, method, classes, positive)
            refuse_pairwise_margins(model, self.X, method, scores, classes)
            return scores

        return self._once((method, positive), read)

    def rows(
        self,
        method: str,
        classes: list[Label],
        pos_label: Label,
        y: Array,
        weights: ArrayLike | None,
    ) -> ScoredRows:
        """Return the checked rows of two classes, which sort themselves once."""
        positive = classes.index(pos_label)

        def check() -> ScoredRows:
            scores = self.scores(method, classes, positive)
            labels, scores = check_binary(y, scores, pos_label, weights)
            refuse_unknown_labels(labels.classes, classes, "y_true")
            return ScoredRows(labels.is_positive, scores, labels.weights)

        # With routing, each scorer may get weights of its own.
        return self._once((method, positive, id(weights)), check)
