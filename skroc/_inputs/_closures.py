"""Noticing that a cost function may no longer return what it did."""

import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

import joblib


def checksum_of(function: Callable[..., object]) -> str | None:
    """Hash the values that a function holds or names. None if some cannot be hashed.

    What it reads from a file or a server is out of sight.
    """
    try:
        return joblib.hash(list(_values(function, _module_of(function), set())))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError):
        return None


def _module_of(function: object) -> str | None:

    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None)


def _values(thing: object, home: str | None, seen: set[int]) -> Iterator[object]:
    """Yield the data within reach. Only the code of the module `home` is followed."""
    is_own = getattr(thing, "__module__", None) == home
    if not (callable(thing) or is_own or isinstance(thing, ModuleType)):
        yield thing
    elif id(thing) not in seen:
        seen.add(id(thing))
        for part in _parts(thing, is_own):
            yield from _values(part, home, seen)


def _parts(thing: object, is_own: bool) -> list[object]:
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, FunctionType) and is_own:
        names = sorted(_names(thing.__code__))
        found = [cell.cell_contents for cell in thing.__closure__ or ()]
        found += [thing.__globals__[n] for n in names if n in thing.__globals__]
        # Settings are often attributes of a module, as in config.RATE.
        modules = [vars(part) for part in found if isinstance(part, ModuleType)]
        found += [module[n] for module in modules for n in names if n in module]
        return [*found, thing.__defaults__, thing.__kwdefaults__]
    if not is_own:
        return []
    members = vars(thing) if hasattr(thing, "__dict__") else {}
    kept = [v for n, v in members.items() if n == "__call__" or n[:2] != "__"]
    return kept if inspect.isclass(thing) else [*kept, type(thing)]


def _names(code: CodeType) -> set[str]:
    inner = (_names(c) for c in code.co_consts if isinstance(c, CodeType))
    return set(code.co_names).union(*inner)
