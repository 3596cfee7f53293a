"""What all the estimators have in common."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from skroc._cv.fold_loop import Fold, fit_and_score, score_folds
from skroc._cv.response import ScoreReader, training_labels
from skroc._cv.routing import RoutedParams, make_router
from skroc._cv.splits import Splits, keeping_groups_whole, make_splits, make_splitter
from skroc._persistence.records import PublicKind, dump_state, load_state
from skroc._report.held_out import ReportOptions, report_on_held_out
from skroc._report.report import Report
from skroc._validation.dask import computes_dask
from skroc._validation.labels import Target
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
    owner: CrossValidated, X: Any, target: Target, routed: RoutedParams, seed: int
) -> Splits:
    """Make an estimator's splits."""
    splitter = make_splitter(owner.cv, grouped="groups" in routed.split, seed=seed)
    splits = make_splits(splitter, X, target.labels, routed.split)
    return keeping_groups_whole(splits, target, routed.split.get("groups"))


def run_folds(
    owner: CrossValidated,
    X: Any,
    target: Target,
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


@computes_dask
def cv_report(
    models: Mapping[Any, Any],
    *,
    baseline: Any = None,
    metric: str | Sequence[str] | None = None,
    by: ArrayLike | None = None,
    prevalence: float | str | None = None,
    weight_type: str | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    **options: Any,
) -> Report:
    """Say which of several cross-validated models is best, without any further fit.

    Classifiers are compared on their decisions, less each rule's optimism, and on
    their rankings. Aggregators have rankings only.

    Parameters
    ----------
    models : mapping of name to fitted classifier or aggregator
        All on the same rows and the same splits, and classifiers under the same costs.
        The same `cv` and `random_state` give both kinds the same splits.
    baseline : label, array-like, fitted classifier or mapping of them, optional
        Other policies to compare classifiers with, at the first one's costs: one
        decision for all the rows that they were fitted on, or each row's, or those of
        a classifier with the same splits.
    metric : str or list of str, optional
        The metrics of the rankings, as in :func:`confidence_interval`. By default the
        AUC, AUK and H.
    by : array-like of shape (n_samples,), optional
        The segment of each row that the models were fitted on.
    prevalence : float or "observed", optional
        The share of positives to restate the rows at. By default, the classifiers' own.
    weight_type, method, confidence_level
        As in :func:`decision_report`.
    **options
        The metrics' options.

    Returns
    -------
    Report

    References
    ----------
    Efron (1983). Estimating the error rate of a prediction rule.

    LeDell, Petersen and van der Laan (2015). Computationally efficient confidence
    intervals for cross-validated area under the ROC curve estimates.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skroc import CostSensitiveThresholdClassifier, cv_report
    >>> X, y = make_classification(300, random_state=0)
    >>> fitted = {
    ...     name: CostSensitiveThresholdClassifier(model, fn_cost=3).fit(X, y)
    ...     for name, model in [("bayes", GaussianNB()), ("blind", DummyClassifier())]
    ... }
    >>> cv_report(fitted).compare("cost", models=("bayes", "blind")).high < 0
    True
    """
    is_mapping = isinstance(models, Mapping) and len(models) and None not in models
    if not (is_mapping and all(isinstance(m, CrossValidated) for m in models.values())):
        raise ValueError(
            "models must map each name to a fitted CostSensitiveThresholdClassifier, "
            "SelectiveClassifier or ROCAggregator. For a search, pass its "
            "best_estimator_."
        )
    request = ReportOptions(
        baseline, metric, options, by, prevalence, weight_type, method, confidence_level
    )
    return report_on_held_out(models, "Models across folds", request)
