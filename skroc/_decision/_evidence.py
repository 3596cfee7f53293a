"""What the held-out scores say, kept so that new costs need no training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._curve._roc import ROCCurve, curve_from_rows
from .._folds._loop import Fold
from .._inputs._arrays import Array, effective_size, is_whole, tame_weights
from .._inputs._labels import Target
from .._inputs._messages import counted
from ._calibration import calibrate_classes


class Evidence(NamedTuple):
    """All that a rule needs. Fitted models store it as a dict of these fields."""

    response_method: str
    seed: int
    trained_prevalence: (
        float | None
    )  # as the model saw it, or as a frozen one is given it
    curve: ROCCurve | None = None
    class_calibration: Array | None = None
    n_effective: float = 0.0
    counts_rows: bool = True  # whether the weights are whole numbers
    has_groups: bool = False


def gather_evidence(
    folds: Sequence[Fold],
    target: Target,
    positive: int | None,
    response_method: str,
    seed: int,
    trained_with_weights: bool,
) -> Evidence:
    """Pool the folds' scores, if there are any."""
    weights = tame_weights(target.weights)
    totals = np.bincount(target.codes, weights if trained_with_weights else None)
    prevalence = None if positive is None else float(totals[positive] / totals.sum())
    evidence = Evidence(response_method, seed, prevalence)
    if not folds:
        return evidence
    rows = np.concatenate([fold.rows for fold in folds])
    scores = np.concatenate([fold.scores for fold in folds])
    _require_float_precision(scores)
    codes = target.codes[rows]
    pooled = np.ones(len(rows)) if weights is None else weights[rows]
    _require_two_classes(target.classes, codes, pooled)
    is_tested = np.bincount(rows, minlength=len(target.codes)) > 0
    n_effective = effective_size(
        None if target.weights is None else target.weights[is_tested], is_tested.sum()
    )
    if positive is None:
        calibration = calibrate_classes(
            scores,
            response_method == "predict_proba",
            codes,
            pooled / pooled.sum(),
            n_effective,
        )
        return evidence._replace(class_calibration=calibration)
    # A row that is tested again is not new data, so the counts are per pass.
    distinct = is_tested.sum() if weights is None else weights[is_tested].sum()
    curve = curve_from_rows(
        codes == positive,
        scores,
        None if target.weights is None else target.weights[rows],
        classes=tuple(target.classes.tolist()),
        pos_label=target.classes.tolist()[positive],
        repeats=1.0 if len(rows) == is_tested.sum() else pooled.sum() / distinct,
    )
    return evidence._replace(
        curve=curve,
        n_effective=n_effective,
        counts_rows=is_whole(target.weights),
        has_groups=target.groups is not None
        and bool(np.bincount(target.groups).max() > 1),
    )


def _require_float_precision(scores: Array) -> None:
    if not np.can_cast(scores.dtype, float) and (scores.astype(float) != scores).any():
        raise ValueError(
            "The model's scores have more digits than a float threshold can tell "
            "apart. Have it return float64, or ranks."
        )


def _require_two_classes(classes: Array, codes: Array, weights: Array) -> None:
    counts = np.bincount(codes[weights > 0], minlength=len(classes))
    if np.count_nonzero(counts) < 2:
        found = zip(counts, classes.tolist(), strict=True)
        raise ValueError(
            "The test rows of cv hold fewer than two classes: "
            f"{', '.join(f'{counted(n)} of {label!r}' for n, label in found)}. Use "
            "stratified folds."
        )
