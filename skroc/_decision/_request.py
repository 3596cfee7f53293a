"""The options that a classifier's report and `cv_report` have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._curve._metric_options import make_metrics
from .._inference._bootstrap import Resampling
from .._inference._procedure import Procedure
from .._inputs._options import check_restatement, check_share, refuse_together

DEFAULT_METRICS = ("auc", "auk", "h_measure")
# Rows times draws that a report's bootstrap may cost. It makes 200 to 2,000 draws.
_RESAMPLED_ROWS = 4_000_000


class Request(NamedTuple):
    """As the user gave them. Some can be checked only against the rows."""

    baseline: Any
    metric: str | Sequence[str] | None
    options: dict[str, Any]  # of the metrics
    by: Any
    prevalence: float | str | None
    weight_type: str | None
    method: str
    confidence_level: float

    @property
    def level(self) -> float:
        """The checked confidence level."""
        return check_share("confidence_level", self.confidence_level)

    def restatement(self, positive: int | None, default: float | None) -> float | None:
        """Return the prevalence to restate the rows at, if any."""
        prevalence = check_restatement(self.prevalence, default)
        if prevalence is not None and positive is None:
            raise refuse_together(
                "prevalence", "several classes", "no single one is positive"
            )
        return prevalence

    def procedures(
        self, default: Sequence[str], prevalence: float | None, n_rows: int
    ) -> dict[str, Procedure]:
        """Return seeded procedures, with as many draws as the rows can afford."""
        names = default if self.metric is None else self.metric
        n_draws = int(np.clip(_RESAMPLED_ROWS // n_rows, 200, 2000))
        plan, procedures = Resampling(n_draws, 0, None, False), {}
        for name, metric in make_metrics(names, self.options).items():
            own = metric.at_prevalence(prevalence)
            procedures[name] = Procedure(own, "auto", self.level, plan)
        return procedures
