"""A transformers model as a frozen encoder. What it cannot encode properly is refused by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from exemplars.errors import InputError
from exemplars.support.arrays import blocks
from exemplars.support.pictures import picture

if TYPE_CHECKING:  # both are slow to import, and the bundled embeddings need neither
    from torch import Tensor
    from transformers import PreTrainedTokenizerBase

Model: TypeAlias = Any  # a transformers model. Its attributes differ from one family to the next.
What: TypeAlias = Literal["pictures", "texts"]

_BATCH = 16
_MAX_TOKENS = 512
_asked: set[str] = set()  # the hub is asked about each name once in a process


class _Loaded(NamedTuple):
    model: Model
    preprocessor: Callable  # its tokenizer or its image processor
    missing_weights: list[str]  # those that its files lack, which now hold NaN


def encode(
    name: str, what: What, device: str, items: Sequence | np.ndarray, encode_batch: Callable[..., Tensor]
) -> np.ndarray:
    """The vectors of the items, by `pooled` or `mean_token`. `name` is a hub name or a folder."""
    import torch

    model, preprocessor, missing = _load(name, what, device, version(name))
    try:
        with torch.no_grad():
            batches = [encode_batch(model, preprocessor, items[rows]).cpu() for rows in blocks(len(items), _BATCH)]
        vectors = torch.cat(batches)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        kind = model.config.model_type
        raise InputError(f"The encoder {name!r} ({kind}) cannot encode these {what}: {error}") from error
    if vectors.isfinite().all():
        return vectors.numpy()
    if missing:
        raise InputError(
            f"The encoder {name!r} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "They would be random. Save or download the whole model again."
        )
    raise InputError(f"The encoder {name!r} gives numbers that are not finite. Its weights may be damaged.")


def pooled(model: Model, processor: Callable, items: Sequence) -> Tensor:
    """The model's own pooled output. Where that is a dense layer on a class token, or absent, the token itself."""
    import torch

    pixels = processor([picture(item) for item in items], return_tensors="pt").pixel_values.to(model.device)
    if model.config.model_type == "vit_mae":  # it would hide most patches, and shuffle them by `noise`
        model.config.mask_ratio = 0.0
        in_order = torch.arange(model.embeddings.patch_embeddings.num_patches)
        output = model(pixel_values=pixels, noise=in_order.to(pixels).expand(len(pixels), -1))
    else:
        output = model(pixel_values=pixels)

    pooler_output = output.get("pooler_output")
    has_dense_pooler = hasattr(getattr(model, "pooler", None), "dense")
    if pooler_output is not None and not has_dense_pooler:
        return pooler_output.flatten(1)
    tokens = output.get("last_hidden_state")
    has_class_token = any("cls_token" in name for name in model.state_dict())
    if tokens is not None and tokens.ndim == 3 and has_class_token:
        return tokens[:, 0]
    raise InputError("it has neither a pooled output nor a class token. Choose another, or pass your own embeddings.")


def mean_token(layer: int, model: Model, tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> Tensor:
    """The mean of each text's token vectors after this layer."""
    texts = [text if _has_tokens(text, tokenizer) else tokenizer.pad_token for text in texts]
    most = min(tokenizer.model_max_length, _most_positions(model), _MAX_TOKENS)
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=most, return_tensors="pt").to(model.device)
    hidden_states = model(**inputs, output_hidden_states=True).hidden_states
    if abs(layer) >= len(hidden_states):
        raise InputError(f"layer is {layer}, but it has {len(hidden_states) - 1} layers.")
    is_token = inputs["attention_mask"][:, :, None]
    return (hidden_states[layer] * is_token).sum(1) / is_token.sum(1)


def _has_tokens(text: str, tokenizer: PreTrainedTokenizerBase) -> bool:
    """A blank text has none, unless the tokenizer adds some of its own."""
    return bool(text.strip() or tokenizer(text)["input_ids"])


def _most_positions(model: Model) -> int:
    """The number of tokens for which the model has position embeddings, if it has any."""
    positions = getattr(model.config, "max_position_embeddings", 0)
    embeddings = getattr(model, "embeddings", None)
    if hasattr(embeddings, "padding_idx"):  # RoBERTa counts its positions from just after that one
        positions -= model.embeddings.padding_idx + 1
    return positions if positions > 0 else _MAX_TOKENS


def version(name: str) -> str | tuple:
    """What tells an encoder from its earlier weights: its commit on the hub, or the state of its folder's files."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _commit(name)
    states = {file.name: file.stat() for file in sorted(folder.iterdir()) if file.is_file()}
    return tuple((file, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in states.items())


def _commit(name: str) -> str:
    """The hub's latest commit, or offline that of the last download, which names the folder that holds its files."""
    from huggingface_hub import hf_hub_download

    try:
        config = hf_hub_download(name, "config.json", local_files_only=name in _asked)
    except Exception as error:  # each hub failure has an error of its own
        raise InputError(f"The encoder {name!r} is no folder, and could not be loaded from the hub: {error}") from error
    _asked.add(name)
    return Path(config).parent.name


@lru_cache(maxsize=1)
def _load(name: str, what: What, device: str, version: str | tuple) -> _Loaded:
    """The encoder, ready to use. It is loaded again when its `version` changes."""
    import torch
    import transformers

    folder = Path(name).expanduser()
    source = str(folder) if folder.is_dir() else name
    revision = "main" if folder.is_dir() else str(version)
    try:
        with _quiet_loading():
            model, report = transformers.AutoModel.from_pretrained(
                source, revision=revision, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
            )
            kind = transformers.AutoTokenizer if what == "texts" else transformers.AutoImageProcessor
            preprocessor = kind.from_pretrained(source, revision=revision, trust_remote_code=False)
    except ImportError as error:
        raise InputError(
            f"The encoder {name!r} needs a package that is not installed. For timm/… names, "
            f"install this project with its `timm` extra. ({str(error).strip().splitlines()[0]})"
        ) from error
    except Exception as error:  # each file format and each hub failure has an error of its own
        raise InputError(f"The encoder {name!r} could not be loaded for {what}: {error}") from error

    # A checkpoint may rightly lack a part that we never run, such as a pooler. NaN shows whether we do run it.
    weights = model.state_dict()
    missing = sorted(key for key in report["missing_keys"] if weights[key].is_floating_point())
    for key in missing:
        weights[key].fill_(torch.nan)
    model = getattr(model, "text_model" if what == "texts" else "vision_model", model)  # CLIP and its like have both
    if "decoder_input_ids" in inspect.signature(model.forward).parameters:
        model = model.get_encoder()
    if what == "texts":
        _ready_tokenizer(name, preprocessor)
    return _Loaded(model.eval().to(device), preprocessor, missing)


def _ready_tokenizer(name: str, tokenizer: PreTrainedTokenizerBase) -> None:
    if len(tokenizer) - len(set(tokenizer.all_special_tokens)) < 3:  # what transformers makes up when it finds no files
        raise InputError(
            f"The encoder {name!r} has no tokenizer files, so it would know no word. "
            "Add them with `tokenizer.save_pretrained(folder)`."
        )
    tokenizer.padding_side = "right"  # so that a text's positions do not depend on the rest of its batch
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token


@contextmanager
def _quiet_loading() -> Iterator[None]:
    """Hide the report that a checkpoint's classifier goes unused: dropping it is the point."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_progress_bars:
            logging.enable_progress_bar()
