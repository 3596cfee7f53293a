"""Reading scores off a fitted model, turned towards the class that is asked for."""

from collections.abc import Iterator, Sequence
from numbers import Number
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skroc._cv.ensemble import FoldEnsemble
from skroc._cv.score_column import ScoreColumn, towards_positive
from skroc._validation.arrays import (
    Array,
    as_array,
    as_column,
    check_numbers,
    check_scores,
)
from skroc._validation.labels import Labels, find_classes, sort_labels
from skroc._validation.messages import listed
from skroc._validation.options import check_choice
from skroc._validation.types import Features, Label

PROBABILITIES_FIRST = ("predict_proba", "decision_function")
# Margins keep rows apart where probabilities saturate into ties.
MARGINS_FIRST = ("decision_function", "predict_proba")
RESPONSE_METHODS = ("auto", *PROBABILITIES_FIRST)
_OUTLIER_LABELS: list[Label] = [-1, 1]


def _layers(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield a model, and each one inside it on the way to the decisions."""
    yield model
    if isinstance(model, FrozenEstimator):
        yield from _layers(model.estimator)
    elif isinstance(model, Pipeline):
        yield from _layers(model.steps[-1][1])
    elif hasattr(model, "best_estimator_"):
        yield from _layers(model.best_estimator_)
    elif isinstance(model, FoldEnsemble):
        yield from _layers(model.estimators_[0])


def last_step(model: BaseEstimator) -> BaseEstimator:
    """Return the estimator that makes the decisions, inside pipelines and searches."""
    *_, step = _layers(model)
    return step


def searches_in(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the fitted searches on the way to the decisions."""
    return [layer for layer in _layers(model) if hasattr(layer, "best_estimator_")]


def is_search(model: BaseEstimator) -> bool:
    """Recognise the grid, random and halving searches, and others built like them."""
    return hasattr(model, "estimator") and hasattr(model, "error_score")


def is_column(model: BaseEstimator) -> bool:
    """Tell whether a model is a `ScoreColumn`, in pipelines and searches yet to fit."""
    step = last_step(model)
    if is_search(step):
        return is_column(step.estimator)
    return isinstance(step, ScoreColumn)


def input_of_last_step(model: BaseEstimator, X: Features) -> Features:
    """Return X as `last_step(model)` would receive it."""
    if isinstance(model, FrozenEstimator):
        return input_of_last_step(model.estimator, X)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if _transforms(step):
                X = step.transform(X)
        return input_of_last_step(model.steps[-1][1], X)
    if hasattr(model, "best_estimator_"):
        return input_of_last_step(model.best_estimator_, X)
    return X


def is_sampler(step: BaseEstimator) -> bool:
    """Recognise a step of imbalanced-learn, which acts only while fitting."""
    return hasattr(step, "fit_resample")


def _transforms(step: BaseEstimator) -> bool:
    """Tell whether a pipeline's step changes X on the way to a prediction."""
    return hasattr(step, "transform") and not is_sampler(step)


def estimator_type_of(model: BaseEstimator) -> str | None:
    """Return 'classifier', 'regressor' or 'outlier_detector', if the model says."""
    step = last_step(model)
    return get_tags(step).estimator_type if hasattr(step, "__sklearn_tags__") else None


def check_model(model: BaseEstimator, response_method: str) -> None:
    """Refuse what can be seen before fitting. Only a fit settles a model's methods."""
    check_choice("response_method", response_method, RESPONSE_METHODS)
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise ValueError(
            "estimator must be an instance of a classifier, such as "
            f"LogisticRegression(); got {model!r}."
        )


def choose_response(
    model: BaseEstimator, response_method: str, preferred: Sequence[str]
) -> str:
    """Return the name of the fitted model's method that gives the scores."""
    check_model(model, response_method)
    # Subtracting a threshold from probabilities rounds the smallest into ties.
    if getattr(last_step(model), "response_method_", None) == "predict_proba":
        preferred = PROBABILITIES_FIRST
    if estimator_type_of(model) == "regressor":
        preferred = ["predict"]

    names = preferred if response_method == "auto" else [response_method]
    for name in names:
        if hasattr(model, name):
            return name
    raise ValueError(
        f"{type(model).__name__} has no {' or '.join(names)}, so it gives no scores "
        f"for response_method={response_method!r}. Use a model that has."
    )


def model_classes(model: BaseEstimator, y: ArrayLike | None = None) -> list[Label]:
    """Return the classes that a fitted model knows. A regressor takes those of y."""
    if hasattr(model, "classes_"):
        return np.asarray(model.classes_).tolist()
    classes = find_classes(as_column(y, "y"), "y")
    check_labels(model, classes)
    return (
        _OUTLIER_LABELS if estimator_type_of(model) == "outlier_detector" else classes
    )


def check_labels(model: BaseEstimator, classes: Sequence[Label]) -> None:
    """Refuse labels that a model without classes of its own cannot be read against."""
    name = type(last_step(model)).__name__
    estimator_type = estimator_type_of(model)
    if estimator_type == "outlier_detector" and not set(classes) <= {*_OUTLIER_LABELS}:
        raise ValueError(
            f"{name} is an outlier detector, whose labels are -1 for an outlier and 1 "
            f"for the rest, but y has {listed(classes)}. Recode it as "
            "np.where(is_outlier, -1, 1), and pass pos_label=-1 to flag the outliers."
        )
    if estimator_type == "regressor" and len(classes) > 2:
        raise ValueError(
            f"{name} is a regressor, whose one score can tell two classes apart, but y "
            f"has {len(classes)}: {listed(classes)}. Use a classifier."
        )


def follows_positive(model: BaseEstimator, classes: Sequence[Label]) -> bool:
    """Tell whether the score is for whichever class is positive, not for the last.

    A column is, by its own definition. So is a regressor beside text labels, which it
    cannot have been trained on.
    """
    if isinstance(last_step(model), ScoreColumn):
        return True
    is_text = not isinstance(classes[0], Number)
    return is_text and estimator_type_of(model) == "regressor"


def score_units(model: BaseEstimator) -> tuple[str | None, int]:
    """Return the column that a model's score is, if any, and -1 if it is negated."""
    column = last_step(model)
    if not isinstance(column, ScoreColumn):
        return None, 1

    if isinstance(column.column, str):
        name = column.column
    elif hasattr(column, "feature_names_in_"):
        name = column.feature_names_in_[column.column]
    else:
        name = f"column {column.column}"

    pipelines = [layer for layer in _layers(model) if isinstance(layer, Pipeline)]
    earlier_steps = [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]
    if any(map(_transforms, earlier_steps)):
        name = f"transformed {name}"  # its values may no longer be those in X
    return name, 1 if column.greater_is_positive else -1


def training_labels(
    model: BaseEstimator, labels: Labels, positive: int | None
) -> Array:
    """Return y as the model can learn from it."""
    check_labels(model, labels.classes)
    if estimator_type_of(model) != "regressor":
        return labels.y
    if follows_positive(model, labels.classes):
        return (labels.codes == positive).astype(np.float64)
    return labels.y.astype(np.float64)


def read_scores(
    model: BaseEstimator,
    X: Features,
    method: str,
    classes: Sequence[Label],
    positive: int | None,
) -> Array:
    """Return the scores of `classes[positive]`, or without it a column per class."""
    output = model_output(model, X, method)
    return scores_from_output(model, output, method, classes, positive)


def model_output(model: BaseEstimator, X: Features, method: str) -> Array:
    """Call one of a model's methods."""
    with towards_positive(is_column(model)):
        return as_array(getattr(model, method)(X), _name_of_output(model, method))


def _name_of_output(model: BaseEstimator, method: str) -> str:
    return f"The output of {type(model).__name__}.{method}"


def scores_from_output(
    model: BaseEstimator,
    output: Array,
    method: str,
    classes: Sequence[Label],
    positive: int | None,
) -> Array:
    """Check what a model's method gave, and turn it towards the positive class."""
    name = _name_of_output(model, method)
    known = _known_classes(model, method, classes)

    is_one_column = output.ndim <= 1 or (output.shape[1] == 1 and len(known) == 2)
    if positive is not None and (is_one_column or method != "predict_proba"):
        if output.ndim == 2 and output.shape[1] == 2:
            output = output[:, 1] - output[:, 0]
        scores = check_scores(output, len(output), name)
        if classes[positive] == known[-1] or follows_positive(model, classes):
            return scores
        return 1 - scores if method == "predict_proba" else -scores

    is_pairwise = (
        method != "predict_proba"
        and getattr(last_step(model), "decision_function_shape", None) == "ovo"
    )
    if output.shape[1:] != (len(known),) or is_pairwise:
        raise ValueError(
            f"{name} must have one column per class; got shape {output.shape}. For an "
            "SVC, set decision_function_shape='ovr'."
        )
    output = check_numbers(output, name)
    # A class that was absent from the training rows has probability 0.
    columns = [
        output[:, known.index(label)] if label in known else np.zeros_like(output[:, 0])
        for label in classes
    ]
    return np.column_stack(columns) if positive is None else columns[positive].copy()


def _known_classes(
    model: BaseEstimator, method: str, classes: Sequence[Label]
) -> list[Label]:
    """Return the classes of the model's columns, which must be those of y."""
    if getattr(model, "classes_", None) is None:
        known = sort_labels(classes, "y")
    else:
        known = np.asarray(model.classes_).tolist()

    is_subset = set(known) <= set(classes) and method == "predict_proba"
    if not (set(known) == set(classes) or is_subset):
        raise ValueError(
            f"The model knows the classes {listed(known)}, but y has "
            f"{listed(classes)}. In cross-validation, use stratified folds."
        )
    return known


class ScoreReader(NamedTuple):
    """How to take the scores off any model that is fitted on these classes."""

    classes: list[Label]
    positive: int | None
    response_method: str
    preferred: Sequence[str]
    pos_label: Label = None  # None where `positive` is only the greater label

    def method(self, model: BaseEstimator) -> str:
        """Name the model's method that is read."""
        return choose_response(model, self.response_method, self.preferred)

    def __call__(self, model: BaseEstimator, X: Features) -> Array:
        """Return the model's scores for X."""
        method = self.method(model)
        scores = read_scores(model, X, method, self.classes, self.positive)
        refuse_pairwise_margins(model, X, method, scores, self.classes)
        return scores


def refuse_pairwise_margins(
    model: BaseEstimator,
    X: Features,
    method: str,
    scores: Array,
    classes: Sequence[Label],
) -> None:
    """Refuse a margin per pair of classes, of which three classes also have three.

    A wrapper can hide the SVC that gives them, but its own labels then follow the
    pairs' votes, and not the greatest column.
    """
    is_doubtful = method == "decision_function" and scores.shape[1:] == (3,)
    if not (is_doubtful and hasattr(model, "predict")):
        return

    # The pairs are (0, 1), (0, 2) and (1, 2). A positive margin votes for the first.
    winners = np.where(scores > 0, [0, 0, 1], [1, 2, 2])
    votes = np.sum(winners[:, :, None] == np.arange(3), axis=1)
    labels = np.array(classes)
    predicted = np.ravel(model.predict(X))
    n_by_votes = np.sum(labels[votes.argmax(axis=1)] == predicted)
    n_by_column = np.sum(labels[scores.argmax(axis=1)] == predicted)
    if n_by_votes > n_by_column:
        raise ValueError(
            f"{type(model).__name__}.decision_function gives a margin for each pair of "
            "classes, but must have one column per class. For an SVC, set "
            "decision_function_shape='ovr'."
        )
