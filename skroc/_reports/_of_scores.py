"""What a classifier's report says of its scores, beside its decisions."""

from collections.abc import Mapping

import numpy as np

from .._curve._metric import Metric
from .._curve._metric_options import make_metrics
from .._inference._bootstrap import Resampling
from .._inference._procedure import Procedure
from .._inference._sample import ScoredRows
from .._inputs._arrays import Array
from .._inputs._decisions import Decisions
from ._building import Design
from ._calibration import CalibrationRows
from ._rankings import RankingRows
from ._section import Section

DEFAULT_METRICS = ("auc", "auk", "h_measure")
# Rows times draws that a report's bootstrap may cost. It makes 200 to 2,000 draws.
_RESAMPLED_ROWS = 4_000_000


def default_metrics(rows: Decisions) -> dict[str, Metric]:
    """Return the metrics of a classifier's report."""
    if rows.positive is None:
        return make_metrics("auc", {})
    return make_metrics(DEFAULT_METRICS, {"prevalence": rows.prevalence})


def default_procedures(
    metrics: Mapping[str, Metric], level: float, n_rows: int
) -> list[Procedure]:
    """Return seeded procedures, with as many draws as the rows can afford."""
    plan = Resampling(
        int(np.clip(_RESAMPLED_ROWS // max(n_rows, 1), 200, 2000)), 0, None, False
    )
    return [Procedure(metric, "auto", level, plan) for metric in metrics.values()]


def ranking_section(
    rows: Decisions, scores: list[Array], design: Design, level: float
) -> Section:
    """Return the default metrics on one test set."""
    scored = ScoredRows(rows.codes, design.units, scores, "ovr")
    if rows.positive is not None:
        scored = ScoredRows(rows.codes == rows.positive, design.units, scores)
    metrics = default_metrics(rows)
    return RankingRows(
        default_procedures(metrics, level, len(rows.codes)),
        list(metrics),
        design.segments,
        scored,
    )


def calibration_sections(
    rows: Decisions,
    scores: list[Array],
    methods: list[str],
    design: Design,
    level: float,
) -> list[Section]:
    """Return the calibration, if the scores are said to be probabilities and can be."""
    are_probabilities = set(methods) == {"predict_proba"}
    if (
        rows.positive is None
        or not are_probabilities
        or not 0 <= np.min(scores) <= np.max(scores) <= 1
    ):
        return []
    units = design.restated(rows.codes, rows.positive, rows.prevalence)
    return [
        CalibrationRows(
            rows.codes == rows.positive,
            scores,
            units,
            rows.prevalence is not None,
            design.segments,
            level,
        )
    ]
