"""What `Study.from_model` explains: a model that someone else trained."""

from typing import Any

import numpy as np
import pandas as pd

from exemplars.datasets import Dataset
from exemplars.errors import InputError
from exemplars.experiments.features import Features
from exemplars.models import Trained
from exemplars.support.arrays import as_array
from exemplars.support.cache import digest


class OwnModel:
    """It stands where a `Head` does. Its data set is the training rows followed by the test rows."""

    def __init__(self, trained: Trained, x_test: Any, y_test: Any, name: str, version: Any) -> None:
        if not isinstance(trained, Trained):
            raise InputError(f"from_model takes the result of wrap or fit, not {type(trained).__name__}.")
        self.trained, self.l2, self.convex = trained, trained.l2, trained.refit is None
        self._test = trained.inputs(x_test)
        count = len(trained.y)

        def of_all(function: Any) -> np.ndarray:
            return np.concatenate([as_array(function(trained.x)), as_array(function(self._test))])

        vectors = of_all(trained.embed)
        train_names = range(count) if trained.row_names is None else trained.row_names
        test_names = x_test.index if isinstance(x_test, pd.DataFrame | pd.Series) else range(len(self._test))
        origins = np.fromiter([*train_names, *test_names], dtype=object)
        labels = np.concatenate([as_array(trained.y), _positions(y_test, trained.classes, len(self._test))])
        kind, items = _shown(trained, x_test, self._test, vectors)
        train, test = np.split(np.arange(len(labels)), [count])
        self.data = Dataset(name, kind, items, labels, tuple(map(str, trained.classes)), origins, train, test)
        self.features = Features(vectors, lambda x: as_array(trained.embed(trained.inputs(x))))
        self.outcome = {
            "losses": trained.losses(),
            "predictions": of_all(trained.predicted),
            "margins": of_all(trained.margins),
        }
        # The version stands for the user's code. All else that results depend on is known by its content.
        layers = [parameter.requires_grad for parameter in trained.module.parameters()]
        content = vectors, labels, self.outcome, layers, trained.weights, trained.l2, trained.checkpoints
        self.key = None if version is None else digest(version, content)

    def inputs(self, rows: Any) -> Any:
        """What the model takes for the rows at these positions of the data set."""
        rows, count = np.atleast_1d(rows), len(self.trained.y)
        if (rows < count).any() and (rows >= count).any():
            raise InputError("Ask about training rows and test rows of your own model separately.")
        return self.trained.x[rows] if rows[0] < count else self._test[rows - count]


def _positions(y: Any, classes: np.ndarray, count: int) -> np.ndarray:
    """Each test label's position among the classes, or -1 where it is not known."""
    labels = pd.Series([None] * count if y is None else as_array(y).ravel().tolist(), dtype=object)
    positions = labels.map({label: position for position, label in enumerate(classes.tolist())})
    if len(labels) != count or (positions.isna() & labels.notna()).any():
        raise InputError(f"y_test must hold {count} labels, each one of {classes.tolist()}.")
    return positions.fillna(-1).to_numpy(int)


def _shown(trained: Trained, given: Any, test: Any, vectors: np.ndarray) -> tuple[Any, np.ndarray]:
    """What a gallery shows of each row: its text, its picture if it has 1 or 3 channels, or only its name."""
    if trained.texts is not None and isinstance(next(iter(given)), str):
        return "text", np.array([*trained.texts, *given], dtype=object)
    if getattr(test, "ndim", 0) == 4 and test.shape[1] in (1, 3):
        pixels = np.concatenate([as_array(trained.x[:]), as_array(test)]).transpose(0, 2, 3, 1)
        pixels = 255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)
        return "image", pixels.round().astype(np.uint8).repeat(3 // test.shape[1], axis=3)
    return "embedding", vectors
