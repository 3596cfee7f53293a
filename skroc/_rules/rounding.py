"""Short numbers for cuts and knots, which leave every score on its own side."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from skroc._validation.arrays import Array

MIN_DIGITS = 6
MAX_DIGITS = 17  # which hold any double
# A double that this many digits hold was typed, or lies midway between two that were.
_TYPED_DIGITS = 12
# Not a half, since the middle of two round scores is often a score itself.
_GOLDEN_SECTION = 0.381966


class WrittenCut(NamedTuple):
    """A threshold as text, in the scores' own units."""

    value: str
    reaches: bool  # whether a score of that very value reaches the threshold
    sign: int  # -1 if low scores are the ones that reach it

    def operator(self, *, is_reached: bool = True) -> str:
        """Return how the scores that reach it, or the others, compare with it."""
        direction = ">" if (self.sign > 0) == is_reached else "<"
        return f"{direction}=" if self.reaches == is_reached else direction


def write_cut(threshold: float, sign: int, digits: int = MIN_DIGITS) -> WrittenCut:
    """Write a finite threshold on rising scores, with at least some digits."""
    fits_float32 = abs(threshold) < 1e38
    is_float32 = fits_float32 and widen_float32_threshold(threshold) == threshold
    float_type = np.float32 if is_float32 else np.float64
    value = float_type(threshold)
    previous = np.nextafter(value, float_type(-np.inf))

    # One that lies just above a round number is written as a strict inequality.
    is_inclusive = len(str(previous)) + 3 > len(str(value))
    shortest = str(value if is_inclusive else previous)
    shown = sign * float(shortest) + 0.0  # never -0.0

    digits = max(digits, len(f"{shown:.0f}") + 2)
    if 0.99 < shown < 1:  # probabilities crowd here, so keep the digits after the nines
        digits = max(digits, 4 - math.floor(math.log10(1 - shown)))
    typed = float(f"{shown:.{_TYPED_DIGITS}g}")
    if math.isclose(shown, typed, rel_tol=1e-15) and not is_float32:
        # A new row may well have this very value, so its side must be the true one.
        if digits <= _TYPED_DIGITS:
            is_inclusive = sign * typed >= threshold
        digits = max(digits, _TYPED_DIGITS)
    return WrittenCut(f"{shown:.{min(digits, MAX_DIGITS)}g}", is_inclusive, sign)


def digits_that_part(threshold: float, sign: int, scores: Array) -> int:
    """Return the fewest digits at which a written cut parts some scores as it does.

    The threshold and the scores rise with the risk, and the scores are sorted.
    """
    if not math.isfinite(threshold):
        return MIN_DIGITS
    if scores.dtype == np.float32:
        threshold = widen_float32_threshold(threshold)
    n_below = np.count_nonzero(scores < np.float64(threshold))
    neighbours = scores[max(n_below - 1, 0) : n_below + 1]
    reach = neighbours >= np.float64(threshold)
    # As they are printed, since the reader compares the cut with those digits.
    printed = np.array([float(str(score)) for score in 1 * neighbours])
    for digits in range(MIN_DIGITS, MAX_DIGITS):
        cut = write_cut(threshold, sign, digits)
        value = sign * float(cut.value)
        if np.array_equal(printed >= value if cut.reaches else printed > value, reach):
            return digits
    return MAX_DIGITS


def widen_float32_threshold(threshold: float) -> float:
    """Return the least double that would reach a threshold once rounded to float32.

    Then a float32 score gets the same action whether it is widened to a double, or
    written as a decimal and read as one.
    """
    with np.errstate(over="ignore"):
        rounded = np.float32(threshold)
    if not np.isfinite(rounded):
        return threshold

    previous = np.nextafter(rounded, np.float32(-np.inf))
    middle = (float(rounded) + float(previous)) / 2
    return middle if np.float32(middle) == rounded else math.nextafter(middle, math.inf)


def round_between(start: float, end: float, taken: Array) -> float:
    """Return a number of few digits between two others, and not among sorted `taken`.

    If no double lies between them, return `start`.
    """
    low, high = sorted([start, end])
    target = (1 - _GOLDEN_SECTION) * start + _GOLDEN_SECTION * end
    float_type = np.promote_types(taken.dtype, np.float32).type
    for digits in range(1, MAX_DIGITS + 1):
        number = float(f"{target:.{digits}g}")
        if not low < number < high:
            continue
        as_score = float_type(number)
        position = bisect_left(taken, as_score)
        if position == len(taken) or taken[position] != as_score:
            return number
    return start
