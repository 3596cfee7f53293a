"""What all the estimators have in common."""

from functools import partial
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from skroc._cv.fold_loop import Fold, fit_and_score, score_folds
from skroc._cv.held_out import HeldOut
from skroc._cv.response import ScoreReader, training_labels
from skroc._cv.routing import RoutedParams, make_router
from skroc._cv.splits import Splits, keeping_groups_whole, make_splits, make_splitter
from skroc._persistence.records import PublicKind, dump_state, load_state
from skroc._rules.fitted import FitSetup, FittedModel
from skroc._validation.labels import Labels
from skroc._validation.options import check_verbose


class CrossValidated(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that learns from a wrapped model's out-of-fold scores."""

    estimator: Any
    cv: Any
    groups: Any
    weight_type: str | None
    random_state: Any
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

    def _snapshot(self) -> FittedModel:
        """Return what reports and plots read. See `fitted_model_of`."""
        check_is_fitted(self)
        return FittedModel(
            setup=self._setup_, held_out=self._held_out_, weight_type=self.weight_type
        )

    def _adopt(self, fitted: dict[str, Any]) -> Self:
        """Swap in a whole fit at once, so that a failure cannot leave half of one."""
        kept = {
            name: value for name, value in vars(self).items() if not name.endswith("_")
        }
        self.__dict__ = {**kept, **fitted}
        return self

    def __getstate__(self) -> dict[str, Any]:
        return dump_state(self._stored_as, super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(load_state(self._stored_as, state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if isinstance(self.estimator, BaseEstimator):
            # X goes to the wrapped model as it came.
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def split_rows(
    owner: CrossValidated, X: Any, target: Labels, routed: RoutedParams, seed: int
) -> Splits:
    """Make an estimator's splits."""
    splitter = make_splitter(owner.cv, grouped="groups" in routed.split, seed=seed)
    splits = make_splits(splitter, X, target.y, routed.split)
    return keeping_groups_whole(splits, target, routed.split.get("groups"))


def run_folds(
    owner: CrossValidated,
    X: Any,
    target: Labels,
    splits: Splits,
    routed: RoutedParams,
    read: ScoreReader,
    **kept: Any,
) -> list[Fold]:
    """Fit and score an estimator's model on each split."""
    return score_folds(
        partial(fit_and_score, read=read, **kept),
        owner.estimator,
        X,
        training_labels(owner.estimator, target, read.positive),
        splits,
        routed.fit,
        n_jobs=owner.n_jobs,
        verbose=check_verbose(owner.verbose),
    )
