"""The parts of a query in each dialect: constants, labels, and steps of named terms."""

import math
import operator
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import TypeAlias

from sqlglot import exp

from skroc._validation.labels import label_array
from skroc._validation.types import Label

Term: TypeAlias = exp.Expr

LEAST_DOUBLE = math.ulp(0.0)
# Where SELECT * can leave columns out, steps are subqueries around the table, which is
# quickest. Two more dialects are known to take a subquery for each row. In the rest the
# steps are joined to the table, which is standard SQL.
_CAN_EXCLUDE = ("bigquery", "clickhouse", "databricks", "duckdb", "snowflake")
_CAN_CORRELATE = ("postgres", "sqlite")
_NO_LIMIT = 2**64 - 1  # as MySQL's manual writes it
_ROWS_ALIAS = "skroc_rows"
_STEPS_ALIAS = "skroc_steps"
_ACTION_ALIAS = "skroc_action"


class Query:
    """One SELECT in the making. Its first step, if it has any, reads the table."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.steps: list[dict[str, Term]] = []

    @property
    def raises_on_underflow(self) -> bool:
        """Whether a product that is too small for a double is an error, and not 0."""
        return self.dialect == "postgres"

    def add_step(self, name: str, terms: Iterable[Term]) -> list[Term]:
        """Compute some terms in a step of their own, and return their names."""
        step = {f"skroc_{name}{index}": term for index, term in enumerate(terms)}
        self.steps.append(step)
        return [exp.column(alias) for alias in step]

    def double(self, value: float) -> Term:
        """Write a constant, which as a bare literal would be read as a decimal."""
        # SQLite can misread the shortest digits by a last bit, but not these.
        digits = f"{value:.19g}" if self.dialect == "sqlite" else repr(float(value))
        return exp.cast(exp.Literal.string(digits), "DOUBLE")

    def label(self, labels: list[Label], index: int) -> Term:
        """Write one of some labels. Beside any that is text, all are text."""
        is_tsql = self.dialect == "tsql"
        if any(isinstance(label, str) for label in labels):
            text = str(labels[index])
            return exp.National(this=text) if is_tsql else exp.Literal.string(text)
        value = label_array(labels).tolist()[index]  # True beside -1 is 1
        return exp.convert(int(value) if is_tsql and isinstance(value, bool) else value)

    def clip(self, value: Term, low: float, high: float | None = None) -> Term:
        """Keep a value at or above one bound, and perhaps at or below another."""
        branches: list[tuple[Term, Term]] = [
            (value < self.double(low), self.double(low))
        ]
        if high is not None:
            branches.append((value > self.double(high), self.double(high)))
        return case(branches, value)

    def scaled(self, term: Term, factor: float, least: float = LEAST_DOUBLE) -> Term:
        """Multiply a term, whose size is 0 or at least `least`, by a constant."""
        if factor == 1:
            return term
        product = term * self.double(factor)
        if not self.raises_on_underflow or factor == 0 or least * factor != 0:
            return product
        bound = LEAST_DOUBLE * math.floor(0.5 / max(abs(factor), sys.float_info.min))
        return case([(_size(term) <= self.double(bound), self.double(0))], product)

    def product(self, risk: Term, amount: Term) -> Term:
        """Multiply a probability by an amount of any size."""
        if not self.raises_on_underflow:
            return risk * amount
        divisor = exp.Nullif(this=least_of([_size(risk), 1]), expression=exp.convert(0))
        bound = self.double(LEAST_DOUBLE) / divisor
        underflows = least_of([_size(amount), 1]) * 2 <= bound
        return case([(underflows, self.double(0))], risk * amount)

    def is_finite(self, column: str) -> Term:
        """Test for a finite value. It fails for NaN, even where that sorts highest."""
        value = as_double(column)
        is_finite = _size(value) <= self.double(sys.float_info.max)
        if self.dialect == "sqlite":  # whose columns can hold text, which casts to 0
            return exp.and_(is_finite, value.eq(_column(column)))
        return is_finite

    def select(
        self, table: Sequence[str], is_valid: Term, action: Term, name: str
    ) -> exp.Select:
        """Put the steps together, and the action beside the table's own columns."""
        source = _table(table)
        table_columns: Term = exp.Star()
        if self.steps and self.dialect in _CAN_EXCLUDE:
            for step in self.steps:
                source = _subquery(_select_with(step, source), _ROWS_ALIAS)
            temporary = [exp.column(alias) for step in self.steps for alias in step]
            table_columns = exp.Star(except_=temporary)
        elif self.steps and self.dialect in _CAN_CORRELATE:
            inputs = exp.Select(expressions=_aliased(self.steps[0]))
            action = exp.Subquery(this=_select([action], self._later_steps(inputs)))
        elif self.steps:
            return self._select_by_join(source, is_valid, action, name)

        checked_action = case([(is_valid, action)], exp.null())
        new_column = checked_action.as_(name, quoted=True, copy=False)
        return _select([table_columns, new_column], source)

    def _select_by_join(
        self, table: Term, is_valid: Term, action: Term, name: str
    ) -> exp.Select:
        """Decide once for each distinct input, and look each row's up."""
        # Adding 0 turns -0.0 into 0.0. As two inputs, both would match a row.
        inputs = {alias: term + 0 for alias, term in self.steps[0].items()}
        distinct = _select(_aliased(inputs), table.copy()).where(is_valid).distinct()
        columns: list[Term] = [exp.column(alias) for alias in inputs]
        decided = _select(
            [*columns, action.as_(_ACTION_ALIAS, copy=False)],
            self._later_steps(distinct),
        )
        matches = [
            term.eq(exp.column(alias, _STEPS_ALIAS)) for alias, term in inputs.items()
        ]
        table_columns = exp.Column(
            this=exp.Star(), table=exp.to_identifier(_ROWS_ALIAS)
        )
        new_column = exp.column(_ACTION_ALIAS, _STEPS_ALIAS).as_(name, quoted=True)
        return _select([table_columns, new_column], table).join(
            _subquery(decided, _STEPS_ALIAS),
            on=exp.and_(*matches),
            join_type="left",
            copy=False,
        )

    def _later_steps(self, inputs: exp.Select) -> Term:
        """Nest each step after the first around the one before it."""
        inner = inputs
        for step in self.steps[1:]:
            inner = _select_with(step, self._fenced(inner))
        return self._fenced(inner)

    def _fenced(self, step: exp.Select) -> Term:
        """Keep a planner from copying a step's terms to every place that uses them."""
        if self.dialect in _CAN_CORRELATE:
            step = step.limit(1, copy=False).offset(0, copy=False)
        elif self.dialect == "mysql":
            step = step.limit(_NO_LIMIT, copy=False)
        return _subquery(step, _STEPS_ALIAS)


def as_double(column: str) -> Term:
    """Read a column as doubles, so that integers never divide as such."""
    return exp.cast(_column(column), "DOUBLE")


def total(terms: Iterable[Term]) -> Term:
    """Add up some terms, from left to right."""
    return reduce(operator.add, terms)


def least_of(terms: Sequence[Term | int]) -> Term:
    """Return the least of some terms."""
    first, *rest = (exp.convert(term, copy=True) for term in terms)
    return exp.Least(this=first, expressions=rest, ignore_nulls=True)


def greatest_of(terms: Sequence[Term]) -> Term:
    """Return the greatest of some terms."""
    first, *rest = (term.copy() for term in terms)
    return exp.Greatest(this=first, expressions=rest, ignore_nulls=True)


def case(branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    """Return the result of the first test that holds."""
    if not branches:
        return otherwise
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(ifs=ifs, default=otherwise)


def _size(term: Term) -> Term:
    return exp.Abs(this=term.copy())


def _table(parts: Sequence[str]) -> Term:
    *qualifiers, name = (exp.to_identifier(part, quoted=True) for part in parts)
    namespace = dict(zip(("db", "catalog"), reversed(qualifiers), strict=False))
    return exp.Table(this=name, **namespace).as_(_ROWS_ALIAS)


def _column(name: str) -> Term:
    # Without its table, SQLite would read a misspelt name as text.
    return exp.column(exp.to_identifier(name, quoted=True), _ROWS_ALIAS)


# Unless told not to, SQLGlot's builders copy the whole of a curve at each call.
def _select(terms: list[Term], source: Term) -> exp.Select:
    return exp.Select(expressions=terms).from_(source, copy=False)


def _select_with(step: dict[str, Term], source: Term) -> exp.Select:
    """Select all the columns of a source, and a step's new ones."""
    return _select([exp.Star(), *_aliased(step)], source)


def _subquery(query: exp.Select, alias: str) -> Term:
    return query.subquery(alias, copy=False)


def _aliased(step: Mapping[str, Term]) -> list[Term]:
    return [term.as_(alias) for alias, term in step.items()]
