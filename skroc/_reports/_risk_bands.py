"""Risks that are cut into bands: net benefit at thresholds, and a lender's grades."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._curve._measures import Measure, share_of_cells
from .._curve._net_benefit import lead_over_all, net_benefit
from .._inference._notes import ESTIMATE, note
from .._inputs._arrays import Array
from .._persistence.records import stored_as
from ._decisions import DecisionFigures
from ._figures import Figure
from ._table_measures import flagging_layout


@stored_as("net benefit section")
@dataclass
class NetBenefits(DecisionFigures):
    """Each row's action is the number of thresholds that its risk reaches."""

    thresholds: list[float] = field(default_factory=list)

    def _measures(self) -> tuple[dict[str, Measure], Array]:
        bands, found = np.arange(len(self.thresholds) + 1), {}
        for k, risk in enumerate(self.thresholds):
            layout = flagging_layout(1, bands > k)
            for name, measure in [
                ("net_benefit", net_benefit(risk)),
                ("net_benefit_over_all", lead_over_all(risk)),
            ]:
                found[f"{name}[{risk:.12g}]"] = measure._replace(layout=layout)
        return found, np.array([bands, bands + len(bands)])

    def figure(self, measure: str, by_segment: bool) -> Figure:
        """Return a measure as a function of totals."""
        note(
            ESTIMATE,
            "Risks of t or more are flagged, and the net benefit is (TP - FP t / "
            "(1 - t)) / n.",
            "Vickers and Elkin (2006). Decision curve analysis. Medical Decision "
            "Making 26, 565-574.",
        )
        return super().figure(measure, by_segment)


@stored_as("grade section")
@dataclass
class Grades(DecisionFigures):
    """Each row's action is its grade."""

    def _measures(self) -> tuple[dict[str, Measure], Array]:
        grades, found = self.rows.table.actions, {}
        cells = np.arange(2 * len(grades)).reshape(2, -1)
        for grade, own in zip(grades, cells.T.tolist(), strict=True):
            found[f"share[{grade}]"] = share_of_cells(
                f"Share in grade {grade}", own, cells.ravel().tolist()
            )
            found[f"observed[{grade}]"] = share_of_cells(
                f"  observed rate in grade {grade}", own[1:], own
            )
        return found, cells


def thresholds_reached(risks: Array, thresholds: list[float]) -> Array:
    """Count them for each row, in the risks' own precision, as `risks >= t` does."""
    return np.array(thresholds, risks.dtype).searchsorted(risks, "right")


def grade_of(risks: Array, grades: Mapping[Any, float]) -> Array:
    """Return each row's grade: the first whose highest risk it does not pass."""
    return np.array(list(grades.values()), risks.dtype).searchsorted(risks, "left")
