"""Counting rows that arrive in chunks, or that lie on a Dask cluster."""

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from tqdm.auto import tqdm

from .._inputs._arrays import check_length
from .._inputs._dask import computes_dask, is_dask, map_together
from .._inputs._options import check_verbose
from ._merging import Shard, count_shard, merge_shards

# Shards merged by one task of the tree reduction.
_FAN_IN = 4


def count_predictions(
    y_true: Any, y_score: Any, weights: Any, pos_label: Any, max_points: int | None
) -> Shard:
    """Count columns that lie in memory, or on Dask's workers."""
    columns = {"y_true": y_true, "y_score": y_score}
    if weights is not None:
        columns["sample_weight"] = weights
    if any(map(is_dask, columns.values())):
        return _count_on_workers(columns, pos_label, max_points)
    return count_shard(
        **columns, pos_label=pos_label, max_points=max_points, partial=False
    )


def count_chunks(
    chunks: Iterable[Any], pos_label: Any, max_points: int | None, verbose: int
) -> Shard:
    """Fold chunks into one shard, holding one chunk at a time."""
    shards, n_waiting = [count_shard([], [], pos_label=pos_label)], 0
    classes: set[Any] = set()
    with tqdm(unit=" rows", unit_scale=True, disable=not check_verbose(verbose)) as bar:
        for number, chunk in enumerate(chunks):
            if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
                raise ValueError(
                    "Each chunk must be a tuple (y_true, y_score) or (y_true, y_score, "
                    f"sample_weight), but chunk {number} is {chunk!r:.60}."
                )
            try:
                shard = computes_dask(count_shard)(
                    *chunk, pos_label=pos_label, max_points=max_points
                )
                shards.append(shard)
                n_waiting += len(shard.tally.scores)
                # A merge costs as much as the total, so small chunks wait until they
                # are as large together. A new label is checked at once.
                is_new = not classes.issuperset(shard.classes)
                if is_new or n_waiting >= len(shards[0].tally.scores):
                    shards, n_waiting = [merge_shards(shards, max_points)], 0
                    classes.update(shard.classes)
            except ValueError as error:
                raise ValueError(f"In chunk {number}: {error}") from error
            bar.update(len(chunk[0]))
    return merge_shards(shards, max_points)


class _UnequalPartitionsError(Exception):
    """Columns of separate frames, which are not cut at the same rows."""


def _count_on_workers(
    columns: dict[str, Any], pos_label: Any, max_points: int | None
) -> Shard:
    """Count each partition where it lies, and merge the counts in a tree."""
    from dask import delayed

    for name, column in columns.items():
        if not is_dask(column):
            raise ValueError(
                f"{name} is not a Dask collection, but another column is. Pass all of "
                "them as Dask arrays or series, or compute them all."
            )
    count = partial(_count_partition, pos_label=pos_label, max_points=max_points)
    if (layer := map_together(count, list(columns.values()))) is not None:
        with suppress(_UnequalPartitionsError):
            return _merge_in_a_tree(layer, max_points)
    layer = [delayed(count)(*part) for part in zip(*_partitions(columns), strict=True)]
    return _merge_in_a_tree(layer, max_points)


def _count_partition(*columns: Any, **options: Any) -> Shard:
    if len(set(map(len, columns))) > 1:
        raise _UnequalPartitionsError
    return count_shard(*columns, **options)


def _merge_in_a_tree(layer: list[Any], max_points: int | None) -> Shard:
    from dask import delayed

    while len(layer) > 1:
        layer = [
            delayed(merge_shards)(layer[start : start + _FAN_IN], max_points)
            for start in range(0, len(layer), _FAN_IN)
        ]
    return layer[0].compute()


def _partitions(columns: dict[str, Any]) -> list[list[Any]]:
    """Return each column's partitions, cut at the same rows."""
    arrays = {name: _with_known_lengths(column) for name, column in columns.items()}
    row_chunks = arrays["y_true"].chunks[0]
    for name, array in arrays.items():
        check_length(name, len(array), sum(row_chunks))
    return [
        list(array.rechunk((row_chunks, *array.shape[1:])).to_delayed().ravel())
        for array in arrays.values()
    ]


def _with_known_lengths(column: Any) -> Any:
    if hasattr(column, "to_dask_array"):
        with warnings.catch_warnings():
            # Text and nullable columns become objects, which the checks then read.
            warnings.filterwarnings("ignore", ".*pandas extension dtypes")
            return column.to_dask_array(lengths=True)
    is_unknown = math.isnan(column.shape[0])
    return column.copy().compute_chunk_sizes() if is_unknown else column
