"""A user's own Python files, which add to `EXPLAINERS`, `METRICS`, `DATASETS` and `MODELS` by plain assignment.

A plugin is code, and runs with the user's rights. Only the files that the user names are ever run.
"""

import hashlib
import os
import re
import sys
import traceback
from collections.abc import Callable, MutableMapping
from functools import partial
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any, TypeVar

from exemplars.errors import InputError

Registry = MutableMapping[str, Any]  # each holds another kind of entry
T = TypeVar("T")

VARIABLE = "EXEMPLARS_PLUGINS"  # the loaded files, which is how they reach a notebook's kernel
_NAME = re.compile(r"\w[\w .+=()-]{0,59}")  # fit for a file name, and for a list typed with commas
_sources: dict[str, bytes] = {}  # of the loaded plugins, and of one that is running
_entries: dict[str, list[tuple[Registry, str]]] = {}  # the registry and the name of all that each loaded one added
_lock = RLock()


def load(path: str | Path) -> None:
    """Run a plugin file. Loading it again runs it again, and replaces what it added.

    Parameters
    ----------
    path : str or Path
        A Python file that adds to `EXPLAINERS`, `METRICS`, `DATASETS` or `MODELS`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import exemplars as ex
    >>> from exemplars import plugins
    >>> _ = Path("mine.py").write_text("import exemplars as ex; ex.METRICS['first'] = lambda e: e.scores[:, 0]")
    >>> plugins.load("mine.py")
    >>> "first" in ex.METRICS
    True
    >>> plugins.unload()
    """
    file = Path(path).expanduser().resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the plugin {path}: {error.strerror}.") from error
    others = {other: code for other, code in _sources.items() if other != str(file)}
    _set_loaded(others)
    _set_loaded(others | {str(file): source})


def ensure() -> None:
    """Load the files that the environment variable EXEMPLARS_PLUGINS names, if they are not loaded yet."""
    with _lock:
        if _sources.keys() != _entries.keys():
            return  # a plugin is running, and has called the library
        for path in os.environ.get(VARIABLE, "").split(os.pathsep):
            if path and path not in _sources:
                load(path)


def unload() -> None:
    """Take back all that plugins added."""
    _set_loaded({})


def added(registry: Registry) -> list[str]:
    """The names that plugins put in a registry.

    Parameters
    ----------
    registry : dict
        `EXPLAINERS`, `METRICS`, `DATASETS` or `MODELS`.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars import plugins
    >>> plugins.added(ex.EXPLAINERS)
    []
    """
    ensure()
    names = []
    for entries in _entries.values():
        names += [name for home, name in entries if home is registry and name in registry]
    return names


def carried(job: Callable[[], T]) -> Callable[[], T]:
    """`job` with the plugins' source, so that a worker on any machine runs it with just these plugins."""
    ensure()
    return partial(_run_with, dict(_sources), job)


def _run_with(sources: dict[str, bytes], job: Callable[[], T]) -> T:
    _set_loaded(sources)
    return job()


def _set_loaded(sources: dict[str, bytes]) -> None:
    """Make these the loaded plugins. Those that are loaded already do not run again."""
    with _lock:
        stale = [path for path, source in _sources.items() if sources.get(path) != source]
        for path in stale:
            del _sources[path]
            for registry, name in _entries.pop(path, ()):
                registry.pop(name, None)
        for path, source in sources.items():
            if path not in _sources:
                _install(path, source)
        os.environ[VARIABLE] = os.pathsep.join(_sources)


def _registries() -> list[Registry]:
    from exemplars.datasets import DATASETS  # here, so that the command line starts without torch
    from exemplars.explainers import EXPLAINERS
    from exemplars.metrics.explanations import METRICS
    from exemplars.models.registry import MODELS

    return [EXPLAINERS, METRICS, DATASETS, MODELS]


def _install(path: str, source: bytes) -> None:
    """Run a plugin and note what it added. If it fails, the registries are put back as they were."""
    before = [(registry, dict(registry)) for registry in _registries()]
    _sources[path] = source
    try:
        _execute(path, source)
        entries = []
        for registry, old in before:
            for name, value in registry.items():
                if name not in old or old[name] is not value:
                    _check(path, name, value, taken=name in old)
                    entries.append((registry, name))
        if not entries:
            raise InputError(f'{path} adds nothing. End it with a line such as ex.EXPLAINERS["mine"] = Mine.')
        _entries[path] = entries
    except BaseException:
        del _sources[path]
        for registry, old in before:
            registry.clear()
            registry.update(old)
        raise


def _execute(path: str, source: bytes) -> None:
    module = ModuleType(f"plugin_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = path
    folder = str(Path(path).parent)
    if folder not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it
    # Dataclasses look their module up while it runs. Afterwards it goes, so that joblib sends its classes by value.
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"The plugin {where}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]


def _check(path: str, name: object, value: object, taken: bool) -> None:
    if taken:
        raise InputError(f"{path}: the name {name!r} is taken. Give yours another.")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{path}: {name!r} cannot be a name. Use up to 60 letters, digits, spaces and _ . + = ( ) -")
    if not callable(value):
        raise InputError(f"{path}: {name!r} must be a class or a function, not {type(value).__name__}.")
