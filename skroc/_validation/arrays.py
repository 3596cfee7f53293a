"""Columns of any make, as checked NumPy arrays of scores, weights and amounts."""

import math
from collections.abc import Iterable
from itertools import filterfalse
from numbers import Complex, Integral, Number, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from skroc._validation.messages import counted, listed
from skroc._validation.options import check_choice

Array: TypeAlias = NDArray[Any]
Numbers: TypeAlias = float | Array
Rows: TypeAlias = slice | Array  # some rows, as positions or as a mask
Weights = TypeVar("Weights", bound=Array | None)
Scores = TypeVar("Scores", Array, float)

# float64 holds every whole number up to this one.
_LAST_EXACT_INTEGER = 2**53


def as_array(values: Any, name: str) -> Array:
    """Convert without losing a mask, or turning a NaN among text into 'nan'."""
    if issparse(values):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if np.ma.isMaskedArray(values):
        refuse_missing(name, np.ma.getmaskarray(values).sum())
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error
    if array.ndim == 0:
        raise ValueError(
            f"{name} must hold one value per row, as a list, array or series; "
            f"got {type(values).__name__}."
        )
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)
    return array


def as_column(values: Any, name: str) -> Array:
    """Return a vector, from a vector or a table with one column."""
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column; got shape {array.shape}.")
    return array


def ordered_levels(values: Any) -> list[Any] | None:
    """Return the levels of an ordered categorical, which NumPy would forget."""
    if isinstance(values, np.ndarray | list):
        return None
    dtype = getattr(values, "dtype", None)
    if dtype is None and len(dtypes := list(getattr(values, "dtypes", ()))) == 1:
        dtype = dtypes[0]
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")  # polars
    levels = getattr(dtype, "categories", None)
    return list(levels) if is_ordered and levels is not None else None


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA, which is not even unequal to itself."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def refuse_missing(name: str, count: Any, what: str = "missing") -> None:
    """Raise if any row is missing, since dropping it would change the result."""
    if count:
        raise ValueError(
            f"{name} is {what} in {counted(count)}. No row is dropped for you: "
            "fill in or remove them first."
        )


def check_length(name: str, length: int, n_rows: int, other: str = "y_true") -> None:
    """Refuse two columns of unequal length."""
    if length != n_rows:
        raise ValueError(
            f"{name} has {counted(length)}, but {other} has {counted(n_rows)}. "
            "They are matched by position, and must be equally long."
        )


def refuse_empty(name: str, n_rows: int) -> None:
    """Refuse input without rows."""
    if n_rows == 0:
        raise ValueError(f"{name} is empty: it has 0 rows, and at least 1 is needed.")


def count_rows(X: Any) -> int:
    """Return the length of features of any kind."""
    shape = getattr(X, "shape", None)
    if not shape and not hasattr(X, "__len__"):
        return len(as_array(X, "X"))
    return int(shape[0]) if shape else len(X)


def check_numbers(array: Array, name: str) -> Array:
    """Return finite numbers, in a type in which no two of them become equal."""
    if array.dtype.kind in "OUST":
        return _numbers_from_objects(array, name)
    if array.dtype.kind not in "biuf":
        example = f" such as {array.flat[0]!s:.30}" if array.size else ""
        raise ValueError(f"{name} must be numbers; got {array.dtype} values{example}.")
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            bad_rows = ~np.isfinite(array).reshape(len(array), -1).all(axis=1)
            refuse_missing(name, bad_rows.sum(), "missing (NaN) or infinite")
        return array.astype(np.promote_types(array.dtype, np.float32), copy=False)
    if array.size and max(-int(array.min()), int(array.max())) > _LAST_EXACT_INTEGER:
        return array.astype(object)
    return array.astype(np.float64)


def _numbers_from_objects(array: Array, name: str) -> Array:
    values = array.ravel().tolist()
    kinds = set(map(type, values))
    if not all(map(_is_real_type, kinds)):
        refuse_missing(name, sum(map(is_missing, values)), "missing (NaN)")
        others = [value for value in values if not _is_real_type(type(value))]
        # One bad cell turns a whole column into text, and is the one to show.
        odd = next(filterfalse(_spells_a_number, others), others[0])
        kind = "text" if isinstance(odd, str | bytes) else type(odd).__name__
        advice = (
            "Convert" if _spells_a_number(odd) else "Correct such cells, and convert"
        )
        raise ValueError(
            f"{name} must be numbers; got {kind} such as {odd!r:.60}. {advice} the "
            "column."
        )
    floats = check_numbers(array.astype(np.float64), name)
    if all(issubclass(kind, float) for kind in kinds):
        return floats
    has_large_integers = (
        any(issubclass(kind, Integral) for kind in kinds)
        and np.abs(floats).max() >= _LAST_EXACT_INTEGER
    )
    if has_large_integers or len(np.unique(floats)) < len(set(values)):
        return array  # slow to sort, but Python compares its numbers exactly
    return floats


def _spells_a_number(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError):
        return False


def _is_real_type(kind: type) -> bool:
    # Decimal, which databases deliver, is a Number but neither Real nor Complex.
    return issubclass(kind, Real | np.bool_) or (
        issubclass(kind, Number) and not issubclass(kind, Complex)
    )


def check_scores(y_score: Any, n_rows: int, name: str = "y_score") -> Array:
    """Return one finite score per row."""
    levels = ordered_levels(y_score)
    if levels and not (
        all(map(_is_real_type, map(type, levels))) and levels == sorted(levels)
    ):
        raise ValueError(
            f"{name} is an ordered categorical whose levels, {listed(levels)}, are not "
            "rising numbers. Scores must be numbers: to rank the rows by level, pass "
            "the codes, as in pandas' .cat.codes."
        )
    array = as_array(y_score, name)
    if array.ndim == 2 and array.shape[1] == 2:
        raise ValueError(
            f"{name} has shape {array.shape}, like all of predict_proba. For two "
            f"classes pass the positive class's column, such as {name}[:, 1]."
        )
    column = as_column(array, name)
    check_length(name, len(column), n_rows)
    return check_numbers(column, name)


def apply_sign(scores: Scores, sign: int) -> Scores:
    """Convert between a column's own values and scores that rise with the risk."""
    return scores if sign > 0 else 0 - scores  # which, unlike -scores, gives no -0.0


def check_amounts(values: Any, name: str, n_rows: int, other: str) -> Array:
    """Return one finite float64 per row."""
    column = as_column(values, name)
    check_length(name, len(column), n_rows, other)
    return check_numbers(column, name).astype(np.float64, copy=False)


def check_weights(
    sample_weight: Any, n_rows: int, other: str = "y_true", *, partial: bool = False
) -> Array | None:
    """Return float64 weights. In a `partial` batch of rows they may all be zero."""
    if sample_weight is None:
        return None
    weights = check_amounts(sample_weight, "sample_weight", n_rows, other)
    if n_negative := np.count_nonzero(weights < 0):
        raise ValueError(
            f"sample_weight is negative in {counted(n_negative)}. Weights must be 0 "
            "or more."
        )
    if not partial and not weights.any():
        raise ValueError(
            "sample_weight is zero in all rows. At least one weight must be above zero."
        )
    return weights


def rescale_weights(weights: Weights) -> Weights:
    """Rescale by a power of two, which is exact, where sums could leave the range."""
    if weights is None or 1e-100 < (largest := weights.max()) < 1e100:
        return weights
    return np.ldexp(weights, -np.frexp(largest)[1])


def weights_or_ones(weights: Array | None, n_rows: int) -> Array:
    """Return each row's weight, which is 1 where none was given."""
    return np.ones(n_rows) if weights is None else weights


def kish_size(total: Scores, sum_of_squares: Scores) -> Scores:
    """Return Kish's (1965) effective sample size, (sum of w)^2 / (sum of w^2)."""
    return total**2 / sum_of_squares


def effective_size(weights: Array | None, n_rows: int) -> float:
    """Return the sum of the weights, or Kish's size where they are only shares."""
    if weights is None:
        return float(n_rows)
    shares = weights / weights.max()
    with np.errstate(over="ignore"):
        return float(max(weights.sum(), kish_size(shares.sum(), shares @ shares)))


def is_whole(weights: Array | None) -> bool:
    """Tell whether weights can be read as counts of identical rows."""
    return weights is None or bool((weights == np.floor(weights)).all())


def require_counts(counts_rows: bool, purpose: str, note: str = "") -> None:
    """Refuse weights that do not say how many rows were observed."""
    if not counts_rows:
        raise ValueError(
            f"{purpose} depends on how many rows were observed, so sample_weight must "
            "hold whole numbers that count identical rows; got fractions. For sampling "
            "weights, pass weight_type='sampling'. To correct for class balance, use "
            f"prevalence.{note}"
        )


def check_weight_type(
    weight_type: Any,
    weights: Array | None,
    *,
    purpose: str = "Uncertainty",
) -> bool:
    """Return whether the weights are sampling weights, and not counts of rows."""
    check_choice("weight_type", weight_type, (None, "counts", "sampling"))
    if weights is None or weight_type == "sampling":
        return weights is not None
    if weight_type is None:
        raise ValueError(
            "sample_weight can be read in two ways. Pass weight_type='counts' if a "
            "weight of 20 means 20 observed rows, or weight_type='sampling' if one "
            "observed row stands for 20."
        )
    require_counts(is_whole(weights), purpose)
    return False


def shared_weight_type(
    of_models: Iterable[str | None], given: str | None, weights: Array | None
) -> str | None:
    """Return a call's own `weight_type`, or else that of the models it compares."""
    kinds = set(of_models) - {None}
    if given is None and len(kinds) > 1 and weights is not None:
        raise ValueError(
            "One model has weight_type='counts' and another 'sampling', for the same "
            "weights. Pass weight_type, to say which they are."
        )
    return given or next(iter(kinds), None)
