"""The one fold loop: fit on each split's training rows, and score its test rows."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._inputs._arrays import Array, count_rows
from ._splits import Splits

_MOST_ATTEMPTS = 4


class Fold(NamedTuple):
    """The scores of one split's test rows."""

    rows: Array
    scores: Array
    features: dict[str, Any]  # see `feature_attributes`
    model: Any = None


def score_folds(
    estimator: Any,
    X: Any,
    y: Array,
    splits: Splits,
    fit_params: Mapping[str, Any],
    read: Callable[[Any, Any], Array],
    *,
    n_jobs: int | None,
    verbose: int,
    keep_models: bool = False,
) -> list[Fold]:
    """Return each split's scores, which `read(model, X)` takes off the fitted model."""
    (X,) = indexable(X)
    tasks = (
        delayed(_fit_and_score)(
            clone(estimator), X, y, train, test, fit_params, read, keep_models
        )
        for train, test in splits.pairs
    )
    folds = _run_in_order(tasks, n_jobs)
    return list(
        tqdm(folds, "Folds", splits.n_splits, unit="fold") if verbose else folds
    )


def _run_in_order(tasks: Iterator[Any], n_jobs: int | None) -> Iterator[Fold]:
    """Yield the tasks' results, sending unfinished ones again if a worker is lost.

    joblib hands the data to Dask's workers directly. Dask cannot restore what a lost
    worker held, and cancels the tasks that needed it.
    """
    unfinished: deque[Any] = deque()

    def remaining() -> Iterator[Any]:
        yield from list(unfinished)
        for task in tasks:
            unfinished.append(task)
            yield task

    can_stream = get_active_backend()[0].supports_return_generator
    for attempts_left in reversed(range(_MOST_ATTEMPTS)):
        parallel = Parallel(n_jobs, return_as="generator" if can_stream else "list")
        try:
            for fold in parallel(remaining()):
                unfinished.popleft()
                yield fold
            return
        except CancelledError:
            if not attempts_left:
                raise


def _fit_and_score(
    model: Any,
    X: Any,
    y: Array,
    train: Array,
    test: Array,
    fit_params: Mapping[str, Any],
    read: Callable[[Any, Any], Array],
    keep_model: bool,
) -> Fold:
    params = {
        name: _safe_indexing(value, train) if _is_per_row(value, len(y)) else value
        for name, value in fit_params.items()
    }
    try:
        model.fit(_take_rows(model, X, train, train), y[train], **params)
    except Exception as error:
        labels, counts = np.unique(y[train], return_counts=True)
        sizes = dict(zip(labels.tolist(), counts.tolist(), strict=True))
        error.add_note(f"Raised while fitting a fold with the class counts {sizes}.")
        raise
    fold = score_fitted(model, X, train, test, read)
    return fold._replace(model=model) if keep_model else fold


def score_fitted(
    model: Any, X: Any, train: Array, test: Array, read: Callable[[Any, Any], Array]
) -> Fold:
    """Score the test rows with a model that was fitted on the training rows."""
    scores = read(model, _take_rows(model, X, test, train))
    return Fold(test, scores, feature_attributes(model))


def _take_rows(model: Any, X: Any, rows: Array, train: Array) -> Any:
    subset = _safe_indexing(X, rows)
    if hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise:
        # A precomputed kernel has a column for each training row.
        return _safe_indexing(subset, train, axis=1)
    return subset


def _is_per_row(value: Any, n_rows: int) -> bool:
    is_column = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return is_column and count_rows(value) == n_rows


def feature_attributes(model: Any) -> dict[str, Any]:
    """Return what a fitted model has noted about the columns of X."""
    names = ("n_features_in_", "feature_names_in_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}
