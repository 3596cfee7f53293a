"""The wording that warnings and refusals share."""

import inspect
import warnings
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning
from tqdm.auto import tqdm

_Item = TypeVar("_Item")

# A cached property is called from functools.
_OUR_MODULES = "skroc._", "functools"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the caller's line and not at ours."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_OUR_MODULES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_one_class(metric: str) -> float:
    """Warn that `metric` is undefined, and return the NaN that stands for it."""
    warn(
        f"Only one class is present in y_true, so {metric} is undefined and NaN is "
        "returned. In cross-validation, use stratified folds.",
        UndefinedMetricWarning,
    )
    return float("nan")


def progress(items: Iterable[_Item], title: str, verbose: bool) -> Iterable[_Item]:
    """Return the items, behind a progress bar if one was asked for."""
    return tqdm(items, title) if verbose else items


def listed(values: Iterable[object], most: int = 8) -> str:
    """Return the first few values as they would be typed."""
    values = list(values)
    shown = [repr(value) for value in values[:most]]
    if len(values) > most:
        shown.append(f"... {len(values) - most} more")
    return f"[{', '.join(shown)}]"


def join_words(words: Iterable[str], most: int = 20) -> str:
    """Return 'a, b and c', with a count in place of those after the first few."""
    names = list(words)
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    all_but_last = ", ".join(names[:-1])
    return " and ".join(part for part in (all_but_last, names[-1]) if part)


def head_and_tail(count: int, most: int) -> list[int | None]:
    """Return positions, with None in place of the middle of a long run."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def counted(count: float | np.number, noun: str = "row") -> str:
    """Return '1 row' or '2 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def segment_in_words(name: object) -> str:
    """Write a segment's name, and a date without its midnight."""
    return str(name).removesuffix(" 00:00:00")  # the user's dates may be text too


def of_model(name: object, subject: str) -> str:
    """Say whose a sentence's subject is, if the user has given the model a name."""
    if name == "model":
        return subject
    return f"For {name!r}, {subject[0].lower()}{subject[1:]}"
