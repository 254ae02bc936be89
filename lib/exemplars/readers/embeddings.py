"""An .npz file with a matrix of embeddings and an array of labels."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from exemplars.errors import InputError
from exemplars.readers.grids import as_cell
from exemplars.readers.labels import labelled
from exemplars.readers.limits import check_limit, check_matrix
from exemplars.readers.names import among, find, find_all, listing
from exemplars.readers.reading import Reading
from exemplars.readers.rows import Rows

_MATRIX_NAMES = ("embeddings", "embedding", "features", "x")
_LABEL_NAMES = ("labels", "label", "y", "targets", "target")


class _Archive:
    """The arrays of an .npz file. Their shapes and types are known before any is loaded."""

    def __init__(self, file: NpzFile, file_name: str) -> None:
        self._file = file
        assert file.zip is not None  # it is open
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.types: dict[str, np.dtype] = {}
        for name in file:
            with file.zip.open(f"{name}.npy") as stream:
                is_first_version = npy.read_magic(stream) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
                shape, _, dtype = read_header(stream)
            self.shapes[name] = shape
            self.types[name] = dtype
        self.contents = f"{file_name} holds: {listing([f'{name!r} {shape}' for name, shape in self.shapes.items()])}."

    def choose(self, fitting: list[str], usual_names: tuple[str, ...], problem: str) -> str:
        """The one of the `fitting` arrays that has a usual name, or else the only one."""
        found = [name for name in fitting if among(name, usual_names)] or fitting
        if len(found) != 1:
            raise InputError(f"{problem} {self.contents}")
        return found[0]

    def is_matrix(self, name: str) -> bool:
        shape = self.shapes[name]
        return len(shape) == 2 and (shape[1] > 1 or among(name, _MATRIX_NAMES))

    def is_column(self, name: str, rows: int) -> bool:
        return self.shapes[name] in ((rows,), (rows, 1))

    def load(self, name: str) -> np.ndarray:
        if self.types[name].hasobject:
            raise InputError(f"Array {name!r} holds Python objects, which could run code. Save it with .astype(str).")
        check_limit(math.prod(self.shapes[name]) * self.types[name].itemsize, "bytes", f"Array {name!r}")
        return self._file[name]


def read_embeddings(path: Path, reading: Reading) -> Rows:
    """Arrays are chosen by name or, failing that, by shape. A test file needs no labels. Sets `reading.label`."""
    with path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
        archive = _Archive(file, path.name)
        if not reading.testing:
            reading.ignore = find_all(reading.ignore, archive.shapes, "array")
            reading.label = find(reading.label, archive.shapes, "label array")
        rule = find(reading.rule, archive.shapes, "rule array", "Embeddings have no text for a regular expression.")
        free = [name for name in archive.shapes if name not in (reading.label, rule, *reading.ignore)]
        matrix = _matrix_name(archive, free)
        count = archive.shapes[matrix][0]
        if not reading.label:
            fitting = [name for name in free if archive.is_column(name, count) or among(name, _LABEL_NAMES)]
            fitting = [name for name in fitting if name != matrix]
            reading.label = archive.choose(fitting, _LABEL_NAMES, "Set `label` to the array of classes.")
        cells = _cells(archive, [reading.label, rule], count)
        with np.errstate(over="ignore"):  # what overflows is refused below
            items = archive.load(matrix).astype(np.float32, copy=False)

    reading.note(f"Read {matrix!r} as the embeddings, and any labels from {reading.label!r}. {archive.contents}")
    if not reading.testing:
        kept = labelled(cells, reading)
        items = items[cells.index.isin(kept.index)]
        cells = kept
    is_finite = np.isfinite(items).all(axis=1)
    if not is_finite.all():
        places = listing(cells.index[~is_finite])
        raise InputError(f"Array {matrix!r} holds NaN, infinite or overflowing values at {places}.")
    return Rows(path.stem, "embedding", items, cells, fingerprints=[hash(row.tobytes()) for row in items])


def _matrix_name(archive: _Archive, free: list[str]) -> str:
    matrices = [name for name in free if archive.is_matrix(name)]
    name = archive.choose(matrices, _MATRIX_NAMES, "Expected one matrix with a row per example; `ignore` any others.")
    count, width = archive.shapes[name]
    check_matrix(count, width, f"Array {name!r}")
    if count == 0 or width == 0 or archive.types[name].kind not in "biuf":
        raise InputError(
            f"Array {name!r} must hold real numbers, and its type is {archive.types[name]}. {archive.contents}"
        )
    return name


def _cells(archive: _Archive, names: list[str], count: int) -> pd.DataFrame:
    """Those of the named arrays that the file has, as the columns of a table."""
    cells = pd.DataFrame(index=[f"index {position}" for position in range(count)])
    for name in names:
        if name not in archive.shapes:
            continue
        if not archive.is_column(name, count):
            raise InputError(f"Array {name!r} needs one value for each of the {count:,} embeddings. {archive.contents}")
        cells[name] = [as_cell(value) for value in archive.load(name).ravel().tolist()]
    return cells
