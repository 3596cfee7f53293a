"""Risks, and the thresholds and grades that cut them."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, as_column, refuse_empty
from ._options import check_share, is_number


def check_risks(risks: Array, name: str) -> Array:
    """Refuse scores that cannot be probabilities."""
    if (low := risks.min()) < 0 or risks.max() > 1:
        raise ValueError(
            f"This needs risks from 0 to 1, but {name} holds "
            f"{low if low < 0 else risks.max()}. Rescale percentages by dividing by "
            "100. For margins or markers, use ranking_report, or a classifier's "
            "predict_risk."
        )
    return risks.astype(np.float64) if risks.dtype == object else risks


def check_thresholds(thresholds: ArrayLike) -> list[float]:
    """Return one or more risks at which to act, in the order given."""
    given = [thresholds] if is_number(thresholds) else thresholds
    column = as_column(given, "thresholds")
    refuse_empty("thresholds", len(column))
    return [check_share("Each of thresholds", t, "[0, 1)") for t in column.tolist()]


def check_grades(grades: Any, risks: list[Array]) -> dict[Any, float]:
    """Return each grade's highest risk. They must rise, and leave out no row."""
    named = list(grades.items()) if hasattr(grades, "items") else []
    if not named or len({str(name) for name, _ in named}) < len(named):
        raise ValueError(
            "grades must map each grade to its highest risk, as in {'A': 0.02, "
            f"'B': 0.1, 'C': 1}}; got {grades!r:.80}."
        )
    tops = {n: check_share(f"grades[{n!r}]", top, "[0, 1]") for n, top in named}
    for (name, top), (later, higher) in pairwise(tops.items()):
        if higher <= top:
            raise ValueError(
                f"grades must rise, but {later!r} ends at {higher:g}, after {name!r} "
                f"at {top:g}. List them from the lowest risk to the highest."
            )
    name, top = list(tops.items())[-1]
    if beyond := [own.max() for own in risks if own.max() > top]:
        raise ValueError(
            f"grades end with {name!r} at {top:g}, but the highest risk is "
            f"{max(beyond):.4g}. Give the last grade 1, so that every row has one."
        )
    return tops
