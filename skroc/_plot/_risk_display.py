"""What the displays of risks share."""

from dataclasses import dataclass
from typing import Any, Self

from .._curve._cost_space import require_rising
from .._curve._roc import ROCCurve, require_counted, tally_of
from .._curve._tally import Tally
from .._inference._units import Units
from .._inputs._arrays import check_weight_type, check_weights, count_rows
from .._inputs._options import check_share
from .._inputs._risks import check_risks
from ._display import CurveDisplay


@dataclass(eq=False, repr=False, kw_only=True)
class RiskDisplay(CurveDisplay):
    """A display of probabilities, whose uncertainty rests on independent rows."""

    _needs_probabilities = True

    confidence_level: float | None = None
    weight_type: str | None = None
    name: str | None = None
    color: Any = None
    linestyle: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_rising(self.curve, type(self).__name__)
        check_weight_type(self.weight_type, None)
        check_risks(self.curve.thresholds[[1, -1]], "y_score")
        if self.confidence_level is not None:
            check_share("confidence_level", self.confidence_level)
        self._n_effective: float | None = None  # of rows with sampling weights

    @classmethod
    def _from_rows(
        cls,
        curve: ROCCurve,
        y: Any,
        scores: Any,
        weights: Any,
        ax: Any,
        options: dict[str, Any],
    ) -> Self:
        display, n_rows = cls(curve, **options), count_rows(y)
        weights = check_weights(weights if display.confidence_level else None, n_rows)
        if check_weight_type(display.weight_type, weights):
            display._n_effective = Units.of(n_rows, weights, None, None, True).size()
        return display.plot(ax)

    def _counted(self) -> Tally:
        """Return the tally in rows: as counted, or else in Kish's effective number."""
        tally = tally_of(self.curve)
        if self._n_effective is None:
            require_counted(self.curve, self.weight_type, "confidence_level")
            return tally
        return tally.scaled(self._n_effective, tally.total)
