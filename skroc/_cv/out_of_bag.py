"""Held-out scores without folds: each row's, from the members that did not draw it.

They are the final model's own (Breiman, 1996), so a rule costs one fit.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skroc._cv.response import ScoreReader, is_sampler, scores_from_output
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels
from skroc._validation.messages import counted
from skroc._validation.options import conflict_error

_OPTION = "cv='oob'"
_USE_FOLDS = "Use a number of folds"


def is_out_of_bag(cv: object) -> bool:
    """Tell whether `cv` asks for out-of-bag scores."""
    return isinstance(cv, str) and cv == "oob"


def _steps(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the steps of a pipeline, and of any within it; or else the model."""
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def check_out_of_bag(model: BaseEstimator, labels: Labels, refit: bool | str) -> None:
    """Refuse, before the fit, all that would leave no score or a flattering one."""
    *earlier_steps, bag = _steps(model)
    name = type(bag).__name__
    if not hasattr(bag, "oob_score"):
        reason = "only a forest or bagging has out-of-bag scores"
        raise conflict_error(_OPTION, name, f"{reason}. {_USE_FOLDS}")
    if not getattr(bag, "bootstrap", True):
        reason = "every member sees every row. Set bootstrap=True"
        raise conflict_error(_OPTION, f"{name}(bootstrap=False)", reason)
    if labels.groups is not None:
        reason = "a row would be scored by members that saw the rest of its group"
        raise conflict_error(_OPTION, "groups", f"{reason}. {_USE_FOLDS}")
    if refit == "ensemble" or not refit:
        raise conflict_error(_OPTION, f"refit={refit!r}", "it makes no split")

    for step in earlier_steps:
        subject = f"the step {type(step).__name__}"
        if is_sampler(step):
            reason = "it resamples the rows, so the scores would be those of other rows"
            raise conflict_error(_OPTION, subject, f"{reason}. {_USE_FOLDS}")
        if _learns_from_y(step):
            reason = "it learns from y, and so has seen the rows that are out of bag"
            raise conflict_error(_OPTION, subject, f"{reason}. {_USE_FOLDS}")


def _learns_from_y(part: object) -> bool:
    """Tell whether a step, or anything within it, says that it needs y."""
    if isinstance(part, list | tuple):
        return any(map(_learns_from_y, part))
    if isinstance(part, FrozenEstimator) or not isinstance(part, BaseEstimator):
        return False
    y = signature(part.fit).parameters.get("y")
    needs_y = get_tags(part).target_tags.required or (y and y.default is y.empty)
    # SelectKBest's tags leave it open, though its scores are as a rule those of y.
    if needs_y or hasattr(part, "score_func") or is_classifier(part):
        return True
    return _learns_from_y(list(part.get_params(deep=False).values()))


@contextmanager
def keeping_out_of_bag_scores(model: BaseEstimator) -> Iterator[None]:
    """Have a clone work out its out-of-bag scores as it is fitted."""
    *_, bag = _steps(model)
    if not bag.oob_score:
        bag.set_params(oob_score=True)
    with warnings.catch_warnings():
        # Rows without such a score are refused afterwards, which says more.
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        warnings.filterwarnings("ignore", "invalid value", module="sklearn.ensemble")
        yield


def out_of_bag_scores(model: BaseEstimator, labels: Labels, read: ScoreReader) -> Array:
    """Return each row's score, as `read` would give it."""
    *_, bag = _steps(model)
    method = read.method(model)
    if method == "decision_function":
        reason = "out-of-bag scores are probabilities"
        raise conflict_error(_OPTION, "response_method='decision_function'", reason)

    if is_regressor(bag):
        output = bag.oob_prediction_
        n_bags = np.zeros(len(output), dtype=np.intp)
        for drawn in bag.estimators_samples_:
            n_bags[drawn] += 1  # once, however often it was drawn
        is_unscored = n_bags == len(bag.estimators_)
    else:
        output = np.nan_to_num(bag.oob_decision_function_)
        is_unscored = ~output.any(axis=1)

    if len(output) != labels.n_rows:
        raise conflict_error(_OPTION, "a step that adds or drops rows", _USE_FOLDS)
    n_unscored = len(labels.rows_with_weight(np.flatnonzero(is_unscored)))
    if n_unscored:
        raise ValueError(
            f"{_OPTION} has no score for {counted(n_unscored)}, which were never out "
            "of bag. Raise n_estimators, or lower max_samples. Where weights make "
            "some rows much more likely to be drawn, use a number of folds."
        )
    return scores_from_output(model, output, method, read.classes, read.positive)
