"""Intervals, paired tests and bands."""

from ._across_folds import (
    ScoredFold,
    band_across_folds,
    compare_across_folds,
    interval_across_folds,
)
from ._bands import band, band_of_curve
from ._results import Band, Comparison, Interval
from ._test_set import compare, confidence_interval

__all__ = [
    "Band",
    "Comparison",
    "Interval",
    "ScoredFold",
    "band",
    "band_across_folds",
    "band_of_curve",
    "compare",
    "compare_across_folds",
    "confidence_interval",
    "interval_across_folds",
]
