"""What a call asks of a report, and all that the builder makes the report from."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from skroc._costs.predictions import Predictions
from skroc._costs.pricing import reweight_to_prevalence
from skroc._cv.held_out import HeldOut
from skroc._roc.ranking_metrics import make_metrics
from skroc._rules.reference import HeldOutReference
from skroc._rules.snapshot import ClassifierSnapshot, ModelSnapshot
from skroc._stats.bootstrap import Resampling
from skroc._stats.design import Design
from skroc._stats.ranking_intervals import RankingMethod
from skroc._validation.arrays import Array
from skroc._validation.labels import missing_pos_label_message
from skroc._validation.options import (
    check_proportion,
    check_target_prevalence,
    conflict_error,
)

RowsKind: TypeAlias = Literal["given", "held out", "new", "training"]

DEFAULT_METRICS = ("auc", "auk", "h_measure")
# Beside decisions, "tpr" and "specificity" are the rule's own rates.
_NAMES_BESIDE_DECISIONS = {"tpr": "tpr_at_fpr", "specificity": "specificity_at_tpr"}
# Rows times draws that a fitted model's bootstrap may cost, within these many draws.
_RESAMPLED_ROWS = 4_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 200, 2000


class Correction(NamedTuple):
    """Signed shares of rows and actions, which correct a rule's table for optimism."""

    rows: Array
    actions: Array
    shares: Array


class RiskCuts(NamedTuple):
    """Where a report on risks cuts them."""

    thresholds: list[float]  # rising, for the net benefit
    grades: dict[Hashable, float]  # each with its highest risk


@dataclass(frozen=True, kw_only=True)
class ReportInput:
    """The checked rows of a report, and the fitted models behind them, if any."""

    title: str
    predictions: Predictions  # of the design's rows
    design: Design
    procedures: Mapping[str, RankingMethod] = field(default_factory=dict)  # by metric
    unprinted_metrics: Collection[str] = ()
    method: str = "auto"  # of the intervals for decisions
    risk_cuts: RiskCuts | None = None  # only `risk_report` has them
    positive_name: str = "positive"
    low_is_positive: Sequence[Hashable] = ()  # the models whose scores were negated
    checksums: Array | None = None  # of scores that were too many to copy

    # "given" rows come with their predictions. The other kinds belong to `models`.
    rows: RowsKind = "given"
    models: Mapping[Hashable, ModelSnapshot] = field(default_factory=dict)
    baselines: Mapping[Hashable, object] = field(default_factory=dict)
    # The held-out scores, if each fold had a model of its own.
    folds: list[HeldOut] = field(default_factory=list)
    # By the index of each model that was validated. None if it has no optimism.
    corrections: Mapping[int, Correction | None] = field(default_factory=dict)
    has_sampled_fit: bool = False  # whether the weights of `fit` are sampling weights

    @cached_property
    def classifier(self) -> ClassifierSnapshot | None:
        """The one classifier that the report is about, if there is just one."""
        if len(self.models) > 1:
            return None
        return next(iter(self.classifiers.values()), None)

    @cached_property
    def classifiers(self) -> dict[Hashable, ClassifierSnapshot]:
        """The models that are classifiers, by name."""
        return {
            name: model
            for name, model in self.models.items()
            if isinstance(model, ClassifierSnapshot)
        }

    @cached_property
    def is_expected(self) -> bool:
        """Whether some rows have no outcome, and count by their risks."""
        return bool(self.predictions.labels.codes.min() < 0)

    @cached_property
    def reference(self) -> HeldOutReference | None:
        """The classifier's held-out rows, as a yardstick for other rows."""
        if self.classifier is None or self.rows == "held out":
            return None
        return self.classifier.reference()

    @cached_property
    def monitored_weights(self) -> Array:
        """The weights under which new rows are set against the reference."""
        assert self.classifier is not None
        if self.design.prevalence is None:
            return self.design.weights
        # The rows' own class balance means nothing, so they get that of the risks.
        base_rate = self.classifier.rule.least_cost().calibrator.base_rate
        balance = self.classifier.policy.prevalence or base_rate
        labels = self.predictions.labels
        return reweight_to_prevalence(
            self.design.weights, labels.codes, labels.positive, balance
        )


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """What a classifier's `report` and `cv_report` both take, as the user gave it."""

    baseline: object
    metric: str | Sequence[str] | None
    metric_options: dict[str, Any]
    by: Any
    prevalence: float | str | None
    weight_type: str | None
    method: str
    confidence_level: float

    @property
    def level(self) -> float:
        """The checked confidence level."""
        return check_proportion("confidence_level", self.confidence_level)

    @property
    def names_metrics(self) -> bool:
        """Whether the user has asked for particular metrics."""
        return self.metric is not None or bool(self.metric_options)

    def target_prevalence(
        self, positive: int | None, default: float | None
    ) -> float | None:
        """Return the prevalence to reweight the rows to, if any."""
        prevalence = check_target_prevalence(self.prevalence, default)
        if prevalence is not None and positive is None:
            raise conflict_error(
                "prevalence", "several classes", "no single one is positive"
            )
        return prevalence

    def unprinted_metrics(self, predictions: Predictions) -> Collection[str]:
        """Name the default metrics that would crowd a rule's table: all but the AUC."""
        if predictions.has_decisions and not self.names_metrics:
            return DEFAULT_METRICS[1:]
        return ()

    def procedures(
        self, predictions: Predictions, prevalence: float | None
    ) -> dict[str, RankingMethod]:
        """Return seeded procedures, with as many draws as the rows can afford."""
        labels = predictions.labels
        n_draws = np.clip(_RESAMPLED_ROWS // labels.n_rows, _FEWEST_DRAWS, _MOST_DRAWS)
        resampling = Resampling(int(n_draws), seed=0, n_jobs=None, verbose=False)
        names = _default_metrics(predictions) if self.metric is None else self.metric

        procedures = {}
        for name, metric in make_metrics(names, self.metric_options).items():
            if not (labels.is_positive_known or metric.is_full_auc):
                raise ValueError(
                    missing_pos_label_message(f"metric={name!r}", labels.classes)
                )
            if predictions.has_decisions:
                name = _NAMES_BESIDE_DECISIONS.get(name, name)
            metric = metric.at_prevalence(prevalence)
            procedures[name] = RankingMethod(metric, "auto", self.level, resampling)

        uses_prevalence = predictions.has_decisions or any(
            procedure.metric.fixed_prevalence for procedure in procedures.values()
        )
        if prevalence is not None and not uses_prevalence:
            raise conflict_error(
                "prevalence", f"metric={self.metric!r}", "it does not depend on it"
            )
        return procedures


def _default_metrics(predictions: Predictions) -> Sequence[str]:
    """Leave out the AUK and H where a rule has no positive class."""
    labels = predictions.labels
    has_positive_class = labels.positive is not None and labels.is_positive_known
    if predictions.has_decisions and not has_positive_class:
        return ["auc"]
    return DEFAULT_METRICS
