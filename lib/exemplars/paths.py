"""Where bundled files, cached results and a run's output live."""

import os
from pathlib import Path
from types import SimpleNamespace

_PACKAGE = Path(__file__).parent
OUT_VARIABLE = "EXEMPLARS_OUT"
LINK_VARIABLE = "EXEMPLARS_LINK"  # set by our runner, which moves a notebook's files there when it has finished
FORMATS_VARIABLE = "EXEMPLARS_FORMATS"
run = SimpleNamespace(folder="runs", given={})  # `begin` notes the folder of its parameters, and those that were set


def bundled(name: str) -> Path:
    """A file or folder that ships with the project: inside the package when installed, else in the checkout."""
    installed = _PACKAGE / "_bundled"
    return (installed if installed.is_dir() else _PACKAGE.parents[1]) / name


def cache_dir() -> Path:
    """The folder for results and downloads that can be made again."""
    import pooch

    return Path(os.environ.get("EXEMPLARS_CACHE") or pooch.os_cache("exemplars")).expanduser()


def figures_dir() -> Path:
    """The folder that this run's figures and tables go to."""
    return Path(os.environ.get(OUT_VARIABLE) or run.folder, "figures")


def figures_link() -> str:
    """Where the reader of the notebook finds them."""
    return os.environ.get(LINK_VARIABLE) or figures_dir().as_posix()
