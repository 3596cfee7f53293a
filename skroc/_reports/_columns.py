"""One model's column, or many that are named, as reports take them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inference._many_aucs import checksums_of
from .._inference._sample import Reduction, Scored
from .._inputs._arrays import Array, check_scores
from .._inputs._costs import column_names
from .._inputs._messages import listed
from .._inputs._tables import is_table, shaped

# Up to this many columns are copied, so that a report cannot change with its input.
_MOST_COPIED = 16


def named_columns(values: Any, name: str) -> dict[Any, Any]:
    """Return each model's column, from a vector, a mapping or a frame."""
    if isinstance(values, Mapping) or len(column_names(values)):
        names = _checked_names(values, name)
        return {own: values[own] for own in names}
    if is_table(values := shaped(values, name)):
        raise ValueError(
            f"{name} has shape {values.shape}, which could be a column for each model "
            "or for each class. Name the models, in a mapping or a data frame. For two "
            "classes, pass the positive one's column."
        )
    return {"model": values}


def _checked_names(values: Any, name: str) -> list[Any]:
    names = list(column_names(values))
    if not names or len(set(names)) < len(names) or None in names:
        raise ValueError(
            f"{name} must give each model a name of its own; got {listed(names)}."
        )
    return names


def check_score_columns(
    y_true: ArrayLike,
    y_score: Any,
    pos_label: Any,
    sample_weight: ArrayLike | None,
    reduction: Reduction,
) -> tuple[list[Any], Scored, Array | None]:
    """Return the names and their rows, with checksums if they are too many to copy."""
    dtypes = set(getattr(y_score, "dtypes", ())) if hasattr(y_score, "columns") else ()
    dtype = next(iter(dtypes), None)
    is_block = len(dtypes) == 1 and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    if is_block and y_score.shape[1] > _MOST_COPIED:
        # Taking thousands of columns out of pandas one by one would cost most.
        names, columns = _checked_names(y_score, "y_score"), y_score.to_numpy().T
    else:
        named = named_columns(y_score, "y_score")
        names, columns = list(named), list(named.values())
    labels = (
        [f"y_score[{name!r}]" for name in names] if names != ["model"] else ["y_score"]
    )
    if len(names) <= _MOST_COPIED or is_table(shaped(columns[0], labels[0])):
        scores = dict(zip(labels, columns, strict=True))
        return (
            names,
            Scored.checked(y_true, scores, pos_label, sample_weight, reduction),
            None,
        )
    first = {labels[0]: columns[0]}
    scored = Scored.checked(y_true, first, pos_label, sample_weight, reduction)
    n_rows = len(columns[0])
    if isinstance(columns, list):
        columns = [
            c if _is_plain(c, n_rows) else check_scores(c, n_rows, label)
            for c, label in zip(columns, labels, strict=True)
        ]
    checksums = checksums_of(columns)
    for model in np.flatnonzero(~np.isfinite(checksums.astype(float))):
        check_scores(columns[model], n_rows, labels[model])
    return names, scored._replace(columns=columns), checksums


def _is_plain(column: Any, n_rows: int) -> bool:
    return (
        type(column) is np.ndarray
        and column.shape == (n_rows,)
        and column.dtype.kind in "biuf"
    )
