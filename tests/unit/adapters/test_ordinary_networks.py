"""Ordinary ways to write a torch model, each against plain autograd on the model as it was given."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils import data

import exemplars as ex
from exemplars.adapters.copies import private_copy
from exemplars.adapters.rows import moved

Y = torch.arange(9) % 3
NUMBERS = torch.randn(9, 4, generator=torch.Generator().manual_seed(0))
TOKENS = torch.randint(1, 6, (9, 4), generator=torch.Generator().manual_seed(0)) * (torch.arange(4) <= Y[:, None])


class Scaled(nn.Linear):
    def forward(self, rows, factor=2):
        return super().forward(rows) * factor


class Parts(nn.Module):
    """Its forward uses a few of its layers, and the others have a gradient of zero."""

    def __init__(self, forward):
        super().__init__()
        torch.manual_seed(0)
        self.compute = forward
        self.norm, self.first, self.out, self.scaled = nn.LayerNorm(4), nn.Linear(4, 4), nn.Linear(4, 3), Scaled(4, 3)
        self.recurrent, self.constant = nn.GRU(1, 4, batch_first=True), torch.randn(4, 4)

    def forward(self, x):
        return self.compute(self, x)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.out = nn.Embedding(6, 4), nn.Linear(4, 3)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, 0.0, batch_first=True), 1)

    def forward(self, x):
        return self.out(self.encoder(self.words(x), src_key_padding_mask=x == 0).mean(1))


class MaskedEncoder(Encoder):
    def forward(self, x):
        return self.out((self.encoder(self.words(x), src_key_padding_mask=x == 0) * (x != 0)[..., None]).mean(1))


MODELS = {
    "casts its input": (lambda net, x: net.out(net.norm(x.float() / 5)), TOKENS.byte()),
    "casts its logits": (lambda net, x: net.out(net.first(x).tanh()).float(), NUMBERS),
    "makes its first state": (
        lambda net, x: net.out(net.recurrent(x[..., None], torch.zeros(1, len(x), 4))[1][0]),
        NUMBERS,
    ),
    "keeps a plain tensor": (lambda net, x: net.out(x @ net.constant), NUMBERS),
    "one-hot encodes": (lambda net, x: net.out(nn.functional.one_hot(x, 6)[..., 2].to(net.out.weight)), TOKENS),
    "calls by keyword": (lambda net, x: net.out(input=net.first(input=x).tanh()), NUMBERS),
    "ends in a subclass": (lambda net, x: net.scaled(rows=net.first(x).tanh(), factor=3), NUMBERS),
}


def plain_tracin(model, parameters, x):
    def gradients(labels):
        losses = nn.functional.cross_entropy(model(x), labels, reduction="none")
        each = (torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True) for loss in losses)
        return torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])

    return gradients(model(x).argmax(1)) @ gradients(Y).T


def assert_influence_is_plain(trained, rows, expected):
    """With a huge damping, influence is the product of gradients too."""
    np.testing.assert_allclose(ex.TracIn(trained).scores(rows), expected, atol=1e-4)
    np.testing.assert_allclose(ex.Influence(trained, damping=1e6).scores(rows) * 9e6, expected, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_the_scores_are_those_of_plain_autograd(name):
    forward, x = MODELS[name]
    model = Parts(forward)
    trained = ex.wrap(model, x, Y, checkpoints=[(model.state_dict(), 1)])
    assert_influence_is_plain(trained, x, plain_tracin(model, [*model.parameters()], x))
    assert (trained.weights.dtype == torch.float32) == (name in ("casts its input", "makes its first state"))


@pytest.mark.parametrize("layers", ["all", "last"])
def test_a_padded_transformer_is_the_function_that_was_trained(layers):
    model = Encoder()
    trained = ex.wrap(model, TOKENS, Y, layers=layers, checkpoints=[(model.state_dict(), 1)])
    losses = nn.functional.cross_entropy(model(TOKENS), Y, reduction="none")
    np.testing.assert_allclose(trained.losses(), losses.detach(), atol=1e-5)
    parameters = [*(model if layers == "all" else model.out).parameters()]
    assert_influence_is_plain(trained, TOKENS, plain_tracin(model, parameters, TOKENS))
    assert torch.backends.mha.get_fastpath_enabled()


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_frozen_transformer_is_refused_until_its_padding_is_settled():
    model = Encoder()
    model.words.requires_grad_(False)
    model.encoder.requires_grad_(False)
    in_train = model.train()(TOKENS).detach()
    in_eval = model.eval()(TOKENS).detach()
    assert not torch.allclose(in_train, in_eval, atol=0.01)
    with pytest.raises(ex.InputError, match="cannot tell what training saw"):
        ex.wrap(model, TOKENS, Y)

    masked = deepcopy(model)
    masked.__class__ = MaskedEncoder
    model.encoder.use_nested_tensor = False
    for settled, logits in [(model, in_train), (masked, in_eval)]:
        losses = nn.functional.cross_entropy(logits, Y, reduction="none")
        np.testing.assert_allclose(ex.wrap(settled, TOKENS, Y).losses(), losses, atol=1e-5)


def test_a_model_that_changes_when_gradients_are_off_is_refused():
    with pytest.raises(ex.InputError, match="whether gradients are on"):
        ex.wrap(Parts(lambda net, x: net.out(x + torch.is_grad_enabled())), NUMBERS, Y)


class Pair(nn.Linear):
    def forward(self, left, right):
        return super().forward(torch.cat([left, right], 1))


class OneDict(Pair):
    def forward(self, batch):
        return super().forward(**batch)


class OneTuple(Pair):
    def forward(self, batch):
        return super().forward(*batch)


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        (Pair, lambda x, y: ({"left": x[:1], "right": x[1:]}, y)),
        (Pair, lambda x, y: ((x[:1], x[1:]), y)),
        (OneDict, lambda x, y: ({"left": x[:1], "right": x[1:]}, y)),
        (OneDict, lambda x, y: {"left": x[:1], "right": x[1:], "labels": y}),
        (OneTuple, lambda x, y: ((x[:1], x[1:]), y)),
        (nn.Linear, lambda x, y: {"image": x, "label": y}),
        (nn.Linear, lambda x, y: (x, y)),
    ],
)
@pytest.mark.parametrize("container", [list, lambda rows: data.DataLoader(rows, 4)])
def test_explananda_may_be_rows_like_the_training_rows(kind, row, container):
    model = kind(4, 3)
    rows = [row(x, y) for x, y in zip(NUMBERS, Y, strict=True)]
    trained = ex.wrap(model, container(rows))
    assert trained.y.equal(Y)
    expected = nn.Linear.forward(model, NUMBERS[2:5]).detach()
    np.testing.assert_allclose(trained.logits(trained.inputs(container(rows[2:5]))), expected, atol=1e-6)


class LikeMps(TorchFunctionMode):
    """Makes torch's `meta` device stand for mps: it takes no double precision, and its tensors can be copied out."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in (torch.Tensor.to, torch.Tensor.cpu):
            return function(*args, **(kwargs or {}))
        tensor = args[0]
        device, dtype = (
            (torch.device("cpu"), None) if function is torch.Tensor.cpu else torch._C._nn._parse_to(*args[1:])[:2]
        )
        touches_it = tensor.is_meta or device == torch.device("meta")
        if touches_it and torch.float64 in (dtype, tensor.dtype):
            raise TypeError("This device has no float64.")
        if tensor.is_meta and device == torch.device("cpu"):
            return torch.ones(tensor.shape, dtype=dtype or tensor.dtype)
        return function(*args, **(kwargs or {}))


def test_a_device_with_no_double_precision_never_meets_it():
    model = nn.Linear(4, 3, device="meta")
    with LikeMps():
        with pytest.raises(TypeError, match="no float64"):
            model.weight.to(torch.float64)
        copy = private_copy(model, torch.float64, torch.device("cpu"))
        there = moved(NUMBERS.double(), model.weight)
        back = moved(there, copy.weight)
    assert (copy.weight.device.type, copy.weight.dtype) == (back.device.type, back.dtype) == ("cpu", torch.float64)
    assert (there.device.type, there.dtype) == ("meta", torch.float32)
