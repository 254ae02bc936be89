"""The folder that a run writes to: keeping other runs out of it, and saving a file in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from exemplars import paths
from exemplars.errors import InputError
from exemplars.support import files

_SUBFOLDERS = ("notebooks", "figures", "html", "failed")


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Make the folder, keep other runs out of it, and tidy up after a run that was killed there."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".exemplars-lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or choose another folder "
            f"with --out or, under plain papermill, {paths.OUT_VARIABLE}."
        ) from error
    with held:
        files.finish_switch(out)
        for name in _SUBFOLDERS:
            files.finish_switch(out / name)
            for leftover in (out / name).rglob(files.STAGED.format("*")):
                leftover.unlink()
        yield


def save(name: str, content: bytes | str) -> None:
    """Save one of this run's files. Someone's file of that name does not stop the work: ours goes beside it."""
    data = content.encode() if isinstance(content, str) else content
    free = files.free_name(paths.results_dir(), name, data, paths.run.reserved)
    files.write(paths.figures_dir() / free, data)
    if free != name:
        print(f"Saved as {free}, since {name} in {paths.results_dir()} may hold your work.")
