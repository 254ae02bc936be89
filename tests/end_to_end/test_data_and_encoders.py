"""Checks on the data that need a pretrained encoder, or a process of their own."""

import subprocess
import sys

import numpy as np
import pytest

import exemplars as ex
from exemplars import datasets, encoders


@pytest.mark.parametrize(("name", "layer"), [("cats-dogs", None), ("sms-rule1", 4), ("sms-rule1", -1)])
def test_the_bundled_embeddings_are_what_the_encoders_give(name, layer):
    data = datasets.load(name)
    items = data.items[np.linspace(0, len(data.items) - 1, 6, dtype=int)]
    if data.kind == "image":
        fresh, source = encoders.encode_images(items), (encoders.IMAGE_ENCODER, None)
    else:
        fresh, source = encoders.encode_texts(items, layer=layer), (encoders.TEXT_ENCODER, layer)
    np.testing.assert_allclose(
        encoders.bundled_embeddings(encoders.item_keys(items), *source), fresh, rtol=2e-3, atol=1e-3
    )
    assert encoders.bundled_embeddings(encoders.item_keys(["not in the collection"]), *source) is None


def test_a_missing_encoder_is_named(tmp_path):
    with pytest.raises(ex.InputError, match="could not be loaded"):
        encoders.encode_texts(["hello"], str(tmp_path))


def test_reading_needs_no_torch():
    code = "import sys, exemplars.readers; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
