"""Names, levels and times are read alike from each library's frames and series."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skroc._validation.frames import column_names, ordered_levels, row_labels
from skroc._validation.labels import encode_segments

LEVELS = ["low", "mid", "high"]
VALUES = ["high", "low"]
CATEGORICAL = pd.Categorical(VALUES, LEVELS, ordered=True)
ENUM = pl.Series("grade", VALUES, dtype=pl.Enum(LEVELS))


@pytest.mark.parametrize(
    "values",
    [
        CATEGORICAL,
        pd.Index(CATEGORICAL),
        pd.Series(CATEGORICAL),
        pd.DataFrame({3: CATEGORICAL}),
        ENUM,
        ENUM.to_frame(),
    ],
)
def test_ordered_levels_keep_their_order_and_the_unused_ones(values):
    assert ordered_levels(values) == LEVELS


@pytest.mark.parametrize(
    "values",
    [
        None,
        VALUES,
        tuple(VALUES),
        np.array(VALUES),
        pd.Series(VALUES),
        pd.Series(CATEGORICAL.as_unordered()),
        pd.concat([pd.DataFrame({"grade": CATEGORICAL})] * 2, axis=1),
        ENUM.cast(pl.Categorical),
        pa.chunked_array([VALUES]),
        pa.table({"grade": VALUES}),
    ],
)
def test_other_columns_have_no_levels(values):
    assert ordered_levels(values) is None


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.record_batch])
def test_column_names(make):
    assert list(column_names(make({"b": [1], "a": [2]}))) == ["b", "a"]


def test_repeated_column_names_are_kept():
    names = ["a", "a"]
    assert list(column_names(pd.DataFrame([[1, 2]], columns=names))) == names
    assert list(column_names(pa.table([[1], [2]], names=names))) == names


def test_polars_has_no_row_labels():
    assert row_labels(pd.DataFrame({"a": [1, 2]}, index=VALUES)) == VALUES
    assert row_labels(pl.DataFrame({"a": [1, 2]})) is None


@pytest.mark.parametrize(
    "make",
    [
        pl.Series,
        lambda rows: pl.DataFrame({"by": rows}),
        pa.array,
        lambda rows: pa.table({"by": rows}),
    ],
)
@pytest.mark.parametrize(
    "first", [date(2025, 1, 1), datetime(2025, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))]
)
def test_times_name_their_segments_as_they_are(make, first):
    second = first.replace(month=2)
    codes, names = encode_segments(make([second, first, second]), 3)
    assert codes.tolist() == [1, 0, 1]
    assert list(map(str, names)) == [str(first), str(second)]


def test_a_table_of_one_column_of_times_counts_as_a_column():
    times = [datetime(2025, 1, 1), datetime(2025, 2, 1)]
    for make in pd.DataFrame, pl.DataFrame, pa.table:
        _, names = encode_segments(make({"by": times}), 2)
        assert names == times
