"""Measures of decisions, each a function of a confusion matrix."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skroc._validation.arrays import Array
from skroc._validation.options import check_choice

# The cells of a confusion matrix, in the order in which a formula takes them.
_TP, _FP, _FN, _TN = range(4)
_ALL_CELLS = [_TP, _FP, _FN, _TN]

_SIGNED_RANGE = (-1.0, 1.0)
_RATIO_RANGE = (0.0, np.inf)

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
    formula: Callable[..., Array]
    range: tuple[float, float] = (0.0, 1.0)
    sign: int = 1  # -1 if lower is better
    # "everybody" or "nobody", if flagging ever closer to them always looks best.
    favours: str | None = None
    # For a proportion, the cells of its numerator and those of its denominator.
    cells: tuple[list[int], list[int]] | None = None
    # In a larger table, which of tp, fp, fn and tn each class and action counts in.
    layout: Array | None = None
    # Whether the formula is multiclass: it takes tp, fn and fp, with a row per class.
    is_multiclass: bool = False
    needs_every_class: bool = True  # so that it is NaN on rows that lack one

    def __call__(self, *cells: ArrayLike) -> Array:
        """Evaluate on tp, fp, fn and tn. 0 / 0 is NaN, without a warning."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*map(np.asarray, cells))

    @property
    def depends_on_prevalence(self) -> bool:
        """Whether the value depends on the prevalence, found by doubling a class."""
        value = self(1.0, 2.0, 3.0, 5.0)
        with_positives_doubled = self(2.0, 2.0, 6.0, 5.0)
        return bool(value != with_positives_doubled)


def proportion_measure(
    title: str,
    part: list[int],
    whole: list[int],
    *,
    sign: int = 1,
    favours: str | None = None,
) -> Measure:
    """Return the proportion sum(cells in `part`) / sum(cells in `whole`)."""

    def formula(*cells: Array) -> Any:
        return sum(cells[i] for i in part) / sum(cells[i] for i in whole)

    return Measure(title, formula, sign=sign, favours=favours, cells=(part, whole))


def _youden(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return Youden's (1950) index, TPR - FPR."""
    return tp / (tp + fn) - fp / (fp + tn)


def _balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return (TPR + specificity) / 2."""
    return (1 + _youden(tp, fp, fn, tn)) / 2


def _f1(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return the harmonic mean of precision and recall."""
    return 2 * tp / (2 * tp + fp + fn)


def _mcc(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return Matthews' (1975) correlation between the classes and the decisions."""
    decision_variance = (tp + fp) * (fn + tn)
    # A rule that treats all rows alike has 0, as in scikit-learn: its 0 / 0 is 0 / 1.
    return (tp * tn - fp * fn) / np.sqrt(
        (tp + fn) * (fp + tn) * (decision_variance + (decision_variance == 0))
    )


def _kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return Cohen's (1960) kappa, (accuracy - chance) / (1 - chance)."""
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _lr_positive(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return the positive likelihood ratio, TPR / FPR."""
    return tp / (tp + fn) / (fp / (fp + tn))


def _lr_negative(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return the negative likelihood ratio, (1 - TPR) / (1 - FPR)."""
    return fn / (tp + fn) / (tn / (fp + tn))


def _odds_ratio(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return the diagnostic odds ratio, LR+ / LR-."""
    return tp * tn / (fp * fn)


def _lift(tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    """Return precision / prevalence."""
    return tp / (tp + fp) * (tp + fp + fn + tn) / (tp + fn)


MEASURES = {
    "tpr": proportion_measure("Sensitivity", [_TP], [_TP, _FN], favours="everybody"),
    "fpr": proportion_measure(
        "False positive rate", [_FP], [_FP, _TN], sign=-1, favours="nobody"
    ),
    "specificity": proportion_measure(
        "Specificity", [_TN], [_FP, _TN], favours="nobody"
    ),
    "precision": proportion_measure(
        "Precision (PPV)", [_TP], [_TP, _FP], favours="nobody"
    ),
    "npv": proportion_measure("NPV", [_TN], [_FN, _TN], favours="everybody"),
    "positive_rate": proportion_measure(
        "Share flagged", [_TP, _FP], _ALL_CELLS, sign=-1, favours="nobody"
    ),
    "accuracy": proportion_measure("Accuracy", [_TP, _TN], _ALL_CELLS),
    "balanced_accuracy": Measure("Balanced accuracy", _balanced_accuracy),
    "youden": Measure("Youden's index", _youden, _SIGNED_RANGE),
    "f1": Measure("F1", _f1),
    "mcc": Measure("MCC", _mcc, _SIGNED_RANGE),
    "kappa": Measure("Cohen's kappa", _kappa, _SIGNED_RANGE),
    "lr_positive": Measure("LR+", _lr_positive, _RATIO_RANGE, favours="nobody"),
    "lr_negative": Measure(
        "LR-", _lr_negative, _RATIO_RANGE, sign=-1, favours="everybody"
    ),
    "odds_ratio": Measure("Odds ratio", _odds_ratio, _RATIO_RANGE),
    "lift": Measure("Lift", _lift, _RATIO_RANGE, favours="nobody"),
}


def check_measure(option: str, name: str) -> str:
    """Return a measure's canonical name, given any of its names."""
    check_choice(option, name, ["cost", *MEASURES, *ALIASES])
    return ALIASES.get(name, name)


def check_measures(measures: str | Iterable[str]) -> dict[str, str]:
    """Map each name that the user gave to the measure's canonical name."""
    names = [measures] if isinstance(measures, str) else list(measures)
    return {name: check_measure("Each of measures", name) for name in names}


def _f1_macro(tp: Array, fn: Array, fp: Array) -> Array:
    """Return the mean of the classes' F1."""
    return np.mean(2 * tp / (2 * tp + fp + fn), axis=0)


def _multiclass_balanced_accuracy(tp: Array, fn: Array, fp: Array) -> Array:
    """Return the mean of the classes' recall."""
    return np.mean(tp / (tp + fn), axis=0)


def _off_diagonal_sum(first: Array, second: Array) -> Array:
    """Sum first[j] * second[k] over j != k, without a difference that would cancel."""
    below_diagonal = first[1:] * np.cumsum(second[:-1], axis=0)
    above_diagonal = second[1:] * np.cumsum(first[:-1], axis=0)
    return np.sum([below_diagonal, above_diagonal], axis=(0, 1))


def _multiclass_kappa(tp: Array, fn: Array, fp: Array) -> Array:
    """Return Cohen's (1960) kappa, 1 - errors / (the errors expected by chance)."""
    actual = tp + fn
    predicted = tp + fp
    chance_errors = _off_diagonal_sum(actual, predicted) / actual.sum(axis=0)
    return 1 - fn.sum(axis=0) / chance_errors


def _multiclass_mcc(tp: Array, fn: Array, fp: Array) -> Array:
    """Return Gorodkin's (2004) correlation between one-hot classes and decisions."""
    actual = tp + fn
    predicted = tp + fp
    n_rows = actual.sum(axis=0)
    # Each of these three is n_rows ** 2 times what its name says.
    covariance = _off_diagonal_sum(actual, predicted) - fn.sum(axis=0) * n_rows
    class_variance = _off_diagonal_sum(actual, actual)
    decision_variance = _off_diagonal_sum(predicted, predicted)

    # A rule that treats all rows alike has 0, as in scikit-learn: its 0 / 0 is 0 / 1.
    is_constant = decision_variance == 0
    scale = np.sqrt(class_variance * (decision_variance + is_constant))
    return covariance * ~is_constant / scale


MULTICLASS_MEASURES = {
    "f1_macro": Measure("Macro F1", _f1_macro, is_multiclass=True),
    "balanced_accuracy": Measure(
        "Balanced accuracy", _multiclass_balanced_accuracy, is_multiclass=True
    ),
    "mcc": Measure(
        "MCC", _multiclass_mcc, (-1, 1), is_multiclass=True, needs_every_class=False
    ),
    "kappa": Measure(
        "Cohen's kappa",
        _multiclass_kappa,
        (-1, 1),
        is_multiclass=True,
        needs_every_class=False,
    ),
}


def net_benefit(risk: float) -> Measure:
    """Return the net benefit of flagging the risks from `risk` upward.

    That is (tp - fp * risk / (1 - risk)) / n (Vickers and Elkin, 2006).
    """
    odds = risk / (1 - risk)
    return Measure(
        f"Net benefit at {risk:g}",
        lambda tp, fp, fn, tn: (tp - odds * fp) / (tp + fp + fn + tn),
        (-odds, 1.0),
        needs_every_class=False,
    )


def net_benefit_over_treat_all(risk: float) -> Measure:
    """Return the net benefit minus that of flagging every row.

    Only the rows that are not flagged differ: (tn * risk / (1 - risk) - fn) / n.
    """
    odds = risk / (1 - risk)
    return Measure(
        f"  gain over treating all at {risk:g}",
        lambda tp, fp, fn, tn: (odds * tn - fn) / (tp + fp + fn + tn),
        (-1.0, odds),
        needs_every_class=False,
    )
