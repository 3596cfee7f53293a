"""Keeping groups whole in the folds that a wrapped model makes for itself."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    PredefinedSplit,
    StratifiedGroupKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import Pipeline

from ._nested import nested_params
from ._response import is_column, is_search
from ._splits import ignores_groups, wants_groups


def _with_folds(model: BaseEstimator) -> dict[str, Any]:
    """Return the parts that have a `cv`, by the prefix of their parameters."""
    parts = {f"{name}__": part for name, part in nested_params(model).items()}
    return {
        prefix: part
        for prefix, part in ({"": model} | parts).items()
        if hasattr(part, "cv") and not isinstance(part, FrozenEstimator)
    }


def _chooses_by_folds(part: BaseEstimator) -> bool:
    return is_search(part) or isinstance(part, RFECV)


def with_grouped_searches(model: BaseEstimator) -> BaseEstimator:
    """Return a model in whose searches a number of folds keeps groups whole."""
    grouped = {
        f"{prefix}cv": StratifiedGroupKFold(part.cv or 5)
        for prefix, part in _with_folds(model).items()
        if _chooses_by_folds(part) and isinstance(part.cv, Integral | None)
    }
    return clone(model).set_params(**grouped) if grouped else model


def refuse_searches_across_groups(model: BaseEstimator) -> None:
    """Refuse a search that would prefer a model which memorises the groups."""
    for part in filter(_chooses_by_folds, _with_folds(model).values()):
        is_by_design = isinstance(part.cv, TimeSeriesSplit | PredefinedSplit)
        if ignores_groups(part.cv) and not is_by_design:
            raise ValueError(
                f"{type(part).__name__} splits by {type(part.cv).__name__}, which "
                "ignores the groups, so it would test on groups that it has trained "
                "on. Give it a number of folds, or StratifiedGroupKFold."
            )


def groups_keywords(model: BaseEstimator) -> list[str]:
    """Return the keywords by which groups reach inner folds, with routing off."""
    in_reach, keywords = set(_prefixes_of_steps(model)), []
    for prefix, part in _with_folds(model).items():
        if not _needs_groups(part):
            continue
        takes_groups = _chooses_by_folds(part) or hasattr(part, "groups")
        if not (takes_groups and prefix in in_reach):
            raise ValueError(
                f"The groups cannot reach the folds of {type(part).__name__}, inside "
                "the model. Turn on metadata routing with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        keywords.append(f"{prefix}groups")
    return keywords


def _prefixes_of_steps(model: BaseEstimator, prefix: str = "") -> Iterator[str]:
    yield prefix
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            yield from _prefixes_of_steps(step, f"{prefix}{name}__")


def _needs_groups(part: BaseEstimator) -> bool:
    if not hasattr(part, "groups"):
        return wants_groups(part.cv)
    # One of ours, whose number of folds is grouped, unless it reads its own groups.
    learns = not (
        isinstance(part.estimator, FrozenEstimator) or is_column(part.estimator)
    )
    is_split = isinstance(part.cv, Real | None) or wants_groups(part.cv)
    return learns and is_split and part.groups is None
