"""What data frames and series know, and NumPy forgets: names, orders and time zones.

narwhals tells the libraries apart without importing any of them. The names of rows and
columns are read from the user's object, since a narwhals frame refuses repeated names,
and making one would slow down the prediction of a single row.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow, is_pandas_like_dataframe
from numpy.typing import ArrayLike, NDArray

from skroc._validation.messages import listed
from skroc._validation.types import Features, Label


def read_source(
    source: str | Callable[[Features], ArrayLike], X: Features, name: str
) -> ArrayLike:
    """Return the column of X that the option `name` names, or computes from X."""
    if callable(source):
        return source(X)
    require_column(column_names(X), source, name)
    return X[source]


def require_column(names: Collection[Label], column: str, name: str) -> None:
    """Refuse an option that names a column which X lacks, or has twice."""
    n_matches = list(names).count(column)
    if n_matches > 1:
        raise ValueError(
            f"{name}={column!r} names a column, but X has {n_matches} columns of that "
            "name, as after a concat or a join. Drop or rename all but one."
        )
    if column not in names:
        contents = f"the columns {listed(names)}" if len(names) else "no column names"
        raise ValueError(
            f"{name}={column!r} names a column, but X has {contents}. Pass a data "
            "frame that holds it. If an earlier pipeline step drops or renames it, "
            "wrap the whole pipeline in the classifier."
        )


def is_frame(values: object) -> bool:
    """Recognise a data frame of any library, even one that narwhals does not know."""
    return hasattr(values, "columns")


def column_names(X: Features) -> Collection[Label]:
    """Return the names of a table's columns, with any repeats, or none for an array."""
    if isinstance(X, Mapping):
        return X.keys()
    pyarrow = get_pyarrow()
    if pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        return X.column_names  # Arrow's `columns` are the data
    return getattr(X, "columns", ())


def row_labels(frame: Features) -> list[Label] | None:
    """Return a frame's index, or None if its library has no such thing."""
    return frame.index.tolist() if is_pandas_like_dataframe(frame) else None


def ordered_levels(values: object) -> list[Any] | None:
    """Return the levels of pandas' ordered categorical or polars' Enum, or None."""
    dtype = getattr(values, "dtype", None)
    if isinstance(values, list) or isinstance(dtype, np.dtype):
        return None  # the usual case, which needs no wrapper

    # narwhals does not wrap a bare pd.Categorical or a pd.Index.
    pandas = get_pandas()
    if pandas is not None and isinstance(dtype, pandas.CategoricalDtype):
        return list(dtype.categories) if dtype.ordered else None

    series = _as_series(values)
    if series is not None and isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    return None


def python_values(values: object, rows: NDArray[np.intp]) -> list[object] | None:
    """Return some rows of a polars or Arrow column as Python objects, or else None."""
    series = _as_series(values)
    if series is None or series.implementation.is_pandas_like():
        return None
    return series[rows].to_list()


def _as_series(values: Features) -> "nw.Series[Any] | None":
    """Wrap a series, or the only column of a frame. Return None for anything else."""
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) == 2 and shape[1] != 1:
        return None
    pyarrow = get_pyarrow()
    if pyarrow is not None and isinstance(values, pyarrow.Array):
        values = pyarrow.chunked_array([values])  # narwhals wraps only these
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return wrapped[:, 0]
    return wrapped if isinstance(wrapped, nw.Series) else None
