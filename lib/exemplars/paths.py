"""Where bundled files, cached results and a run's output live."""

import os
from dataclasses import dataclass, field
from pathlib import Path

OUT_VARIABLE = "EXEMPLARS_OUT"
LINK_VARIABLE = "EXEMPLARS_LINK"  # set by our runner, which moves a notebook's files there when it has finished
FORMATS_VARIABLE = "EXEMPLARS_FORMATS"
_PACKAGE = Path(__file__).parent


@dataclass
class Run:
    """What `begin` notes about the notebook that runs in this process."""

    folder: str = "runs"  # named after the parameters
    given: dict[str, object] = field(default_factory=dict)  # the parameters that were set
    stage: Path | None = None  # under plain papermill, where files wait until the notebook has finished
    reserved: set[str] = field(default_factory=set)  # the names of other notebooks' files in the same folder


run = Run()


def bundled(name: str) -> Path:
    """Find a file or folder that ships with the project.

    Parameters
    ----------
    name : str
        Its path from the top of the project, such as ``"data/example.csv"``.

    Returns
    -------
    pathlib.Path
        Its place inside the installed package, or else in the checkout.

    Examples
    --------
    >>> from exemplars.paths import bundled
    >>> bundled("data/example.csv").is_file()
    True
    """
    installed = _PACKAGE / "_bundled"
    root = installed if installed.is_dir() else _PACKAGE.parents[1]
    return root / name


def cache_dir() -> Path:
    """The folder for results and downloads that can be made again."""
    import pooch

    return Path(os.environ.get("EXEMPLARS_CACHE") or pooch.os_cache("exemplars")).expanduser()


def results_dir() -> Path:
    """The folder that holds this run's figures and tables once it has finished."""
    return Path(os.environ.get(OUT_VARIABLE) or run.folder, "figures").expanduser()


def figures_dir() -> Path:
    """The folder that this run writes its figures and tables to now."""
    return run.stage or results_dir()


def figures_link() -> str:
    """Where the reader of the notebook finds them."""
    return os.environ.get(LINK_VARIABLE) or results_dir().as_posix()
