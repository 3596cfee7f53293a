"""A report computes what is read, and stores its whole table."""

import pickle

import numpy as np
import pytest

from skroc import decision_report
from skroc._stats import score_solver
from tests.helpers import binormal, exactly

Y, SCORES = binormal(0, 200)
RULES = {"a": 1 * (SCORES > 0.5), "b": 1 * (SCORES > 1)}
SIDE = np.where(np.arange(200) % 3, "x", "y")


@pytest.fixture
def solved(monkeypatch):
    """Count the tables that the score engine is given."""
    counts, solve = [], score_solver.constrained_mle

    def counting(formula, tables, *rest):
        counts.append(tables.counts.shape[1])
        return solve(formula, tables, *rest)

    monkeypatch.setattr(score_solver, "constrained_mle", counting)
    return counts


def test_an_opened_report_shows_its_stored_table_and_still_compares(solved):
    report = decision_report(Y, RULES, by=SIDE, fn_cost=3)
    stored, shown = (
        pickle.dumps(report),
        (str(report), report.methods(), report.table()),
    )
    solved.clear()
    opened = pickle.loads(stored)
    assert (str(opened), opened.methods(), opened.table()) == shown
    assert opened.to_dict()["high"] == exactly(report.to_dict()["high"])
    assert solved == []
    assert opened.compare("f1", segment="x") == report.compare("f1", segment="x")


@pytest.mark.parametrize("weight_type", [None, "counts", "sampling"])
def test_a_report_of_fixed_costs_keeps_no_rows(weight_type):
    def size(n_copies):
        weights = weight_type and np.tile(1 + np.arange(200) % 5, n_copies)
        rules = {name: np.tile(flags, n_copies) for name, flags in RULES.items()}
        options = {"sample_weight": weights, "weight_type": weight_type, "fn_cost": 3}
        return len(
            pickle.dumps(decision_report(np.tile(Y, n_copies), rules, **options))
        )

    assert size(100) < size(1) + 200


def test_printing_computes_only_what_it_shows(solved):
    rng = np.random.default_rng(0)
    y, flags = rng.integers(2, size=(2, 30_000))
    assert "left out)" in str(
        decision_report(y, flags, by=rng.integers(1000, size=30_000))
    )
    assert sum(solved) <= 2 * 30
