"""From format 2 (release 1.1.0) to format 3: reports, which stored only their rows."""

from itertools import zip_longest

import numpy as np

from skroc._persistence.records import Migrations, Record, State, stored_as
from skroc._results.decisions import DecisionSection
from skroc._results.measure_key import MeasureKey
from skroc._results.section import Section
from skroc._roc.confusion_measures import MEASURES, MULTICLASS_MEASURES
from skroc._stats.method_notes import LIMITS
from skroc._validation.arrays import Array

_ORIGIN = (
    "This report was stored by skroc 1.1.0. Its estimates are that release's, and its "
    "limits are today's. Without a test set, those estimates and the counts are of the "
    "folds' rules, each on its own fold, and a metric is the plain mean over the folds."
)
_THRESHOLD_METHOD = "The limits are percentiles over Bayesian-bootstrap draws."
_MEASURES_OF_THAT_RELEASE = {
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


def _report(state: State) -> State:
    """Return a report with the same models, segments, measures and estimates."""
    contents = state["contents"]
    del contents["methods"]  # which were those of the old limits
    # The costs are now a part of the decisions.
    old_sections = [
        part for part in contents["sections"] if part and part.name != "CostRows"
    ]
    sections = [_SECTIONS[part.name](part) for part in old_sections]
    counts = _observed_rows(old_sections[0])
    segments = old_sections[0]["segments"]
    contents |= {
        "sections": sections,
        "setting": [_ORIGIN],
        "measures": Record("measures of format 2", sections=sections),
        "n_rows": float(counts.sum()),
        "sizes": None if segments is None else np.bincount(segments["codes"], counts),
    }
    return state


@stored_as("measures of format 2")
def _measures_of_that_release(sections: list[Section]) -> list[MeasureKey]:
    """List the sections' measures, without those that came later."""
    first = sections[0]
    newer = MEASURES.keys() - _MEASURES_OF_THAT_RELEASE
    if isinstance(first, DecisionSection) and not first.is_flagging:
        newer = {*MULTICLASS_MEASURES, "lr"}
    # Where a metric had the name of a rule's rate, it took its place.
    by_name = {key.name: key for section in sections for key in section.titles}
    return [key for key in by_name.values() if key.family not in newer]


def _observed_rows(section: Record) -> Array:
    """Return how many observed rows each of a section's rows stands for."""
    if section.name == "FoldRankings":
        held_out = section["held"][0]
        n_tests = np.bincount(held_out["rows"])[held_out["rows"]]
        if held_out["weights"] is None or section["is_sampled"]:
            return 1 / n_tests
        return held_out["weights"] / n_tests

    if section.name == "DecisionRows":
        is_sampled = section["outcomes"]["units"]["is_sampled"]
        weights = section["counts"]
    else:
        is_sampled = section["rows"]["units"]["is_sampled"]
        weights = section["rows"]["units"]["weights"]
    return np.ones(len(weights)) if is_sampled else weights


def _procedures(section: Record) -> dict[str, Record]:
    for procedure in section["procedures"]:
        procedure.pop("is_for_family", None)
    return dict(zip(section["names"], section["procedures"], strict=True))


def _test_set_rankings(old: Record) -> Record:
    return Record(
        "TestSetRankings",
        procedures=_procedures(old),
        segments=old["segments"],
        rows=old["rows"],
        checksums=old["checksums"],
    )


def _fold_rankings(old: Record) -> Record:
    return Record(
        "FoldRankings",
        procedures=_procedures(old),
        segments=old["segments"],
        held=old["held"],
        is_sampled=old["is_sampled"],
        corrects_bias=False,
    )


def _threshold(old: Record) -> Record:
    note = Record("Note", step=LIMITS, text=_THRESHOLD_METHOD, references=())
    interval = np.array(old["intervals"][0])
    return Record("Threshold", interval=interval, notes=[note], level=old["level"])


def _decisions(old: Record) -> Record:
    """Restate the cross-fitted `actions` as the final rule's, and a correction.

    The final rule's actions are the first of a model's `variants`, if it has any.
    """
    outcomes = old["outcomes"]
    cross_fitted = old["actions"]
    units = outcomes["units"]
    n_rows = len(outcomes["codes"])
    final = [
        actions if variants is None else variants[0]
        for actions, variants in zip_longest(cross_fitted, old["variants"])
    ]
    counts = _observed_rows(old)
    weights = np.ones(n_rows)
    if units["is_sampled"]:
        weights = old["counts"] / old["counts"].max()

    rows = _cells(old, np.arange(n_rows), final, counts)
    # A row that was tested again is taken as a group.
    rows |= {"weights": weights, "groups": units["ids"]}
    counted = _cells(old, np.arange(n_rows), cross_fitted, old["counts"])
    counted["table"]["varying"] = {}

    corrections: list[Record | None] = [None] * len(final)
    for model, variants in enumerate(old["variants"]):
        if variants is not None:
            (moved,) = np.nonzero(final[model] != cross_fitted[model])
            actions = np.r_[cross_fitted[model][moved], final[model][moved]]
            shares = (counts * weights)[moved]
            corrections[model] = _cells(
                old, np.r_[moved, moved], [actions], np.r_[shares, -shares]
            )

    prevalence = None
    if outcomes["fixed"] is not None:
        is_positive = outcomes["codes"] == outcomes["fixed"]
        prevalence = float(np.average(is_positive, weights=units["weights"]))
    return Record(
        "DecisionFigures",
        classes=old["classes"],
        positive=old["positive"],
        rows=rows,
        counted=counted,
        constants=[None] * len(final),
        corrections=corrections,
        has_apparent=[correction is not None for correction in corrections],
        has_segments=old["segments"] is not None,
        prevalence=prevalence,
        level=old["level"],
        is_counted=units["ids"] is None and not units["is_sampled"],
        is_exact=old["is_exact"],
        n_sampled=float(n_rows) if units["is_sampled"] else None,
        are_segments_groups=False,
    )


def _cells(old: Record, rows: Array, actions: list[Array], counts: Array) -> Record:
    """Make each of some rows of the old decisions an independent cell."""
    codes = old["outcomes"]["codes"]
    table = old["outcomes"]["table"]
    segments = np.zeros(len(codes), dtype=np.intp)
    if old["segments"] is not None:
        segments = old["segments"]["codes"]
    amounts = {
        cell: (name, np.broadcast_to(costs, len(codes))[rows].astype(float))
        for cell, (name, costs) in table["varying"].items()
    }
    return Record(
        "Outcomes",
        segments=segments[rows],
        codes=codes[rows].astype(np.intp),
        actions=np.array(actions, dtype=np.int32),
        counts=counts,
        weights=np.ones(len(rows)),
        groups=None,
        table=Record("CostTable", **table | {"varying": amounts}),
    )


_SECTIONS = {
    "DecisionRows": _decisions,
    "RankingRows": _test_set_rankings,
    "FoldRankings": _fold_rankings,
    "CalibrationRows": lambda old: Record("Calibration", **old),
    "Thresholds": _threshold,
}
MIGRATIONS: Migrations = {"report": _report}
