"""What `Study.from_model` explains: a model whose training has happened already."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import Tensor

from exemplars.datasets import Dataset
from exemplars.errors import InputError
from exemplars.experiments.features import Features
from exemplars.experiments.model import Model
from exemplars.models import Inputs, Trained
from exemplars.models.trained import Data
from exemplars.support.arrays import as_array
from exemplars.support.cache import digest


def trained_model(trained: Trained, x_test: Data, y_test: ArrayLike | None, name: str, version: str | None) -> Model:
    """The model with a data set that holds its training rows, followed by the test rows."""
    if not isinstance(trained, Trained):
        raise InputError(f"from_model takes the result of wrap or fit, not {type(trained).__name__}.")
    test_inputs = trained.inputs(x_test)
    n_train = len(trained.y)
    n_test = len(test_inputs)

    vectors = np.concatenate([as_array(trained.embed(part)) for part in (trained.x, test_inputs)])
    train_names = range(n_train) if trained.row_names is None else trained.row_names
    test_names = x_test.index if isinstance(x_test, pd.DataFrame | pd.Series) else range(n_test)
    kind, items = _items(trained, x_test, test_inputs, vectors)
    data = Dataset(
        name=name,
        kind=kind,
        items=items,
        labels=np.concatenate([as_array(trained.y), _positions(y_test, trained.classes, n_test)]),
        classes=tuple(map(str, trained.classes)),
        origins=np.fromiter([*train_names, *test_names], dtype=object),
        train=np.arange(n_train),
        test=np.arange(n_train, n_train + n_test),
    )

    def inputs(rows: np.ndarray) -> Inputs:
        rows = np.atleast_1d(rows)
        if (rows < n_train).all():
            return trained.x[rows]
        if (rows >= n_train).all():
            return test_inputs[rows - n_train]
        raise InputError("Ask about training rows and test rows of your own model separately.")

    model = Model(
        data=data,
        source=None,
        features=Features(vectors, lambda x: as_array(trained.embed(trained.inputs(x)))),
        l2=trained.l2,
        train=lambda: trained,
        inputs=inputs,
        all_inputs=[trained.x, test_inputs],
        key=None,
    )
    if version is not None:
        # The version stands for the user's code. All else that results depend on is known by its content.
        layers = [parameter.requires_grad for parameter in trained.module.parameters()]
        training = (layers, trained.weights, trained.l2, trained.checkpoints)
        model.key = digest(version, vectors, data.labels, model.outcome, training)
    return model


def _positions(y: ArrayLike | None, classes: np.ndarray, count: int) -> np.ndarray:
    """Each test label's position among the classes, or -1 where it is not known."""
    labels = pd.Series([None] * count if y is None else as_array(y).ravel().tolist(), dtype=object)
    positions = labels.map({label: position for position, label in enumerate(classes.tolist())})
    if len(labels) != count or (positions.isna() & labels.notna()).any():
        raise InputError(f"y_test must hold {count} labels, each one of {classes.tolist()}.")
    return positions.fillna(-1).to_numpy(int)


def _items(
    trained: Trained, x_test: Data, test_inputs: Inputs, vectors: np.ndarray
) -> tuple[Literal["text", "image", "embedding"], np.ndarray]:
    """What a gallery shows of each row: its text, its picture if it has 1 or 3 channels, or only its name."""
    if trained.texts is not None and isinstance(next(iter(x_test)), str):
        return "text", np.array([*trained.texts, *x_test], dtype=object)
    if isinstance(test_inputs, Tensor) and test_inputs.ndim == 4 and test_inputs.shape[1] in (1, 3):
        channels = test_inputs.shape[1]
        pixels = np.concatenate([as_array(trained.x[:]), as_array(test_inputs)]).transpose(0, 2, 3, 1)
        pixels = 255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)
        return "image", pixels.round().astype(np.uint8).repeat(3 // channels, axis=3)
    return "embedding", vectors
