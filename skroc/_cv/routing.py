"""Sending weights, groups and `fit`'s other keywords to the model and its splitters."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from skroc._cv.out_of_bag import is_out_of_bag
from skroc._cv.response import is_column, is_sampler, is_search, last_step
from skroc._cv.splits import (
    keeping_groups_whole,
    make_splits,
    make_splitter,
    wants_groups,
)
from skroc._validation.arrays import Array, as_column, count_rows
from skroc._validation.frames import read_source
from skroc._validation.labels import check_target, encode_groups
from skroc._validation.messages import warn
from skroc._validation.options import conflict_error
from skroc._validation.types import Features

# The key under which groups travel with a fit's other keywords, to `folds_by_group`.
INNER_GROUPS = "groups for inner folds"

# Above that of sample_weight to real keywords, such as eval_sample_weight.
_TYPO_SIMILARITY = 0.85


def nested_params(model: BaseEstimator) -> dict[str, Any]:
    """Return the parameters of a model and of all that it holds."""
    return model.get_params() if hasattr(model, "get_params") else {}


def _parts_with_folds(model: BaseEstimator) -> dict[str, BaseEstimator]:
    """Return the parts that fit models on folds, by the prefix of their parameters."""
    parts = {f"{name}__": part for name, part in nested_params(model).items()}
    return {
        prefix: part
        for prefix, part in ({"": model} | parts).items()
        if _makes_folds(part)
    }


def _makes_folds(part: BaseEstimator) -> bool:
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
    """Recognise our estimators, which this package cannot import."""
    return hasattr(part, "groups")


def _prefixes_in_reach(model: BaseEstimator, prefix: str = "") -> Iterator[str]:
    """Yield the prefix of each part that is fitted on the same rows as the model."""
    yield prefix
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            if is_sampler(step):
                return
            yield from _prefixes_in_reach(step, f"{prefix}{name}__")


def routing_is_on() -> bool:
    """Return scikit-learn's setting."""
    return bool(get_config()["enable_metadata_routing"])


def _unrouted_parts(model: BaseEstimator) -> dict[str, BaseEstimator]:
    """Return the parts whose folds need the groups, and would not get them."""

    def is_served(part: BaseEstimator) -> bool:
        is_number = _is_ours(part) and isinstance(part.cv, Real | None)
        is_routed = routing_is_on() and (is_number or wants_groups(part.cv))
        return is_routed or isinstance(part.cv, TimeSeriesSplit)

    parts = _parts_with_folds(model).items()
    return {prefix: part for prefix, part in parts if not is_served(part)}


def _takes_keyword(part: BaseEstimator) -> bool:
    return _is_ours(part) and not routing_is_on()


def groups_keywords(model: BaseEstimator) -> list[str]:
    """Return the keywords by which groups reach the inner folds that routing misses."""
    in_reach = set(_prefixes_in_reach(model))
    keywords = []
    for prefix, part in _unrouted_parts(model).items():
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
    model: BaseEstimator, X: Features, y: Array, groups: ArrayLike | None
) -> Iterator[None]:
    """Hand each part its splits, made with the groups, for the length of one fit."""
    parts = [
        part for part in _unrouted_parts(model).values() if not _takes_keyword(part)
    ]
    labels = check_target(X, y, None, groups)
    original_cvs = [part.cv for part in parts]
    for part in parts:
        splitter = make_splitter(part.cv, grouped=True, seed=0)
        splits = make_splits(splitter, X, y, {"groups": groups})
        name = f"The cv of {type(part).__name__}"
        part.cv = list(keeping_groups_whole(splits, labels, groups, name).pairs)
    yield
    for part, cv in zip(parts, original_cvs, strict=True):
        part.cv = cv


class RoutedParams(NamedTuple):
    """Keywords for the model's `fit` and the splitter's `split`."""

    fit: dict[str, object]
    split: dict[str, Any]
    model_weights: Array | None = None  # those that its last step is trained with


def make_router(owner: BaseEstimator) -> MetadataRouter:
    """Describe an estimator that has `estimator` and `cv`, for metadata routing."""
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    # A number of folds is grouped whenever groups arrive, so it asks for them.
    # So does "oob", which must see them to refuse them.
    cv = None if is_out_of_bag(owner.cv) else owner.cv
    splitter = make_splitter(cv, grouped=True, seed=0)
    router.add(
        splitter=splitter,
        method_mapping=MethodMapping().add(caller="fit", callee="split"),
    )
    model = None if isinstance(owner.estimator, FrozenEstimator) else owner.estimator
    return router.add(
        estimator=model, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )


def find_groups(
    source: object, X: Features, groups: ArrayLike | None
) -> ArrayLike | None:
    """Return the groups that were passed to `fit`, or those of the parameter."""
    if source is not None:
        if not (isinstance(source, str) or callable(source)):
            raise ValueError(
                "groups must be the name of a column of X, or a function of X, which "
                f"can follow its rows into folds; got {type(source).__name__}. Pass an "
                "array to fit instead."
            )
        from_X = read_source(source, X, "groups")
        n_rows = count_rows(X)
        if groups is not None and not _is_same_partition(from_X, groups, n_rows):
            raise conflict_error(
                "The parameter groups", "other groups passed to fit", "they disagree"
            )
        groups = from_X
    if groups is None or len(getattr(groups, "shape", ())) == 1:
        return groups
    return as_column(groups, "groups")


def _is_same_partition(first: ArrayLike, second: ArrayLike, n_rows: int) -> bool:
    """Tell whether two columns group the rows alike, under whatever names."""
    codes = [encode_groups(groups, "groups", n_rows, "X") for groups in (first, second)]
    n_pairs = np.unique(codes, axis=1).shape[1]
    fewest_groups = np.max(codes, axis=1).min() + 1
    return bool(n_pairs <= fewest_groups)


def route(
    owner: BaseEstimator,
    weights: Array | None,
    groups: ArrayLike | None,
    params: dict[str, object],
    **owner_params: object,
) -> RoutedParams:
    """Share out the keywords of `owner.fit`, leaving none unused without a word.

    The owner uses `owner_params` itself, and the model gets them only if it asks.
    """
    model = owner.estimator
    is_trained = not isinstance(model, FrozenEstimator)
    trains_on_weights = weights is not None and is_trained
    weight_keyword = _weight_keyword(model) if trains_on_weights else None
    split: dict[str, object] = {} if groups is None else {"groups": groups}

    if routing_is_on():
        consumed = owner.get_metadata_routing().consumes("fit", [*params, *split])
        _refuse_misspelt(set(params) - consumed, _keywords(owner.fit))
        offered: dict[str, object] = {}
        if weights is not None:
            offered["sample_weight"] = weights
        if "groups" in consumed:
            offered |= split
        routed = process_routing(owner, "fit", **offered, **params, **owner_params)
        fit = dict(routed.estimator.fit)
        split |= routed.splitter.split
    else:
        _check_fit_keywords(model, params, _keywords(owner.fit))
        fit = params if weight_keyword is None else {weight_keyword: weights, **params}
        if trains_on_weights:
            _refuse_unweighted_search(model)

    if split and is_trained:
        fit = dict.fromkeys(groups_keywords(model), groups) | fit
    model_weights = _model_weights(model, fit) if is_trained else weights

    # No warning where a model could take them, and the user has turned them down.
    is_unweighted = not any(name.endswith("sample_weight") for name in fit)
    if trains_on_weights and is_unweighted and weight_keyword is None:
        warn(
            f"{type(model).__name__}.fit does not take sample_weight, or "
            "resamples the rows, so the model is trained without weights. They still "
            "weigh the held-out rows, and a threshold that is chosen on those."
        )
    return RoutedParams(fit, split, model_weights)


def _model_weights(model: BaseEstimator, params: dict[str, Any]) -> Array | None:
    """Return the weights that reach the step which learns the classes' balance.

    Those that go only to a scaler, or to a search's scorer, do not.
    """
    if isinstance(model, Pipeline):
        step_name, step = model.steps[-1]
        if not routing_is_on():
            prefix = f"{step_name}__"
            params = {
                name.removeprefix(prefix): value
                for name, value in params.items()
                if name.startswith(prefix)
            }
        return _model_weights(step, params)

    key = "sample_weight"
    inner = getattr(model, "estimator", None)
    if inner is not None and key not in _keywords(model.fit):
        return _model_weights(inner, params)
    if routing_is_on():
        routing = get_routing_for_object(model)
        if isinstance(routing, MetadataRequest):
            request = routing.fit.requests.get(key)
            key = request if isinstance(request, str) else key  # its alias
        if not routing.consumes("fit", [key]):
            return None
    if np.ndim(params.get(key, 1)) == 0:
        return None  # no weights, or one for all rows
    return np.ravel(params[key]).astype(float)


def _keywords(method: Callable[..., object]) -> list[str]:
    """Return the named parameters after X and y."""
    parameters = list(inspect.signature(method).parameters.values())[2:]
    return [
        p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def _refuse_unweighted_search(model: BaseEstimator) -> None:
    """With routing off, a search's scorer gets weights only under their plain name."""
    step = last_step(model)
    if is_search(step) and _weight_keyword(step) != "sample_weight":
        raise ValueError(
            f"sample_weight cannot reach the scorer of {type(step).__name__}, which "
            "would choose on unweighted rows. Turn on metadata routing with "
            "sklearn.set_config(enable_metadata_routing=True), and ask for the weights "
            "with the scorer's set_score_request and the steps' set_fit_request."
        )


def _weight_keyword(model: BaseEstimator) -> str | None:
    """Return the keyword by which weights reach the model's last step, if they can."""
    if isinstance(model, Pipeline):
        if any(is_sampler(step) for _, step in model.steps):
            return None  # the last step gets other rows than those that were weighted
        name, final_step = model.steps[-1]
        keyword = _weight_keyword(final_step)
        return keyword and f"{name}__{keyword}"
    if is_search(model):
        return _weight_keyword(model.estimator)
    takes_weights = "sample_weight" in _keywords(model.fit)
    if isinstance(model, VotingClassifier | StackingClassifier):
        members = [member for _, member in model.estimators if member != "drop"]
        takes_weights = all(_weight_keyword(m) == "sample_weight" for m in members)
    return "sample_weight" if takes_weights else None


def _check_fit_keywords(
    model: BaseEstimator, params: dict[str, object], owner_keywords: list[str]
) -> None:
    is_frozen = isinstance(model, FrozenEstimator)
    accepted = [] if is_frozen else _keywords(model.fit)
    inner = model
    while not is_frozen and hasattr(getattr(inner, "estimator", None), "fit"):
        inner = inner.estimator
        accepted += _keywords(inner.fit)  # a wrapper may pass them on
    unknown = [name for name in params if name not in accepted]
    _refuse_misspelt(
        [name for name in unknown if "__" not in name], owner_keywords + accepted
    )

    parameters = inspect.signature(model.fit).parameters.values()
    takes_any_keyword = any(p.kind == p.VAR_KEYWORD for p in parameters)
    if unknown and (is_frozen or not takes_any_keyword):
        raise ValueError(
            f"fit got the keyword {unknown[0]!r}, which {type(model).__name__} does "
            f"not use. It takes {', '.join(dict.fromkeys(owner_keywords + accepted))}."
        )


def _refuse_misspelt(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        close = get_close_matches(name, known, n=1, cutoff=_TYPO_SIMILARITY)
        if close:
            raise ValueError(
                f"fit got the keyword {name!r}. Did you mean {close[0]!r}?"
            )
