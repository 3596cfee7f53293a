"""The public rule, which decides without the model."""

from __future__ import annotations  # keeps ArrayLike short in help()

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skroc._persistence.records import dump_state, load_state
from skroc._rules.definition import RISK_RANGE, RuleDefinition, ScoreCuts
from skroc._rules.json import read_rule, write_rule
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
    def actions(self) -> tuple[Any, ...]:
        """The labels that :meth:`decide` can return."""
        return tuple(self._definition.table.actions)

    @property
    def classes(self) -> tuple[Any, ...]:
        """The true classes, in the order of the columns of scores."""
        return tuple(self._definition.classes)

    @property
    def thresholds(self) -> tuple[float, ...] | None:
        """The cuts in the score's own units, or None for a rule without cuts."""
        kind, sign = self._definition.kind, self._definition.sign
        return (
            tuple(sign * t for t in kind.thresholds)
            if isinstance(kind, ScoreCuts)
            else None
        )

    @computes_dask
    def decide(self, scores: ArrayLike, X: Any = None) -> Array:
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
        classes, positive, table, kind, score, sign, *_ = self._definition
        if positive is not None:
            values = sign * check_scores(scores, count_rows(scores), "scores")
        else:
            refuse_misordered_columns(column_names(scores), classes, "scores")
            values = check_numbers(as_array(scores, "scores"), "scores")
            if values.shape[1:] != (len(classes),):
                raise ValueError(
                    f"scores has shape {values.shape}, but needs a column for each of "
                    f"{listed(classes)}."
                )
        low, high = RISK_RANGE
        if self._definition.reads_risks and np.any((values < low) | (values > high)):
            raise ValueError(
                f"This rule is for {score}, from 0 to 1, but scores runs from "
                f"{values.min():.4g} to {values.max():.4g}. Divide percentages by 100, "
                "and check that these are this model's scores."
            )
        named = {
            cell: (n, n if source is None else source)
            for cell, (n, source) in table.varying.items()
        }
        table = table._replace(varying=named).read(X, len(values))
        return label_array(table.actions)[kind.decide(values, table)]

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
            One of SQLGlot's. ``"duckdb"``, ``"sqlite"`` and ``"postgres"`` are tested.
        name : str, default="action"
            The name of the new column. The table must not have one of that name, which
            an outer query would read in its place.

        Returns
        -------
        str
            Without a semicolon, so that it can go into a larger query.
        """
        from skroc._rules.sql import write_sql

        classes, positive, *_ = self._definition
        parts = _names("table", table, "a name, or up to three parts of one", (1, 2, 3))
        if isinstance(score, Mapping) and set(score) == set(classes):
            score = [score[label] for label in classes]
        elif positive is None and isinstance(score, Sequence):
            refuse_misordered_columns(score, classes, "score")
        if positive is None:
            wanted = f"a column's name for each of {listed(classes)}"
            columns = _names("score", score, wanted, [len(classes)])
        else:
            columns = _names("score", score, "the name of one column", [1])
        _names("name", [name], "the name of one column", [1])
        return write_sql(self._definition, parts, columns, dialect, name)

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

    def _key(self) -> tuple[Any, ...]:
        """Return the JSON, and apart from it the functions that it cannot hold."""
        table = self._definition.table
        functions = {cell: s for cell, (_, s) in table.varying.items() if callable(s)}
        rest = table._replace(
            varying={c: v for c, v in table.varying.items() if c not in functions}
        )
        plain = self._definition._replace(
            classes=list(map(_spelt, self.classes)),
            table=rest._replace(actions=list(map(_spelt, self.actions))),
        )
        return write_rule(plain), *functions.items()

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Rule is immutable: {name} cannot be set.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A Rule is immutable: {name} cannot be deleted.")

    def __getstate__(self) -> dict[str, Any]:
        return dump_state("rule", {"rule": self._definition})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__["_definition"] = load_state("rule", state)["rule"]


def _names(option: str, given: Any, wanted: str, counts: Sequence[int]) -> list[str]:
    """Return one or more names in a database."""
    is_several = np.ndim(given) == 1
    names = list(given) if is_several else [given]
    if len(names) not in counts or not all(isinstance(n, str) and n for n in names):
        raise ValueError(f"{option} must be {wanted}; got {given!r:.80}.")
    return names


def _spelt(label: Any) -> str:
    """Write a label as text. JavaScript turns 1.0 into 1, which is the same label."""
    return repr(
        int(label) if isinstance(label, float) and label.is_integer() else label
    )
