"""Columns from any library, as checked NumPy arrays of scores, weights and amounts."""

import math
from collections.abc import Iterable, Sequence
from numbers import Complex, Integral, Number, Real
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from skroc._validation.frames import ordered_levels
from skroc._validation.messages import counted, listed
from skroc._validation.options import check_choice
from skroc._validation.types import Features

Array: TypeAlias = NDArray[Any]
Numbers: TypeAlias = float | Array
Rows: TypeAlias = slice | Array  # some rows, as positions or as a mask
Weights = TypeVar("Weights", bound=Array | None)
Scores = TypeVar("Scores", Array, float)

# float64 holds every whole number up to this one.
_LAST_EXACT_INTEGER = 2**53


def as_array(values: object, name: str) -> Array:
    """Convert without losing a mask, or turning a NaN among text into 'nan'."""
    if issparse(values):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(values, np.ma.MaskedArray):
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


def as_column(values: object, name: str) -> Array:
    """Return a vector, from a vector or a table with one column."""
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column; got shape {array.shape}.")
    return array


def is_missing(value: object) -> bool:
    """Recognise None, NaN, NaT and pandas' NA, which is not even unequal to itself."""
    if value is None:
        return True
    equals_itself = value == value
    return not (isinstance(equals_itself, bool | np.bool_) and equals_itself)


def refuse_missing(name: str, count: int | np.integer, what: str = "missing") -> None:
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


def count_rows(X: Features) -> int:
    """Return the number of rows in features of any type."""
    shape = getattr(X, "shape", None)
    if shape:
        return int(shape[0])
    if hasattr(X, "__len__"):
        return len(X)
    return len(as_array(X, "X"))


def check_numbers(array: Array, name: str) -> Array:
    """Return finite numbers, in a type in which no two of them become equal."""
    if array.dtype.kind in "OUST":
        return _numbers_from_objects(array, name)
    if array.dtype.kind not in "biuf":
        example = f" such as {array.flat[0]!s:.30}" if array.size else ""
        raise ValueError(f"{name} must be numbers; got {array.dtype} values{example}.")

    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            is_finite_row = np.isfinite(array).reshape(len(array), -1).all(axis=1)
            refuse_missing(
                name, np.count_nonzero(~is_finite_row), "missing (NaN) or infinite"
            )
        return array.astype(np.promote_types(array.dtype, np.float32), copy=False)

    if array.size and max(-int(array.min()), int(array.max())) > _LAST_EXACT_INTEGER:
        return array.astype(object)
    return array.astype(np.float64)


def _numbers_from_objects(array: Array, name: str) -> Array:
    """Convert Python's numbers to floats, unless rounding could make new ties."""
    values = array.ravel().tolist()
    types = set(map(type, values))
    if not all(map(_is_real_type, types)):
        _refuse_non_numbers(values, name)

    floats = check_numbers(array.astype(np.float64), name)
    if all(issubclass(value_type, float) for value_type in types):
        return floats

    has_integers = any(issubclass(value_type, Integral) for value_type in types)
    has_large_integers = has_integers and np.abs(floats).max() >= _LAST_EXACT_INTEGER
    if has_large_integers or len(np.unique(floats)) < len(set(values)):
        return array  # slow to sort, but Python compares its numbers exactly
    return floats


def _refuse_non_numbers(values: Sequence[object], name: str) -> NoReturn:
    refuse_missing(name, sum(map(is_missing, values)), "missing (NaN)")

    non_numbers = [value for value in values if not _is_real_type(type(value))]
    # One bad cell turns a whole column into text, and is the one to show.
    bad_cells = (value for value in non_numbers if not _parses_as_number(value))
    example = next(bad_cells, non_numbers[0])
    type_name = "text" if isinstance(example, str | bytes) else type(example).__name__
    if _parses_as_number(example):
        advice = "Convert the column."
    else:
        advice = "Correct such cells, and convert the column."
    raise ValueError(
        f"{name} must be numbers; got {type_name} such as {example!r:.60}. {advice}"
    )


def _parses_as_number(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError):
        return False


def _is_real_type(value_type: type) -> bool:
    if issubclass(value_type, Real | np.bool_):
        return True
    # Decimal, which databases deliver, is a Number but neither Real nor Complex.
    return issubclass(value_type, Number) and not issubclass(value_type, Complex)


def check_scores(y_score: object, n_rows: int, name: str = "y_score") -> Array:
    """Return one finite score per row."""
    levels = ordered_levels(y_score)
    if levels and not _are_rising_numbers(levels):
        raise ValueError(
            f"{name} is an ordered categorical whose levels, {listed(levels)}, are not "
            "rising numbers. Scores must be numbers: to rank the rows by level, pass "
            "the codes, as in pandas' .cat.codes."
        )

    array = as_array(y_score, name)
    if array.ndim == 2 and array.shape[1] == 2:
        raise ValueError(
            f"{name} has shape {array.shape}, like all of predict_proba. For two "
            "classes pass the positive class's column, which is "
            "list(model.classes_).index(pos_label). It is not always the second."
        )
    column = as_column(array, name)
    check_length(name, len(column), n_rows)
    return check_numbers(column, name)


def _are_rising_numbers(levels: list[Any]) -> bool:
    are_numbers = all(_is_real_type(type(level)) for level in levels)
    return are_numbers and levels == sorted(levels)


def apply_sign(scores: Scores, sign: int) -> Scores:
    """Convert between a column's values and scores that rise with the risk."""
    return scores if sign > 0 else 0 - scores  # which, unlike -scores, gives no -0.0


def check_amounts(values: object, name: str, n_rows: int, other: str) -> Array:
    """Return one finite float64 per row."""
    column = as_column(values, name)
    check_length(name, len(column), n_rows, other)
    return check_numbers(column, name).astype(np.float64, copy=False)


def check_weights(
    sample_weight: object, n_rows: int, other: str = "y_true", *, partial: bool = False
) -> Array | None:
    """Return float64 weights. In a `partial` batch of rows they may all be zero."""
    if sample_weight is None:
        return None

    weights = check_amounts(sample_weight, "sample_weight", n_rows, other)
    n_negative = np.count_nonzero(weights < 0)
    if n_negative:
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
    """Rescale by a power of two, which is exact, if sums could over- or underflow."""
    if weights is None:
        return weights
    largest = weights.max()
    if 1e-100 < largest < 1e100:
        return weights
    _, exponent = np.frexp(largest)
    return np.ldexp(weights, -exponent)


def weights_or_ones(weights: Array | None, n_rows: int) -> Array:
    """Return each row's weight, which is 1 where none was given."""
    return np.ones(n_rows) if weights is None else weights


def kish_size(total: Scores, sum_of_squares: Scores) -> Scores:
    """Return Kish's (1965) effective sample size, (sum of w)^2 / (sum of w^2)."""
    return total**2 / sum_of_squares


def effective_size(weights: Array | None, n_rows: int) -> float:
    """Return max(sum of w, Kish's size): how many rows the weights stand for.

    The sum is the greater for counts, and Kish's size for weights that are only shares.
    """
    if weights is None:
        return float(n_rows)
    relative = weights / weights.max()  # whose squares cannot overflow
    with np.errstate(over="ignore"):
        return float(max(weights.sum(), kish_size(relative.sum(), relative @ relative)))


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
    weight_type: object, weights: Array | None, *, purpose: str = "Uncertainty"
) -> bool:
    """Return whether the weights are sampling weights, and not counts of rows."""
    check_choice("weight_type", weight_type, (None, "counts", "sampling"))
    if weights is None:
        return False
    if weight_type == "sampling":
        return True
    if weight_type is None:
        raise ValueError(
            "sample_weight can be read in two ways. Pass weight_type='counts' if a "
            "weight of 20 means 20 observed rows, or weight_type='sampling' if one "
            "observed row stands for 20."
        )
    require_counts(is_whole(weights), purpose)
    return False


def shared_weight_type(
    model_weight_types: Iterable[str | None], given: str | None, weights: Array | None
) -> str | None:
    """Return the `weight_type` given, or else that of the models being compared."""
    declared = set(model_weight_types) - {None}
    if given is None and len(declared) > 1 and weights is not None:
        raise ValueError(
            "One model has weight_type='counts' and another 'sampling', for the same "
            "weights. Pass weight_type, to say which they are."
        )
    return given or next(iter(declared), None)
