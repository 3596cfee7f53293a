"""The public results of intervals, tests and bands."""

from dataclasses import dataclass
from typing import NamedTuple

from skroc._validation.arrays import Array


def _short_repr(result: NamedTuple) -> str:
    fields = []
    for name, value in result._asdict().items():
        # An amount of money reads better in full than with an exponent.
        spec = ".0f" if 1e4 <= abs(value) < 1e12 else ".4g"
        fields.append(f"{name}={value:{spec}}")
    return f"{type(result).__name__}({', '.join(fields)})"


class Interval(NamedTuple):
    """An estimate with its confidence interval.

    Attributes
    ----------
    estimate : float
        The statistic's value on the data.
    low, high : float
        The limits. They are seldom symmetric about the estimate.
    std_error : float
        The estimate's standard error.

    Examples
    --------
    >>> from skroc import confidence_interval
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> estimate, low, high, std_error = confidence_interval(y_true, y_score)
    >>> estimate, low < estimate < high
    (0.92, True)
    """

    estimate: float
    low: float
    high: float
    std_error: float

    def __repr__(self) -> str:
        return _short_repr(self)


class Comparison(NamedTuple):
    """A test of two models, or of two segments.

    Attributes
    ----------
    difference : float
        The first one's estimate minus the second's.
    low, high : float
        The confidence limits of the difference.
    statistic : float
        The score statistic for decisions, and else the difference over its standard
        error. Any part of the difference that may be optimism is left out.
    pvalue : float
        Two-sided, against the hypothesis of no difference.

    Examples
    --------
    >>> from skroc import compare
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> test = compare(y_true, y_score, [0.5] * 10)  # against a constant score
    >>> round(test.difference, 2)
    0.42
    """

    difference: float
    low: float
    high: float
    statistic: float
    pvalue: float

    def __repr__(self) -> str:
        return _short_repr(self)


class JointTest(NamedTuple):
    """A test that several models, or several segments, are all alike.

    Attributes
    ----------
    statistic : float
        The chi-squared statistic.
    pvalue : float
        Against the hypothesis that none differs.

    Examples
    --------
    >>> from skroc import decision_report
    >>> y_true, y_pred = [1, 1, 0, 0] * 3, [1, 0, 0, 0] * 3
    >>> report = decision_report(y_true, y_pred, by=list("aaaabbbbcccc"))
    >>> round(report.joint_test("sensitivity", over="segments").pvalue, 2)
    1.0
    """

    statistic: float
    pvalue: float

    def __repr__(self) -> str:
        return _short_repr(self)


class Pooled(NamedTuple):
    """An estimate pooled over segments, such as centres, whose true values may differ.

    Attributes
    ----------
    estimate : float
        The random-effects mean.
    low, high : float
        Its confidence limits.
    prediction_low, prediction_high : float
        The limits within which a new segment's true value is expected.
    tau : float
        The standard deviation of the segments' true values: on the logit scale for a
        ranking metric, and on the log scale for observed over expected.
    i_squared : float
        The share, from 0 to 1, of the segments' variation that is not chance.

    Examples
    --------
    >>> from skroc import ranking_report
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> centre = ["a"] * 10 + ["b"] * 10 + ["c"] * 10
    >>> pooled = ranking_report(y_true * 3, y_score * 3, by=centre).pooled("auc")
    >>> round(pooled.estimate, 2), pooled.i_squared
    (0.92, 0.0)
    """

    estimate: float
    low: float
    high: float
    prediction_low: float
    prediction_high: float
    tau: float
    i_squared: float

    def __repr__(self) -> str:
        return _short_repr(self)


@dataclass(frozen=True, eq=False)
class Band:
    """Confidence limits on the true positive rate, along a ROC curve.

    Attributes
    ----------
    fpr : ndarray
        Rising false positive rates, from 0 to 1.
    tpr, low, high : ndarray
        The curve and its limits at each.
    confidence_level : float
        The probability that the band holds the true curve.
    simultaneous : bool
        Whether that is for the whole curve at once, or for each point alone.

    Examples
    --------
    >>> from skroc import band
    >>> y_true = [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]
    >>> y_score = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    >>> limits = band(y_true, y_score)
    >>> bool(all(limits.low <= limits.tpr) and all(limits.tpr <= limits.high))
    True
    """

    fpr: Array
    tpr: Array
    low: Array
    high: Array
    confidence_level: float
    simultaneous: bool

    def __repr__(self) -> str:
        return f"Band({self.description}, {len(self.fpr)} points)"

    @property
    def description(self) -> str:
        """The level and the type of band, as a legend would give them."""
        coverage = "simultaneous" if self.simultaneous else "pointwise"
        return f"{100 * self.confidence_level:g}% {coverage}"
