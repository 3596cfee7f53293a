"""Measures of more than two classes, from each one's hits, misses and false alarms."""

import numpy as np

from .._inputs._arrays import Array
from ._measures import Measure


def _f1_macro(tp: Array, fn: Array, fp: Array) -> Array:
    return np.mean(2 * tp / (2 * tp + fp + fn), axis=0)


def _balanced_accuracy(tp: Array, fn: Array, fp: Array) -> Array:
    return np.mean(tp / (tp + fn), axis=0)


def _unlike_pairs(first: Array, second: Array) -> Array:
    """Sum first[j] * second[k] over j != k, without a difference that would cancel."""
    sides = (first, second), (second, first)
    return np.sum([a[1:] * np.cumsum(b[:-1], axis=0) for a, b in sides], axis=(0, 1))


def _kappa(tp: Array, fn: Array, fp: Array) -> Array:
    by_chance = _unlike_pairs(tp + fn, tp + fp) / np.sum(tp + fn, axis=0)
    return 1 - fn.sum(axis=0) / by_chance


def _mcc(tp: Array, fn: Array, fp: Array) -> Array:
    true, decided = tp + fn, tp + fp
    agreement = _unlike_pairs(true, decided) - fn.sum(axis=0) * true.sum(axis=0)
    spread = _unlike_pairs(decided, decided)
    # A rule that treats all rows alike has 0, as in scikit-learn.
    scale = np.sqrt(_unlike_pairs(true, true) * (spread + (spread == 0)))
    return agreement * (spread != 0) / scale


CLASS_MEASURES = {
    "f1_macro": Measure("Macro F1", _f1_macro, of_classes=True),
    "balanced_accuracy": Measure(
        "Balanced accuracy", _balanced_accuracy, of_classes=True
    ),
    "mcc": Measure("MCC", _mcc, (-1, 1), of_classes=True, needs_every_class=False),
    "kappa": Measure(
        "Cohen's kappa", _kappa, (-1, 1), of_classes=True, needs_every_class=False
    ),
}
