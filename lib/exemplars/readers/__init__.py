"""Reads a user's table, picture folder or embeddings as a `Dataset`. docs/files.md is the manual."""

from collections.abc import Iterable
from pathlib import Path

from exemplars.datasets import Dataset
from exemplars.errors import InputError, check_count
from exemplars.readers.embeddings import read_embeddings
from exemplars.readers.grids import SUFFIXES, read_grid
from exemplars.readers.images import read_images
from exemplars.readers.tables import read_table

__all__ = ["read"]

Name = str | int | None  # `-p label 3` arrives as a number


def read(
    path: str | Path,
    label: Name = None,
    *,
    text: Name = None,
    ignore: Name | Iterable[str | int] = (),
    rule: Name = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: Name = None,
    seed: int = 0,
) -> Dataset:
    """Read and split a table, a folder with one subfolder of pictures per class, or an .npz of embeddings.

    `label` and `text` name columns. `ignore` names columns, arrays or subfolders to leave out. `rule` is a
    true/false column or array, or a regular expression on the text or the file names. `decimal` ("." or ",")
    and `sheet` settle what a file leaves open. Every choice made on the user's behalf is in the result's `notes`.
    """
    file, seed = Path(str(path)).expanduser(), check_count(seed, "seed", least=0)
    label, text, rule, sheet = (None if name in (None, "") else str(name) for name in (label, text, rule, sheet))
    names = ignore if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
    ignored = [str(name) for name in names if name not in (None, "")]
    if decimal not in (None, "", ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        if path == "" or not file.exists():
            raise InputError(f"There is no file or folder {str(path)!r} (looked for {file.absolute()}).")
        if file.is_dir():
            return read_images(file, ignored, rule, seed)
        if file.suffix.lower() == ".npz":
            return read_embeddings(file, label, ignored, rule, seed)
        if file.suffix.lower() in SUFFIXES:
            return read_table(read_grid(file, label, str(encoding), sheet), label, text, ignored, rule, decimal, seed)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error}") from error
    raise InputError(f"Cannot read {file.name}. Give a folder of pictures or a file: {', '.join(SUFFIXES)} or .npz.")
