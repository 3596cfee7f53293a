"""The one fold loop: fit on each split's training rows, and score its test rows."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skroc._cv.positive_class import fit_model
from skroc._cv.response import ScoreReader, score_units, searches_in
from skroc._cv.splits import Splits
from skroc._validation.arrays import Array, count_rows
from skroc._validation.messages import listed
from skroc._validation.types import Features

_MAX_ATTEMPTS = 4
_ROWS_PER_VOTE = 100
_ROWS_SEEN_FOR_VOTES = 1000

# What `delayed` returns: a function, its arguments and its keywords.
_Job: TypeAlias = tuple[Callable[..., object], tuple[object, ...], dict[str, object]]


class Fold(NamedTuple):
    """The scores of one split's test rows."""

    rows: Array
    scores: Array
    features: dict[str, object]  # see `feature_attributes`
    method: str | None = None  # the method of the model that gave the scores
    units: tuple[str | None, int] = (None, 1)  # see `score_units`
    model: BaseEstimator = None
    train: Array | None = None  # kept with the model
    in_sample: tuple[Array, Array] | None = None  # training rows, and their scores
    on_window: Array | None = None  # its scores for rows that no fold was trained on


def score_folds(
    task: Callable[..., Fold],
    estimator: BaseEstimator,
    X: Features,
    y: Array,
    splits: Splits,
    fit_params: Mapping[str, object],
    *,
    n_jobs: int | None,
    verbose: int,
    refit: Callable[[], BaseEstimator] | None = None,
) -> tuple[list[Fold], BaseEstimator]:
    """Run `task`, which is `fit_and_score` with its options, on each split.

    Any `refit` goes into the same queue, so that no worker waits while it runs. Its
    result is returned beside the folds.
    """
    (X,) = indexable(X)

    def jobs() -> Iterator[_Job]:
        for train, test in splits.pairs:
            yield delayed(task)(clone(estimator), X, y, train, test, fit_params)
        if refit is not None:
            yield delayed(refit)()

    results = _run_in_order(jobs(), n_jobs)
    if verbose:
        results = tqdm(
            results, "Fits", splits.n_splits + (refit is not None), unit="fit"
        )
    folds = list(results)
    model = None if refit is None else folds.pop()
    return folds, model


def _run_in_order(tasks: Iterator[_Job], n_jobs: int | None) -> Iterator[Any]:
    """Yield the tasks' results, sending unfinished ones again if a worker is lost.

    joblib hands the data to Dask's workers directly. Dask cannot restore what a lost
    worker held, and cancels the tasks that needed it.
    """
    unfinished: deque[_Job] = deque()

    def remaining() -> Iterator[_Job]:
        yield from list(unfinished)
        for task in tasks:
            unfinished.append(task)
            yield task

    can_stream = get_active_backend()[0].supports_return_generator
    for attempts_left in reversed(range(_MAX_ATTEMPTS)):
        parallel = Parallel(n_jobs, return_as="generator" if can_stream else "list")
        try:
            for fold in parallel(remaining()):
                unfinished.popleft()
                yield fold
            return
        except CancelledError:
            if not attempts_left:
                raise


def fit_and_score(
    model: BaseEstimator,
    X: Features,
    y: Array,
    train: Array,
    test: Array,
    fit_params: Mapping[str, object],
    *,
    read: ScoreReader,
    keep_model: bool = False,
    reference: Array | None = None,
    window: Array | None = None,
) -> Fold:
    """Fit one split, and score its test rows.

    The `window` is scored too, and so are the `reference` rows that it trains on,
    unless its scale cannot differ from the final model's.
    """
    params = {
        name: _safe_indexing(value, train) if _is_per_row(value, len(y)) else value
        for name, value in fit_params.items()
    }
    try:
        fit_model(model, take_rows(model, X, train, train), y[train], params, read)
    except Exception as error:
        labels, counts = np.unique(y[train], return_counts=True)
        sizes = dict(zip(labels.tolist(), counts.tolist(), strict=True))
        error.add_note(f"Raised while fitting a fold with the class counts {sizes}.")
        raise

    def score(rows: Array) -> Array:
        return read(model, take_rows(model, X, rows, train))

    fold = score_fitted(model, X, train, test, read)
    if reference is not None and not _are_votes(fold, model, len(train)):
        trained_on = reference[np.isin(reference, train, kind="table")]
        if len(trained_on):
            fold = fold._replace(in_sample=(trained_on, score(trained_on)))
    if window is not None:
        fold = fold._replace(on_window=score(window))
    if keep_model:
        fold = fold._replace(model=model, train=train)
    return fold


def _are_votes(fold: Fold, model: BaseEstimator, n_trained: int) -> bool:
    """Tell whether the scores are shares of a few votes, as those of neighbours are.

    Three votes of fifteen mean the same whatever the training rows, as long as those
    are many more than the votes. A search may choose another model for the next fold.
    """
    if fold.method != "predict_proba" or searches_in(model):
        return False
    shares = np.unique(fold.scores[:_ROWS_SEEN_FOR_VOTES])
    if len(shares) < 2 or np.diff(shares).min() < _ROWS_PER_VOTE / n_trained:
        return False
    votes = shares * round(1 / np.diff(shares).min())
    return bool(np.allclose(votes, votes.round(), rtol=0, atol=1e-9))


def score_fitted(
    model: BaseEstimator, X: Features, train: Array, test: Array, read: ScoreReader
) -> Fold:
    """Score the test rows with a model that was fitted on the training rows."""
    scores = read(model, take_rows(model, X, test, train))
    features = feature_attributes(model)
    return Fold(test, scores, features, read.method(model), score_units(model))


def take_rows(
    model: BaseEstimator, X: Features, rows: Array, train: Array | None = None
) -> Features:
    """Return some rows of X, as a model that was fitted on `train` takes them."""
    subset = _safe_indexing(X, rows)
    if train is not None and is_pairwise(model):
        return _safe_indexing(subset, train, axis=1)
    return subset


def is_pairwise(model: BaseEstimator) -> bool:
    """Tell whether X is a precomputed kernel, with a column for each training row."""
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


def _is_per_row(value: object, n_rows: int) -> bool:
    is_column = isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
    return is_column and count_rows(value) == n_rows


def feature_attributes(model: BaseEstimator) -> dict[str, object]:
    """Return what a fitted model has noted about the columns of X."""
    names = ("n_features_in_", "feature_names_in_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def require_one_response(folds: Sequence[Fold], purpose: str) -> None:
    """Refuse to mix scales, as a search that swaps models or columns may."""
    methods = sorted({str(fold.method) for fold in folds})
    if len(methods) > 1:
        raise ValueError(
            f"{purpose} needs scores of one kind, but the folds' models give "
            f"{' and '.join(methods)}. Set response_method to one that they all have."
        )

    units = {fold.units for fold in folds}
    if len(units) > 1:
        names = sorted(f"-{name}" if sign < 0 else str(name) for name, sign in units)
        raise ValueError(
            f"{purpose} cannot join scores in different units, but the folds chose "
            f"{listed(names)}."
        )
