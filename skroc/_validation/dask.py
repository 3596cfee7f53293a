"""Dask collections, computed so that their rows stay paired.

A shuffle keeps no row order, and so neither do `merge` and `set_index`. Two columns
of one frame line up only if a single computation yields both.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
_Result = TypeVar("_Result")


def is_dask(values: Any) -> bool:
    """Recognise a Dask collection without importing Dask."""
    return hasattr(type(values), "__dask_graph__")


def map_together(function: Callable[..., Any], columns: Sequence[Any]) -> Any:
    """Return delayed calls of `function` on each partition of some frame's columns.

    Return None for anything but series or frames with equally many partitions.
    """
    is_framed = all(hasattr(column, "map_partitions") for column in columns)
    _refuse_separate_shuffles(columns)
    if not is_framed or len({column.npartitions for column in columns}) > 1:
        return None
    import dask.dataframe as dd
    import pandas as pd
    from dask import delayed

    def boxed(*parts: Any) -> Any:
        return pd.Series(np.fromiter([function(*parts)], object), dtype=object)

    boxes = dd.map_partitions(
        boxed, *columns, meta=pd.Series(dtype=object), enforce_metadata=False
    )
    return [delayed(pd.Series.item)(box) for box in boxes.to_delayed()]


def _refuse_separate_shuffles(columns: Sequence[Any]) -> None:
    """Arrays that were made from a frame each carry a shuffle of their own."""
    shuffles = {
        frozenset(
            key[0]
            for key in column.__dask_graph__()
            if isinstance(key, tuple) and re.search("shuffle|hash.?join", str(key[0]))
        )
        for column in columns
    }
    if len(shuffles) > 1:
        raise ValueError(
            "These Dask collections come from separate shuffles, which keep no row "
            "order, so their rows may not be paired. Pass the columns of one frame as "
            "they are, or persist the frame before making arrays of them."
        )


def _compute(columns: Sequence[Any]) -> list[Any]:
    import dask

    if (tasks := map_together(lambda *parts: parts, columns)) is None:
        return list(dask.compute(*columns))
    import pandas as pd

    return [pd.concat(parts) for parts in zip(*dask.compute(*tasks), strict=True)]


def computes_dask(
    function: Callable[Arguments, _Result],
) -> Callable[Arguments, _Result]:
    """Have a function's Dask arguments, and those in a dict, computed together."""

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> _Result:
        held = [list(args), kwargs]
        places: list[tuple[Any, Any]] = []
        for holder, keys in zip(held, (range(len(args)), kwargs), strict=True):
            places += _places_of_dask(holder, keys)
        if places:
            computed = _compute([holder[key] for holder, key in places])
            for (holder, key), column in zip(places, computed, strict=True):
                holder[key] = column
        return function(*held[0], **kwargs)

    return wrapper


def _places_of_dask(holder: Any, keys: Iterable[Any]) -> list[tuple[Any, Any]]:
    places = []
    for key in keys:
        if type(value := holder[key]) is dict and any(map(is_dask, value.values())):
            holder[key] = dict(value)  # the user's own is left as it was
            places += _places_of_dask(holder[key], value)
        elif is_dask(value):
            places.append((holder, key))
    return places
