"""Measures of decisions, each a function of a confusion matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skroc._validation.arrays import Array
from skroc._validation.options import check_choice

_CELLS = ("tp", "fp", "fn", "tn")
_SIGNED, _RATIO = (-1.0, 1.0), (0.0, np.inf)
ALIASES = {
    "sensitivity": "tpr",
    "recall": "tpr",
    "ppv": "precision",
    "matthews_corrcoef": "mcc",
}


class Measure(NamedTuple):
    """A formula that takes arrays, and gives the same for shares as for counts.

    Its intervals come from a complex-step derivative, so it must be smooth
    arithmetic, without `abs` or `max`.
    """

    title: str
    formula: Callable[..., Any]
    range: tuple[float, float] = (0.0, 1.0)
    sign: int = 1  # -1 if lower is better
    # "everybody" or "nobody", if flagging ever closer to them always looks best.
    favours: str | None = None
    cells: tuple[list[int], list[int]] | None = None  # a share's part, and its whole
    # In a larger table, which of the four shares each class and action counts in.
    layout: Any = None
    # Whether it takes, for each of more classes, its hits, misses and false alarms.
    of_classes: bool = False
    needs_every_class: bool = True  # so that it is NaN on rows that lack one

    def __call__(self, *cells: Any) -> Any:
        """Evaluate on tp, fp, fn and tn. A ratio of nothing to nothing is NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*map(np.asarray, cells))

    @property
    def reads_prevalence(self) -> bool:
        """Whether the value moves when one class grows."""
        return bool(self(1.0, 2.0, 3.0, 5.0) != self(2.0, 2.0, 6.0, 5.0))


def share_of_cells(
    title: str, part: list[int], whole: list[int], **rest: Any
) -> Measure:
    """Return the share that the cells at some positions make of others."""

    def formula(*cells: Any) -> Any:
        return sum(cells[i] for i in part) / sum(cells[i] for i in whole)

    return Measure(title, formula, cells=(part, whole), **rest)


def _share(title: str, part: str, whole: str = "tp fp fn tn", **rest: Any) -> Measure:
    positions = ([_CELLS.index(cell) for cell in s.split()] for s in (part, whole))
    return share_of_cells(title, *positions, **rest)


def _youden(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return tp / (tp + fn) - fp / (fp + tn)


def _mcc(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    # A rule that treats all rows alike has 0, as in scikit-learn.
    decided = (tp + fp) * (fn + tn)
    return (tp * tn - fp * fn) / np.sqrt(
        (tp + fn) * (fp + tn) * (decided + (decided == 0))
    )


def _kappa(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


MEASURES = {
    "tpr": _share("Sensitivity", "tp", "tp fn", favours="everybody"),
    "fpr": _share("False positive rate", "fp", "fp tn", sign=-1, favours="nobody"),
    "specificity": _share("Specificity", "tn", "fp tn", favours="nobody"),
    "precision": _share("Precision (PPV)", "tp", "tp fp", favours="nobody"),
    "npv": _share("NPV", "tn", "fn tn", favours="everybody"),
    "positive_rate": _share("Share flagged", "tp fp", sign=-1, favours="nobody"),
    "accuracy": _share("Accuracy", "tp tn"),
    "balanced_accuracy": Measure("Balanced accuracy", lambda *c: (1 + _youden(*c)) / 2),
    "youden": Measure("Youden's index", _youden, _SIGNED),
    "f1": Measure("F1", lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    "mcc": Measure("MCC", _mcc, _SIGNED),
    "kappa": Measure("Cohen's kappa", _kappa, _SIGNED),
    "lr_positive": Measure(
        "LR+",
        lambda tp, fp, fn, tn: tp / (tp + fn) / (fp / (fp + tn)),
        _RATIO,
        1,
        "nobody",
    ),
    "lr_negative": Measure(
        "LR-",
        lambda tp, fp, fn, tn: fn / (tp + fn) / (tn / (fp + tn)),
        _RATIO,
        -1,
        "everybody",
    ),
    "odds_ratio": Measure(
        "Odds ratio", lambda tp, fp, fn, tn: tp * tn / (fp * fn), _RATIO
    ),
    "lift": Measure(
        "Lift",
        lambda tp, fp, fn, tn: tp / (tp + fp) * (tp + fp + fn + tn) / (tp + fn),
        _RATIO,
        1,
        "nobody",
    ),
}


def check_measure(option: str, name: Any) -> str:
    """Return a measure's own name, given any of its names."""
    check_choice(option, name, ["cost", *MEASURES, *ALIASES])
    return ALIASES.get(name, name)


def check_measures(measures: Any) -> dict[str, str]:
    """Map each name that the user gave to the measure's own."""
    names = [measures] if isinstance(measures, str) else list(measures)
    return {name: check_measure("Each of measures", name) for name in names}


def _f1_macro(tp: Array, fn: Array, fp: Array) -> Array:
    return np.mean(2 * tp / (2 * tp + fp + fn), axis=0)


def _balanced_accuracy(tp: Array, fn: Array, fp: Array) -> Array:
    return np.mean(tp / (tp + fn), axis=0)


def _unlike_pairs(first: Array, second: Array) -> Array:
    """Sum first[j] * second[k] over j != k, without a difference that would cancel."""
    sides = (first, second), (second, first)
    return np.sum([a[1:] * np.cumsum(b[:-1], axis=0) for a, b in sides], axis=(0, 1))


def _multiclass_kappa(tp: Array, fn: Array, fp: Array) -> Array:
    by_chance = _unlike_pairs(tp + fn, tp + fp) / np.sum(tp + fn, axis=0)
    return 1 - fn.sum(axis=0) / by_chance


def _multiclass_mcc(tp: Array, fn: Array, fp: Array) -> Array:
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
    "mcc": Measure(
        "MCC", _multiclass_mcc, (-1, 1), of_classes=True, needs_every_class=False
    ),
    "kappa": Measure(
        "Cohen's kappa",
        _multiclass_kappa,
        (-1, 1),
        of_classes=True,
        needs_every_class=False,
    ),
}


def net_benefit(risk: float) -> Measure:
    """Return that of flagging the risks from `risk` upward."""
    odds = risk / (1 - risk)
    return Measure(
        f"Net benefit at {risk:g}",
        lambda tp, fp, fn, tn: (tp - odds * fp) / (tp + fp + fn + tn),
        (-odds, 1.0),
        needs_every_class=False,
    )


def lead_over_all(risk: float) -> Measure:
    """Return its lead over flagging every row, which the rows not flagged make."""
    odds = risk / (1 - risk)
    return Measure(
        f"  lead over treating all at {risk:g}",
        lambda tp, fp, fn, tn: (odds * tn - fn) / (tp + fp + fn + tn),
        (-1.0, odds),
        needs_every_class=False,
    )
