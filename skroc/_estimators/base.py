"""What the three estimators share: storing, routing, and the task of one `fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from skroc._cv.fold_loop import Fold, fit_and_score, score_folds
from skroc._cv.held_out import HeldOut
from skroc._cv.positive_class import fit_model
from skroc._cv.response import ScoreReader, training_labels
from skroc._cv.routing import RoutedParams, make_router
from skroc._cv.splits import Splits, keeping_groups_whole, make_splits, make_splitter
from skroc._persistence.records import PublicKind, State, dump_state, load_state
from skroc._rules.snapshot import FitSetup, ModelSnapshot
from skroc._validation.arrays import Array
from skroc._validation.labels import Labels
from skroc._validation.options import check_seed, check_verbose
from skroc._validation.types import Features, Seed


class CrossValidated(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that learns from a wrapped model's out-of-fold scores."""

    estimator: BaseEstimator
    cv: object
    groups: str | Callable[[Features], ArrayLike] | None
    weight_type: str | None
    random_state: Seed
    n_jobs: int | None
    verbose: int
    _setup_: FitSetup
    _held_out_: HeldOut | None

    _stored_as: ClassVar[PublicKind]

    # Weights always count here. Groups are the splitter's to ask for.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": False}

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how metadata reaches the wrapped model and the splitter.

        Returns
        -------
        MetadataRouter
        """
        return make_router(self)

    def _fit_task(
        self, X: Features, labels: Labels, routed: RoutedParams, reader: ScoreReader
    ) -> "FitTask":
        return FitTask(
            estimator=self.estimator,
            cv=self.cv,
            X=X,
            labels=labels,
            routed=routed,
            reader=reader,
            seed=check_seed(self.random_state),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def _snapshot(self) -> ModelSnapshot:
        """Return what reports and plots read, which cannot import the estimators."""
        check_is_fitted(self)
        return ModelSnapshot(
            setup=self._setup_, held_out=self._held_out_, weight_type=self.weight_type
        )

    def _adopt(self, fitted: State) -> Self:
        """Swap in a whole fit at once, so that a failure cannot leave half of one."""
        parameters = {
            name: value for name, value in vars(self).items() if not name.endswith("_")
        }
        self.__dict__ = parameters | fitted
        return self

    def __getstate__(self) -> State:
        return dump_state(self._stored_as, super().__getstate__())

    def __setstate__(self, state: State) -> None:
        super().__setstate__(load_state(self._stored_as, state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if isinstance(self.estimator, BaseEstimator):
            # X goes to the wrapped model as it came.
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


@dataclass(frozen=True, kw_only=True)
class FitTask:
    """One call of `fit`, checked: the model, the rows, and how scores are read."""

    estimator: BaseEstimator
    cv: object
    X: Features
    labels: Labels
    routed: RoutedParams
    reader: ScoreReader
    seed: int
    n_jobs: int | None
    verbose: int

    def setup(self) -> FitSetup:
        """Describe this fit, for the methods of later reports."""
        has_groups = self.labels.groups is not None
        return FitSetup.of(self.estimator, self.cv, has_groups, self.seed)

    def training_labels(self) -> Array:
        """Return y as the model can learn from it."""
        return training_labels(self.estimator, self.labels, self.reader.positive)

    def split(self) -> Splits:
        """Make the splits, none of which may part a group."""
        params = self.routed.split
        splitter = make_splitter(self.cv, grouped="groups" in params, seed=self.seed)
        splits = make_splits(splitter, self.X, self.labels.y, params)
        return keeping_groups_whole(splits, self.labels, params.get("groups"))

    def fit_on_all_rows(self) -> Callable[[], BaseEstimator]:
        """Return a job that fits a clone, and that a worker can be sent."""
        y = self.training_labels()
        model = clone(self.estimator)
        return partial(fit_model, model, self.X, y, self.routed.fit, self.reader)

    def run_folds(
        self, splits: Splits, *, refits: bool = False, **options: Any
    ) -> tuple[list[Fold], BaseEstimator]:
        """Fit and score each split, and perhaps fit a model on all rows beside them.

        `options` go to `fit_and_score`.
        """
        return score_folds(
            partial(fit_and_score, read=self.reader, **options),
            self.estimator,
            self.X,
            self.training_labels(),
            splits,
            self.routed.fit,
            n_jobs=self.n_jobs,
            verbose=check_verbose(self.verbose),
            refit=self.fit_on_all_rows() if refits else None,
        )
