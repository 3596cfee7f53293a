"""Keeping a wrapped model, its columns and its searches to one positive class."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import BaseEnsemble
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from skroc._cv.ensemble import FoldEnsemble
from skroc._cv.response import (
    ScoreReader,
    follows_positive,
    is_column,
    is_search,
    last_step,
)
from skroc._cv.routing import INNER_GROUPS, folds_by_group, nested_params
from skroc._cv.score_column import ScoreColumn, towards_positive
from skroc._validation.arrays import Array
from skroc._validation.labels import has_implied_positive, missing_pos_label_message
from skroc._validation.types import Features, Label

_FITTED_PARTS = ("estimator_", "best_estimator_", "final_estimator_")


def _wrapped(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield a model, and each one inside it that gets y as it is."""
    yield model
    if isinstance(model, Pipeline):
        yield from _wrapped(model.steps[-1][1])
    elif isinstance(model, FoldEnsemble):
        yield from _wrapped(model.estimators_[0])
    elif isinstance(model, FrozenEstimator):
        yield from _wrapped(model.estimator)
    elif not isinstance(model, BaseEnsemble | OneVsOneClassifier | OneVsRestClassifier):
        inner = getattr(model, "best_estimator_", getattr(model, "estimator", None))
        if inner is not None:
            yield from _wrapped(inner)


def pos_label_of(model: BaseEstimator, classes: Sequence[Any]) -> Label:
    """Return the `pos_label` that a model has, inside any wrappers."""
    layers = list(_wrapped(model))
    for layer in layers:
        if getattr(layer, "pos_label", None) is not None:
            return layer.pos_label
    if len(classes) != 2:
        return None

    # An ensemble hands its members 0 and 1, for the classes in sorted order.
    innermost = layers[-1]
    members = [member for _, member in getattr(innermost, "estimators", ())]
    if getattr(innermost, "estimator", None) is not None:
        members.append(innermost.estimator)
    member_labels = {pos_label_of(member, [0, 1]) for member in members} - {None}
    for position, label in enumerate(sorted(classes)):
        if member_labels == {position}:
            return label
    return None


def _holds_column(model: BaseEstimator) -> bool:
    parts = [*_wrapped(model), *nested_params(model).values()]
    return any(isinstance(part, ScoreColumn) for part in parts)


def points_at_positive(model: BaseEstimator, classes: Sequence[Label]) -> bool:
    """Tell whether a fitted model's scores are for whichever class is positive.

    Any other model has learnt its direction from y, and so serves either class.
    """
    return _holds_column(model) or follows_positive(model, classes)


def check_direction(model: BaseEstimator, read: ScoreReader) -> None:
    """Refuse, before a fit, scores that could be read the wrong way round."""
    if read.positive is None:
        return
    is_frozen = isinstance(model, FrozenEstimator)
    is_fixed = is_frozen and follows_positive(model, read.classes)
    if read.pos_label is None and (is_fixed or _holds_column(model)):
        subject = "The direction of a score that is not learnt from y"
        raise ValueError(missing_pos_label_message(subject, read.classes))
    layers = list(_wrapped(model))
    searches = filter(is_search, layers)
    if any(is_column(search) and search.scoring is None for search in searches):
        raise ValueError(
            "A search over ScoreColumn needs a scoring, such as make_auc_scorer(), "
            "since a column has no threshold to predict with."
        )
    is_ours = is_column(model) or any(hasattr(layer, "retune") for layer in layers)
    if read.positive == 0 and not is_ours and _holds_column(model):
        lesser, greater = read.classes
        raise ValueError(
            f"{type(last_step(model)).__name__} reads a ScoreColumn as pointing at "
            f"{greater!r}, the greater label, and knows nothing of pos_label="
            f"{lesser!r}. Fit on y == {lesser!r} instead."
        )


def fit_model(
    model: BaseEstimator,
    X: Features,
    y: Array,
    params: Mapping[str, Any],
    read: ScoreReader,
) -> BaseEstimator:
    """Fit a clone, whose inner folds keep groups whole and score our positive class."""
    params = dict(params)
    groups = params.pop(INNER_GROUPS, None)
    with ExitStack() as stack:
        if groups is not None:
            stack.enter_context(folds_by_group(model, X, y, groups))
        stack.enter_context(towards_positive(is_column(model)))
        if read.pos_label is not None and not _is_one_positive(model, read):
            for scorer in _our_scorers(model):
                stack.enter_context(
                    scorer._using_positive_class(read.positive, read.pos_label)
                )
        model.fit(X, y, **params)
    check_searches(model, read)
    return model


def _is_one_positive(model: BaseEstimator, read: ScoreReader) -> bool:
    """Tell whether the model is fitted on labels that imply our positive class."""
    # A regressor cannot learn from text, and so gets 1 for the positive class.
    is_recoded = follows_positive(model, read.classes) and not is_column(model)
    return is_recoded or (has_implied_positive(read.classes) and read.positive == 1)


def _our_scorers(model: BaseEstimator) -> list[Any]:
    """Return each of skroc's scorers among the parameters, once."""
    scorers = {}
    for value in nested_params(model).values():
        candidates = value.values() if isinstance(value, dict) else [value]
        for scorer in candidates:
            if hasattr(scorer, "_using_positive_class"):
                scorers[id(scorer)] = scorer
    return list(scorers.values())


def _fitted_parts(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield a fitted model and all that it holds, but for what ours have checked."""
    if hasattr(model, "retune"):
        return
    yield model
    attributes = vars(model) if hasattr(model, "__dict__") else {}
    inner = [attributes[name] for name in _FITTED_PARTS if name in attributes]
    inner += [step for _, step in attributes.get("steps", ())]
    calibrated_models = attributes.get("calibrated_classifiers_", ())
    inner += [calibrated.estimator for calibrated in calibrated_models]
    if isinstance(model, FrozenEstimator):
        inner.append(model.estimator)
    # A forest's many trees hold no search.
    members = attributes.get("estimators_", [])
    if len(members) and (isinstance(model, FoldEnsemble) or _holds_search(model)):
        inner += list(members)
    for part in inner:
        yield from _fitted_parts(part)


def _holds_search(model: BaseEstimator) -> bool:
    return any(map(_has_scoring, nested_params(model).values()))


def _has_scoring(part: object) -> bool:
    return hasattr(part, "scoring") and hasattr(part, "cv")


def check_searches(model: BaseEstimator, read: ScoreReader) -> None:
    """Refuse a fitted search that has chosen nothing, or chosen for the other class."""
    for search in filter(_has_scoring, _fitted_parts(model)):
        if isinstance(search, FrozenEstimator):
            continue
        if math.isnan(getattr(search, "best_score_", 0)):
            raise ValueError(
                f"The best score of {type(search).__name__} is NaN, so it has chosen "
                "nothing, and kept its first candidate. To see why its scorer failed, "
                "give it error_score='raise'. If a fold lacks a class, use fewer folds."
            )
        if _scores_other_class(search, read):
            raise ValueError(
                f"{type(search).__name__} was scored by {scoring_of(search)!r}, for "
                f"another positive class than {read.pos_label!r}. Give it a scorer "
                f"such as make_auc_scorer(pos_label={read.pos_label!r})."
            )


def scoring_of(search: BaseEstimator) -> object:
    """Return the scorer, or its name, by which a search chooses."""
    scoring = getattr(search, "scoring", None)
    refit = getattr(search, "refit", None)
    if isinstance(scoring, dict):
        return scoring.get(refit)
    return refit if isinstance(scoring, list | tuple | set) else scoring


def _scores_other_class(search: BaseEstimator, read: ScoreReader) -> bool:
    scoring = scoring_of(search)
    if read.pos_label is None:
        return False
    if is_column(search):  # which points at whichever class its scorer takes
        if hasattr(scoring, "_using_positive_class") and hasattr(scoring, "_kwargs"):
            return bool(scoring._kwargs.get("pos_label", 1) != read.pos_label)
        if read.positive == 0:
            return True
    if not _takes_one_by_default(scoring) or not hasattr(search, "classes_"):
        return False
    return bool(search.classes_[read.positive] != 1)


def _takes_one_by_default(scoring: object) -> bool:
    """Recognise scikit-learn's F1, recall and the like, when no class is named."""
    scorer: Any = get_scorer(scoring) if isinstance(scoring, str) else scoring
    is_of_sklearn = type(scorer).__module__.startswith("sklearn.")
    if not (is_of_sklearn and hasattr(scorer, "_kwargs")):
        return False
    options = scorer._kwargs
    if "pos_label" in options or options.get("average", "binary") != "binary":
        return False
    parameter = signature(scorer._score_func).parameters.get("pos_label")
    return parameter is not None and parameter.default == 1
