"""A transformers model as a frozen encoder. What it cannot encode properly is refused by name."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from exemplars.errors import InputError

_MAX_TOKENS = 512
_asked: set[str] = set()  # the hub is asked about each name once in a process


@dataclass(frozen=True)
class Encoder:
    """`prepare` is its tokenizer or image processor. The weights in `missing` were not in its files, and hold NaN."""

    name: str
    prepare: Any
    model: Any
    missing: list[str]
    device: str

    def pooled(self, pictures: list) -> np.ndarray:
        """The model's own pooled output. Where that is a dense layer on a class token, or absent, the token itself."""
        import torch

        with self._running("pictures"):
            inputs = self.prepare(pictures, return_tensors="pt").to(self.device)
            if self.model.config.model_type == "vit_mae":  # it would hide most patches, and shuffle them by this noise
                self.model.config.mask_ratio = 0.0
                order = torch.arange(self.model.embeddings.patch_embeddings.num_patches, device=self.device)
                inputs["noise"] = order.float().expand(len(pictures), -1)
            output = self.model(**{name: inputs[name] for name in ("pixel_values", "noise") if name in inputs})
        tokens, pooled = output.get("last_hidden_state"), output.get("pooler_output")
        if pooled is not None and not hasattr(getattr(self.model, "pooler", None), "dense"):
            return self._checked(pooled.flatten(1))
        if tokens is not None and tokens.ndim == 3 and any("cls_token" in name for name in self.model.state_dict()):
            return self._checked(tokens[:, 0])
        raise InputError(
            f"The encoder {self.name!r} ({self.model.config.model_type}) has neither a pooled output nor a class "
            "token, so it gives no one vector for a picture. Choose another, or pass your own embeddings."
        )

    def mean_token(self, texts: list[str], layer: int) -> np.ndarray:
        """The mean of each text's token vectors after this layer."""
        positions = getattr(self.model.config, "max_position_embeddings", 0)
        positions -= 1 + getattr(getattr(self.model, "embeddings", None), "padding_idx", -1)  # RoBERTa skips some
        limit = min(self.prepare.model_max_length, _MAX_TOKENS, positions if positions > 0 else _MAX_TOKENS)
        with self._running("texts"):
            texts = [
                text if text.strip() or self.prepare(text)["input_ids"] else self.prepare.pad_token for text in texts
            ]
            inputs = self.prepare(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
            states = self.model(**inputs.to(self.device), output_hidden_states=True).hidden_states
            depth, mask = len(states) - 1, inputs["attention_mask"][:, :, None]
            if not -depth <= layer <= depth:
                raise InputError(f"layer is {layer}, but {self.name} has {depth} layers.")
            return self._checked((states[layer] * mask).sum(1) / mask.sum(1))

    @contextmanager
    def _running(self, what: str) -> Iterator[None]:
        import torch

        try:
            with torch.no_grad():
                yield
        except InputError:
            raise
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            kind = self.model.config.model_type
            raise InputError(f"The encoder {self.name!r} ({kind}) cannot encode these {what}: {error}") from error

    def _checked(self, vectors: Any) -> np.ndarray:
        if vectors.isfinite().all():
            return vectors.cpu().numpy()
        if self.missing:
            raise InputError(
                f"The encoder {self.name!r} lacks {len(self.missing)} of its weights, such as {self.missing[0]}. "
                "They would be random. Save or download the whole model again."
            )
        raise InputError(f"The encoder {self.name!r} gives numbers that are not finite. Its weights may be damaged.")


def load(name: str, what: str, device: str) -> Encoder:
    """The encoder of "pictures" or of "texts" that has this hub name, or is in this folder."""
    return _load(name, what, device, version(name))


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
def _load(name: str, what: str, device: str, state: str | tuple) -> Encoder:
    import torch
    import transformers

    source = str(Path(name).expanduser()) if isinstance(state, tuple) else name
    options: dict[str, Any] = {"revision": "main" if isinstance(state, tuple) else state, "trust_remote_code": False}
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
    return Encoder(name, prepare, model.eval().to(device), missing, device)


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
