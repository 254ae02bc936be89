"""A hash of a model, its data and the caller's code, which is the same in every process."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from torch import Tensor

from exemplars.support.arrays import as_array

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, np.generic, np.dtype, PurePath)


def identify(*things: Any) -> str:
    """Installed code counts by name and version. The caller's own counts by its bytecode and all that it refers to."""
    state = hashlib.sha256()
    try:
        for piece in _pieces(things, {}):
            state.update(piece if isinstance(piece, bytes) else f"{piece!r},".encode())
    except (RecursionError, ValueError):  # what cannot be described matches nothing
        return uuid4().hex
    return state.hexdigest()[:32]


def _pieces(thing: Any, seen: dict[int, tuple[int, Any]]) -> Iterator[Any]:
    if isinstance(thing, _PLAIN):
        yield thing
    elif isinstance(thing, Tensor) or (isinstance(thing, np.ndarray) and not thing.dtype.hasobject):
        values = as_array(thing.to_dense() if isinstance(thing, Tensor) else thing)
        yield values.dtype.str, values.shape
        # The bytes that pad a record are not part of its value.
        yield from (values[name].tobytes() for name in values.dtype.names) if values.dtype.names else [values.tobytes()]
    elif id(thing) in seen:
        yield "again", seen[id(thing)][0]
    else:
        seen[id(thing)] = len(seen), thing  # held, so that nothing else gets its id
        parts = _parts(thing)
        yield type(thing).__name__, len(parts)
        for part in parts:
            yield from _pieces(part, seen)


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, Mapping):
        return [item for item in thing.items() if item[0] != "_stop_words_id"]  # an address, kept by scikit-learn
    if isinstance(thing, set | frozenset):
        return sorted(identify(member) for member in thing)
    if isinstance(thing, np.ndarray):
        return [thing.tolist()]
    if isinstance(thing, pd.DataFrame | pd.Series):
        return [(name, str(column.dtype), column.to_numpy()) for name, column in pd.DataFrame(thing).items()]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, property | staticmethod | classmethod):
        return [thing.fget if isinstance(thing, property) else thing.__func__]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, ModuleType):
        return [thing.__name__, _release(thing.__name__)]
    if isinstance(thing, FunctionType):
        held = [thing.__defaults__, thing.__kwdefaults__, [cell.cell_contents for cell in thing.__closure__ or ()]]
        release = _release(thing.__globals__.get("__name__"))
        return [release, thing.__qualname__, held] if release else [thing.__code__, held, _referred_to(thing)]
    if isinstance(thing, type):
        if release := _release(thing.__module__):
            return [release, thing.__module__, thing.__qualname__]
        own = {k: v for k, v in vars(thing).items() if callable(v) or not k.startswith(("__", "_abc"))}
        return [thing.__bases__, own]
    try:
        reduced = thing.__reduce_ex__(4)  # the description that copy.deepcopy works from
    except Exception:  # an open file, a lock or the like: its address will differ, so nothing stale is matched
        return [repr(thing)]
    return [reduced] if isinstance(reduced, str) else [list(p) if isinstance(p, Iterator) else p for p in reduced]


def _referred_to(function: FunctionType) -> list[Any]:
    """The globals that a function names, and what it names inside the caller's own modules."""
    codes, names = [function.__code__], set[str]()
    for code in codes:
        names.update(code.co_names)
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    spaces, found = [function.__globals__], []
    for space in spaces:
        for value in (space[name] for name in sorted(names & space.keys())):
            found.append(value)
            if isinstance(value, ModuleType) and not _release(value.__name__):
                spaces += [] if any(vars(value) is known for known in spaces) else [vars(value)]
    return found


def _release(module: str | None) -> str | None:
    """The package and version of installed code, or None for the caller's own."""
    name = (module or "__main__").partition(".")[0]
    package = sys.modules.get(name)
    folders = PurePath(getattr(package, "__file__", None) or "").parts
    if name in {*sys.stdlib_module_names, "exemplars"} or {"site-packages", "dist-packages"} & set(folders):
        return None if name == "__main__" else f"{name} {getattr(package, '__version__', '')}"
    return None
