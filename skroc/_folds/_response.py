"""Reading scores off a fitted model, turned towards the class that is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._inputs._arrays import Array, as_array, check_numbers, check_scores
from .._inputs._messages import listed
from .._inputs._options import check_choice

PROBABILITIES_FIRST = ("predict_proba", "decision_function")
# Margins keep rows apart where probabilities saturate into ties.
MARGINS_FIRST = ("decision_function", "predict_proba")


def last_step(model: Any) -> Any:
    """Return the estimator that makes the decisions, inside pipelines and searches."""
    if isinstance(model, FrozenEstimator):
        return last_step(model.estimator)
    if isinstance(model, Pipeline):
        return last_step(model.steps[-1][1])
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_)
    return model


def input_of_last_step(model: Any, X: Any) -> Any:
    """Return X as `last_step(model)` would receive it."""
    if isinstance(model, FrozenEstimator):
        return input_of_last_step(model.estimator, X)
    if isinstance(model, Pipeline):
        X = model[:-1].transform(X) if len(model) > 1 else X
        return input_of_last_step(model.steps[-1][1], X)
    if hasattr(model, "best_estimator_"):
        return input_of_last_step(model.best_estimator_, X)
    return X


def choose_response(model: Any, response_method: str, preferred: Sequence[str]) -> str:
    """Return the name of the method that will give the scores."""
    check_choice("response_method", response_method, ("auto", *PROBABILITIES_FIRST))
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise ValueError(
            "estimator must be an instance of a classifier, such as "
            f"LogisticRegression(); got {model!r}."
        )
    # Subtracting a threshold from probabilities rounds the smallest into ties.
    if getattr(last_step(model), "response_method_", None) == "predict_proba":
        preferred = PROBABILITIES_FIRST
    names = preferred if response_method == "auto" else [response_method]
    for name in names:
        if hasattr(model, name):
            return name
    raise ValueError(
        f"{type(model).__name__} has no {' or '.join(names)}, so it gives no scores "
        f"for response_method={response_method!r}. Use a classifier that has."
    )


def model_classes(model: Any) -> list[Any]:
    """Return the classes that a fitted model knows."""
    return np.asarray(model.classes_).tolist()


def read_scores(
    model: Any, X: Any, method: str, classes: Sequence[Any], positive: int | None
) -> Array:
    """Return the scores of `classes[positive]`, or without it a column per class."""
    name = f"The output of {type(model).__name__}.{method}"
    output = as_array(getattr(model, method)(X), name)
    known, classes = model_classes(model), list(classes)
    is_subset = set(known) <= set(classes) and method == "predict_proba"
    if not (set(known) == set(classes) or is_subset):
        raise ValueError(
            f"The model knows the classes {listed(known)}, but y has "
            f"{listed(classes)}. In cross-validation, use stratified folds."
        )
    if positive is not None and (output.ndim == 1 or method == "decision_function"):
        if output.ndim == 2 and output.shape[1] == 2:
            output = output[:, 1] - output[:, 0]
        scores = check_scores(output, len(output), name)
        if classes[positive] == known[-1]:
            return scores
        return 1 - scores if method == "predict_proba" else -scores
    is_pairwise = getattr(last_step(model), "decision_function_shape", None) == "ovo"
    if output.shape[1:] != (len(known),) or (is_pairwise and method != "predict_proba"):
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
