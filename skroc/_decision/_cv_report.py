"""Several fitted models, compared on the folds that they share."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._curve._metric_options import make_metrics
from .._folds._estimator import CrossValidated
from .._inputs._dask import computes_dask
from .._inputs._options import check_share, refuse_together
from .._inputs._positive import positive_class
from .._reports._building import warn_of_lacking_segments
from .._reports._contents import Contents
from .._reports._method_notes import METHOD_NOTES
from .._reports._of_scores import DEFAULT_METRICS, default_procedures
from .._reports._rankings import FoldRankings, RankingRows
from .._reports._report import Report
from ._fitted import fitted_of
from ._records import (
    describe_held_out,
    has_sampling_weights,
    held_out_design,
    paired_records,
    report_prevalence,
)
from ._reporting import report_on_held_out


@computes_dask
def cv_report(
    models: Mapping[Any, Any],
    *,
    metric: str | Sequence[str] | None = None,
    by: ArrayLike | None = None,
    prevalence: float | str | None = None,
    weight_type: str | None = None,
    confidence_level: float = 0.95,
    **options: Any,
) -> Report:
    """Say which of several cross-validated models is best, without any further fit.

    Classifiers are compared on their decisions, each fold's by a rule that was chosen
    on the other folds, and on their rankings. Aggregators have rankings only.

    Parameters
    ----------
    models : mapping of name to fitted classifier or aggregator
        All on the same rows and the same splits, and classifiers under the same costs.
        A number as `cv` gives the two kinds different splits, so to mix them pass both
        the same splitter.
    metric : str or list of str, optional
        The metrics of the rankings, as in :func:`confidence_interval`. By default the
        AUC, AUK and H.
    by : array-like of shape (n_samples,), optional
        The segment of each row that the models were fitted on.
    prevalence : float or "observed", optional
        The share of positives to restate the rows at. By default, the classifiers' own.
    weight_type, confidence_level
        As in :func:`decision_report`.
    **options
        The metrics' options.

    Returns
    -------
    Report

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
    given = {
        "by": by,
        "prevalence": prevalence,
        "weight_type": weight_type,
        "method": "auto",
        "confidence_level": confidence_level,
    }
    is_mapping = isinstance(models, Mapping) and len(models) and None not in models
    if not (is_mapping and all(isinstance(m, CrossValidated) for m in models.values())):
        raise ValueError(
            "models must map each name to a fitted CostSensitiveThresholdClassifier or "
            "ROCAggregator. For a search, pass its best_estimator_."
        )
    records, first = paired_records(models), next(iter(models.values()))
    held, level = records[0], check_share("confidence_level", confidence_level)
    is_sampled = has_sampling_weights(first, held, given)
    are_classifiers = all(hasattr(model, "rule_") for model in models.values())
    own = fitted_of(first).policy.prevalence if are_classifiers else None
    restated = report_prevalence(held, prevalence, own)
    if len(held.classes) == 2:
        positive_class(
            held.classes,
            fitted_of(first).policy.pos_label
            if hasattr(first, "rule_")
            else first.pos_label,
        )
    names = (
        (DEFAULT_METRICS if held.positive is not None or not are_classifiers else "auc")
        if metric is None
        else metric
    )
    metrics = make_metrics(names, {"options": options})
    takers = [name for name, m in metrics.items() if "prevalence" in m.options()]
    if restated and not (takers or are_classifiers):
        raise refuse_together(
            "prevalence", f"metric={metric!r}", "it does not depend on it"
        )
    metrics |= {name: replace(metrics[name], prevalence=restated) for name in takers}  # type: ignore[call-arg]
    procedures = default_procedures(metrics, level, 0)
    if are_classifiers:
        contents = report_on_held_out(
            models, given, "Models across folds"
        ).__skroc_display__()
        if metric is None and not options:
            return Report(contents)
        sections = [
            replace(s, procedures=procedures, names=list(metrics))
            if isinstance(s, FoldRankings | RankingRows)
            else s
            for s in contents.sections
        ]
        shown = [name for name in contents.shown if name not in DEFAULT_METRICS] + list(
            metrics
        )
        return Report(replace(contents, sections=sections, shown=shown))
    design = held_out_design(held, by, is_sampled)
    rankings = FoldRankings(
        procedures, list(metrics), design.segments, records, is_sampled
    )
    warn_of_lacking_segments(held.codes, design.segments)
    facts = [
        describe_held_out(
            held, design, design.describe(f"{len(held.classes)} classes", restated), 0
        )
    ]
    methods = [METHOD_NOTES["folds"], METHOD_NOTES["auto"]]
    return Report(
        Contents(
            "Models across folds",
            list(models),
            design.names,
            [rankings],
            list(metrics),
            facts,
            methods,
        )
    )
