"""Frozen encoders: from pictures, messages and table rows to vectors."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from exemplars.encoders import hub
from exemplars.paths import bundled
from exemplars.support.arrays import blocks, fingerprint
from exemplars.support.cache import Arrays, cached
from exemplars.support.pictures import Scaled
from exemplars.support.progress import progress

if TYPE_CHECKING:
    from sklearn.compose import ColumnTransformer

Item: TypeAlias = str | Path | Scaled | np.ndarray  # a text, a picture's file, or its pixels
Pictures: TypeAlias = Sequence[Path | Scaled | np.ndarray] | np.ndarray

IMAGE_ENCODER = "microsoft/resnet-50"
TEXT_ENCODER = "google-bert/bert-base-uncased"
TEXT_LAYER = 4
_CHUNK = 256  # items per cache entry, so that an interrupted run resumes


def encode_images(items: Pictures, encoder: str = IMAGE_ENCODER, device: str = "cpu") -> np.ndarray:
    """Embed pictures: the encoder's pooled output for each, after the encoder's own preprocessing.

    Parameters
    ----------
    items : sequence of Path, or array
        Picture files, or uint8 arrays shaped (height, width, 3).
    encoder : str
        The name of a model on the Hugging Face hub, or a folder that holds one.
    device : str
        Where PyTorch runs the encoder, such as "cpu" or "cuda".

    Returns
    -------
    ndarray, shaped (pictures, features)

    Examples
    --------
    >>> import numpy as np
    >>> from exemplars.encoders import encode_images
    >>> encode_images(np.zeros((1, 32, 32, 3), dtype=np.uint8)).shape
    (1, 2048)
    """
    return hub.encode(encoder, "pictures", device, items, hub.pooled)


def encode_texts(
    texts: Iterable[str], encoder: str = TEXT_ENCODER, layer: int = TEXT_LAYER, device: str = "cpu"
) -> np.ndarray:
    """Embed texts: the mean of each one's token vectors after some layer. Long texts are cut to fit the encoder.

    Parameters
    ----------
    texts : iterable of str
        The texts.
    encoder : str
        The name of a model on the Hugging Face hub, or a folder that holds one.
    layer : int
        The layer whose output is taken. -1 is the last.
    device : str
        Where PyTorch runs the encoder, such as "cpu" or "cuda".

    Returns
    -------
    ndarray, shaped (texts, features)

    Examples
    --------
    >>> from exemplars.encoders import encode_texts
    >>> encode_texts(["See you at six", "You have won a prize"]).shape
    (2, 768)
    """
    texts = [str(text) for text in texts]
    by_length = np.argsort([len(text) for text in texts], kind="stable")  # so that a batch needs less padding
    vectors = hub.encode(encoder, "texts", device, [texts[row] for row in by_length], partial(hub.mean_token, layer))
    return vectors[np.argsort(by_length)]


def table_encoder(train: pd.DataFrame) -> "ColumnTransformer":
    """Fit the transformer that turns a table's rows into vectors.

    A number is scaled to a standard deviation of 1. A missing one gets the median, and a feature that marks it. Each
    category is a feature of its own (one-hot encoding). Those marks, and columns of 0 and 1, are not scaled, since a
    rare 1 would then outweigh the rest of its row.

    Parameters
    ----------
    train : DataFrame
        The training rows, without their labels. Any column whose dtype is not a number holds categories.

    Returns
    -------
    sklearn.compose.ColumnTransformer
        It is fitted, so call its `transform`.

    Examples
    --------
    >>> import pandas as pd
    >>> from exemplars.encoders import table_encoder
    >>> table = pd.DataFrame({"age": [20, 40], "town": ["Oslo", "Rome"]})
    >>> table_encoder(table).transform(table)
    array([[-1.,  1.,  0.],
           [ 1.,  0.,  1.]])
    """
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = train.select_dtypes("number")
    categories = train.select_dtypes(exclude="number")
    is_flag = (numbers.isin([0, 1]) | numbers.isna()).all()
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), list(numbers.columns[~is_flag])),
        (imputer, list(numbers.columns[is_flag])),
        (MissingIndicator(error_on_new=False), list(numbers.columns)),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(categories.columns)),
    ).fit(train)


def embed(encoder: str, layer: int | None, device: str, recompute: bool, items: np.ndarray) -> np.ndarray:
    """The vectors of texts, or with no `layer` of pictures: those that ship with the project, or cached ones."""
    keys = item_keys(items)
    shipped = None if recompute else bundled_embeddings(keys, encoder, layer)
    if shipped is not None:
        return shipped

    def compute(chunk: np.ndarray) -> Arrays:
        if layer is None:
            return {"x": encode_images(chunk, encoder, device)}
        return {"x": encode_texts(chunk, encoder, layer, device)}

    source = (encoder, hub.version(encoder), layer, device, np.shape(items)[1:])
    vectors = []
    for rows in progress(blocks(len(items), _CHUNK), f"Encoding with {encoder}"):
        entry = cached("embeddings", (source, keys[rows]), partial(compute, items[rows]))
        vectors.append(entry["x"])
    return np.concatenate(vectors)


def item_keys(items: Iterable[Item]) -> np.ndarray:
    """A fingerprint of each picture's or text's content."""
    return np.array([fingerprint(_content(item)) for item in items], dtype=np.uint64)


def bundled_embeddings(keys: np.ndarray, encoder: str, layer: int | None) -> np.ndarray | None:
    """The shipped embeddings of the items with these keys, or None unless all of them are there."""
    suffix = "" if layer is None else f"-layer{layer}"
    path = bundled(f"data/embeddings/{encoder.replace('/', '--')}{suffix}.npz")
    if not path.exists():
        return None
    known, vectors = _shipped(path)
    rows = known.get_indexer(keys)
    return vectors[rows] if (rows >= 0).all() else None


@lru_cache(maxsize=4)
def _shipped(path: Path) -> tuple[pd.Index, np.ndarray]:
    with np.load(path) as file:
        return pd.Index(file["keys"]), file["embeddings"].astype(np.float32)


def _content(item: Item) -> bytes:
    if isinstance(item, Scaled):
        return item.path.read_bytes() + f"{item.black} {item.white}".encode()
    if isinstance(item, Path):
        return item.read_bytes()
    return item.encode() if isinstance(item, str) else item.tobytes()
