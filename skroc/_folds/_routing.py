"""Sending `fit`'s keywords to the model and the splitter, with routing on or off."""

import inspect
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from .._inputs._arrays import Array
from .._inputs._messages import warn
from ._splits import make_splitter


class Routed(NamedTuple):
    """Keywords for the model's `fit` and the splitter's `split`."""

    fit: dict[str, Any]
    split: dict[str, Any]
    drops_weights: bool = False  # whether the model is trained without them


def routing_is_on() -> bool:
    """Return scikit-learn's setting."""
    return bool(get_config()["enable_metadata_routing"])


def make_router(owner: Any) -> MetadataRouter:
    """Describe an estimator that has `estimator` and `cv`, for metadata routing."""
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    # A number of folds is grouped whenever groups arrive, so it asks for them.
    splitter = make_splitter(owner.cv, grouped=True, seed=0)
    router.add(
        splitter=splitter,
        method_mapping=MethodMapping().add(caller="fit", callee="split"),
    )
    model = None if isinstance(owner.estimator, FrozenEstimator) else owner.estimator
    return router.add(
        estimator=model, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )


def route(
    owner: Any, weights: Array | None, groups: Any, params: dict[str, Any], **own: Any
) -> Routed:
    """Share out the keywords of `owner.fit`, leaving none unused without a word.

    The owner uses `own` itself, and the model gets them only if it asks.
    """
    split = {} if groups is None else {"groups": groups}
    own_names = _keywords(owner.fit)
    trains_on_weights = weights is not None and not isinstance(
        owner.estimator, FrozenEstimator
    )
    keyword = _weight_keyword(owner.estimator) if trains_on_weights else None
    if routing_is_on():
        unused = set(params) - owner.get_metadata_routing().consumes("fit", params)
        _refuse_misspelt(unused, own_names)
        weighted = {} if weights is None else {"sample_weight": weights}
        routed = process_routing(owner, "fit", **weighted, **split, **params, **own)
        fit, split = dict(routed.estimator.fit), {**split, **routed.splitter.split}
    else:
        _check_fit_keywords(owner.estimator, params, own_names)
        fit = params if keyword is None else {keyword: weights, **params}
    drops_weights = trains_on_weights and not any(
        n.endswith("sample_weight") for n in fit
    )
    # A model that could take them has turned them down, at the user's request.
    if drops_weights and keyword is None:
        warn(
            f"{type(owner.estimator).__name__}.fit does not take sample_weight, so the "
            "model is trained without weights. They still weigh the held-out rows, "
            "and a threshold that is chosen on those."
        )
    return Routed(fit, split, drops_weights)


def _keywords(method: Any) -> list[str]:
    """Return the named parameters after X and y."""
    parameters = list(inspect.signature(method).parameters.values())[2:]
    return [
        p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def _weight_keyword(model: Any) -> str | None:
    """Return the keyword by which weights reach the model's last step, if they can."""
    if isinstance(model, Pipeline):
        name, last_step = model.steps[-1]
        keyword = _weight_keyword(last_step)
        return keyword and f"{name}__{keyword}"
    if isinstance(model, GridSearchCV | RandomizedSearchCV):
        return _weight_keyword(model.estimator)
    takes_weights = "sample_weight" in _keywords(model.fit)
    if isinstance(model, VotingClassifier | StackingClassifier):
        members = [member for _, member in model.estimators if member != "drop"]
        takes_weights = all(_weight_keyword(m) == "sample_weight" for m in members)
    return "sample_weight" if takes_weights else None


def _check_fit_keywords(
    model: Any, params: dict[str, Any], own_names: list[str]
) -> None:
    is_frozen = isinstance(model, FrozenEstimator)
    accepted = [] if is_frozen else _keywords(model.fit)
    unknown = [name for name in params if name not in accepted]
    _refuse_misspelt(
        [name for name in unknown if "__" not in name], own_names + accepted
    )
    kinds = [p.kind for p in inspect.signature(model.fit).parameters.values()]
    if unknown and (is_frozen or inspect.Parameter.VAR_KEYWORD not in kinds):
        raise ValueError(
            f"fit got the keyword {unknown[0]!r}, which {type(model).__name__} does "
            f"not use. It takes {', '.join(dict.fromkeys(own_names + accepted))}."
        )


def _refuse_misspelt(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if close := get_close_matches(name, known, n=1, cutoff=0.7):
            raise ValueError(
                f"fit got the keyword {name!r}. Did you mean {close[0]!r}?"
            )
