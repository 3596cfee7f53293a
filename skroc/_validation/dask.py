"""Dask collections, computed so that their rows stay paired.

A shuffle keeps no row order, and so neither do `merge` and `set_index`. Two columns
of one frame line up only if a single computation yields both.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeGuard, TypeVar

import numpy as np

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# How Dask names the tasks that reorder rows.
_SHUFFLE_TASK = re.compile("shuffle|hash.?join")


def is_dask(values: object) -> bool:
    """Recognise a Dask collection without importing Dask."""
    return hasattr(type(values), "__dask_graph__")


def computes_dask(
    function: Callable[_Arguments, _Result],
) -> Callable[_Arguments, _Result]:
    """Have a function's Dask arguments, and those in a dict, computed together."""

    @wraps(function)
    def wrapper(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        collections = _find_collections([*args, *kwargs.values()])
        if collections:
            args, kwargs = _with_computed(args, kwargs, collections)
        return function(*args, **kwargs)

    return wrapper


def _find_collections(arguments: Iterable[object]) -> list[object]:
    """Return the Dask collections among some arguments, in order."""
    collections = []
    for argument in arguments:
        if is_dask(argument):
            collections.append(argument)
        elif _is_dict_with_dask(argument):
            collections += _find_collections(argument.values())
    return collections


def _with_computed(
    args: Iterable[object], kwargs: dict[str, object], collections: Sequence[object]
) -> tuple[Any, Any]:
    """Return the arguments, with each of the collections replaced by its values."""
    computed = dict(zip(map(id, collections), _compute(collections), strict=True))

    def substitute(argument: object) -> object:
        if _is_dict_with_dask(argument):  # copied, to leave the user's dict as it was
            return {key: substitute(value) for key, value in argument.items()}
        return computed.get(id(argument), argument)

    new_args = [substitute(value) for value in args]
    new_kwargs = {name: substitute(value) for name, value in kwargs.items()}
    return new_args, new_kwargs


def _is_dict_with_dask(argument: object) -> TypeGuard[dict[object, object]]:
    return type(argument) is dict and any(map(is_dask, argument.values()))


def _compute(columns: Sequence[object]) -> list[object]:
    import dask

    tasks = map_together(lambda *partitions: partitions, columns)
    if tasks is None:
        return list(dask.compute(*columns))

    import pandas as pd

    partitions_by_column = zip(*dask.compute(*tasks), strict=True)
    return [pd.concat(partitions) for partitions in partitions_by_column]


def map_together(
    function: Callable[..., object], columns: Sequence[Any]
) -> list[Any] | None:
    """Return delayed calls of `function` on each partition of some frame's columns.

    Return None for anything but series or frames with equally many partitions.
    """
    _refuse_separate_shuffles(columns)
    if not all(hasattr(column, "map_partitions") for column in columns):
        return None
    if len({column.npartitions for column in columns}) > 1:
        return None

    import dask.dataframe as dd
    import pandas as pd
    from dask import delayed

    # map_partitions must return a series, so each result travels as one's only cell.
    def boxed(*partitions: object) -> pd.Series:
        return pd.Series(np.fromiter([function(*partitions)], object), dtype=object)

    boxes = dd.map_partitions(
        boxed, *columns, meta=pd.Series(dtype=object), enforce_metadata=False
    )
    return [delayed(pd.Series.item)(box) for box in boxes.to_delayed()]


def _refuse_separate_shuffles(columns: Sequence[Any]) -> None:
    """Refuse arrays made from a shuffled frame, since each repeats the shuffle."""
    shuffles = {_shuffle_tasks(column.__dask_graph__()) for column in columns}
    if len(shuffles) > 1:
        raise ValueError(
            "These Dask collections come from separate shuffles, which keep no row "
            "order, so their rows may not be paired. Pass the columns of one frame as "
            "they are, or persist the frame before making arrays of them."
        )


def _shuffle_tasks(graph: Iterable[object]) -> frozenset[object]:
    """Return the names of the tasks in a Dask graph that reorder rows."""
    names = {key[0] for key in graph if isinstance(key, tuple)}
    return frozenset(name for name in names if _SHUFFLE_TASK.search(str(name)))
