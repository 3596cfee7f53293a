"""A report from release 1.1.0, which stored its rows and no figures."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._curve._class_measures import CLASS_MEASURES
from .._curve._measures import MEASURES
from .._inference._design import Design
from .._inference._notes import LIMITS, Note
from .._inference._procedure import Procedure
from .._inputs._arrays import Array
from .._inputs._decisions import Decisions
from .._inputs._storing import SHAPES, State, unpack
from .._reports._building import decision_figures
from .._reports._calibration import Calibration
from .._reports._contents import Contents
from .._reports._decisions import DecisionFigures
from .._reports._predictions import Correction
from .._reports._rankings import FoldRankings, TestSetRankings
from .._reports._section import Section
from .._reports._threshold import Threshold

_ORIGIN = (
    "This report was stored by skroc 1.1.0. Its estimates are that release's, and its "
    "limits are today's. Without a test set, those estimates and the counts are of the "
    "folds' rules, each on its own fold, and a metric is the plain mean over the folds."
)
_THRESHOLD = "The limits are percentiles over Bayesian-bootstrap draws."
_MEASURES_THEN = {
    "tpr",
    "fpr",
    "specificity",
    "precision",
    "npv",
    "positive_rate",
    "accuracy",
    "balanced_accuracy",
    "youden",
    "f1",
    "mcc",
    "kappa",
    "lr_positive",
    "lr_negative",
    "lift",
}


def report_from_2(state: State) -> State:
    """Return a state that shows the same models, segments, measures and estimates."""
    shapes: dict[str, Any] = SHAPES | {
        "Contents": _contents,
        "DecisionRows": _decisions,
        "Outcomes": SimpleNamespace,
        "CostRows": lambda decisions: None,  # now a part of the decisions
        "RankingRows": partial(_rankings, TestSetRankings),
        "FoldRankings": partial(_rankings, partial(FoldRankings, corrects_bias=False)),
        "CalibrationRows": Calibration,
        "Procedure": lambda is_for_family, **rest: Procedure(**rest),
        "Thresholds": _threshold,
    }
    return {"contents": unpack(state["contents"], shapes)}


def _contents(
    sections: list[Section | None], methods: list[str], **rest: Any
) -> Contents:
    kept = [section for section in sections if section is not None]
    first = kept[0]
    newer = MEASURES.keys() - _MEASURES_THEN
    if isinstance(first, DecisionFigures) and not first.is_flagging:
        newer = {*CLASS_MEASURES, *(m for m in first.titles if m.startswith("lr["))}
    measures = [name for own in kept for name in own.titles if name not in newer]
    counts, segments = _rows_of(first)
    return Contents(
        sections=kept,
        setting=[_ORIGIN],
        measures=measures,
        n_rows=float(counts.sum()),
        sizes=np.bincount(segments, counts) if rest["segments"] else None,
        **rest,
    )


def _rows_of(section: Any) -> tuple[Array, Array]:
    """Return what a first section's rows each count for, and their segments."""
    if isinstance(section, DecisionFigures):
        counts = section.rows.counts
        scale = section.n_sampled / counts.sum() if section.n_sampled else 1
        return scale * counts, section.rows.segments
    if isinstance(section, FoldRankings):
        held = section.held[0]
        counts = 1 / np.bincount(held.rows)[held.rows]  # a row may be tested again
        if held.weights is not None and not section.is_sampled:
            counts = counts * held.weights
    else:
        counts = section.rows.units.apart().copies
    return counts, section.segments and section.segments.codes


def _rankings(
    kind: Any, procedures: list[Procedure], names: list[str], **rest: Any
) -> Section:
    return kind(dict(zip(names, procedures, strict=True)), **rest)


def _threshold(intervals: list[Any], level: float, segments: None) -> Section:
    return Threshold(np.array(intervals[0]), [Note(LIMITS, _THRESHOLD, ())], level)


def _decisions(
    classes: list[Any],
    positive: int | None,
    outcomes: SimpleNamespace,
    actions: list[Array],
    counts: Array,
    segments: Any,
    level: float,
    is_exact: bool,
    variants: list[Array | None],
) -> Section:
    """Its `actions` were cross-fitted, and `variants` began with the final rule's."""
    units, codes = outcomes.units, outcomes.codes
    prevalence = None
    if outcomes.fixed is not None:
        prevalence = float(np.average(codes == outcomes.fixed, weights=units.weights))
    # A row that was tested again is taken as a group.
    design = Design(
        slice(None),
        counts,
        units.is_sampled,
        units.ids,
        segments,
        [],
        prevalence,
        level,
    )
    tested: dict[Any, Array] = dict(enumerate(actions))
    rows = Decisions(classes, positive, outcomes.table, codes, tested, None, prevalence)
    final, corrections = dict(tested), {}
    for rule, own in enumerate(variants):
        if own is not None:
            final[rule] = own[0]
            (moved,) = np.nonzero(own[0] != actions[rule])
            corrections[rule] = Correction(
                np.r_[moved, moved],
                np.r_[actions[rule][moved], own[0][moved]],
                np.repeat([1.0, -1.0], len(moved)),
            )
    method = "exact" if is_exact else "auto"
    section = decision_figures(
        design, rows._replace(actions=final), corrections, method
    )
    return replace(section, counted=decision_figures(design, rows, {}, method).counted)
