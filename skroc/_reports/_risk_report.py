"""The report on risks: discrimination, calibration and clinical utility."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .._curve._metric_options import make_metrics
from .._inference._bootstrap import Resampling
from .._inference._design import Design
from .._inference._procedure import Procedure
from .._inference._sample import Scored
from .._inputs._dask import computes_dask
from .._inputs._options import check_prevalence, check_share
from .._inputs._risks import check_grades, check_risks, check_thresholds
from ._building import build
from ._calibration import CALIBRATION
from ._columns import named_columns
from ._miscalibration import miscalibration
from ._predictions import Predictions
from ._report import Report

_MOST_COMPARED = 5  # thresholds at which the differences are printed


@computes_dask
def risk_report(
    y_true: ArrayLike,
    y_prob: Any,
    *,
    thresholds: ArrayLike | None = None,
    grades: Mapping[Any, float] | None = None,
    by: ArrayLike | None = None,
    metric: str | Sequence[str] = "auc",
    method: str = "auto",
    confidence_level: float = 0.95,
    pos_label: Any = None,
    prevalence: float | None = None,
    sample_weight: ArrayLike | None = None,
    weight_type: str | None = None,
    groups: ArrayLike | None = None,
    n_resamples: int = 2000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Report:
    """Say how well some risks rank, whether they are right, and what they are worth.

    The risks must have been made without these rows. Calibration that is clearly off
    is among the report's ``alerts``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels, of two classes.
    y_prob : array-like of shape (n_samples,), mapping or DataFrame
        The positive class's probability, or a named column of it for each model.
    thresholds : float or array-like, optional
        Risks in [0, 1) at which one would act, for the net benefit.
    grades : mapping of name to float, optional
        Each grade's highest risk, rising, as in ``{"A": 0.02, "B": 0.1, "C": 1}``.
    prevalence : float, optional
        The share of positives that the risks are for, if the rows were sampled by
        class. The rows are reweighted to it, and the risks are left as they are.
    by, metric, method, confidence_level, pos_label, sample_weight, weight_type, groups
        As in :func:`ranking_report`.
    n_resamples, random_state, n_jobs, verbose, **options
        Likewise. They are for the metrics.

    Returns
    -------
    Report
        With the metrics, ``brier``, ``observed_over_expected``,
        ``calibration_intercept`` and ``calibration_slope``. A threshold t adds
        ``net_benefit[t]``, and its lead over treating all, ``net_benefit_over_all[t]``.
        A grade g adds ``share[g]``, its mean risk ``expected[g]``, and ``observed[g]``.

    References
    ----------
    Cox (1958). Two further applications of a model for binary regression.

    Vickers and Elkin (2006). Decision curve analysis.

    Examples
    --------
    >>> from skroc import risk_report
    >>> y, risks = [0, 0, 1, 0, 1, 1], [0.1, 0.3, 0.3, 0.6, 0.8, 0.9]
    >>> risk_report(y, risks, thresholds=[0.2]).interval("net_benefit[0.2]").estimate
    0.4166...
    """
    level = check_share("confidence_level", confidence_level)
    prevalence = check_prevalence(prevalence)
    plan = Resampling.checked(n_resamples, random_state, n_jobs, verbose)
    procedures = {
        name: Procedure.checked(own.at_prevalence(prevalence), method, level, plan)
        for name, own in make_metrics(metric, options).items()
    }
    named = named_columns(y_prob, "y_prob")
    keys = ["y_prob"] if list(named) == ["model"] else [f"y_prob[{n!r}]" for n in named]
    columns = dict(zip(keys, named.values(), strict=True))
    scored = Scored.checked(y_true, columns, pos_label, sample_weight, None)
    risks, n_rows = list(map(check_risks, scored.columns, keys)), len(scored.codes)
    design = Design.checked(n_rows, scored.weights, weight_type, groups)
    design = design.for_report(n_rows, by, prevalence, level)
    risks = [own[design.rows].copy() for own in risks]
    cuts = [] if thresholds is None else check_thresholds(thresholds)
    predictions = Predictions(
        list(named),
        scored.codes[design.rows],
        positive=1,
        scores=risks,
        are_probabilities=True,
        thresholds=sorted({float(f"{cut:.12g}") for cut in cuts}),
        grades={} if grades is None else check_grades(grades, risks),
    )
    contents = build("Risks", design, predictions, procedures)
    if isinstance(pos_label, str):
        contents.positive = repr(str(pos_label))
    benefits = [name for name in contents.owners if name.startswith("net_benefit")]
    contents.compared = [contents.shown[0], "brier", *benefits[::2][:_MOST_COMPARED]]
    contents.shown += [*CALIBRATION, *benefits]
    contents.shown += [
        f"{name}[{grade}]"
        for grade in predictions.grades
        for name in ("share", "expected", "observed")
    ]
    contents.alerts += miscalibration(contents)
    return Report(contents)
