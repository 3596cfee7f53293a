import numpy as np
import pytest
from scipy import stats

from skroc import ROCAggregator, band
from tests import oracles
from tests.helpers import S, Y, binormal, exactly, random_rows


def area(result):
    return np.trapezoid(result.high - result.low, result.fpr)


def holds(result, shift):
    truth = stats.norm.cdf(shift + stats.norm.ppf(result.fpr))
    return np.all((result.low <= truth + 1e-9) & (truth <= result.high + 1e-9))


def test_a_band_is_a_pair_of_rising_curves_around_the_sample(rng):
    y, scores, _ = random_rows(rng)
    result = band(y, scores)
    assert np.all((result.low >= 0) & (result.low <= result.tpr))
    assert np.all((result.tpr <= result.high) & (result.high <= 1))
    assert np.diff([result.fpr, result.low, result.high]).min() >= -1e-12
    assert np.trapezoid(result.tpr, result.fpr) == exactly(oracles.auc(y, scores), 2e-3)
    for narrower in ({"simultaneous": False}, {"confidence_level": 0.8}):
        inner = band(y, scores, **narrower)
        assert np.all((inner.low >= result.low) & (inner.high <= result.high))
        assert area(inner) < area(result)


def test_a_large_pointwise_band_has_the_textbook_width():
    y, scores = binormal(0, 200_000)
    result, f = band(y, scores, simultaneous=False), 0.2
    cut = stats.norm.isf(f)
    t, slope = stats.norm.sf(cut - 1.2), stats.norm.pdf(cut - 1.2) / stats.norm.pdf(cut)
    variance = t * (1 - t) / np.sum(y) + slope**2 * f * (1 - f) / np.sum(1 - y)
    width = np.interp(f, result.fpr, result.high - result.low)
    assert width == pytest.approx(2 * 1.96 * variance**0.5, rel=0.12)


def test_only_the_simultaneous_band_holds_the_whole_curve():
    samples = [binormal(seed, 300) for seed in range(60)]
    assert np.mean([holds(band(*rows), 1.2) for rows in samples]) >= 0.92
    pointwise = [band(*rows, simultaneous=False) for rows in samples]
    assert np.mean([holds(result, 1.2) for result in pointwise]) < 0.9


def test_counts_are_rows_and_copies_of_a_patient_are_not():
    y, scores = binormal(0, 100)
    rows = np.tile(np.arange(100), 3)
    repeated = band(y[rows], scores[rows])
    assert band(
        y, scores, sample_weight=[3] * 100, weight_type="counts"
    ).low == exactly(repeated.low)
    grouped = band(y[rows], scores[rows], groups=rows)
    assert area(grouped) == pytest.approx(area(band(y, scores)), rel=0.05)
    assert area(repeated) < 0.7 * area(grouped)


@pytest.mark.parametrize("method", ["vertical", "threshold", "pooled", "diagonal"])
def test_the_folds_band_is_as_wide_as_their_distinct_rows_call_for(method):
    y, scores = binormal(0, 500)
    rows = np.tile(np.arange(500), 4)
    folds = np.concatenate(
        [5 * k + np.random.default_rng(k).permutation(500) % 5 for k in range(4)]
    )
    result = ROCAggregator.from_predictions(
        y[rows], scores[rows], folds=folds, groups=rows, method=method
    ).band()
    assert holds(result, 1.2)
    assert area(result) == pytest.approx(area(band(y, scores)), rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simultaneous": "yes"}, "True or False"),
        ({"confidence_level": 1}, "confidence_level"),
        ({"sample_weight": [0.5] * 4, "weight_type": "counts"}, "whole numbers"),
        ({"sample_weight": [2] * 4}, "Pass weight_type"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        band(Y, S, **options)


def test_a_simultaneous_band_is_not_far_wider_than_it_needs_to_be():
    bands = (
        band(*binormal(seed, 300, 0.5), confidence_level=0.6) for seed in range(60)
    )
    truths = ((b, stats.norm.cdf(1.2 + stats.norm.ppf(b.fpr))) for b in bands)
    assert (
        0.55
        <= np.mean(
            [np.all((b.low <= t + 1e-9) & (t <= b.high + 1e-9)) for b, t in truths]
        )
        <= 0.85
    )
