"""Noticing that a cost function may no longer return what it did."""

import dis
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType

import joblib

_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def checksum_of(function: Callable[..., object]) -> str | None:
    """Hash a function's code, and the values that it holds or names.

    None if some cannot be hashed. A file or a server that it reads is out of sight.
    """
    try:
        return joblib.hash(list(_values(function, {})))
    except Exception:  # the user's objects refuse to be pickled in any way they like
        return None


def _values(thing: object, seen: dict[int, object]) -> Iterator[object]:
    """Yield the data within reach of an object."""
    is_code = callable(thing) or isinstance(
        thing, ModuleType | CodeType | MemberDescriptorType
    )
    if not (is_code or _is_users(type(thing))):
        yield thing
    elif id(thing) not in seen:
        seen[id(thing)] = thing
        for part in _parts(thing):
            yield from _values(part, seen)


def _is_users(thing: type | FunctionType) -> bool:
    """Tell the user's code, which may change, from that of installed libraries."""
    if thing.__module__ in sys.builtin_module_names:
        return False
    path = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return not (path or "").startswith(_LIBRARIES)


def _parts(thing: object) -> list[object]:
    if isinstance(thing, ModuleType):
        return []  # a function takes the attributes that it names
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, *thing.co_consts]
    if isinstance(thing, FunctionType):
        return _parts_of_function(thing)
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, type):
        bases = [base for base in thing.__mro__ if _is_users(base)]
        return [
            getattr(member, "fget", getattr(member, "__func__", member))
            for base in bases
            for name, member in vars(base).items()
            if name == "__call__" or not name.startswith(("__", "_abc"))
        ]
    # An instance, or a method with the one that it is bound to.
    names = [*getattr(thing, "__dict__", ()), *getattr(thing, "__slots__", ())]
    own = [getattr(thing, name, None) for name in (*names, "__self__", "__func__")]
    return [type(thing), *own]


def _parts_of_function(function: FunctionType) -> list[object]:
    found = [cell.cell_contents for cell in function.__closure__ or ()]
    found += vars(function).values()
    if not _is_users(function):
        return found
    steps = list(_steps(function.__code__))
    names = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    found += map(function.__globals__.get, names)
    # Settings are often attributes of a module, as in config.RATE.
    modules = [vars(part) for part in found if isinstance(part, ModuleType)]
    names = (
        step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")
    )
    found += [module.get(name) for name in names for module in modules]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *found]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)
