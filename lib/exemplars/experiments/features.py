"""A data set's rows as the vectors that the head is trained on."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from exemplars import encoders
from exemplars.datasets import Dataset
from exemplars.errors import InputError
from exemplars.experiments.settings import Settings
from exemplars.explainers.curvature import MAX_PARAMETERS
from exemplars.support.arrays import MAX_CELLS

_SMALL_WIDTH = 32

Encoder: TypeAlias = Callable[[Any], np.ndarray]  # from items, as `Dataset.take` gives them, to their vectors


class Features(NamedTuple):
    """The vectors of a data set's items, and the way to make them for new items."""

    x: np.ndarray
    encode: Encoder
    notes: tuple[str, ...] = ()


def features(data: Dataset, settings: Settings) -> Features:
    """Encode every item. Features too many for an exact Hessian are projected onto their main directions."""
    encode = _encoder(data, settings)
    x = encode(data.items)
    most = _most_features(len(data.classes), settings.small)
    if x.shape[1] <= most:
        return Features(x, encode)

    from sklearn.utils.extmath import randomized_svd

    _, _, directions = randomized_svd(x[data.train].astype(float), min(most, len(data.train)), random_state=0)
    note = f"The {x.shape[1]:,} features were projected onto their {len(directions):,} main directions."
    return Features(x @ directions.T, lambda items: encode(items) @ directions.T, (note,))


def _encoder(data: Dataset, settings: Settings) -> Encoder:
    if data.kind == "embedding":
        return np.asarray
    if data.kind == "text":
        return partial(
            encoders.embed, settings.text_encoder, settings.layer, settings.device, settings.recompute_embeddings
        )
    if data.kind == "image":
        return partial(encoders.embed, settings.image_encoder, None, settings.device, settings.recompute_embeddings)
    encode = encoders.table_encoder(data.take(data.train)).transform
    width = encode(data.take(data.train[:1])).shape[1]
    if len(data.labels) * width > MAX_CELLS:
        raise InputError(f"One-hot encoded, the table has over {MAX_CELLS:,} cells. Leave columns out with `ignore`.")
    return encode


def _most_features(classes: int, small: bool) -> int:
    """The head has a weight for each feature and a bias, for each of its outputs. Two classes need only one output."""
    outputs = 1 if classes == 2 else classes
    most = MAX_PARAMETERS // outputs - 1
    return min(most, _SMALL_WIDTH) if small else most
