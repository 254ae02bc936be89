"""Tiny models of each family, built from a configuration, against what the model itself gives for one item."""

import hashlib
import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from exemplars.encoders import embed, encode_images, encode_texts, hub, table_encoder
from exemplars.errors import InputError

WORDS = ["<end>", "<unk>", "a", "dog", "and", "fish", "swim"]
TEXTS = ["a dog and a fish swim", "fish", "a dog " * 40]
PICTURES = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), dtype=np.uint8)
SIZE = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
TEXT = SIZE | {"vocab_size": len(WORDS), "max_position_embeddings": 32, "bos_token_id": 0, "eos_token_id": 0}
VISION = SIZE | {"image_size": 16, "patch_size": 4}
T5 = {"vocab_size": len(WORDS), "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2}


def clip():
    return hf.CLIPModel(hf.CLIPConfig(text_config=TEXT, vision_config=VISION))


def saved(model, folder, tokenizer=True):
    model.eval().save_pretrained(folder)
    steps = {"do_resize": False, "do_normalize": False, "image_processor_type": "ViTImageProcessor"}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    if tokenizer:  # like GPT-2's, it has no padding token and adds no token of its own
        core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
        core.pre_tokenizer = pre_tokenizers.Whitespace()
        hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>", padding_side="left").save_pretrained(
            folder
        )
    return str(folder)


@pytest.mark.parametrize(
    ("make", "part", "fits"),
    [
        (lambda: hf.BertForMaskedLM(hf.BertConfig(**TEXT)), "bert", 32),
        (lambda: hf.RobertaModel(hf.RobertaConfig(**TEXT)), "", 30),
        (lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TEXT)), "transformer", 32),
        (lambda: hf.T5Model(hf.T5Config(**T5)), "encoder", 512),
        (lambda: hf.T5EncoderModel(hf.T5Config(**T5)), "encoder", 512),
        (clip, "text_model", 32),
    ],
)
def test_a_text_is_the_mean_of_its_own_tokens(make, part, fits, tmp_path):
    folder = saved(model := make(), tmp_path)
    for text, vector in zip(TEXTS, encode_texts(TEXTS, folder, layer=1), strict=True):
        tokens = torch.tensor([[WORDS.index(word) for word in text.split()[:fits]]])
        states = model.get_submodule(part)(input_ids=tokens, output_hidden_states=True).hidden_states
        np.testing.assert_allclose(vector, states[1][0].mean(0).detach(), atol=1e-5)
    assert np.isfinite(encode_texts(["", " "], folder, layer=-1)).all()
    with pytest.raises(InputError, match="has 2 layers"):
        encode_texts(TEXTS, folder, layer=3)


def swin():
    return hf.SwinModel(
        hf.SwinConfig(image_size=16, patch_size=2, embed_dim=4, depths=[1], num_heads=[1], window_size=2)
    )


def all_patches(model, x):
    model.config.mask_ratio = 0.0
    return model(x).last_hidden_state[:, 0]


@pytest.mark.parametrize(
    ("make", "truth"),
    [
        (lambda: hf.ViTForImageClassification(hf.ViTConfig(**VISION)), lambda m, x: m.vit(x).last_hidden_state[:, 0]),
        (lambda: hf.ViTModel(hf.ViTConfig(**VISION)), lambda m, x: m(x).last_hidden_state[:, 0]),
        (lambda: hf.Dinov2Model(hf.Dinov2Config(**VISION)), lambda m, x: m(x).last_hidden_state[:, 0]),
        (lambda: hf.ViTMAEModel(hf.ViTMAEConfig(**VISION, initializer_range=0.5)), all_patches),
        (swin, lambda m, x: m(x).last_hidden_state.mean(1)),
        (clip, lambda m, x: m.vision_model(x).pooler_output),
    ],
)
def test_a_picture_is_pooled_as_its_model_pools(make, truth, tmp_path):
    folder = saved(model := make(), tmp_path)
    vectors = encode_images(PICTURES, folder)
    np.testing.assert_allclose(
        vectors, truth(model, torch.tensor(PICTURES).permute(0, 3, 1, 2) / 255).detach(), atol=1e-4
    )
    np.testing.assert_array_equal(vectors, encode_images(PICTURES, folder))


def test_a_model_that_cannot_be_pooled_or_is_for_other_data_is_named(tmp_path):
    folder = saved(hf.IJepaModel(hf.IJepaConfig(**VISION)), tmp_path / "pictures")
    with pytest.raises(InputError, match=r"\(ijepa\) cannot encode these pictures: it has neither"):
        encode_images(PICTURES, folder)
    with pytest.raises(InputError, match=r"\(ijepa\) cannot encode these texts"):
        encode_texts(TEXTS, folder)
    with pytest.raises(InputError, match=r"\(bert\) cannot encode these pictures"):
        encode_images(PICTURES, saved(hf.BertModel(hf.BertConfig(**TEXT)), tmp_path / "texts"))


@pytest.mark.parametrize("config", [hf.BertConfig(**TEXT), hf.GPT2Config(**TEXT), hf.T5Config(**T5)])
def test_a_folder_with_no_tokenizer_is_refused(config, tmp_path):
    with pytest.raises(InputError, match="tokenizer"):
        encode_texts(TEXTS, saved(hf.AutoModel.from_config(config), tmp_path, tokenizer=False), layer=1)


def test_missing_or_damaged_weights_are_refused(tmp_path):
    folder, file = saved(clip(), tmp_path), tmp_path / "model.safetensors"
    good, weights = encode_texts(TEXTS, folder, layer=1), load_file(file)
    save_file({name: w.clone() for name, w in weights.items() if "layers.1.mlp" not in name}, tmp_path / "cut")
    (tmp_path / "cut").replace(file)
    np.testing.assert_array_equal(encode_texts(TEXTS, folder, layer=1), good)  # which never reaches them
    for encode in (lambda: encode_texts(TEXTS, folder, layer=2), lambda: encode_images(PICTURES, folder)):
        with pytest.raises(InputError, match="lacks 8 of its weights"):
            encode()
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-99])
    (tmp_path / "cut").replace(file)
    with pytest.raises(InputError, match="could not be loaded"):
        encode_texts(TEXTS, folder)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A server on this machine that answers as the hub does, with the one model in its `folder`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            file = server.folder / self.path.rpartition("/")[2]
            listing = [{"type": "file", "path": f.name, "size": 1, "oid": "0"} for f in server.folder.iterdir()]
            status, content = server.status or 404, b"{}"
            if not server.status and file.is_file():
                status, content = 200, file.read_bytes()
            elif not server.status and file.name.startswith(server.commit):
                status, content = 200, json.dumps(listing).encode()
            self.send_response(status)
            self.send_header("X-Error-Code", "RepoNotFound" if server.status else "EntryNotFound")
            self.send_header("X-Repo-Commit", server.commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            cut = server.cuts and self.command == "GET" and file.suffix == ".safetensors"
            self.send_header("Content-Length", str(len(content) - 99 * cut))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content[:-99] if cut else content)

        do_GET = do_HEAD = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.commit, server.status, server.cuts = tmp_path / "served", "1" * 40, None, False
    saved(hf.BertModel(hf.BertConfig(**TEXT)), server.folder)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
    monkeypatch.setattr(hf.utils.hub, "_hf_api", None, raising=False)  # which remembers its address
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: resolve(host, *a, **k) if host == "127.0.0.1" else pytest.fail(host),
    )
    monkeypatch.setenv("EXEMPLARS_CACHE", str(tmp_path / "cache"))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def downloaded():
    """The vectors that a new process would get."""
    hub._asked.clear()
    hub._load.cache_clear()
    return embed("team/encoder", 1, "cpu", False, np.array(TEXTS, dtype=object))


def test_a_hub_encoder_is_downloaded_follows_its_revision_and_then_works_offline(stand_in, monkeypatch):
    first = downloaded()
    np.testing.assert_array_equal(first, encode_texts(TEXTS, str(stand_in.folder), 1))
    saved(hf.BertModel(hf.BertConfig(**TEXT)), stand_in.folder)
    stand_in.commit = "2" * 40
    second = downloaded()
    np.testing.assert_array_equal(second, encode_texts(TEXTS, str(stand_in.folder), 1))
    assert not np.allclose(first, second)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("EXEMPLARS_CACHE", str(stand_in.folder.parent / "empty"))
    np.testing.assert_array_equal(downloaded(), second)


@pytest.mark.parametrize("fault", [{"status": 404}, {"status": 403}, {"cuts": True}])
def test_a_failed_download_is_named_and_the_next_one_works(stand_in, fault):
    vars(stand_in).update(fault)
    with pytest.raises(InputError, match=r"'team/encoder'.*could not be loaded"):
        downloaded()
    stand_in.status, stand_in.cuts = None, False
    np.testing.assert_array_equal(downloaded(), encode_texts(TEXTS, str(stand_in.folder), 1))


def test_a_rare_flag_or_gap_does_not_outweigh_the_rest_of_its_row():
    table = pd.DataFrame({"size": np.arange(300.0), "flag": (np.arange(300) < 2).astype(int)})
    table.loc[:1, "size"] = np.nan
    size, flag, gap = table_encoder(table).transform(table).T
    assert size.std() == pytest.approx(1) and list(flag) == list(gap) == list(table["flag"])
