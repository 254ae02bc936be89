"""What a transformers model says about itself: its task, the names of its outputs, and the length that it takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from exemplars.errors import InputError


def refuse_other_tasks(model: Any) -> None:
    """Only a classifier with one label for each row is trained on our loss."""
    task = getattr(getattr(model, "config", None), "problem_type", None)
    if hasattr(model, "can_generate") and model.can_generate():
        raise InputError("Language models are not supported. Pass a classifier (AutoModelForSequenceClassification).")
    if task in ("regression", "multi_label_classification"):
        raise InputError(f"The model's config says {task}, which is not supported: the loss must be cross-entropy.")


def own_classes(model: Any) -> list[str] | None:
    """The label of each output, if the config has more than its placeholders."""
    named = getattr(getattr(model, "config", None), "id2label", None) or {}
    return [named[output] for output in sorted(named)] if len(named) > 1 and named.get(0) != "LABEL_0" else None


def encoder_for(encode: Any, model: Any) -> Callable | None:
    """A transformers tokenizer or image processor, told to make one padded batch of tensors that fits the model."""
    if hasattr(encode, "pad_token"):
        positions = getattr(getattr(model, "config", None), "max_position_embeddings", 0)
        for name, layer in model.named_modules():
            if name.endswith("position_embeddings") and getattr(layer, "padding_idx", None) is not None:
                positions -= layer.padding_idx + 1  # RoBERTa and its like count positions from there
        limit = min(encode.model_max_length, positions if positions > 0 else 512)
        return partial(encode, padding=True, truncation=True, max_length=limit, return_tensors="pt")
    if encode is not None and not callable(encode):
        raise InputError("encode must be a tokenizer, or a function from a list of rows to the model's input.")
    return partial(encode, return_tensors="pt") if hasattr(encode, "model_input_names") else encode
