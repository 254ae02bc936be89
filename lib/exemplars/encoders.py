"""Frozen encoders: from pictures, messages and table rows to vectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exemplars.arrays import blocks, fingerprint
from exemplars.datasets import picture
from exemplars.errors import InputError
from exemplars.paths import bundled

IMAGE_ENCODER = "microsoft/resnet-50"
TEXT_ENCODER = "google-bert/bert-base-uncased"
TEXT_LAYER = 4
MAX_CATEGORIES = 50  # the most features that the table encoder makes of one column
_BATCH = 16


def encode_images(items: Any, encoder: str = IMAGE_ENCODER, device: str = "cpu") -> np.ndarray:
    """The encoder's pooled output for each picture, after the encoder's own preprocessing."""
    import torch

    processor, model = _load(encoder, "AutoImageProcessor", device)
    parts = []
    for block in blocks(len(items), _BATCH):
        pixels = processor([picture(item) for item in items[block]], return_tensors="pt")["pixel_values"]
        with torch.no_grad():
            output = model(pixel_values=pixels.to(device))
        # A ViT checkpoint has no trained pooler, so a transformer's embedding is its class token.
        tokens = output.last_hidden_state
        parts.append((tokens[:, 0] if tokens.ndim == 3 else output.pooler_output.flatten(1)).cpu().numpy())
    return np.concatenate(parts)


def encode_texts(texts: Any, encoder: str = TEXT_ENCODER, layer: int = TEXT_LAYER, device: str = "cpu") -> np.ndarray:
    """The mean of each text's token vectors after `layer` (-1 is the last). Long texts are cut to fit."""
    import torch

    tokenizer, model = _load(encoder, "AutoTokenizer", device)
    depth = model.config.num_hidden_layers
    if not -depth <= layer <= depth:
        raise InputError(f"layer is {layer}, but {encoder} has {depth} layers.")
    by_length = np.argsort([len(text) for text in texts], kind="stable")  # less padding
    parts = []
    for block in blocks(len(texts), _BATCH):
        batch = [str(texts[row]) for row in by_length[block]]
        limit = min(tokenizer.model_max_length, 512)
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(device)
        with torch.no_grad():
            states = model(**tokens, output_hidden_states=True).hidden_states[layer]
        mask = tokens["attention_mask"][:, :, None]
        parts.append(((states * mask).sum(1) / mask.sum(1)).cpu().numpy())
    return np.concatenate(parts)[np.argsort(by_length)]


def table_encoder(train: pd.DataFrame) -> Any:
    """A scikit-learn transformer fitted on `train`: numbers are imputed and scaled, categories one-hot encoded."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numeric = list(train.select_dtypes("number"))
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=MAX_CATEGORIES, sparse_output=False)
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), numeric),
        (one_hot, [name for name in train if name not in numeric]),
    ).fit(train)


def item_keys(items: Any) -> np.ndarray:
    """A fingerprint of each picture's or text's content."""
    return np.array([fingerprint(_content(item)) for item in items], dtype=np.uint64)


def local_version(encoder: str) -> list[tuple[str, int]]:
    """When the files of an encoder kept in a folder last changed. Empty for a hub name."""
    return [(file.name, file.stat().st_mtime_ns) for file in sorted(Path(encoder).glob("*"))]


def bundled_file(encoder: str, layer: int | None) -> Path:
    """Where the embeddings that ship with the project would be for this encoder."""
    suffix = "" if layer is None else f"-layer{layer}"
    return bundled("data/embeddings") / f"{encoder.replace('/', '--')}{suffix}.npz"


def bundled_embeddings(keys: np.ndarray, encoder: str, layer: int | None) -> np.ndarray | None:
    """The shipped embeddings of the items with these keys, or None unless all of them are there."""
    if not bundled_file(encoder, layer).exists():
        return None
    with np.load(bundled_file(encoder, layer)) as file:
        rows = pd.Index(file["keys"]).get_indexer(keys)
        return file["embeddings"][rows].astype(np.float32) if (rows >= 0).all() else None


def _content(item: Path | str | np.ndarray) -> bytes:
    if isinstance(item, Path):
        return item.read_bytes()
    return item.encode() if isinstance(item, str) else item.tobytes()


@lru_cache(maxsize=1)
def _load(encoder: str, preprocessor: str, device: str) -> tuple[Any, Any]:
    import torch
    import transformers

    try:
        with _quiet_loading():
            model = transformers.AutoModel.from_pretrained(encoder, dtype=torch.float32)
            return getattr(transformers, preprocessor).from_pretrained(encoder), model.eval().to(device)
    except ImportError as error:
        raise InputError(
            f"The encoder {encoder!r} needs a package that is not installed. For timm/… names, "
            f"install this project with its `timm` extra. ({str(error).strip().splitlines()[0]})"
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"The encoder {encoder!r} could not be loaded: {error}") from error


@contextmanager
def _quiet_loading() -> Iterator[None]:
    """Hide the report that a checkpoint's classifier goes unused: dropping it is the point."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
