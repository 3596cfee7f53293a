"""A column of X in the place of a model."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from skroc._validation.arrays import Array, as_array, check_scores, count_rows
from skroc._validation.frames import read_source
from skroc._validation.labels import (
    Labels,
    check_target,
    has_implied_positive,
    refuse_many_classes,
)
from skroc._validation.messages import warn
from skroc._validation.options import check_count, check_flag
from skroc._validation.types import Features

_IS_READ_TOWARDS_POSITIVE = ContextVar("is_read_towards_positive", default=False)
# The rows of each class that are enough to see which way a column points.
_MAX_ROWS_TESTED = 1000
_CRITICAL_Z = 3


@contextmanager
def towards_positive(is_active: bool) -> Iterator[None]:
    """Read columns as pointing at our `pos_label`, which other tools do not know."""
    token = _IS_READ_TOWARDS_POSITIVE.set(is_active)
    try:
        yield
    finally:
        _IS_READ_TOWARDS_POSITIVE.reset(token)


class ScoreColumn(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that learns nothing: its score is a column of X.

    Use it for a lab value or a bureau score that needs a cut and no model. Rules,
    plots and reports then show the column's own units.

    Parameters
    ----------
    column : str or int
        The column's name, or its position.
    greater_is_positive : bool, default=True
        Whether high values point to the positive class. That is the `pos_label` of
        the skroc estimator, scorer or display that reads it. Other tools, and wrappers
        such as ``CalibratedClassifierCV``, always take it as the greater label. If the
        rows of `fit` clearly say otherwise, they are refused; or warned, where the
        labels imply that the greater is positive.

    Attributes
    ----------
    classes_ : ndarray
        The two sorted labels.
    n_features_in_, feature_names_in_
        The number of columns of X, and their names if it has any.

    Examples
    --------
    >>> import pandas as pd
    >>> from skroc import CostSensitiveThresholdClassifier, ScoreColumn
    >>> X = pd.DataFrame({"bureau": [540, 580, 600, 625, 660, 700]})
    >>> y = ["bad", "bad", "bad", "good", "good", "good"]
    >>> score = ScoreColumn("bureau", greater_is_positive=False)
    >>> model = CostSensitiveThresholdClassifier(score, pos_label="bad", cv=3)
    >>> print(model.fit(X, y).rule_)
    Flag 'bad' when bureau <= 612.5
    """

    # Weights change nothing here, so there is nothing to ask the user about them.
    __metadata_request__fit: ClassVar = {"sample_weight": True}
    _favours_lesser_ = False  # whether the lesser label clearly scores higher

    def __init__(self, column: str | int, *, greater_is_positive: bool = True) -> None:
        self.column = column
        self.greater_is_positive = greater_is_positive

    def fit(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Check the column, and note the classes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Its other columns may hold anything.
        y : array-like of shape (n_samples,)
            Labels of two classes.
        sample_weight : array-like of shape (n_samples,), optional
            Only checked, since nothing is learnt.

        Returns
        -------
        self
        """
        check_flag("greater_is_positive", self.greater_is_positive)
        labels = check_target(X, y, sample_weight, None)
        refuse_many_classes(labels.classes, "y")
        scores = self._scores(X)
        validate_data(self, X, skip_check_array=True)
        self.classes_ = labels.class_array
        self._favours_lesser_ = _is_opposed(scores, labels)
        return self

    def decision_function(self, X: Features) -> Array:
        """Return the column, negated if low values are positive."""
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        if not isinstance(self.column, str):  # a position needs the same columns
            validate_data(self, X, skip_check_array=True, reset=False)
        if self._favours_lesser_ and not _IS_READ_TOWARDS_POSITIVE.get():
            lesser, greater = self.classes_.tolist()
            message = (
                f"{self!r} is being read as pointing at {greater!r}, the greater "
                f"label, but in the rows of fit it clearly points at {lesser!r}. A "
                f"pos_label reaches it only from skroc itself. If {lesser!r} is the "
                f"positive class, fit on y == {lesser!r}; if not, turn "
                "greater_is_positive round."
            )
            if not has_implied_positive([lesser, greater]):
                raise ValueError(message)
            warn(message)  # a column may well be a bad one
        return self._scores(X)

    def predict(self, X: Features) -> Array:
        """Refuse, since a column has no threshold of its own."""
        raise ValueError(
            "A ScoreColumn has no threshold to predict with. Wrap it in "
            "CostSensitiveThresholdClassifier, which chooses one or takes yours."
        )

    def _scores(self, X: Features) -> Array:
        if isinstance(self.column, str):
            values = read_source(self.column, X, "column")
        else:
            X = X if hasattr(X, "shape") else as_array(X, "X").astype(object)
            if len(X.shape) != 2:
                raise ValueError(f"X must be a table of columns; got shape {X.shape}.")
            position = check_count(
                "column, if it is no name,", self.column, 0, X.shape[1] - 1
            )
            values = _safe_indexing(X, position, axis=1)
        scores = check_scores(values, count_rows(X), f"The column {self.column!r}")
        return scores * (1 if self.greater_is_positive else -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags


def _is_opposed(scores: Array, labels: Labels) -> bool:
    """Tell whether the lesser label clearly scores higher.

    This is the rank-sum test of Wilcoxon (1945), in its normal approximation. The
    variance is that of the mid-ranks, which allows for ties.
    """

    def sample_of_class(code: int) -> Array:
        is_counted = labels.codes == code
        if labels.weights is not None:
            is_counted &= labels.weights > 0
        class_scores = scores[is_counted]
        return class_scores[:: len(class_scores) // _MAX_ROWS_TESTED + 1]

    lesser = sample_of_class(0)
    greater = sample_of_class(1)
    ranks = rankdata(np.concatenate([lesser, greater]))
    excess = np.sum(ranks[: len(lesser)] - ranks.mean())
    variance = ranks.var() * len(lesser) * len(greater) / len(ranks)
    return bool(excess > _CRITICAL_Z * np.sqrt(variance))
