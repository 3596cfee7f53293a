"""The public rule, which decides without the model."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._costs.cost_table import CostTable
from skroc._persistence.records import State, dump_state, load_state
from skroc._rules.json import read_rule, write_rule
from skroc._rules.rule_types import RISK_RANGE, RuleDefinition, ScoreCuts
from skroc._validation.arrays import (
    Array,
    as_array,
    check_numbers,
    check_scores,
    count_rows,
)
from skroc._validation.dask import computes_dask
from skroc._validation.frames import column_names
from skroc._validation.labels import label_array
from skroc._validation.messages import listed
from skroc._validation.scores import refuse_misordered_columns
from skroc._validation.types import Features, Label


class Rule:
    """How scores become actions: a fitted classifier's ``rule_``.

    It reads as a sentence, goes to JSON and back or into SQL, and needs no model. It
    is immutable.

    Examples
    --------
    >>> from skroc import CostSensitiveThresholdClassifier, Rule, ScoreColumn
    >>> X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    >>> rule = CostSensitiveThresholdClassifier(ScoreColumn(0), cv=2).fit(X, y).rule_
    >>> print(rule)
    Flag 1 when column 0 >= 2.5
    >>> Rule.from_json(rule.to_json()).decide([2.4, 2.5])
    array([0, 1])
    """

    _definition: RuleDefinition

    def __init__(self, definition: RuleDefinition) -> None:
        if not isinstance(definition, RuleDefinition):
            raise TypeError(
                "Take a rule from a fitted classifier's rule_, or from JSON."
            )
        self.__dict__["_definition"] = definition

    @property
    def actions(self) -> tuple[Label, ...]:
        """The labels that :meth:`decide` can return."""
        return tuple(self._definition.table.actions)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The true classes, in the order of the columns of scores."""
        return tuple(self._definition.classes)

    @property
    def thresholds(self) -> tuple[float, ...] | None:
        """The cuts in the score's own units, or None for a rule without cuts."""
        rule = self._definition.decision_rule
        if not isinstance(rule, ScoreCuts):
            return None
        return tuple(self._definition.sign * threshold for threshold in rule.thresholds)

    @computes_dask
    def decide(self, scores: ArrayLike, X: Features = None) -> Array:
        """Return each row's action, exactly as the classifier's ``predict`` would.

        Parameters
        ----------
        scores : array-like of shape (n_samples,) or (n_samples, n_classes)
            The positive class's probabilities or margins, or a :class:`ScoreColumn`'s
            raw values. A ``decision_function`` points at the last class, so negate it
            if the first is positive, as the rule's sentence then shows. With more
            than two classes, a column for each of `classes`, in that order. They are
            the wrapped model's own scores: the rule calibrates them itself, so the
            output of ``predict_risk`` would be calibrated twice.
        X : DataFrame or mapping of columns, optional
            Needed where costs are read from it. A cost that was passed to ``fit`` as
            an array is read from the column of its name, such as ``"fn_cost"``.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        definition = self._definition
        values = _check_rule_scores(definition, scores)
        table = _with_named_columns(definition.table).read(X, len(values))
        return label_array(table.actions)[
            definition.decision_rule.decide(values, table)
        ]

    def to_json(self) -> str:
        """Return the rule as strict, versioned JSON, which any language can apply."""
        return write_rule(self._definition)

    def to_sql(
        self,
        table: str | Sequence[str],
        score: str | Sequence[str] | Mapping[Any, str],
        *,
        dialect: str = "duckdb",
        name: str = "action",
    ) -> str:
        """Return one ``SELECT`` of a table's columns and each row's action.

        The action is that of :meth:`decide`, or NULL where a score or a cost is NULL,
        NaN or infinite, or a probability is outside [0, 1]. It needs the extra
        ``skroc[sql]``.

        Parameters
        ----------
        table : str or tuple of str
            The table's name, or its parts, such as ``("risk", "loans")``. Every name
            is quoted, so a dot within one is part of it, and case may matter.
        score : str, list of str, or mapping of class to str
            The column that :meth:`decide` would be given, or one for each of `classes`.
            Costs per row are read from their own columns.
        dialect : str, default="duckdb"
            One of SQLGlot's. ``"duckdb"``, ``"sqlite"`` and ``"postgres"`` are tested,
            and ``"mysql"`` on MariaDB.
        name : str, default="action"
            The name of the new column. The table must not have one of that name, which
            an outer query would read in its place.

        Returns
        -------
        str
            Without a semicolon, so that it can go into a larger query.
        """
        try:
            from skroc._rules.sql import write_sql
        except ImportError as error:
            raise ImportError(
                "to_sql needs SQLGlot. Install skroc with its 'sql' extra, skroc[sql]."
            ) from error

        table_parts = _check_names(
            "table", table, "a name, or up to three parts of one", counts=(1, 2, 3)
        )
        score_columns = _check_score_columns(self._definition, score)
        _check_names("name", [name], "the name of one column")
        return write_sql(self._definition, table_parts, score_columns, dialect, name)

    @classmethod
    def from_json(cls, text: str | bytes) -> Rule:
        """Read what :meth:`to_json` wrote, in this release or an earlier one."""
        return cls(read_rule(text))

    def __str__(self) -> str:
        return self._definition.sentence()

    def __repr__(self) -> str:
        return f"<Rule: {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        """Return the JSON, and apart from it the functions that it cannot hold."""
        table = self._definition.table
        functions = []
        columns = {}
        for cell, (name, source) in table.varying.items():
            if callable(source):
                functions.append((cell, source))
            else:
                columns[cell] = name, source

        actions: list[Label] = list(map(_label_text, self.actions))
        portable = self._definition._replace(
            classes=list(map(_label_text, self.classes)),
            table=table._replace(actions=actions, varying=columns),
        )
        return write_rule(portable), *functions

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Rule is immutable: {name} cannot be set.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A Rule is immutable: {name} cannot be deleted.")

    def __getstate__(self) -> State:
        return dump_state("rule", {"rule": self._definition})

    def __setstate__(self, state: State) -> None:
        self.__dict__["_definition"] = load_state("rule", state)["rule"]


def _check_rule_scores(definition: RuleDefinition, scores: ArrayLike) -> Array:
    """Return scores that rise with the risk, or a column for each class."""
    classes = definition.classes
    if definition.positive is not None:
        values = definition.sign * check_scores(scores, count_rows(scores), "scores")
    else:
        refuse_misordered_columns(column_names(scores), classes, "scores")
        values = check_numbers(as_array(scores, "scores"), "scores")
        if values.shape[1:] != (len(classes),):
            raise ValueError(
                f"scores has shape {values.shape}, but needs a column for each of "
                f"{listed(classes)}."
            )

    low, high = RISK_RANGE
    if definition.takes_probabilities and np.any((values < low) | (values > high)):
        raise ValueError(
            f"This rule is for {definition.score}, from 0 to 1, but scores runs from "
            f"{values.min():.4g} to {values.max():.4g}. Divide percentages by 100, "
            "and check that these are this model's scores."
        )
    return values


def _with_named_columns(table: CostTable) -> CostTable:
    """Read each cost that `fit` got as an array from the column of that cost's name."""
    varying = {
        cell: (name, name if source is None else source)
        for cell, (name, source) in table.varying.items()
    }
    return table._replace(varying=varying)


def _check_score_columns(definition: RuleDefinition, score: object) -> list[str]:
    """Return the name of the score's column, or one for each class in their order."""
    classes = definition.classes
    if isinstance(score, Mapping) and set(score) == set(classes):
        score = [score[label] for label in classes]
    elif definition.positive is None and isinstance(score, Sequence):
        refuse_misordered_columns(score, classes, "score")

    if definition.positive is not None:
        return _check_names("score", score, "the name of one column")
    wanted = f"a column's name for each of {listed(classes)}"
    return _check_names("score", score, wanted, counts=[len(classes)])


def _check_names(
    option: str, given: Any, wanted: str, counts: Sequence[int] = (1,)
) -> list[str]:
    """Return names in a database. `counts` says how many there may be."""
    names = list(given) if np.ndim(given) == 1 else [given]
    are_names = all(isinstance(name, str) and name for name in names)
    if len(names) not in counts or not are_names:
        raise ValueError(f"{option} must be {wanted}; got {given!r:.80}.")
    return names


def _label_text(label: Label) -> str:
    """Write a label as text. JavaScript turns 1.0 into 1, which is the same label."""
    if isinstance(label, float) and label.is_integer():
        return repr(int(label))
    return repr(label)
