"""Columns that an option names in X, or that a function computes from it."""

from collections.abc import Mapping, Sequence
from typing import Any

from skroc._validation.messages import listed


def column_names(X: Any) -> Any:
    """Return the names of a table's columns, or none for an array."""
    if isinstance(X, Mapping):
        return X.keys()
    is_arrow = type(X).__module__.startswith("pyarrow")
    return getattr(X, "column_names" if is_arrow else "columns", ())


def require_column(names: Sequence[Any], column: str, name: str) -> None:
    """Refuse an option that names a column which X lacks, or has twice."""
    if (n_found := list(names).count(column)) > 1:
        raise ValueError(
            f"{name}={column!r} names a column, but X has {n_found} columns of that "
            "name, as after a concat or a join. Drop or rename all but one."
        )
    if column not in names:
        found = (
            f"has the columns {listed(names)}" if len(names) else "has no column names"
        )
        raise ValueError(
            f"{name}={column!r} names a column, but X {found}. Pass a data frame that "
            "holds it. If an earlier pipeline step drops or renames it, wrap the whole "
            "pipeline in the classifier."
        )


def read_source(source: Any, X: Any, name: str) -> Any:
    """Return the column of X that `source` names, or its result on X."""
    if callable(source):
        return source(X)
    require_column(column_names(X), source, name)
    return X[source]
