"""What a transformers model says about itself: its task, the names of its outputs, and the length that it takes."""

from collections.abc import Callable
from functools import partial

from torch import nn

from exemplars.errors import InputError

_USUAL_LENGTH = 512  # in tokens, for a model that names no limit


def refuse_other_tasks(model: nn.Module) -> None:
    """Only a classifier with one label for each row is trained on our loss."""
    can_generate = getattr(model, "can_generate", None)
    if can_generate is not None and can_generate():
        raise InputError("Language models are not supported. Pass a classifier (AutoModelForSequenceClassification).")
    task = getattr(_config(model), "problem_type", None)
    if task in ("regression", "multi_label_classification"):
        raise InputError(f"The model's config says {task}, which is not supported: the loss must be cross-entropy.")


def class_names(model: nn.Module) -> list[str] | None:
    """The label of each output, if the config has more than its placeholders."""
    id2label = getattr(_config(model), "id2label", None) or {}
    if len(id2label) < 2 or id2label.get(0) == "LABEL_0":
        return None
    return [id2label[output] for output in sorted(id2label)]


def encoder_for(encode: Callable | None, model: nn.Module) -> Callable | None:
    """A transformers tokenizer or image processor, told to make one padded batch of tensors that fits the model."""
    if encode is None:
        return None
    if not callable(encode):
        raise InputError("encode must be a tokenizer, or a function from a list of rows to the model's input.")
    if hasattr(encode, "pad_token") and hasattr(encode, "model_max_length"):
        max_length = min(encode.model_max_length, _most_tokens(model))
        return partial(encode, padding=True, truncation=True, max_length=max_length, return_tensors="pt")
    if hasattr(encode, "model_input_names"):
        return partial(encode, return_tensors="pt")
    return encode


def _config(model: nn.Module) -> object:
    return getattr(model, "config", None)


def _most_tokens(model: nn.Module) -> int:
    positions = getattr(_config(model), "max_position_embeddings", 0)
    for name, layer in model.named_modules():
        padding_position = getattr(layer, "padding_idx", None)
        if name.endswith("position_embeddings") and padding_position is not None:
            positions -= padding_position + 1  # RoBERTa and its like count positions from there
    return positions if positions > 0 else _USUAL_LENGTH
