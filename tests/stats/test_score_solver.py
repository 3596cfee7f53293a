"""The score engine, against the classical intervals and a general optimiser."""

import numpy as np
import pytest
from scipy import optimize, stats

from skroc import decision_report

Z = stats.norm.ppf(0.975)
FORMULAS = {
    "youden": lambda tp, fn, fp, tn: tp / (tp + fn) - fp / (fp + tn),
    "f1": lambda tp, fn, fp, tn: 2 * tp / (2 * tp + fp + fn),
    "lift": lambda tp, fn, fp, tn: tp / (tp + fp) / (tp + fn) * (tp + fn + fp + tn),
    "mcc": lambda tp, fn, fp, tn: (
        (tp * tn - fp * fn) / ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5
    ),
}
Y, FLAGS = np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0])
# Older SciPy warns when its optimiser touches a bound.
pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")


def report_of(counts, y=Y, flags=FLAGS, **options):
    return decision_report(
        y, flags, sample_weight=counts, weight_type="counts", **options
    )


def pearson_at(figure, value, counts):
    """Return the root of Pearson's statistic at the likeliest table with this value."""
    counts = np.array(counts, dtype=float)
    shares = counts / counts.sum()
    fit = optimize.minimize(
        lambda p: -shares @ np.log(p),
        (counts + 0.5) / np.sum(counts + 0.5),
        jac=lambda p: -shares / p,
        method="SLSQP",
        bounds=[(1e-10, 1)] * len(counts),
        constraints={"type": "eq", "fun": lambda p: [p.sum() - 1, figure(p) - value]},
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    expected = counts.sum() * fit.x
    return np.sum((counts - expected) ** 2 / expected) ** 0.5


def test_wilson_koopman_and_mee_within_one_table():
    report = report_of([56, 53, 23, 200])
    for measure, limits in [
        ("tpr", (0.42107, 0.60551)),
        ("lr_positive", (3.26892, 7.64455)),
        ("youden", (0.30831, 0.50993)),
    ]:
        assert report.interval(measure)[1:3] == pytest.approx(limits, abs=1e-5)


def test_koopman_mee_and_pearson_between_segments():
    report = report_of([56, 53, 23, 200], by=1 - Y)
    test, ratio = report.compare("positive_rate"), report.ratio("positive_rate")
    assert test[1:3] == pytest.approx((0.30831, 0.50993), abs=1e-5)
    assert ratio[1:3] == pytest.approx((3.26892, 7.64455), abs=1e-5)
    pearson = stats.chi2_contingency([[56, 53], [23, 200]], correction=False)
    assert test.statistic**2 == pytest.approx(pearson.statistic)


def test_tango():
    rules = {"a": [1, 0, 1], "b": [0, 1, 1]}
    test = report_of([12, 3, 85], [1, 1, 1], rules).compare("tpr")
    assert test[1:4] == pytest.approx((0.015977, 0.173743, 9 / 15**0.5), abs=1e-6)


@pytest.mark.parametrize("measure", FORMULAS)
@pytest.mark.parametrize(
    "counts", [[56, 53, 23, 200], [3, 1, 9, 40], [9, 0, 2, 30], [12, 0, 0, 40]], ids=str
)
def test_a_general_optimiser_finds_z_at_each_limit(measure, counts):
    found = report_of(counts).interval(measure)
    for limit in {found.low, found.high} - {1}:
        z = pearson_at(lambda p: FORMULAS[measure](*p), limit, counts)
        assert z == pytest.approx(Z, abs=2e-3)


@pytest.mark.parametrize(
    "counts", [[20, 6, 1, 5, 8, 7, 2, 60], [9, 2, 0, 0, 3, 0, 0, 30]]
)
def test_and_for_two_rules_on_the_same_rows(counts):
    y, a, b = 1 - np.indices((2, 2, 2)).reshape(3, -1)

    def difference(p):
        cells = (np.bincount(2 * (1 - y) + 1 - rule, p) for rule in (a, b))
        return np.subtract(*(FORMULAS["f1"](*own) for own in cells))

    test = report_of(counts, y, {"a": a, "b": b}).compare("f1")
    found = [
        pearson_at(difference, value, counts) for value in (test.low, test.high, 0)
    ]
    assert found == pytest.approx([Z, Z, abs(test.statistic)], abs=2e-3)


def test_and_for_a_segment_at_a_prevalence():
    def precision(p):
        tp, fp = 0.1 * p[0] / p[[0, 1, 4, 5]].sum(), 0.9 * p[2] / p[[2, 3, 6, 7]].sum()
        return tp / (tp + fp)

    counts, by = [14, 4, 3, 25, 9, 9, 6, 40], np.arange(8) // 4
    report = report_of(counts, np.tile(Y, 2), np.tile(FLAGS, 2), by=by, prevalence=0.1)
    for limit in report.interval("precision", segment=0)[1:3]:
        assert pearson_at(precision, limit, counts) == pytest.approx(Z, abs=2e-3)


def test_and_for_sampling_weights():
    counts, weights = [20, 5, 2, 40], np.array([1, 1, 30, 30])
    y, flags, own = (np.repeat(column, counts) for column in (Y, FLAGS, weights))
    report = decision_report(y, flags, sample_weight=own, weight_type="sampling")
    for limit in report.interval("f1")[1:3]:
        z = pearson_at(lambda p: FORMULAS["f1"](*p * weights), limit, counts)
        assert z == pytest.approx(Z, abs=2e-3)


def test_and_for_amounts_with_a_size_biased_row_that_did_not_occur():
    # Two misses and two false alarms. The other rows that were passed owed far more.
    y, flags = np.repeat(Y, [6, 2, 2, 20]), np.repeat(FLAGS, [6, 2, 2, 20])
    amounts = np.r_[[5] * 6, 2, 4, 5, 5, np.linspace(1, 30, 20)]
    passed = amounts[flags == 0]
    paid, counts = (
        np.array([0, 1, 2, 4, passed @ passed / passed.sum()]),
        [26, 2, 1, 1, 0],
    )
    found = decision_report(y, flags, fn_cost=amounts).interval("cost")
    for limit in found[1:3]:
        assert pearson_at(paid.__matmul__, limit, counts) == pytest.approx(Z, abs=2e-3)


def test_many_segments_at_once_equal_each_alone():
    rng = np.random.default_rng(0)
    by = np.repeat(np.arange(12), [6] * 8 + [20, 70, 70, 300])
    y, flags = rng.integers(2, size=(2, len(by)))
    y[::6], y[1::6] = 0, 1
    report = decision_report(y, flags, by=by, fn_cost=3)
    report.to_dict()
    for segment in range(12):
        alone = decision_report(y[by == segment], flags[by == segment], fn_cost=3)
        for measure in ("precision", "kappa", "total_cost"):
            assert report.interval(measure, segment=segment) == pytest.approx(
                alone.interval(measure), nan_ok=True
            )


@pytest.mark.parametrize("level", [0.95, 1 - 1e-9])
def test_and_where_two_empty_cells_share_the_rows_that_move(level):
    # Tangents alone zigzag between such cells, and stop short of the limit.
    def mcc(p):
        positives, negatives = 0.05 * p[:2] / p[:2].sum(), 0.95 * p[2:] / p[2:].sum()
        return FORMULAS["mcc"](*positives, *negatives)

    counts = [8, 0, 0, 8]
    report = report_of(counts, prevalence=0.05, confidence_level=level)
    z = pearson_at(mcc, report.interval("mcc").low, counts)
    assert z == pytest.approx(stats.norm.isf((1 - level) / 2), abs=1e-4)
