"""Several fitted models, compared on the folds that they share."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._folds._estimator import CrossValidated
from .._inputs._dask import computes_dask
from .._reports._report import Report
from ._reporting import report_on_held_out
from ._request import Request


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
    request = Request(
        baseline, metric, options, by, prevalence, weight_type, method, confidence_level
    )
    return report_on_held_out(models, "Models across folds", request)
