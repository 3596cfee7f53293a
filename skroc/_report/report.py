"""The one class of reports."""

from __future__ import annotations  # keeps types short in help()

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from skroc._persistence.records import dump_state, load_state
from skroc._plot.report import ReportDisplay
from skroc._render.html import html_page, html_tables
from skroc._render.methods import describe_methods
from skroc._render.tables import as_text, paper_table
from skroc._results.comparisons import (
    joint_test_of_models,
    joint_test_of_segments,
    pool,
    ratio_of,
    refuse_many_pairs,
    scale_of,
)
from skroc._results.results import Contents
from skroc._results.sample_size import size_from_pilot, widened, with_groups
from skroc._results.section import PairedTests, Position
from skroc._stats.many_estimates import holm
from skroc._stats.result_types import Comparison, Interval, JointTest, Pooled
from skroc._validation.arrays import Array, refuse_empty
from skroc._validation.messages import listed
from skroc._validation.options import check_choice, check_count, refuse_together

# The most models whose pairs are all printed, rules that are set against the first,
# and segments in which that is done.
_MOST_COMPARED, _MOST_RULES, _MOST_SEGMENTS = 5, 12, 12


class Report:
    """Estimates with confidence intervals, by model, segment and measure.

    :func:`decision_report`, :func:`ranking_report`, :func:`cv_report` and the
    classifier's ``report`` make one. Printing it shows the figures that most people
    want, and :meth:`to_dict` gives them all. Wherever a method takes `model` or
    `segment`, the defaults are the first model, and all rows.

    A pickle holds the whole table and the methods, so that no later release moves them.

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

    @property
    def alerts(self) -> list[str]:
        """Sentences on what needs attention, which are printed first."""
        return list(self._contents.alerts)

    def interval(
        self, measure: str, model: Any = None, segment: Any = None
    ) -> Interval:
        """Return one figure with its confidence interval."""
        return self._interval(*self._named(measure, model, segment))

    def apparent(self, measure: str, model: Any = None, segment: Any = None) -> float:
        """Return a figure of the final rule on the very rows that chose it.

        It is optimistic. Only a report on held-out rows has it.
        """
        measure, side = self._named(measure, model, segment)
        if not self._contents.has_apparent(measure, side.model):
            raise ValueError(
                f"There is no apparent {measure} here. It is for the decisions of a "
                "rule that was chosen on the report's own rows."
            )
        return self._contents.figure(measure, *side)[4]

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
        measure = self._contents.measure(measure)
        _, tests = self._pair(measure, models, segments, model, segment)
        return Comparison(*tests.table[:, 0].tolist())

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
            It leaves out 1 just when the difference's interval leaves out 0.
        """
        measure = self._contents.measure(measure)
        sides, tests = self._pair(measure, models, segments, model, segment)
        figures = [self._interval(measure, side) for side in sides]
        return ratio_of(self._contents.owners[measure], measure, sides, figures, tests)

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
        measure = self._contents.measure(measure)
        names = self._names(measure, over)
        refuse_many_pairs(len(names), over)
        a, b = np.triu_indices(len(names), 1)
        return self._listed(
            measure, over, a, b, self._shared(measure, over, model, segment)
        )

    def _listed(
        self, measure: str, over: str, a: Array, b: Array, shared: Position
    ) -> dict[str, Any]:
        tests, names = (
            self._tests(measure, over, a, b, shared),
            self._names(measure, over),
        )
        difference, low, high, _, pvalue = tests.table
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
        measure = self._contents.measure(measure)
        section, names = self._contents.owners[measure], self._names(measure, over)
        shared = self._shared(measure, over, model, segment)
        if over == "models":
            refuse_many_pairs(len(names), over)
            return joint_test_of_models(section, measure, shared.segment)
        table = self._contents.table(measure, [shared.model])[:, shared.model, 1:]
        return joint_test_of_segments(section, measure, shared.model, table)

    def pooled(self, measure: str, model: Any = None) -> Pooled:
        """Pool a figure over the segments, such as centres, by random effects.

        It needs three segments or more, which share no group. One that has no figure,
        or no standard error, is left out and named in a warning.

        Parameters
        ----------
        measure : str
            A metric of the ranking, ``"observed_over_expected"``,
            ``"calibration_intercept"`` or ``"calibration_slope"``.
        model : name, optional
            By default, the first.

        Returns
        -------
        Pooled
            The mean with its interval, and the range to expect in a new segment.

        References
        ----------
        Debray and others (2019). A framework for meta-analysis of prediction model
        studies with binary and time-to-event outcomes.

        Riley, Higgins and Deeks (2011). Interpretation of random effects meta-analyses.
        """
        measure, side = self._named(measure, model, None)
        return self._pool(measure, side.model)[0]

    def sample_size(
        self,
        measure: str,
        *,
        width: float | None = None,
        difference: float | None = None,
        power: float = 0.8,
        models: Sequence[Any] | None = None,
    ) -> int:
        """Return the rows that a study needs, with this report as its pilot.

        The pilot's variance is scaled as 1/n, so the new rows must be like these in
        their classes, weights and the size of their groups. The answer is as rough as
        the pilot is small.

        Parameters
        ----------
        measure : str
            The figure that the study is for.
        width : float, optional
            The width of the interval, from end to end, at the report's level.
        difference : float, optional
            In place of `width`: the true difference between two models to detect.
        power : float, default=0.8
            The probability of detecting `difference`, by a two-sided test.
        models : one or two names, optional
            By default the first model for a `width`, and the only two for a
            `difference`. With two, `width` is that of their difference.

        Returns
        -------
        int
        """
        contents = self._contents
        measure = contents.measure(measure)
        names = [models] if isinstance(models, str) else models
        if difference is None and (names is None or len(names) == 1):
            model = None if names is None else next(iter(names))
            sides = [self._named(measure, model, None)[1]]
            std_error = self._interval(measure, sides[0]).std_error
        else:
            pair = self._names(measure, "models") if names is None else names
            sides, tests = self._pair(measure, pair, None, None, None)
            std_error = float(np.sqrt(tests.variances[0]))
        numbers = [side.model for side in sides]
        with np.errstate(all="ignore"):
            pilot = contents.owners[measure].of_independent_rows(measure, numbers)
        std_error = std_error if pilot is None else pilot.std_error
        n_rows = size_from_pilot(contents, measure, std_error, width, difference, power)
        if width is not None:
            n_rows = widened(contents, measure, numbers, width, n_rows)
        if pilot is None:
            return n_rows
        return with_groups(n_rows, contents.n_rows, pilot.design_effect, contents.level)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as columns for pandas or polars.

        Returns
        -------
        dict
            ``model``, ``segment``, ``measure``, ``estimate``, ``low`` and ``high``.
            The segment is None for all rows.
        """
        contents = self._contents
        tables = [contents.table(measure)[:3] for measure in contents.owners]
        # The model, the place and the measure of each figure.
        cells = [np.indices((*table.shape[1:], 1)).reshape(3, -1) for table in tables]
        places = np.hstack([own + np.c_[[0, 0, k]] for k, own in enumerate(cells)])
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

    def table(
        self, measures: str | Sequence[str] | None = None, digits: int = 3
    ) -> dict[str, list[str]]:
        """Return a paper's table, as columns of text for pandas or polars.

        Parameters
        ----------
        measures : str or list of str, optional
            By default, those that are printed.
        digits : int, default=3
            The decimals of each number.

        Returns
        -------
        dict
            ``measure``, ``segment`` if there are any, and a column for each model, with
            cells such as ``"0.514 (0.421 to 0.606)"``. One without a figure is empty.
        """
        contents, decimals = self._contents, check_count("digits", digits, 0, 15)
        named = contents.shown if measures is None else measures
        own = list(map(contents.measure, [named] if isinstance(named, str) else named))
        refuse_empty("measures", len(own))
        return paper_table(contents, own, decimals)

    def methods(self) -> str:
        """Return a paragraph from which every figure can be redone, and its references.

        It gives the release, the rows, their design, any folds and seeds, and each
        measure's method in the words of the code that computed it.
        """
        if self._contents.methods is None:
            self._contents.methods = describe_methods(self._contents)
        return self._contents.methods

    def plot(
        self,
        measures: str | Sequence[str] | None = None,
        *,
        pooled: bool = False,
        ax: Any = None,
    ) -> ReportDisplay:
        """Draw the estimates with their intervals, as a forest plot.

        Parameters
        ----------
        measures : str or list of str, optional
            By default, those that are printed; with `pooled`, those that can be.
        pooled : bool, default=False
            Add each figure's :meth:`pooled` mean and its prediction interval.
        ax : matplotlib Axes, or one for each panel, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        ReportDisplay
        """
        return ReportDisplay(self, measures=measures, pooled=pooled).plot(ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one self-contained page, and write it to `path` if that is given.

        It is for a reader who knows the business and no statistics: the finding and
        any alerts, the rule as a picture, key figures, segments, calibration, and then
        the full tables and the methods. It has no script, and its pictures need
        matplotlib. Of long tables and many segments it says what was left out.
        """
        page = html_page(self, self._contents, self._differences())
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

    def _pool(self, measure: str, model: int) -> tuple[Pooled, list[Any]]:
        return pool(self._contents, measure, model)

    def _can_pool(self, measure: str) -> bool:
        return scale_of(self._contents, measure) is not None

    def __getstate__(self) -> dict[str, Any]:
        self.methods()  # which fills the table
        self._differences()
        contents = replace(self._contents, measures=self.measures)
        return dump_state("report", {"contents": contents})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._contents = load_state("report", state)["contents"]

    def _named(self, measure: str, model: Any, segment: Any) -> tuple[str, Position]:
        contents = self._contents
        own = contents.measure(measure)
        return own, Position(contents.model(model, own), contents.segment(segment, own))

    def _interval(self, measure: str, side: Position) -> Interval:
        return Interval(*self._contents.figure(measure, *side)[:4])

    def _names(self, measure: str, over: str) -> list[Any]:
        check_choice("over", over, ("models", "segments"))
        contents = self._contents
        names = contents.models[: contents.owners[measure].n_models]
        if over == "segments":
            contents.require_segments(measure)
            names = contents.segments
        if len(names) < 2:
            hint = " Did you mean over='segments'?" if contents.segments[1:] else ""
            raise ValueError(
                f"It takes two {over} with {measure} to compare; got "
                f"{listed(names)}.{hint}"
            )
        return names

    def _pair(
        self,
        measure: str,
        models: Sequence[Any] | None,
        segments: Sequence[Any] | None,
        model: Any,
        segment: Any,
    ) -> tuple[list[Position], PairedTests]:
        """Find the two that are named, and test their difference."""
        contents = self._contents
        if models is not None and segments is not None:
            raise refuse_together(
                "models", "segments", "name what the two share as model or segment"
            )
        if models is None and segments is None:
            if contents.owners[measure].n_models == 1:
                segments = contents.segments
            else:
                models = contents.models
        over, names = ("segments", segments) if models is None else ("models", models)
        if (
            isinstance(names, str)
            or not isinstance(names, Collection)
            or len(names) != 2
            or any(name is None for name in names)
        ):
            raise ValueError(
                "Name two to compare, as models=(a, b) or segments=(a, b); got "
                f"{names!r:.80}."
            )
        find = contents.model if over == "models" else contents.segment
        pair = [find(name, measure) or 0 for name in names]
        shared = self._shared(measure, over, model, segment)
        sides = [shared._replace(**{over[:-1]: number}) for number in pair]
        first, second = np.array(pair)[:, None]
        return sides, self._tests(measure, over, first, second, shared)

    def _shared(self, measure: str, over: str, model: Any, segment: Any) -> Position:
        """Return the segment that models are compared in, or the model of segments."""
        if (model if over == "models" else segment) is not None:
            raise refuse_together(
                over[:-1], f"a comparison of {over}", "it names both itself"
            )
        return self._named(measure, model, segment)[1]

    @np.errstate(all="ignore")
    def _tests(
        self, measure: str, over: str, a: Array, b: Array, shared: Position
    ) -> PairedTests:
        section = self._contents.owners[measure]
        if over == "segments":
            return section.compare_segments(measure, shared.model, a, b)
        if section.n_models == 1:
            self._names(measure, over)  # which refuses
        return section.compare_models(measure, a, b, shared.segment)

    def _differences(self) -> dict[str, dict[str, Any]]:
        """Return the paired tests that are printed: a few models, on a few measures."""
        contents = self._contents
        if contents.differences is not None:
            return contents.differences
        measures = contents.compared or _first_measures(contents)
        tests, n_models = {}, contents.shape(measures[0])[0] if measures else 0
        if n_models < 2:
            measures = []
        elif n_models <= _MOST_COMPARED:
            tests = {contents.titles[m]: self.pairwise(m) for m in measures}
        elif contents.decisions is not None and n_models <= _MOST_RULES:
            others = np.arange(1, n_models)  # each against the first rule alone
            pairs = np.zeros_like(others), others, Position(0, None)
            tests = {
                contents.titles[m]: self._listed(m, "models", *pairs) for m in measures
            }
        if len(contents.models) == 2 and len(contents.segments) <= _MOST_SEGMENTS:
            for measure, segment in product(measures[-1:], contents.segments):
                title = f"{contents.titles[measure]}, {segment}"
                tests[title] = self.pairwise(measure, segment=segment)
        contents.differences = tests
        return tests


def _first_measures(contents: Contents) -> list[str]:
    """Name the measures that say best which of two models is better."""
    if (section := contents.decisions) is None:
        return contents.shown[:1]
    if "cost" in contents.shown:
        return ["cost", "total_cost"]
    if section.abstention is not None:
        return ["abstain_rate", "accuracy"]
    if section.is_flagging:
        return ["tpr", "specificity"]
    return [m for m in ("balanced_accuracy", "accuracy") if m in contents.owners]
