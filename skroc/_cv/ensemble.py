"""The models of a cross-validation, kept as one that averages their scores."""

from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

from skroc._validation.arrays import Array
from skroc._validation.types import Features

Method = TypeVar("Method", bound=Callable[..., Array])


def _if_members_have(name: str) -> Callable[[Method], Method]:
    def all_have_it(ensemble: "FoldEnsemble") -> bool:
        return all(hasattr(member, name) for member in ensemble.estimators_)

    return available_if(all_have_it)


class FoldEnsemble(BaseEstimator):  # type: ignore[misc]
    """The fitted model of ``refit="ensemble"``: the mean of the folds' models.

    It has those of ``predict_proba`` and ``decision_function`` that they all have. Each
    call costs one call of every member.

    Attributes
    ----------
    estimators_ : list
        The folds' fitted models.
    classes_ : ndarray
        The sorted labels, if the members are classifiers.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skroc import CostSensitiveThresholdClassifier
    >>> X, y = make_classification(200, random_state=0)
    >>> model = CostSensitiveThresholdClassifier(LogisticRegression(), refit="ensemble")
    >>> len(model.fit(X, y).estimator_.estimators_)
    5
    """

    estimators_: list[BaseEstimator]
    _columns_: list[Array | None]  # those of a precomputed kernel that each knows
    _n_rows_: int | None = None  # of the fit; None if a stored model lacks it

    def fit(self, X: Features, y: ArrayLike | None = None) -> Self:
        """Refuse: its members are fitted by the classifier that holds it."""
        raise ValueError(
            "A FoldEnsemble is made by refit='ensemble', and is not fitted again."
        )

    @_if_members_have("predict_proba")
    def predict_proba(self, X: Features) -> Array:
        """Return the mean of the members' probabilities."""
        return self._mean("predict_proba", X)

    @_if_members_have("decision_function")
    def decision_function(self, X: Features) -> Array:
        """Return the mean of the members' margins."""
        return self._mean("decision_function", X)

    def predict(self, X: Features) -> Array:
        """Return the class with the highest mean score, or the mean of regressors."""
        if is_regressor(self):
            return self._mean("predict", X)
        if hasattr(self, "predict_proba"):
            scores, threshold = self.predict_proba(X), 0.5
        else:
            scores, threshold = self.decision_function(X), 0.0

        classes = getattr(self, "classes_", np.array([-1, 1]))  # an outlier detector's
        if scores.size > len(scores):
            return classes[scores.argmax(axis=1)]
        return classes[(scores.ravel() > threshold).astype(np.intp)]

    def _mean(self, method: str, X: Features) -> Array:
        outputs = []
        for model, columns in zip(self.estimators_, self._columns_, strict=True):
            member_X = kernel_columns(X, columns, self._n_rows_)
            output = np.asarray(getattr(model, method)(member_X))
            if method == "predict_proba" and len(model.classes_) < len(self.classes_):
                # A class that was absent from the training rows has probability 0.
                output = output @ (model.classes_[:, None] == self.classes_)
            outputs.append(output)

        # Taken about the first, the mean of equal scores is exactly that score.
        first, *others = outputs
        return first + sum(output - first for output in others) / len(outputs)

    def __sklearn_tags__(self) -> Tags:
        first_member = getattr(self, "estimators_", [None])[0]
        if isinstance(first_member, BaseEstimator):
            return get_tags(first_member)
        return super().__sklearn_tags__()


def make_ensemble(
    models: list[BaseEstimator],
    columns: list[Array | None],
    classes: Array,
    n_rows: int,
) -> FoldEnsemble:
    """Join fitted models, each with the columns that it knows of a kernel."""
    ensemble = FoldEnsemble()
    ensemble.estimators_ = models
    ensemble._columns_ = columns
    ensemble._n_rows_ = n_rows
    if hasattr(models[0], "classes_"):
        ensemble.classes_ = classes
    return ensemble


def kernel_columns(X: Features, columns: Array | None, n_rows: int | None) -> Features:
    """Keep those columns of a precomputed kernel that a split's model knows.

    X has a column for each of the `n_rows` of `fit`, or else just the model's columns.
    After a bootstrap split the two widths are equal, and the first reading is taken.
    """
    if columns is None:
        return X
    width = np.shape(X)[1]
    if width == n_rows or (n_rows is None and width > columns.max()):
        return _safe_indexing(X, columns, axis=1)
    if width != len(columns):
        raise ValueError(
            f"X is a precomputed kernel with {width} columns, but needs one for each "
            "row that was passed to fit."
        )
    return X
