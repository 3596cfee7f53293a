"""A rule in a real database, row for row against `predict`."""

import os
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot
from scipy.special import expit, softmax
from sklearn.frozen import FrozenEstimator

from skroc import CostSensitiveThresholdClassifier as Classifier
from skroc import Rule, ScoreColumn
from tests.helpers import Probabilities, binormal
from tests.rules.test_actions import matrix

Y, SCORES = binormal(0, 300)
RNG = np.random.default_rng(0)
LOSS = RNG.lognormal(6, 1, 300).round() * (np.arange(300) % 9 > 0)
TYPES = {"f8": "DOUBLE PRECISION", "f4": "REAL", "i8": "BIGINT"}
ODD = ["it's", 'a"b', "a.b c", "x -- y", "/* z */", "q\\", "semi;colon", "é\n%s ?"]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection, schema):
        self.dialect, self.connection, self.schema = dialect, connection, schema

    def load(self, frame, table):
        columns = ", ".join(
            f"{quoted(name)} {TYPES.get(dtype.str[1:], TYPES['f8'])}"
            for name, dtype in frame.dtypes.items()
        )
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TEMP TABLE {quoted(table)} ({columns})")
        cells = zip(*(frame[name].tolist() for name in frame), strict=True)
        # Text keeps NaN apart from NULL. SQLite is given the very doubles.
        if self.dialect == "sqlite":
            marks = ", ".join("?" * frame.shape[1])
            insert = f"INSERT INTO {quoted(table)} VALUES ({marks})"
            self.connection.executemany(insert, cells)
            return
        rows = (
            ", ".join("NULL" if c is None else f"'{c!r}'" for c in r) for r in cells
        )
        self.connection.execute(
            f"INSERT INTO {quoted(table)} VALUES ({'), ('.join(rows)})"
        )

    def decide(self, rule, frame, score, table="loans", name="action"):
        self.load(frame := frame.assign(id=np.arange(len(frame))), table)
        query = rule.to_sql(
            (self.schema, table), score, dialect=self.dialect, name=name
        )
        found = self.connection.execute(f"SELECT * FROM ({query}) AS q ORDER BY id")
        assert [column[0] for column in found.description] == [*frame, name]
        return [row[-1] for row in found.fetchall()]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        if not (address := os.environ.get("SKROC_TEST_POSTGRES")):
            pytest.skip("SKROC_TEST_POSTGRES is not set.")
        connection, schema = psycopg.connect(address, autocommit=True), "pg_temp"
    else:
        module = sqlite3 if request.param == "sqlite" else duckdb
        connection, schema = module.connect(":memory:"), "temp"
    yield Database(request.param, connection, schema)
    connection.close()


def around(thresholds, dtype):
    """Return the values on either side of each threshold, and on it."""
    on = np.array([t for t in thresholds or () if np.isfinite(t)], dtype=dtype)
    return np.r_[on, np.nextafter(on, dtype(np.inf)), np.nextafter(on, dtype(-np.inf))]


@pytest.mark.parametrize(("dtype", "sign"), [(np.float64, -1), (np.float32, 1)])
@pytest.mark.parametrize(
    "options",
    [
        {"fn_cost": 3},
        {"fn_cost": 1e9},
        {"fp_cost": 1e9},
        {"max_fpr": 0.1, "objective": "tpr", "confidence_level": 0.9},
        {"cost_matrix": matrix()},
        {"fp_cost": 200, "fn_cost": "loss"},
        {"fp_cost": "loss", "fn_cost": "loss", "prevalence": 0.2, "pos_label": 0},
        {"fp_cost": 200, "fn_cost": "loss", "max_positive_rate": 0.1},
        {"cost_matrix": matrix(), "max_action_rate": {"review": 0}},
        {
            "cost_matrix": matrix(500),
            "max_action_rate": {"review": 0.1},
            "prevalence": 0.1,
        },
        {"cost_matrix": {0: {0: 0, 1: 9, "ask": 2}, 1: {0: "loss", 1: 0, "ask": 2}}},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_kind_of_rule(database, options, dtype, sign):
    X = pd.DataFrame({"score": (sign * SCORES).round(1).astype(dtype), "loss": LOSS})
    column = ScoreColumn("score", greater_is_positive=sign > 0)
    y = 1 - Y if "pos_label" in options else Y
    model = Classifier(column, cv=2, **options).fit(X, y)
    edges = np.r_[
        around(model.rule_.thresholds, dtype), np.linspace(-9, 9, 99, dtype=dtype)
    ]
    X = pd.concat([X, pd.DataFrame({"score": edges, "loss": 300.0})])
    X["loss"] = X["loss"].astype(np.int64)
    expected = model.predict(X).tolist()
    if "ask" in model.rule_.actions:
        expected = list(map(str, expected))
    assert database.decide(model.rule_, X, "score") == expected


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [0.0, 1.0], ["no", "yes"]])
def test_ties_of_expected_costs_and_labels_of_each_type(database, labels):
    risks, losses = np.meshgrid(np.arange(11) / 10, [0, 1, 1.5, 4, 9, 1 / 9])
    X = pd.DataFrame({"p": risks.ravel(), "loss": losses.ravel()})
    y = np.array(labels)[np.arange(len(X)) % 2]
    options = {"fn_cost": "loss", "method": "bayes", "pos_label": labels[1]}
    model = Classifier(Probabilities(), **options).fit(X, y)
    assert database.decide(model.rule_, X, "p") == model.predict(X).tolist()


class ClassMargins(Probabilities):
    predict_proba = property()

    def decision_function(self, X):
        return 500 * np.asarray(X)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Probabilities, {}),
        (Probabilities, {"method": "bayes"}),
        (Probabilities, {"max_action_rate": {"b": 0.1}}),
        (ClassMargins, {}),
    ],
)
def test_more_classes(database, kind, options):
    codes = np.arange(300) % 3
    risks = softmax(np.random.default_rng(1).normal(np.eye(3)[codes]), axis=1).round(1)
    X, y = pd.DataFrame(risks, columns=["p a", "p b", "p c"]), np.array([*"abc"])[codes]
    costs = (
        [[0, 1, 2], [3, 0, 1], [6, 3, 0]] if "method" not in options else 1 - np.eye(3)
    )
    model = Classifier(kind(), cost_matrix=costs, **options).fit(X, y)
    table = X * (500 if kind is ClassMargins else 1)
    for score in [*X], {"c": "p c", "a": "p a", "b": "p b"}:
        assert database.decide(model.rule_, table, score) == model.predict(X).tolist()
    with pytest.raises(ValueError, match="Reorder them"):
        model.rule_.to_sql("t", ["p c", "p a", "p b"])


@pytest.mark.parametrize(
    "options", [{}, {"fn_cost": 1e9}, {"fn_cost": "loss"}, {"cost_matrix": matrix()}]
)
def test_what_is_no_number_gets_no_action(database, options):
    X = pd.DataFrame({"score": SCORES, "loss": LOSS}).round()
    rule = Classifier(ScoreColumn("score"), cv=2, **options).fit(X, Y).rule_
    bad = [None, float("nan"), float("inf"), float("-inf")]
    bad += ["?"] * (database.dialect == "sqlite")
    for column in ["score", "loss"][: 1 + (rule.thresholds is None)]:
        rows = pd.DataFrame(
            {"score": 0.5, "loss": 9.0} | {column: pd.Series(bad, dtype=object)}
        )
        assert database.decide(rule, rows, "score") == [None] * len(bad)


@pytest.mark.parametrize("text", ODD)
def test_names_and_labels_stay_text(database, text):
    loss, score, actions = f"{text} loss", f"{text} score", [text, f"not {text}"]
    X = pd.DataFrame({score: SCORES.round(), loss: LOSS})
    costs = {
        0: dict(zip(actions, [0, 200], strict=True)),
        1: dict(zip(actions, [loss, 0], strict=True)),
    }
    model = Classifier(ScoreColumn(score), cost_matrix=costs, cv=2).fit(X, Y)
    found = database.decide(model.rule_, X, score, table=text, name=text)
    assert found == model.predict(X).tolist()


def test_every_threshold_is_read_to_its_last_bit(database):
    X = pd.DataFrame({"score": SCORES})
    model = Classifier(FrozenEstimator(ScoreColumn("score").fit(X, Y))).fit(X, Y)
    # SQLite 3.40 misreads the shortest digits of the first two.
    for threshold in [0.9442662, 0.6694716, *expit(SCORES[:9]), 1.7e18, -1e-30]:
        model = model.retune(threshold=threshold)
        rows = pd.DataFrame({"score": around([threshold], np.float64)})
        assert database.decide(model.rule_, rows, "score") == [1, 1, 0]


def test_a_misspelt_column_is_an_error(database):
    X = pd.DataFrame({"score": SCORES})
    rule = Classifier(ScoreColumn("score")).fit(X, Y).rule_
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="scor"):
        database.decide(rule, X, "scor")


@pytest.mark.parametrize(
    "dialect", ["bigquery", "databricks", "mysql", "snowflake", "trino", "tsql"]
)
def test_other_dialects_give_one_select_that_parses(dialect):
    X = pd.DataFrame({"score": SCORES.round(), "loss": LOSS})
    rule = Classifier(ScoreColumn("score"), cost_matrix=matrix()).fit(X, Y).rule_
    query = rule.to_sql(("a", "b", "it's"), "score", dialect=dialect)
    assert query == Rule.from_json(rule.to_json()).to_sql(
        ("a", "b", "it's"), "score", dialect=dialect
    )
    (select,) = sqlglot.parse(query, dialect)
    assert [part.name for part in select.find(sqlglot.exp.Table).parts] == [
        "a",
        "b",
        "it's",
    ]


def test_what_sql_cannot_hold_is_refused():
    X = pd.DataFrame({"score": SCORES, "loss": LOSS})
    model = Classifier(ScoreColumn("score"), cv=2)
    with pytest.raises(ValueError, match="fn_cost is an array, which SQL cannot hold"):
        model.fit(X, Y, fn_cost=LOSS).rule_.to_sql("t", "score")
    with pytest.raises(ValueError, match="a function.*Put its values in a column"):
        model.retune(fn_cost=lambda X: X["loss"]).rule_.to_sql("t", "score")
    rule = model.fit(X, Y).rule_
    for arguments, options, message in [
        ((("a", "b", "c", "d"), "score"), {}, "table must be"),
        (("", "score"), {}, "table must be"),
        (("t", ["a", "b"]), {}, "score must be the name of one column"),
        (("t", "score"), {"name": "Score"}, "a column that the rule reads"),
        (("t", "score"), {"dialect": "duck"}, "duck"),
    ]:
        with pytest.raises(ValueError, match=message):
            rule.to_sql(*arguments, **options)
