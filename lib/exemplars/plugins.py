"""A user's own Python files, which add to `EXPLAINERS`, `METRICS` and `DATASETS` by plain assignment.

A plugin is code, and runs with the user's rights. Only the files that the user names are ever run.
"""

import hashlib
import os
import re
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from exemplars.errors import InputError

VARIABLE = "EXEMPLARS_PLUGINS"  # the loaded files, which is how they reach a notebook's kernel
_NAME = re.compile(r"\w[\w .+=()-]{0,59}")  # fit for a file name, and for a list typed with commas
_sources: dict[str, bytes] = {}  # of the loaded plugins, and of one that is running
_entries: dict[str, list[tuple[dict, str]]] = {}  # the registry and the name of all that each loaded one added
_lock = RLock()


def load(path: str | Path) -> None:
    """Run a plugin file. Loading it again runs it again, and replaces what it added."""
    file = Path(path).expanduser().resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the plugin {path}: {error.strerror}.") from error
    _hold({other: code for other, code in _sources.items() if other != str(file)})
    _hold(_sources | {str(file): source})


def ensure() -> None:
    """Load the files that the environment variable EXEMPLARS_PLUGINS names, if they are not loaded yet."""
    with _lock:
        for path in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
            if path not in _sources and _sources.keys() == _entries.keys():
                load(path)


def unload() -> None:
    """Take back all that plugins added."""
    _hold({})


def added(registry: dict) -> list[str]:
    """The names that plugins put in this registry."""
    ensure()
    return [name for each in _entries.values() for home, name in each if home is registry and name in home]


def carried(job: Callable[[], Any]) -> Callable[[], Any]:
    """`job` with the plugins' source, so that a worker on any machine runs it with just these plugins."""
    ensure()
    return partial(_run_with, dict(_sources), job)


def _run_with(sources: dict[str, bytes], job: Callable[[], Any]) -> Any:
    _hold(sources)
    return job()


def _hold(sources: dict[str, bytes]) -> None:
    """Make these the loaded plugins. Those that are loaded already do not run again."""
    with _lock:
        for path, _ in _sources.items() - sources.items():
            del _sources[path]
            for registry, name in _entries.pop(path, ()):
                registry.pop(name, None)
        for path in sources:
            if path not in _sources:
                _install(path, sources[path])
        os.environ[VARIABLE] = os.pathsep.join(_sources)


def _install(path: str, source: bytes) -> None:
    from exemplars.datasets import DATASETS  # here, so that the command line starts without torch
    from exemplars.explainers import EXPLAINERS
    from exemplars.metrics.explanations import METRICS

    before: list[tuple[Any, dict]] = [(each, each.copy()) for each in (EXPLAINERS, METRICS, DATASETS)]
    _sources[path], entries = source, []
    try:
        _execute(path, source)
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
    sys.path.extend({str(Path(path).parent)} - set(sys.path))
    # Dataclasses look their module up while it runs. Afterwards it goes, so that joblib sends its classes by value.
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [f", line {at.lineno}" for at in traceback.extract_tb(error.__traceback__) if at.filename == path]
        raise InputError(f"The plugin {path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]


def _check(path: str, name: Any, value: Any, taken: bool) -> None:
    if taken:
        raise InputError(f"{path}: the name {name!r} is taken. Give yours another.")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{path}: {name!r} cannot be a name. Use up to 60 letters, digits, spaces and _ . + = ( ) -")
    if not callable(value):
        raise InputError(f"{path}: {name!r} must be a class or a function, not {type(value).__name__}.")
