"""Measures of decisions, each a function of the four shares tp, fp, fn and tn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_CELLS = ("tp", "fp", "fn", "tn")


class Measure(NamedTuple):
    """A formula that takes arrays, and gives the same for shares as for counts."""

    title: str
    formula: Callable[[Any, Any, Any, Any], Any]

    def __call__(self, *cells: Any) -> Any:
        """Evaluate on tp, fp, fn and tn. A ratio of nothing to nothing is NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(*map(np.asarray, cells))

    @property
    def reads_prevalence(self) -> bool:
        """Whether the value moves when one class grows."""
        return bool(self(1.0, 2.0, 3.0, 5.0) != self(2.0, 2.0, 6.0, 5.0))


def _share(title: str, part: str, whole: str) -> Measure:
    """Return the share that some cells make of others."""
    above, below = ([_CELLS.index(c) for c in s.split()] for s in (part, whole))
    return Measure(
        title,
        lambda *cells: sum(cells[i] for i in above) / sum(cells[i] for i in below),
    )


MEASURES = {
    "tpr": _share("Sensitivity", "tp", "tp fn"),
    "fpr": _share("False positive rate", "fp", "fp tn"),
    "specificity": _share("Specificity", "tn", "fp tn"),
    "precision": _share("Precision", "tp", "tp fp"),
    "positive_rate": _share("Share flagged", "tp fp", "tp fp fn tn"),
}
