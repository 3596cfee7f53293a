"""Splits whose training rows lack a class, and whose model therefore ranks nothing."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator

from .._inputs._arrays import Array
from .._inputs._labels import Target
from .._inputs._messages import warn
from ._response import kind_of
from ._splits import Splits


class ClassWatch:
    """Leaves such splits out as they are made, and notes which they were."""

    def __init__(
        self, model: BaseEstimator, target: Target, *, ranks_each_class: bool = False
    ) -> None:
        self._target, self._ranks_each_class = target, ranks_each_class
        self._needs_labels = not (
            isinstance(model, FrozenEstimator) or kind_of(model) == "outlier_detector"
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
        is_trained = self._target.has_classes(train)
        is_unseen = self._target.has_classes(test) & ~is_trained
        if self._ranks_each_class and np.any(is_unseen):
            return False
        return bool(is_trained.sum() > 1)

    def report(self) -> None:
        """Say how many splits were left out, once all have been made."""
        n_splits, n_left_out = len(self.is_kept), self.is_kept.count(False)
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
