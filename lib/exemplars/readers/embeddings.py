"""An .npz file with a matrix of embeddings and an array of labels."""

import hashlib
import math
import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from exemplars.errors import InputError
from exemplars.readers.grids import as_cell
from exemplars.readers.labels import Rows, labelled
from exemplars.readers.limits import check_limit, check_shape
from exemplars.readers.names import among, find, find_all, listing, quoted
from exemplars.readers.reading import Reading

_MATRIX_NAMES, _LABEL_NAMES = (
    ("embeddings", "embedding", "features", "x"),
    ("labels", "label", "y", "targets", "target"),
)


def read_embeddings(path: Path, reading: Reading) -> Rows:
    """Arrays are chosen by name or, failing that, by shape, before any is loaded. A test file needs no labels."""
    try:
        with NpzFile(path, allow_pickle=False) as archive:
            return _read(archive, path, reading)
    except InputError:
        raise
    except (BadZipFile, KeyError, ValueError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path.name} is damaged, was not written by numpy.savez, or holds Python objects, which could run code "
            f"and must be saved with .astype(str) or .astype(float): {error}"
        ) from error


def _read(archive: NpzFile, path: Path, reading: Reading) -> Rows:
    shapes, types = {}, {}
    for name in archive:
        with archive.zip.open(f"{name}.npy") as file:
            header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shapes[name], _, types[name] = header(file)
    contents = f"{path.name} holds: {listing([f'{name!r} {shape}' for name, shape in shapes.items()]) or 'no arrays'}."

    def choose(fitting: list[str], usual: tuple, problem: str) -> str:
        found = [name for name in fitting if among(name, usual)] or fitting
        if len(found) != 1:
            raise InputError(f"{problem} {contents}")
        return found[0]

    def load(name: str) -> np.ndarray:
        check_limit(math.prod(shapes[name]) * types[name].itemsize, "bytes", f"Array {name!r}")
        return archive[name]

    if not reading.testing:
        reading.ignore = find_all(reading.ignore, shapes, "array")
        reading.label = find(reading.label, shapes, "label array")
    rule = find(reading.rule, shapes, "rule array", "Embeddings have no text for a regular expression.")
    free = [name for name in shapes if name not in (reading.label, rule, *reading.ignore)]
    matrices = [n for n in free if len(shapes[n]) == 2 and (shapes[n][1] > 1 or among(n, _MATRIX_NAMES))]
    matrix = choose(matrices, _MATRIX_NAMES, "Expected one matrix with a row per example; name any others in `ignore`.")
    count, width = shapes[matrix]
    check_shape(count, width, f"Array {matrix!r}")
    if not count * width or types[matrix].kind not in "biufO":
        raise InputError(f"Array {matrix!r} must hold real numbers, and its type is {types[matrix]}. {contents}")
    free.remove(matrix)
    per_row = [name for name in shapes if shapes[name] in ((count,), (count, 1))]
    fitting = [name for name in free if name in per_row or among(name, _LABEL_NAMES)]
    reading.label = reading.label or choose(
        fitting, _LABEL_NAMES, "Set `label` to an array with a class per embedding."
    )
    cells = pd.DataFrame({"position": range(count), reading.label: ""}).rename(index="index {}".format)
    for name in {reading.label, rule} & {*shapes}:
        if name not in per_row:
            raise InputError(f"Array {name!r} needs one value for each of the {count:,} embeddings. {contents}")
        cells[name] = list(map(as_cell, load(name).ravel().tolist()))

    reading.note(f"Read {matrix!r} as the embeddings, and any labels from {reading.label!r}. Indices count from 0.")
    if spare := quoted([name for name in free if name != reading.label]):
        reading.note(f"These arrays were not used: {spare}.")
    cells = cells if reading.testing else labelled(cells, reading)
    with np.errstate(over="ignore"):
        items = load(matrix).astype(np.float32, copy=False)[cells["position"]]
    if bad := listing(cells.index[~np.isfinite(items).all(axis=1)]):
        raise InputError(f"Array {matrix!r} holds NaN, infinite or overflowing values at {bad}.")
    fingerprints = [hashlib.sha256(row.tobytes()).hexdigest() for row in items]
    meets = reading.flagged(cells[rule]) if rule else None
    return Rows(path.stem, "embedding", items, cells[reading.label], fingerprints, meets)
