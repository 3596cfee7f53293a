"""Keeping groups whole in the folds that a wrapped model makes for itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline

from .._inputs._arrays import Array
from .._inputs._labels import check_target
from ._response import is_column, is_sampler, is_search
from ._splits import keeping_groups_whole, make_splits, make_splitter, wants_groups

# The key under which groups travel with a fit's other keywords, to `folds_by_group`.
INNER_GROUPS = "groups for inner folds"


def nested_params(model: BaseEstimator) -> dict[str, Any]:
    """Return the parameters of a model and of all that it holds."""
    return model.get_params() if hasattr(model, "get_params") else {}


def _with_folds(model: BaseEstimator) -> dict[str, Any]:
    """Return the parts that fit models on folds, by the prefix of their parameters."""
    parts = {f"{name}__": part for name, part in nested_params(model).items()}
    return {
        prefix: part
        for prefix, part in ({"": model} | parts).items()
        if _makes_folds(part)
    }


def _makes_folds(part: Any) -> bool:
    if isinstance(part, FrozenEstimator) or isinstance(getattr(part, "cv", ""), str):
        return False
    inner = getattr(part, "estimator", None)
    if isinstance(inner, FrozenEstimator) and not is_search(part):
        return False
    if _is_ours(part):
        return part.groups is None and not is_column(inner)
    is_model = isinstance(part, ClassifierMixin | RegressorMixin | SelectorMixin)
    # Another library's `cv` may take only a number.
    is_of_sklearn = type(part).__module__.startswith("sklearn.")
    return is_search(part) or (is_model and is_of_sklearn)


def _is_ours(part: BaseEstimator) -> bool:
    return hasattr(part, "groups")


def _prefixes_in_reach(model: BaseEstimator, prefix: str = "") -> Iterator[str]:
    """Yield those of the parts that are fitted on the very rows that the model is."""
    yield prefix
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            if is_sampler(step):
                return
            yield from _prefixes_in_reach(step, f"{prefix}{name}__")


def routing_is_on() -> bool:
    """Return scikit-learn's setting."""
    return bool(get_config()["enable_metadata_routing"])


def _unrouted(model: BaseEstimator) -> dict[str, Any]:
    """Return the parts whose folds need the groups, and would not get them."""

    def is_served(part: BaseEstimator) -> bool:
        is_number = _is_ours(part) and isinstance(part.cv, Real | None)
        is_routed = routing_is_on() and (is_number or wants_groups(part.cv))
        return is_routed or isinstance(part.cv, TimeSeriesSplit)

    parts = _with_folds(model).items()
    return {prefix: part for prefix, part in parts if not is_served(part)}


def _takes_keyword(part: BaseEstimator) -> bool:
    return _is_ours(part) and not routing_is_on()


def groups_keywords(model: BaseEstimator) -> list[str]:
    """Return the keywords by which groups reach the inner folds that routing misses."""
    in_reach, keywords = set(_prefixes_in_reach(model)), []
    for prefix, part in _unrouted(model).items():
        if prefix not in in_reach:
            raise ValueError(
                f"The groups cannot reach the folds of {type(part).__name__}, inside "
                "the model. Give it a cv such as StratifiedGroupKFold(), and turn on "
                "metadata routing: sklearn.set_config(enable_metadata_routing=True)."
            )
        keywords.append(f"{prefix}groups" if _takes_keyword(part) else INNER_GROUPS)
    return keywords


@contextmanager
def folds_by_group(
    model: BaseEstimator, X: Any, y: Array, groups: Any
) -> Iterator[None]:
    """Hand each part its splits, made with the groups, for the length of one fit."""
    parts = [part for part in _unrouted(model).values() if not _takes_keyword(part)]
    target, own = check_target(X, y, None, groups), [part.cv for part in parts]
    for part in parts:
        splitter = make_splitter(part.cv, grouped=True, seed=0)
        splits = make_splits(splitter, X, y, {"groups": groups})
        name = f"The cv of {type(part).__name__}"
        part.cv = list(keeping_groups_whole(splits, target, groups, name).pairs)
    yield
    for part, cv in zip(parts, own, strict=True):
        part.cv = cv
