"""A transformers model as a frozen encoder. What it cannot encode properly is refused by name."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from exemplars.errors import InputError
from exemplars.support.arrays import blocks
from exemplars.support.pictures import picture

_BATCH, _MAX_TOKENS = 16, 512
_asked: set[str] = set()  # the hub is asked about each name once in a process


def encode(name: str, what: str, device: str, items: Any, of_batch: Callable) -> np.ndarray:
    """The vectors of "pictures" or "texts", by `pooled` or `mean_token`. `name` is a hub name or a folder."""
    import torch

    model, prepare, missing = _load(name, what, device, version(name))
    try:
        with torch.no_grad():
            vectors = torch.cat([of_batch(model, prepare, items[rows]).cpu() for rows in blocks(len(items), _BATCH)])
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


def pooled(model: Any, processor: Any, pictures: Any) -> Any:
    """The model's own pooled output. Where that is a dense layer on a class token, or absent, the token itself."""
    import torch

    pixels, options = processor(list(map(picture, pictures)), return_tensors="pt").pixel_values.to(model.device), {}
    if model.config.model_type == "vit_mae":  # it would hide most patches, and shuffle them by this noise
        model.config.mask_ratio = 0.0
        order = torch.arange(model.embeddings.patch_embeddings.num_patches)
        options["noise"] = order.to(pixels).expand(len(pixels), -1)
    output = model(pixel_values=pixels, **options)
    tokens, own = output.get("last_hidden_state"), output.get("pooler_output")
    if own is not None and not hasattr(getattr(model, "pooler", None), "dense"):
        return own.flatten(1)
    if tokens is not None and tokens.ndim == 3 and any("cls_token" in name for name in model.state_dict()):
        return tokens[:, 0]
    raise InputError("it has neither a pooled output nor a class token. Choose another, or pass your own embeddings.")


def mean_token(layer: int, model: Any, tokenizer: Any, texts: list[str]) -> Any:
    """The mean of each text's token vectors after this layer."""
    positions = getattr(model.config, "max_position_embeddings", 0)
    positions -= 1 + getattr(getattr(model, "embeddings", None), "padding_idx", -1)  # RoBERTa skips some
    limit = min(tokenizer.model_max_length, _MAX_TOKENS, positions if positions > 0 else _MAX_TOKENS)
    texts = [text if text.strip() or tokenizer(text)["input_ids"] else tokenizer.pad_token for text in texts]
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(model.device)
    states, mask = model(**inputs, output_hidden_states=True).hidden_states, inputs["attention_mask"][:, :, None]
    if abs(layer) >= len(states):
        raise InputError(f"layer is {layer}, but it has {len(states) - 1} layers.")
    return (states[layer] * mask).sum(1) / mask.sum(1)


def version(name: str) -> str | tuple:
    """What tells an encoder from its earlier weights: its commit on the hub, or the state of its folder's files."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _commit(name)
    files = ((file.name, file.stat()) for file in sorted(folder.iterdir()) if file.is_file())
    return tuple((file, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in files)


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
def _load(name: str, what: str, device: str, state: str | tuple) -> tuple:
    """The model, its tokenizer or image processor, and the weights that its files lack, which now hold NaN."""
    import torch
    import transformers

    source, revision = (str(Path(name).expanduser()), "main") if isinstance(state, tuple) else (name, state)
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        with _quiet_loading():
            model, report = transformers.AutoModel.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True, **options
            )
            kind = transformers.AutoTokenizer if what == "texts" else transformers.AutoImageProcessor
            prepare = kind.from_pretrained(source, **options)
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
        _ready_tokenizer(name, prepare)
    return model.eval().to(device), prepare, missing


def _ready_tokenizer(name: str, tokenizer: Any) -> None:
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

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
