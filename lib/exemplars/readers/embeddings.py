"""An .npz file with a matrix of embeddings and an array of labels."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from exemplars.errors import InputError
from exemplars.readers.grids import as_cell
from exemplars.readers.labels import Rows, labelled
from exemplars.readers.limits import check_limit, check_shape
from exemplars.readers.names import among, find, find_all, listing
from exemplars.readers.reading import Reading

_MATRIX_NAMES = ("embeddings", "embedding", "features", "x")
_LABEL_NAMES = ("labels", "label", "y", "targets", "target")


def read_embeddings(path: Path, reading: Reading) -> Rows:
    """Arrays are chosen by name or, failing that, by shape, before any is loaded. A test file needs no labels."""

    def choose(fitting: list[str], usual: tuple, problem: str) -> str:
        found = [name for name in fitting if among(name, usual)] or fitting
        if len(found) != 1:
            raise InputError(f"{problem} {contents}")
        return found[0]

    def load(name: str) -> np.ndarray:
        if types[name].hasobject:
            raise InputError(f"Array {name!r} holds Python objects, which could run code. Save it with .astype(str).")
        check_limit(math.prod(shapes[name]) * types[name].itemsize, "bytes", f"Array {name!r}")
        return archive[name]

    archive: Any
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        shapes, types = {}, {}
        for name in archive:
            with archive.zip.open(f"{name}.npy") as file:
                header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
                shapes[name], _, types[name] = header(file)
        contents = f"{path.name} holds: {listing([f'{name!r} {shape}' for name, shape in shapes.items()])}."
        if not reading.testing:
            reading.ignore = find_all(reading.ignore, shapes, "array")
            reading.label = find(reading.label, shapes, "label array")
        rule = find(reading.rule, shapes, "rule array", "Embeddings have no text for a regular expression.")
        free = [name for name in shapes if name not in (reading.label, rule, *reading.ignore)]
        matrices = [n for n in free if len(shapes[n]) == 2 and (shapes[n][1] > 1 or among(n, _MATRIX_NAMES))]
        matrix = choose(matrices, _MATRIX_NAMES, "Expected one matrix with a row per example; `ignore` any others.")
        count, width = shapes[matrix]
        check_shape(count, width, f"Array {matrix!r}")
        if not count * width or types[matrix].kind not in "biuf":
            raise InputError(f"Array {matrix!r} must hold real numbers, and its type is {types[matrix]}. {contents}")
        per_row = [name for name in shapes if shapes[name] in ((count,), (count, 1)) and name != matrix]
        fitting = [name for name in free if name in per_row or among(name, _LABEL_NAMES)]
        reading.label = reading.label or choose(fitting, _LABEL_NAMES, "Set `label` to the array of classes.")
        cells = pd.DataFrame(index=range(count))
        for name in {reading.label, rule} & {*shapes}:
            if name not in per_row:
                raise InputError(f"Array {name!r} needs one value for each of the {count:,} embeddings. {contents}")
            cells[name] = list(map(as_cell, load(name).ravel().tolist()))
        with np.errstate(over="ignore"):
            items = load(matrix).astype(np.float32, copy=False)

    reading.note(f"Read {matrix!r} as the embeddings, and any labels from {reading.label!r}. {contents}")
    every = cells.rename(index="index {}".format)
    cells = every if reading.testing else labelled(every, reading)
    items = items[every.index.isin(cells.index)]
    if bad := listing(cells.index[~np.isfinite(items).all(1)]):
        raise InputError(f"Array {matrix!r} holds NaN, infinite or overflowing values at {bad}.")
    return Rows(path.stem, "embedding", items, cells, [hash(row.tobytes()) for row in items])
