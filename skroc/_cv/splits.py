"""From `cv` to train and test rows, which keep groups whole and hold the classes."""

from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from skroc._cv.out_of_bag import is_out_of_bag
from skroc._cv.response import estimator_type_of
from skroc._validation.arrays import Array, as_column
from skroc._validation.labels import Labels
from skroc._validation.messages import warn
from skroc._validation.options import (
    MAX_SPLITS,
    MAX_STORED_INDICES,
    check_count,
    check_proportion,
    is_number,
)
from skroc._validation.types import Features, Label


class Splits(NamedTuple):
    """Pairs of train and test rows, made as they are needed."""

    pairs: Iterator[tuple[Array, Array]]
    n_splits: int


def detect_time_order(splits: Splits, n_rows: int) -> tuple[Splits, Array | None]:
    """Return the same splits and, if they are ordered, the rows that none trains on.

    They are ordered if each one's training rows come before its test rows; or, for
    rows that are not sorted, if each of several tests rows that no earlier one used.
    """
    is_used = np.zeros(n_rows, dtype=bool)
    is_trained = np.zeros(n_rows, dtype=bool)
    ordered_by_position = True
    ordered_by_use = splits.n_splits > 1
    consumed = []
    for train, test in splits.pairs:
        consumed.append((train, test))
        ordered_by_position &= bool(train.max() < test.min())
        ordered_by_use &= not is_used[test].any()
        if not (ordered_by_position or ordered_by_use):
            return splits._replace(pairs=chain(consumed, splits.pairs)), None
        is_used[train] = True
        is_used[test] = True
        is_trained[train] = True

    tested = np.unique(np.concatenate([test for _, test in consumed]))
    return splits._replace(pairs=iter(consumed)), tested[~is_trained[tested]]


def make_splitter(cv: object, *, grouped: bool, seed: int) -> object:
    """Turn a number into a stratified splitter that shuffles."""
    if cv is None or isinstance(cv, Integral):
        n_splits = 5 if cv is None else check_count("cv", cv, 2, MAX_SPLITS)
        k_fold = StratifiedGroupKFold if grouped else StratifiedKFold
        return k_fold(n_splits, shuffle=True, random_state=seed)
    if is_number(cv):
        test_size = check_proportion("A fractional cv", cv)
        single_split = GroupShuffleSplit if grouped else StratifiedShuffleSplit
        return single_split(1, test_size=test_size, random_state=seed)
    if is_out_of_bag(cv):
        raise ValueError(
            "cv='oob' gives no folds, so it serves only a classifier, without groups. "
            "Use a number of folds."
        )
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        hint = " For a fitted model, use FrozenEstimator." if cv == "prefit" else ""
        raise ValueError(
            "cv must be a number of folds, a splitter, or a list of (train, test) "
            f"pairs; got {cv!r}.{hint}"
        )
    return cv


def wants_groups(cv: object) -> bool:
    """Tell whether a splitter asks for groups."""
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def ignores_groups(cv: object) -> bool:
    """Recognise those of scikit-learn's splitters that take no notice of groups."""
    return type(cv).__module__.startswith("sklearn.") and not wants_groups(cv)


def make_splits(
    splitter: Any, X: Features, y: Array, params: dict[str, object]
) -> Splits:
    """Count the splits before anything is fitted.

    `splitter` is anything with a `split` method, or the (train, test) pairs themselves.
    """
    if not hasattr(splitter, "split"):
        return _listed_splits(splitter, len(y))
    if ignores_groups(splitter):  # it would warn, even where no group is parted
        params = {name: value for name, value in params.items() if name != "groups"}
    if not hasattr(splitter, "get_n_splits"):
        return _listed_splits(splitter.split(X, y, **params), len(y))
    n_splits = splitter.get_n_splits(X, y, **params)
    _check_size(n_splits, 0)

    def pairs() -> Iterator[tuple[Array, Array]]:
        for train, test in splitter.split(X, y, **params):
            _check_size(n_splits, n_splits * len(test))
            yield _check_rows(train, len(y)), _check_rows(test, len(y))

    return Splits(pairs(), n_splits)


def keeping_groups_whole(
    splits: Splits, labels: Labels, groups: ArrayLike | None, name: str = "cv"
) -> Splits:
    """Return the same splits, but refuse one that tests on a group it trained on.

    Where all training rows come first, the later rows of a known group are what the
    model will meet in use.
    """
    group_codes = labels.groups
    if group_codes is None:
        return splits

    def pairs() -> Iterator[tuple[Array, Array]]:
        for train, test in splits.pairs:
            if train.max() >= test.min():
                is_trained_group = np.zeros(len(group_codes), dtype=bool)
                is_trained_group[group_codes[labels.rows_with_weight(train)]] = True
                tested = labels.rows_with_weight(test)
                leaked = tested[is_trained_group[group_codes[tested]]]
                if len(leaked):
                    (group,) = as_column(groups, "groups")[leaked[:1]].tolist()
                    raise _leak_error(name, group)
            yield train, test

    return splits._replace(pairs=pairs())


def _leak_error(name: str, group: Label) -> ValueError:
    return ValueError(
        f"{name} puts rows of the group {group!r} on both sides of a split, so a model "
        "would be tested on a group that it has seen. Use a number of folds, or a "
        "splitter such as StratifiedGroupKFold. Only splits whose training rows all "
        "come before their test rows, as in TimeSeriesSplit, may part a group."
    )


def _listed_splits(pairs: Iterable[tuple[ArrayLike, ArrayLike]], n_rows: int) -> Splits:
    """Check and count splits that can only be counted by making them all."""
    checked = []
    n_indices = 0
    for train, test in pairs:
        checked.append((_check_rows(train, n_rows), _check_rows(test, n_rows)))
        n_indices += np.size(train) + np.size(test)
        _check_size(len(checked), n_indices)
    _check_size(len(checked), n_indices)
    return Splits(iter(checked), len(checked))


def _check_rows(rows: ArrayLike, n_rows: int) -> Array:
    """Return positions, from positions or a mask."""
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    is_positions = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
    if not (is_positions and rows.min() >= 0 and rows.max() < n_rows):
        raise ValueError(
            "Each part of a split in cv must hold one or more row positions from 0 to "
            f"{n_rows - 1}; got {rows!r:.80}. Index labels are not positions."
        )
    return rows


def _check_size(n_splits: int, n_indices: int) -> None:
    if n_splits < 1:
        raise ValueError("cv gives no splits. A generator can be used only once.")
    if n_splits > MAX_SPLITS:
        raise ValueError(
            f"cv gives more splits than the limit of {MAX_SPLITS:,}. Use k-fold or "
            "repeated k-fold splits."
        )
    if n_indices > MAX_STORED_INDICES:
        raise ValueError(
            f"cv would hold more rows, over all its splits, than the limit of "
            f"{MAX_STORED_INDICES:,}. Use fewer splits."
        )


class SplitFilter:
    """Leaves out each split whose training rows lack a class, and notes which."""

    def __init__(
        self, model: BaseEstimator, labels: Labels, *, ranks_each_class: bool = False
    ) -> None:
        self._labels = labels
        self._ranks_each_class = ranks_each_class
        self._needs_labels = not (
            isinstance(model, FrozenEstimator)
            or estimator_type_of(model) == "outlier_detector"
        )
        self.is_kept: list[bool] = []

    def watching(self, splits: Splits) -> Splits:
        """Return those of the splits that a model can learn from."""

        def pairs() -> Iterator[tuple[Array, Array]]:
            for train, test in splits.pairs:
                self.is_kept.append(self._can_learn(train, test))
                if self.is_kept[-1]:
                    yield train, test

        return splits._replace(pairs=pairs())

    def _can_learn(self, train: Array, test: Array) -> bool:
        if not self._needs_labels:
            return True
        is_trained = self._labels.classes_present(train)
        is_unseen = self._labels.classes_present(test) & ~is_trained
        if self._ranks_each_class and np.any(is_unseen):
            return False
        return bool(is_trained.sum() > 1)

    def warn_of_left_out(self) -> None:
        """Once all splits are made, warn if some were left out, and raise if all."""
        n_splits = len(self.is_kept)
        n_left_out = self.is_kept.count(False)
        advice = "Use stratified folds, or ordered ones that start with more rows."
        if n_left_out == n_splits:
            raise ValueError(
                f"In every split of cv the training rows lack a class. {advice}"
            )
        if n_left_out:
            warn(
                f"In {n_left_out} of {n_splits} folds the training rows lack a class, "
                f"so their models give no scores, and they are left out. {advice}",
                UndefinedMetricWarning,
            )
