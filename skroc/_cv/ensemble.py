"""The models of a cross-validation, kept as one that averages their scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

from skroc._validation.arrays import Array


def _members_have(name: str) -> Any:
    return available_if(lambda self: all(hasattr(m, name) for m in self.estimators_))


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
    """

    estimators_: list[Any]
    _columns_: list[Array | None]
    _n_rows_: int | None = None  # of the fit; None if a stored model lacks it

    def fit(self, X: Any, y: Any = None) -> Self:
        """Refuse: its members are fitted by the classifier that holds it."""
        raise ValueError(
            "A FoldEnsemble is made by refit='ensemble', and is not fitted again."
        )

    @_members_have("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the mean of the members' probabilities."""
        return self._mean("predict_proba", X)

    @_members_have("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return the mean of the members' margins."""
        return self._mean("decision_function", X)

    def predict(self, X: Any) -> Array:
        """Return the class with the highest mean score, or the mean of regressors."""
        if is_regressor(self):
            return self._mean("predict", X)
        has_probabilities = hasattr(self, "predict_proba")
        scores = (
            self.predict_proba(X) if has_probabilities else self.decision_function(X)
        )
        classes = getattr(self, "classes_", np.array([-1, 1]))
        if scores.size > len(scores):
            return classes[scores.argmax(axis=1)]
        return classes[(scores.ravel() > 0.5 * has_probabilities).astype(np.intp)]

    def _mean(self, method: str, X: Any) -> Array:
        outputs = []
        for model, columns in zip(self.estimators_, self._columns_, strict=True):
            own = kernel_columns(X, columns, self._n_rows_)
            output = np.asarray(getattr(model, method)(own))
            if method == "predict_proba" and len(model.classes_) < len(self.classes_):
                # A class that was absent from the training rows has probability 0.
                output = output @ (model.classes_[:, None] == self.classes_)
            outputs.append(output)
        # Taken about the first, the mean of equal scores is exactly that score.
        return outputs[0] + sum(o - outputs[0] for o in outputs[1:]) / len(outputs)

    def __sklearn_tags__(self) -> Tags:
        first = getattr(self, "estimators_", [None])[0]
        return (
            get_tags(first)
            if isinstance(first, BaseEstimator)
            else super().__sklearn_tags__()
        )


def make_ensemble(
    models: list[Any], columns: list[Array | None], classes: Array, n_rows: int
) -> FoldEnsemble:
    """Join fitted models, each with the columns that it knows of a kernel."""
    ensemble = FoldEnsemble()
    ensemble.estimators_, ensemble._columns_ = models, columns
    ensemble._n_rows_ = n_rows
    if hasattr(models[0], "classes_"):
        ensemble.classes_ = classes
    return ensemble


def kernel_columns(X: Any, columns: Array | None, n_rows: int | None) -> Any:
    """Keep those columns of a precomputed kernel that a split's model knows.

    X has one for each of the `n_rows` of `fit`, or else just the model's own. A
    bootstrap split has as many of its own, so that reading comes second.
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
