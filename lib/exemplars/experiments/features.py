"""A data set's rows as the vectors that the head is trained on."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exemplars import encoders
from exemplars.backends import MAX_PARAMETERS
from exemplars.datasets import Dataset
from exemplars.errors import InputError
from exemplars.experiments.settings import Settings
from exemplars.support.arrays import MAX_CELLS

_SMALL_WIDTH = 32


class Features(NamedTuple):
    """The vectors of a data set's items, and the way to make them for new items."""

    x: np.ndarray
    encode: Callable[[Any], np.ndarray]
    notes: tuple[str, ...] = ()


def features(data: Dataset, settings: Settings) -> Features:
    """Encode every item. Features too many for an exact Hessian are projected onto their main directions."""
    encode: Callable[[Any], np.ndarray] = np.asarray
    if data.kind == "table":
        encode = encoders.table_encoder(data.take(data.train)).transform
        if len(data.labels) * encode(data.take(data.train[:1])).shape[1] > MAX_CELLS:
            raise InputError(
                f"One-hot encoded, the table has over {MAX_CELLS:,} cells. Leave columns out with `ignore`."
            )
    elif data.kind != "embedding":
        name, layer = (settings.text_encoder, settings.layer) if data.kind == "text" else (settings.image_encoder, None)
        encode = partial(encoders.embed, name, layer, settings.device, settings.recompute_embeddings)
    x = encode(data.items)
    outputs = 1 if len(data.classes) == 2 else len(data.classes)
    width = min(_SMALL_WIDTH if settings.small else MAX_PARAMETERS, MAX_PARAMETERS // outputs - 1)
    if x.shape[1] <= width:
        return Features(x, encode)
    from sklearn.utils.extmath import randomized_svd

    basis = randomized_svd(x[data.train].astype(float), min(width, len(data.train)), random_state=0)[2].T
    note = f"The {x.shape[1]:,} features were projected onto their {basis.shape[1]:,} main directions."
    return Features(x @ basis, lambda items: encode(items) @ basis, (note,))
