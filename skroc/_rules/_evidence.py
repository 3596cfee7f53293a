"""What the held-out rows say, summed up so that new costs need no training."""

from typing import NamedTuple

import numpy as np

from .._curve._tally import Tally
from .._folds._held_out import HeldOut
from .._inputs._arrays import effective_size, is_whole, tame_weights
from .._inputs._decisions import restated_weights
from .._inputs._messages import counted
from .._inputs._storing import storable
from ._calibration import Risks, calibrate, calibrate_classes

# Beyond this many rows nothing is left to smooth, and the fits lose precision.
_MOST_ROWS = 1e9


@storable
class Evidence(NamedTuple):
    """All that a rule without a budget needs. It is all that release 1.0.0 kept."""

    response_method: str
    seed: int
    trained_prevalence: float | None  # as the model saw it, or a frozen one is given it
    risks: Risks | None = None  # None without held-out rows
    tally: Tally | None = None  # of two classes, with each row counted once
    n_effective: float = 0.0
    counts_rows: bool = True  # whether the weights are whole numbers
    has_groups: bool = False

    def of(self, held: HeldOut) -> "Evidence":
        """Pool these rows' scores, in place of any others."""
        _require_usable(held)
        first = np.unique(held.rows, return_index=True)[1]
        weights = None if held.weights is None else held.weights[first]
        pooled = restated_weights(tame_weights(held.weights), held.codes, None, None)
        groups = [0] if held.groups is None else held.groups[first]
        found = self._replace(
            n_effective=effective_size(weights, len(first)),
            counts_rows=is_whole(weights),
            has_groups=bool(np.bincount(groups).max() > 1),
        )
        if held.positive is None:
            are_probabilities = self.response_method == "predict_proba"
            mixture = calibrate_classes(
                held.scores,
                are_probabilities,
                held.codes,
                pooled / pooled.sum(),
                found.n_effective,
            )
            return found._replace(risks=Risks("softmax", mixture, None))
        # A row that is tested again is not new data, so the counts are per pass.
        repeats = 1 if len(first) == len(pooled) else pooled.sum() / pooled[first].sum()
        return found._replace(tally=held.tally().scaled(1, repeats)).calibrated(
            held.positive
        )

    def calibrated(self, positive: int) -> "Evidence":
        """Add the risks that follow from the tally."""
        _, _, negatives, positives = rows = self.as_rows()
        share = float(positives.sum() / (positives.sum() + negatives.sum()))
        return self._replace(risks=Risks("curve", calibrate(rows), positive, share))

    def as_rows(self) -> Tally:
        """Return the tally, with weights that add up to its effective size."""
        assert self.tally is not None
        total = self.tally.negatives.sum() + self.tally.positives.sum()
        return self.tally.scaled(min(self.n_effective, _MOST_ROWS), total)


def _require_usable(held: HeldOut) -> None:
    scores = held.scores
    if not np.can_cast(scores.dtype, float) and (scores.astype(float) != scores).any():
        raise ValueError(
            "The model's scores have more digits than a float threshold can tell "
            "apart. Have it return float64, or ranks."
        )
    counts = np.bincount(held.codes, minlength=len(held.classes))
    if np.count_nonzero(counts) < 2:
        found = zip(counts, held.classes, strict=True)
        raise ValueError(
            "The test rows of cv hold fewer than two classes: "
            f"{', '.join(f'{counted(n)} of {label!r}' for n, label in found)}. Use "
            "stratified folds."
        )
