"""Checks of single options, and the limits on what may be asked for."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from sklearn.utils import check_random_state

from skroc._validation.messages import listed

MAX_RESAMPLES = 10_000_000
MAX_CLASSES = 1_000
MAX_PAIRS = 1_000_000
MAX_SPLITS = 100_000
MAX_STORED_INDICES = 500_000_000


def is_number(value: object) -> TypeGuard[float]:
    """Tell a real number from a boolean, text or an array."""
    return isinstance(value, Real) and not isinstance(value, bool)


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not (isinstance(value, str | None) and value in choices):
        raise ValueError(f"{name} must be one of {listed(choices, 30)}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    """Refuse a value that is not True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_proportion(name: str, value: object, interval: str = "(0, 1)") -> float:
    """Return a number from the unit interval, whose brackets say which ends count."""
    hint = ""
    if is_number(value):
        is_allowed_zero = value == 0 and interval.startswith("[")
        is_allowed_one = value == 1 and interval.endswith("]")
        if 0 < value < 1 or is_allowed_zero or is_allowed_one:
            return float(value)
        if 1 < value <= 100:
            hint = " Write 95% as 0.95."
    raise ValueError(f"{name} must be a number in {interval}; got {value!r}.{hint}")


def check_prevalence(value: object) -> float | None:
    """Return the share of positives that the user gave, if any."""
    return None if value is None else check_proportion("prevalence", value)


def check_target_prevalence(prevalence: object, default: float | None) -> float | None:
    """Return the prevalence to reweight rows to, or None to leave them as they are."""
    if isinstance(prevalence, str):
        check_choice("A text prevalence", prevalence, ["observed"])
        return None
    return check_prevalence(prevalence) or default


def require_target_prevalence(
    prevalence: object, model_prevalence: float | None
) -> None:
    """Refuse to guess whether rows with outcomes have the class balance of use."""
    if prevalence is None and model_prevalence is not None:
        raise ValueError(
            f"The model has prevalence={model_prevalence:g}, so these rows may have "
            f"been sampled by class. If so, pass prevalence={model_prevalence:g} to "
            "reweight them. If they are as they came, pass prevalence='observed'."
        )


def check_positive(name: str, value: object) -> float:
    """Return a finite number above zero."""
    if not (is_number(value) and 0 < value < math.inf):
        raise ValueError(f"{name} must be a finite number above 0; got {value!r}.")
    return float(value)


def check_count(name: str, value: object, least: int, limit: float = math.inf) -> int:
    """Return a whole number from `least` to `limit`."""
    if not (is_number(value) and isinstance(value, Integral) and int(value) >= least):
        raise ValueError(
            f"{name} must be a whole number, {least} or more; got {value!r}."
        )
    if int(value) > limit:
        raise ValueError(f"{name}={value:,} is above the limit of {limit:,}. Lower it.")
    return int(value)


def check_verbose(verbose: object) -> bool:
    """Return whether to show a progress bar."""
    if isinstance(verbose, bool):
        return verbose
    return check_count("verbose", verbose, 0) > 0


def check_seed(random_state: object) -> int:
    """Return one integer seed for any type of `random_state`."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, Integral):
        return check_count("random_state", random_state, 0, 2**32 - 1)
    if not isinstance(random_state, np.random.RandomState | None):
        raise ValueError(
            "random_state must be None, a whole number, a RandomState or a Generator; "
            f"got {random_state!r}."
        )
    return int(check_random_state(random_state).randint(2**31 - 1))


def conflict_error(first: str, second: str, reason: str) -> ValueError:
    """Return the error for two options that contradict each other."""
    return ValueError(f"{first} and {second} cannot be used together: {reason}.")
