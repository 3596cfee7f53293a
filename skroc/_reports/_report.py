"""The one class of reports."""

from __future__ import annotations  # keeps types short in help()

import os
from collections.abc import Collection, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .._inference._amounts import correlation_of
from .._inference._families import holm
from .._inference._results import Comparison, Interval, JointTest
from .._inputs._arrays import Array
from .._inputs._messages import listed
from .._inputs._options import check_choice, refuse_together
from .._inputs._storing import PICKLE_FORMAT, pack, refuse_newer, unpack
from ._contents import Contents
from ._contrasts import (
    compare_segments,
    joint_test_of_models,
    joint_test_of_segments,
    paired_variances,
    ratio_of,
    ratio_of_segments,
    refuse_many_pairs,
)
from ._html import html_page, html_tables
from ._section import Section
from ._text import as_text


class Report:
    """Estimates with confidence intervals, by model, segment and measure.

    :func:`decision_report`, :func:`ranking_report`, :func:`cv_report` and the
    classifier's ``report`` make one. Printing it shows the figures that most people
    want, and :meth:`to_dict` gives them all. Wherever a method takes `model` or
    `segment`, the defaults are the first model, and all rows.

    Examples
    --------
    >>> from skroc import decision_report
    >>> report = decision_report([0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 0, 1, 1, 1])
    >>> report.interval("sensitivity")
    Interval(estimate=0.75, low=0.3006, high=0.9544, std_error=0.2165)
    """

    def __init__(self, contents: Contents) -> None:
        if not isinstance(contents, Contents):
            raise TypeError("Make a report with decision_report or ranking_report.")
        self._contents = contents

    @property
    def models(self) -> list[Any]:
        """The names of the models, rules or score columns."""
        return list(self._contents.models)

    @property
    def segments(self) -> list[Any]:
        """The values of `by`."""
        return list(self._contents.segments)

    @property
    def measures(self) -> list[str]:
        """The names of all the figures."""
        return list(self._contents.owners)

    def interval(
        self, measure: str, model: Any = None, segment: Any = None
    ) -> Interval:
        """Return one figure with its confidence interval."""
        section, measure = self._section(measure)
        at = self._contents.segment(segment, measure)
        found = section.estimates(
            measure, self._contents.model(model, measure), at is not None
        )
        return Interval(*(float(values[at or 0]) for values in found[:4]))

    def apparent(self, measure: str, model: Any = None, segment: Any = None) -> float:
        """Return a figure of the final rule on the very rows that chose it.

        It is optimistic. Only a report on held-out rows has it.
        """
        contents, measure = self._contents, self._contents.measure(measure)
        found = contents.apparent(
            measure, contents.model(model), contents.segment(segment)
        )
        if found is None:
            raise ValueError(
                f"There is no apparent {measure} here. It is for the decisions of a "
                "rule that was chosen on the report's own rows."
            )
        return found

    def confusion(
        self, model: Any = None, segment: Any = None
    ) -> dict[Any, dict[Any, float]]:
        """Return the counts as ``{true class: {action: rows}}``, never restated."""
        contents = self._contents
        return contents.confusion(contents.model(model), contents.segment(segment))

    def compare(
        self,
        measure: str,
        *,
        models: Sequence[Any] | None = None,
        segments: Sequence[Any] | None = None,
        model: Any = None,
        segment: Any = None,
    ) -> Comparison:
        """Test the difference between two models, or between two segments.

        Parameters
        ----------
        measure : str
            The figure to compare.
        models : pair of names, optional
            Compared on the same rows, those of `segment`. If the report has just two
            models, or else just two segments, they need not be named.
        segments : pair of names, optional
            Compared under one `model`.
        model, segment : name, optional
            What the two have in common.

        Returns
        -------
        Comparison
            For the first less the second, without adjustment for other tests.
        """
        section, measure = self._section(measure)
        over, a, b = self._pair(measure, models, segments)
        tests = self._tests(
            section, measure, over, np.array([a]), np.array([b]), model, segment
        )
        return Comparison(*tests[:, 0].tolist())

    def ratio(
        self,
        measure: str,
        *,
        models: Sequence[Any] | None = None,
        segments: Sequence[Any] | None = None,
        model: Any = None,
        segment: Any = None,
    ) -> Interval:
        """Return the first one's figure over the second's, as for adverse impact.

        Parameters
        ----------
        measure, models, segments, model, segment
            As in :meth:`compare`.

        Returns
        -------
        Interval
            Made on the log scale.
        """
        section, measure = self._section(measure)
        over, a, b = self._pair(measure, models, segments)
        at = self._shared(measure, over, model, segment)
        if over == "segments":
            return ratio_of_segments(section, measure, at or 0, a, b)
        top, bottom = (
            self.interval(measure, self._contents.models[m], segment) for m in (a, b)
        )
        found = section.paired(measure, np.array([a]), np.array([b]), at)
        variance = paired_variances(*found, section.level)
        with np.errstate(divide="ignore", invalid="ignore"):
            (rho,) = -correlation_of(
                np.square(top[3:]), np.square(bottom[3:]), variance
            )
        return ratio_of(top, bottom, rho, section.level)

    def pairwise(
        self,
        measure: str,
        *,
        over: str = "models",
        model: Any = None,
        segment: Any = None,
    ) -> dict[str, Any]:
        """Test every pair, with Holm's correction.

        Parameters
        ----------
        measure, model, segment
            As in :meth:`compare`.
        over : {"models", "segments"}, default="models"
            What to pair. There may be up to 1,000,000 pairs.

        Returns
        -------
        dict
            The columns ``a``, ``b``, ``difference``, ``low``, ``high``, ``pvalue`` and
            ``adjusted_pvalue``. The limits are not adjusted.
        """
        section, measure = self._section(measure)
        names = self._names(section, measure, over)
        refuse_many_pairs(len(names), over)
        a, b = np.triu_indices(len(names), 1)
        difference, low, high, _, pvalue = self._tests(
            section, measure, over, a, b, model, segment
        )
        labels = np.fromiter(names, object)
        return {
            "a": labels[a].tolist(),
            "b": labels[b].tolist(),
            "difference": difference,
            "low": low,
            "high": high,
            "pvalue": pvalue,
            "adjusted_pvalue": holm(pvalue),
        }

    def joint_test(
        self,
        measure: str,
        *,
        over: str = "models",
        model: Any = None,
        segment: Any = None,
    ) -> JointTest:
        """Test whether any of the models, or of the segments, differ.

        For AUCs of models this is DeLong's test. Duplicate columns count once.

        Parameters
        ----------
        measure, over, model, segment
            As in :meth:`pairwise`.

        Returns
        -------
        JointTest
        """
        section, measure = self._section(measure)
        names = self._names(section, measure, over)
        at = self._shared(measure, over, model, segment)
        if over == "segments":
            return joint_test_of_segments(section, measure, at or 0)
        refuse_many_pairs(len(names), over)
        return joint_test_of_models(section, measure, at)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as columns for pandas or polars.

        Returns
        -------
        dict
            ``model``, ``segment``, ``measure``, ``estimate``, ``low`` and ``high``.
            The segment is None for all rows.
        """
        contents = self._contents
        tables = [contents.table(measure) for measure in contents.owners]
        places = np.concatenate(
            [
                np.r_[
                    np.indices(t.shape[1:]).reshape(2, -1), np.full((1, t[0].size), k)
                ]
                for k, t in enumerate(tables)
            ],
            axis=1,
        )
        order = np.lexsort(places[::-1])
        names = {
            "model": contents.models,
            "segment": [None, *contents.segments],
            "measure": contents.owners,
        }
        numbers = np.concatenate([table.reshape(3, -1) for table in tables], axis=1)
        return {
            column: np.fromiter(own, object)[place[order]].tolist()
            for (column, own), place in zip(names.items(), places, strict=True)
        } | dict(zip(("estimate", "low", "high"), numbers[:, order], strict=True))

    def plot(
        self, measures: str | Sequence[str] | None = None, *, ax: Any = None
    ) -> Any:
        """Draw the estimates with their intervals, as a forest plot.

        Parameters
        ----------
        measures : str or list of str, optional
            By default, those that are printed.
        ax : matplotlib Axes, or one for each panel, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        ReportDisplay
        """
        from .._plot._forest import ReportDisplay

        return ReportDisplay(self, measures=measures).plot(ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one self-contained page, and write it to `path` if that is given.

        It says what the rule is and which rows were used, and holds the tables, the
        pictures if matplotlib is installed, and a line on each method.
        """
        from .._plot._forest import pictures_of

        page = html_page(self._contents, self._differences(), pictures_of(self))
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return as_text(self._contents, self._differences())

    def _repr_html_(self) -> str:
        return html_tables(self._contents, self._differences())

    def __skroc_display__(self) -> Contents:
        """Hand the figures to the display."""
        return self._contents

    def __getstate__(self) -> dict[str, Any]:
        return {"format": PICKLE_FORMAT, "contents": pack(self._contents)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_newer(state["format"], "report")
        self._contents = unpack(state["contents"])

    def _section(self, measure: Any) -> tuple[Section, str]:
        own = self._contents.measure(measure)
        return self._contents.owners[own], own

    def _names(self, section: Section, measure: str, over: str) -> list[Any]:
        check_choice("over", over, ("models", "segments"))
        names = self._contents.models[: section.n_models]
        if over == "segments":
            self._contents.require_segments(measure)
            names = self._contents.segments
        if len(names) < 2:
            hint = " Did you mean over='segments'?" * (len(self._contents.segments) > 1)
            raise ValueError(
                f"It takes two {over} with {measure} to compare; got "
                f"{listed(names)}.{hint}"
            )
        return names

    def _pair(self, measure: str, models: Any, segments: Any) -> tuple[str, int, int]:
        """Return what is compared, and the numbers of the two."""
        contents = self._contents
        if models is not None and segments is not None:
            raise refuse_together(
                "models", "segments", "name what the two share as model or segment"
            )
        if models is None and segments is None:
            is_one = contents.owners[measure].n_models == 1
            models, segments = (
                (None, contents.segments) if is_one else (contents.models, None)
            )
        over, names = ("segments", segments) if models is None else ("models", models)
        if (
            isinstance(names, str)
            or not isinstance(names, Collection)
            or len(names) != 2
            or any(n is None for n in names)
        ):
            raise ValueError(
                "Name two to compare, as models=(a, b) or segments=(a, b); got "
                f"{names!r:.80}."
            )
        find = contents.model if over == "models" else contents.segment
        a, b = (find(name, measure) or 0 for name in names)
        return over, a, b

    def _shared(self, measure: str, over: str, model: Any, segment: Any) -> int | None:
        """Return the segment that models are compared in, or the model of segments."""
        if (model if over == "models" else segment) is not None:
            raise refuse_together(
                over[:-1], f"a comparison of {over}", "it names both itself"
            )
        contents = self._contents
        return (
            contents.segment(segment, measure)
            if over == "models"
            else contents.model(model, measure)
        )

    def _tests(
        self,
        section: Section,
        measure: str,
        over: str,
        a: Array,
        b: Array,
        model: Any,
        segment: Any,
    ) -> Array:
        at = self._shared(measure, over, model, segment)
        if over == "models":
            return section.paired(measure, a, b, at)[0]
        return compare_segments(section, measure, at or 0, a, b)

    def _differences(self) -> dict[str, dict[str, Any]]:
        """Return the paired tests that are printed: a few models, on a few measures."""
        contents = self._contents
        wanted = [
            m for m in contents.shown if m in ("cost", "tpr", "specificity", "accuracy")
        ]
        measures = ["cost", "total_cost"] if "cost" in wanted else wanted
        if contents.decisions is None:
            measures = contents.shown[:1]
        measures = [m for m in measures if 2 <= contents.owners[m].n_models <= 5]
        tests = {contents.titles[m]: self.pairwise(m) for m in measures}
        if len(contents.models) == 2 and len(contents.segments) <= 12:
            for m, segment in product(measures[-1:], contents.segments):
                tests[f"{contents.titles[m]}, {segment}"] = self.pairwise(
                    m, segment=segment
                )
        return tests
