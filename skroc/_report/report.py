"""The one class of reports."""

from __future__ import annotations  # keeps types short in help()

import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skroc._persistence.records import State, dump_state, load_state
from skroc._plot.canvas import Axes
from skroc._plot.report import ReportDisplay
from skroc._render.html import html_page, html_tables
from skroc._render.methods import Methods, describe_methods
from skroc._render.tables import as_text, paper_table
from skroc._results.comparisons import (
    PairTable,
    joint_test_of_models,
    joint_test_of_segments,
    paired_tests,
    pool_segments,
    printed_differences,
    ratio_of,
    refuse_many_pairs,
    table_of_pairs,
)
from skroc._results.measure_key import MeasureKey
from skroc._results.results import Alert, Results
from skroc._results.sample_size import (
    adjust_for_groups,
    adjust_for_skew,
    size_from_pilot,
)
from skroc._results.section import PairedTests, Position
from skroc._results.table import EstimateTable
from skroc._stats.result_types import Comparison, Interval, JointTest, Pooled
from skroc._validation.arrays import Array
from skroc._validation.messages import listed
from skroc._validation.options import check_choice, check_count, conflict_error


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

    def __init__(self, results: Results) -> None:
        if not isinstance(results, Results):
            raise TypeError("Make a report with decision_report or ranking_report.")
        self._results = results
        # These two are made when first needed, and are stored with the results.
        self._methods: Methods | None = None
        self._printed_differences: dict[str, PairTable] | None = None

    @property
    def models(self) -> list[Any]:
        """The names of the models, rules or score columns."""
        return list(self._table.models)

    @property
    def segments(self) -> list[Any]:
        """The values of `by`."""
        return list(self._table.segments)

    @property
    def measures(self) -> list[str]:
        """The names of all the figures."""
        return [measure.name for measure in self._table.measures]

    @property
    def alerts(self) -> list[Alert]:
        """Sentences on what needs attention, which are printed first."""
        return list(self._results.alerts)

    def interval(
        self, measure: str, model: Hashable = None, segment: Hashable = None
    ) -> Interval:
        """Return one figure with its confidence interval."""
        key, position = self._locate(measure, model, segment)
        return self._table.interval(key, *position)

    def apparent(
        self, measure: str, model: Hashable = None, segment: Hashable = None
    ) -> float:
        """Return a figure before its optimism correction: the "Uncorrected" column.

        It is the rule's performance on the held-out scores that chose it, and not the
        model's on its training rows. Only a report on held-out rows has it.
        """
        key, position = self._locate(measure, model, segment)
        if not self._table.has_apparent(key, position.model):
            raise ValueError(
                f"There is no uncorrected {key.name} here. It is for the decisions of "
                "a rule that was chosen on the report's own rows."
            )
        return self._table.apparent(key, *position)

    def confusion(
        self, model: Hashable = None, segment: Hashable = None
    ) -> dict[Any, dict[Any, float]]:
        """Return the counts as ``{true class: {action: rows}}``, never reweighted."""
        table = self._table
        return table.confusion(table.find_model(model), table.find_segment(segment))

    def compare(
        self,
        measure: str,
        *,
        models: Sequence[Hashable] | None = None,
        segments: Sequence[Hashable] | None = None,
        model: Hashable = None,
        segment: Hashable = None,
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
            For the first minus the second, without adjustment for other tests.
        """
        key = self._table.find_measure(measure)
        _, tests = self._test_pair(key, models, segments, model, segment)
        return Comparison(*tests.table[:, 0].tolist())

    def ratio(
        self,
        measure: str,
        *,
        models: Sequence[Hashable] | None = None,
        segments: Sequence[Hashable] | None = None,
        model: Hashable = None,
        segment: Hashable = None,
    ) -> Interval:
        """Return the first one's figure over the second's, as for adverse impact.

        Parameters
        ----------
        measure, models, segments, model, segment
            As in :meth:`compare`.

        Returns
        -------
        Interval
            It excludes 1 exactly when the difference's interval excludes 0.
        """
        key = self._table.find_measure(measure)
        pair, tests = self._test_pair(key, models, segments, model, segment)
        intervals = [self._table.interval(key, *position) for position in pair]
        return ratio_of(self._table.section(key), key, pair, intervals, tests)

    def pairwise(
        self,
        measure: str,
        *,
        over: str = "models",
        model: Hashable = None,
        segment: Hashable = None,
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
            ``adjusted_pvalue``. The intervals are not adjusted.
        """
        key = self._table.find_measure(measure)
        count = len(self._comparable(key, over))
        refuse_many_pairs(count, over)
        first, second = np.triu_indices(count, 1)
        shared = self._shared_position(key, over, model, segment)
        return table_of_pairs(self._table, key, over, (first, second), shared)

    def joint_test(
        self,
        measure: str,
        *,
        over: str = "models",
        model: Hashable = None,
        segment: Hashable = None,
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
        key = self._table.find_measure(measure)
        section = self._table.section(key)
        count = len(self._comparable(key, over))
        shared = self._shared_position(key, over, model, segment)
        if over == "models":
            refuse_many_pairs(count, over)
            return joint_test_of_models(section, key, shared.segment)
        intervals = self._table.values(key, [shared.model])[:, shared.model, 1:]
        return joint_test_of_segments(section, key, shared.model, intervals)

    def pooled(self, measure: str, model: Hashable = None) -> Pooled:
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
        key, position = self._locate(measure, model, None)
        pooled, _ = pool_segments(self._table, key, position.model)
        return pooled

    def sample_size(
        self,
        measure: str,
        *,
        width: float | None = None,
        difference: float | None = None,
        power: float = 0.8,
        models: Hashable | Sequence[Hashable] = None,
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
        table = self._table
        key = table.find_measure(measure)
        is_one_name = isinstance(models, str) or not isinstance(models, Collection)
        names: Any = [models] if is_one_name and models is not None else models
        if difference is None and (names is None or len(names) == 1):
            indices = [
                table.find_model(None if names is None else next(iter(names)), key)
            ]
            std_error = table.interval(key, indices[0]).std_error
        else:
            names = self._comparable(key, "models") if names is None else names
            pair, tests = self._test_pair(key, names, None, None, None)
            indices = [position.model for position in pair]
            std_error = float(np.sqrt(tests.variances[0]))

        with np.errstate(all="ignore"):
            pilot = table.section(key).pilot_error(key, indices)
        if pilot is not None:
            std_error = pilot.std_error
        n_rows = size_from_pilot(table, key, std_error, width, difference, power)
        if width is not None:
            n_rows = adjust_for_skew(table, key, indices, width, n_rows)
        if pilot is None:
            return n_rows
        return adjust_for_groups(n_rows, table.n_rows, pilot.design_effect, table.level)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as columns for pandas or polars.

        Returns
        -------
        dict
            ``model``, ``segment``, ``measure``, ``estimate``, ``low`` and ``high``.
            The segment is None for all rows.
        """
        table = self._table
        # A report may hold millions of estimates, so nothing here loops over them.
        blocks = [table.values(key)[:3] for key in table.measures]
        numbers = np.concatenate([block.reshape(3, -1) for block in blocks], axis=1)
        cells = [np.indices(block.shape[1:]).reshape(2, -1) for block in blocks]
        models, slots = np.hstack(cells)
        measures = np.repeat(range(len(blocks)), [block[0].size for block in blocks])
        order = np.lexsort([measures, slots, models])

        def in_order(names: Iterable[Hashable], indices: Array) -> list[Hashable]:
            return np.fromiter(names, object)[indices[order]].tolist()

        estimate, low, high = numbers[:, order]
        return {
            "model": in_order(table.models, models),
            "segment": in_order([None, *table.segments], slots),
            "measure": in_order(self.measures, measures),
            "estimate": estimate,
            "low": low,
            "high": high,
        }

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
        decimals = check_count("digits", digits, 0, 15)
        keys = self._results.printed
        if measures is not None:
            keys = self._table.find_measures(measures)
        return paper_table(self._table, keys, decimals)

    def methods(self, measures: str | Sequence[str] | None = None) -> str:
        """Return a paragraph for a paper, and its references.

        It gives the release, the rows, any folds and seeds, and each method with its
        source. Tuned constants are on the Methods page of that release's manual.

        Parameters
        ----------
        measures : str or list of str, optional
            The figures to cover. By default, those that are printed.

        Returns
        -------
        str
        """
        if measures is None:
            return self._described_methods().as_text()
        keys = self._table.find_measures(measures)
        return describe_methods(self._results, keys).as_text()

    def plot(
        self,
        measures: str | Sequence[str] | None = None,
        *,
        pooled: bool = False,
        ax: Axes | None = None,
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

    def to_html(
        self, path: str | os.PathLike[str] | None = None, title: str | None = None
    ) -> str:
        """Return one self-contained page.

        It is for a reader who knows the business and no statistics: the finding, any
        alerts and what was checked, the rule as a picture, key figures, segments,
        calibration, and then the full tables and the methods. It has no script, and
        its pictures need matplotlib. It counts whatever it leaves out.

        Parameters
        ----------
        path : str or path-like, optional
            A file to write the page to.
        title : str, optional
            The page's heading, as plain text. By default, the kind of report.

        Returns
        -------
        str
        """
        if title is not None and not (isinstance(title, str) and title.strip()):
            raise ValueError(f"title must be some text; got {title!r:.80}.")
        page = html_page(
            self, self._results, self._differences(), self._described_methods(), title
        )
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return as_text(self._results, self._differences())

    def _repr_html_(self) -> str:
        return html_tables(self._results, self._differences())

    def __getstate__(self) -> State:
        for measure in self._table.measures:
            self._table.values(measure)
        state = {
            "results": self._results,
            "methods": self._described_methods(),
            "differences": self._differences(),
        }
        return dump_state("report", state)

    def __setstate__(self, stored: State) -> None:
        state = load_state("report", stored)
        self._results = state["results"]
        self._methods = state["methods"]
        self._printed_differences = state["differences"]

    @property
    def _table(self) -> EstimateTable:
        return self._results.table

    def _described_methods(self) -> Methods:
        if self._methods is None:
            self._methods = describe_methods(self._results, self._results.printed)
        return self._methods

    def _differences(self) -> dict[str, PairTable]:
        if self._printed_differences is None:
            self._printed_differences = printed_differences(self._results)
        return self._printed_differences

    def _locate(
        self, measure: str, model: Hashable, segment: Hashable
    ) -> tuple[MeasureKey, Position]:
        """Find the estimate that the user names."""
        table = self._table
        key = table.find_measure(measure)
        return key, Position(
            table.find_model(model, key), table.find_segment(segment, key)
        )

    def _comparable(self, key: MeasureKey, over: str) -> list[Hashable]:
        """Return the models or the segments that have a measure: two at the least."""
        check_choice("over", over, ("models", "segments"))
        table = self._table
        names = table.models[: table.section(key).n_models]
        if over == "segments":
            table.require_segments(key)
            names = table.segments
        if len(names) < 2:
            hint = " Did you mean over='segments'?" if table.segments[1:] else ""
            raise ValueError(
                f"It takes two {over} with {key.name} to compare; got "
                f"{listed(names)}.{hint}"
            )
        return names

    def _shared_position(
        self, key: MeasureKey, over: str, model: Hashable, segment: Hashable
    ) -> Position:
        """Find the segment that models are compared in, or the model of segments."""
        option, value = ("model", model) if over == "models" else ("segment", segment)
        if value is not None:
            raise conflict_error(
                option, f"a comparison of {over}", "it names both itself"
            )
        table = self._table
        return Position(table.find_model(model, key), table.find_segment(segment, key))

    def _test_pair(
        self,
        key: MeasureKey,
        models: Sequence[Hashable] | None,
        segments: Sequence[Hashable] | None,
        model: Hashable,
        segment: Hashable,
    ) -> tuple[list[Position], PairedTests]:
        """Find the two that are named, and test their difference."""
        table = self._table
        if models is not None and segments is not None:
            raise conflict_error(
                "models", "segments", "name what the two share as model or segment"
            )
        has_one_model = table.section(key).n_models == 1
        if models is None and (segments is not None or has_one_model):
            over = "segments"
            names = _check_pair(table.segments if segments is None else segments)
            indices = [table.find_segment(name, key) or 0 for name in names]
            shared = self._shared_position(key, over, model, segment)
            pair = [Position(shared.model, index) for index in indices]
        else:
            over = "models"
            names = _check_pair(table.models if models is None else models)
            indices = [table.find_model(name, key) for name in names]
            shared = self._shared_position(key, over, model, segment)
            pair = [Position(index, shared.segment) for index in indices]
            self._comparable(key, over)  # which refuses a lone model, named twice
        first, second = np.array(indices)[:, None]
        return pair, paired_tests(table, key, over, (first, second), shared)


def _check_pair(names: Sequence[Hashable]) -> Sequence[Hashable]:
    is_collection = isinstance(names, Collection) and not isinstance(names, str)
    if not is_collection or len(names) != 2 or any(name is None for name in names):
        raise ValueError(
            "Name two to compare, as models=(a, b) or segments=(a, b); got "
            f"{names!r:.80}."
        )
    return names
