"""The reports on rows that the user brings."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._curve._metric_options import make_metrics
from .._inference._bootstrap import Resampling
from .._inference._design import Design
from .._inference._procedure import Procedure
from .._inference._sample import Reduction
from .._inputs._dask import computes_dask
from .._inputs._decisions import Pricing, check_decisions
from .._inputs._options import check_share
from ._building import build
from ._columns import check_score_columns, named_columns
from ._predictions import Predictions
from ._report import Report


@computes_dask
def decision_report(
    y_true: ArrayLike,
    y_pred: Any,
    *,
    by: ArrayLike | None = None,
    fp_cost: ArrayLike | None = None,
    fn_cost: ArrayLike | None = None,
    tp_cost: ArrayLike | None = None,
    tn_cost: ArrayLike | None = None,
    cost_matrix: Any = None,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    abstain_label: Any = None,
    prevalence: float | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
) -> Report:
    """Say what some decisions do, and how sure that is.

    The rules must have been fixed without these rows. For a threshold that was chosen
    on them, use the classifier's ``report``, which allows for that.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_pred : array-like of shape (n_samples,), mapping or DataFrame
        One rule's decisions, or a named column for each of several. In a mapping, one
        label stands for all rows.
    by : array-like of shape (n_samples,), optional
        Splits the rows into segments, which are also reported apart.
    fp_cost, fn_cost, tp_cost, tn_cost, cost_matrix, labels, pos_label
        As in :func:`cost_loss`.
    abstain_label : str or int, optional
        The decision that leaves a row undecided. There are then no costs, unless
        `cost_matrix` has a column for it.
    prevalence : float, optional
        Reweigh the two classes, once over all rows, so that positives have this share.
    sample_weight : array-like of shape (n_samples,), optional
        Weights of 0 or more, which need `weight_type`.
    weight_type : {"counts", "sampling"}, optional
        Whether a weight of 20 means 20 observed rows, or one row that stands for 20.
    groups : array-like of shape (n_samples,), optional
        The patient or customer behind each row, if one has several.
    method : {"auto", "exact"}, default="auto"
        Score intervals, which for a share of counted rows are Wilson's; or for such a
        share, Clopper and Pearson's.
    confidence_level : float, default=0.95
        The probability that each interval holds its true value.

    Returns
    -------
    Report
        With every measure, ``cost`` and ``total_cost``. More than two classes have
        ``accuracy``, ``recall[label]`` and ``precision[label]``. Other actions have
        ``share[action]``, its class mix as ``share[label|action]`` and, for two
        classes, its likelihood ratio as ``lr[action]``. With abstentions there is
        ``abstain_rate``; ``precision``, ``npv`` and ``accuracy`` are among the decided
        rows; and to ``tpr`` and ``fpr`` an undecided row is no error.

    References
    ----------
    Lang (2008). Score and profile likelihood confidence intervals for contingency
    table parameters.

    Examples
    --------
    >>> from skroc import decision_report
    >>> y, new = [0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 1]
    >>> report = decision_report(y, {"new": new, "nobody": 0}, fn_cost=5)
    >>> round(report.compare("total_cost").difference)
    -14
    """
    named = named_columns(y_pred, "y_pred")
    keys = ["y_pred"] if list(named) == ["model"] else [f"y_pred[{n!r}]" for n in named]
    costs = fp_cost, fn_cost, tp_cost, tn_cost
    rows = check_decisions(
        y_true,
        dict(zip(keys, named.values(), strict=True)),
        Pricing(*costs, cost_matrix, labels, pos_label, abstain_label),
        sample_weight,
        prevalence,
        may_repeat=keys if isinstance(y_pred, Mapping) else (),
        is_sided=True,
    )
    level = check_share("confidence_level", confidence_level)
    design = Design.checked(len(rows.codes), rows.weights, weight_type, groups)
    design = design.for_report(len(rows.codes), by, rows.prevalence, level)
    rows = rows.take(design.rows)
    predictions = Predictions(list(named), rows.codes, rows.positive, rows)
    return Report(build("Decisions", design, predictions, {}, method))


@computes_dask
def ranking_report(
    y_true: ArrayLike,
    y_score: Any,
    *,
    metric: str | Sequence[str] = "auc",
    by: ArrayLike | None = None,
    method: str = "auto",
    confidence_level: float = 0.95,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    labels: ArrayLike | None = None,
    n_resamples: int = 2000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Report:
    """Compare the rankings of many models, markers or segments on one test set.

    A score is never turned round. One whose whole interval lies below chance is
    marked in print. Pairs are tested only on demand.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_score : array-like of shape (n_samples,), mapping or DataFrame
        One column of scores, or a named one for each model. For more than two classes,
        a mapping of each model to its column per class. Over 16 columns are not copied.
    metric : str or list of str, default="auc"
        As in :func:`confidence_interval`.
    by : array-like of shape (n_samples,), optional
        Splits the rows into segments or cohorts, which are also reported apart.
    sample_weight, weight_type, groups
        As in :func:`decision_report`.
    method, confidence_level, pos_label, multi_class, average, labels
        As in :func:`confidence_interval`.
    n_resamples, random_state, n_jobs
        As there, but seeded by default, so that a report repeats.
    verbose : int, default=0
        Show a progress bar over the columns and the segments if above 0.
    **options
        The metrics' options, such as `max_fpr` or `at_fpr`. Each goes to the metrics
        that have it.

    Returns
    -------
    Report

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
    correlated ROC curves.

    Examples
    --------
    >>> from skroc import ranking_report
    >>> y = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> scores = {"a": range(10), "b": [3, 1, 4, 1, 5, 9, 2, 6, 5, 0]}
    >>> report = ranking_report(y, scores)
    >>> report.interval("auc", "a").estimate, round(report.compare("auc").difference, 2)
    (0.92, 0.12)
    """
    plan = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedures = {
        name: Procedure.checked(own, method, confidence_level, plan)
        for name, own in make_metrics(metric, options).items()
    }
    reduction = Reduction(multi_class, average, labels)
    names, scored, checksums = check_score_columns(
        y_true, y_score, pos_label, sample_weight, reduction
    )
    n_rows, level = len(scored.codes), check_share("confidence_level", confidence_level)
    design = Design.checked(n_rows, scored.weights, weight_type, groups)
    design = design.for_report(n_rows, by, options.get("prevalence"), level)
    scores = scored.columns
    if checksums is None or not isinstance(design.rows, slice):
        scores, checksums = [column[design.rows].copy() for column in scores], None
    predictions = Predictions(
        names,
        scored.codes[design.rows],
        positive=None if scored.multi_class else 1,
        scores=scores,
        multi_class=multi_class,
        average=average,
        checksums=checksums,
    )
    contents = build("Rankings", design, predictions, procedures)
    if isinstance(pos_label, str):
        contents.positive = repr(str(pos_label))
    if checksums is not None:  # before the user can change the scores
        contents.table(contents.shown[0], places=[0])
    return Report(contents)
