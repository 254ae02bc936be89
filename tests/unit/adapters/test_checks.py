"""`wrap` computes with the user's own model, under the objective that it was trained on, or else refuses it."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.utils import data

import exemplars as ex
from exemplars import metrics
from exemplars.models import random_subsets, retrain

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0)).double()
X, T, Y = X[:12][X[:12, 0].argsort()], X[12:], torch.arange(12) % 3


class Net(nn.Module):
    """`kind` is one way to stray from a plain network."""

    def __init__(self, kind):
        super().__init__()
        torch.manual_seed(0)
        self.kind, self.first, self.out = kind, nn.Linear(3, 3), nn.Linear(3, 3)
        self.expert = nn.Linear(3, 3) if kind == "routed" else None
        self.double()
        if kind == "tied":
            self.out.weight = self.first.weight
        if kind == "pruned":
            prune.l1_unstructured(self.out, "weight", 0.4)
        if kind == "normed":
            parametrizations.weight_norm(self.out)

    def hidden(self, x):
        hidden = self.first(x)
        if self.expert and (mine := x[:, 0] > X[-2, 0]).any():
            hidden = hidden.index_put((mine,), self.expert(x[mine]))
        return hidden.tanh()

    def forward(self, x):
        hidden = self.hidden(x)
        self.kept = [hidden] if self.kind == "remembers" else None
        if self.kind == "reversed":
            return self.out(hidden.flip(0)).flip(0)
        logits = self.out(hidden)
        return {"tempered": logits / 3, "shifted": logits + X[0], "log": logits.log_softmax(1)}.get(self.kind, logits)


def gradients(model, parameters, x, labels):
    losses = (nn.functional.cross_entropy(model(row[None]), label[None]) for row, label in zip(x, labels, strict=True))
    each = (torch.autograd.grad(loss, parameters, materialize_grads=True) for loss in losses)
    return torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])


@pytest.mark.parametrize("layers", ["last", "all"])
@pytest.mark.parametrize(
    "kind", ["log", "tempered", "shifted", "tied", "pruned", "normed", "routed", "remembers", "reversed"]
)
def test_gradients_and_similarity_are_the_models_own(kind, layers):
    model = Net(kind)
    parameters = [*(model.out if layers == "last" else model).parameters()]
    expected = gradients(model, parameters, T, model(T).argmax(1)) @ gradients(model, parameters, X, Y).T
    trained = ex.wrap(model, X, Y, layers=layers, checkpoints=[(model.state_dict(), 1)])
    np.testing.assert_allclose(ex.TracIn(trained).scores(T), expected, atol=1e-10)
    np.testing.assert_allclose(ex.Influence(trained, damping=1e7).scores(T) * 12e7, expected, atol=1e-5)
    np.testing.assert_allclose(trained.embed(trained.x), model.hidden(X).detach(), atol=1e-12)
    assert (trained.output is not None) == (kind in ("log", "routed", "remembers", "reversed"))


def test_rows_that_are_routed_past_the_chosen_layer_score_zero():
    model = Net("routed")
    parameters, t = [*model.expert.parameters()], X[-2:]
    expected = gradients(model, parameters, t, model(t).argmax(1)) @ gradients(model, parameters, X, Y).T
    trained = ex.wrap(model, X, Y, layers="expert", checkpoints=[(model.state_dict(), 1)])
    assert expected.count_nonzero() == 1
    np.testing.assert_allclose(ex.TracIn(trained).scores(t), expected, atol=1e-10)


class Compiled(nn.Module):
    """Keeps a module as torch.compile does, which takes seconds to import."""

    def __init__(self, module):
        super().__init__()
        self._orig_mod = module


def test_a_compiled_model_or_part_is_explained_uncompiled():
    plain, partly = Net("plain"), Net("plain")
    partly.first = Compiled(partly.first)
    models = plain, Compiled(plain), partly
    first, *others = (ex.TracIn(ex.wrap(m, X, Y, checkpoints=[(m.state_dict(), 1)])).scores(T) for m in models)
    np.testing.assert_array_equal(others, [first, first])


class Unmasked(nn.Linear):
    def forward(self, x):
        return super().forward(x.mean(1, keepdim=True))


def padded(texts):
    return nn.utils.rnn.pad_sequence([torch.ones(len(text)) for text in texts], batch_first=True)


def test_padding_that_changes_a_row_is_found_wherever_the_long_row_stands():
    even = ["ab"] * 30
    with pytest.raises(ex.InputError, match="other rows of its batch.*pad"):
        ex.wrap(Unmasked(1, 2), [*even[1:], "abcdef"], [0, 1] * 15, encode=padded)
    with pytest.raises(ex.InputError, match="other rows of its batch.*pad"):
        ex.wrap(Unmasked(1, 2), even, [0, 1] * 15, encode=padded).margins([*even, "abc"])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_tasks_and_forms_are_refused_by_name():
    model = Net("plain")
    for attempt, message in [
        (lambda: ex.wrap(nn.Linear(3, 1), X, X[:, 0]), "regression"),
        (lambda: ex.wrap(nn.Linear(3, 1), X, torch.arange(12) * 7), "Regression"),
        (lambda: ex.wrap(nn.Embedding(3, 3), Y[:, None].repeat(1, 4), Y), "Language models"),
        (lambda: ex.wrap(torch.jit.script(nn.Linear(3, 3)), X, Y), "TorchScript"),
        (lambda: ex.wrap(model, X, Y, checkpoints=[(model.state_dict(), 1), (model.state_dict(), 1)]), "deepcopy"),
        (lambda: retrain(ex.wrap(model, data.TensorDataset(X, Y), retrain=id), [Y >= 0], labels=Y * 0), "Dataset"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("options", "draws"),
    [
        ({"batch_sampler": data.BatchSampler(data.WeightedRandomSampler(Y + 1, 12), 5, True)}, Y + 1),
        ({"sampler": data.WeightedRandomSampler(Y + 1, 12, replacement=False)}, Y >= 0),
        ({"sampler": data.SubsetRandomSampler([*range(12), 0, 0]), "batch_size": 5, "drop_last": True}, [3] + [1] * 11),
        ({"batch_sampler": [[0, 1, 2], [*range(12)]]}, [2] * 3 + [1] * 9),
        ({"batch_size": 5, "drop_last": True}, [1] * 10 + [0] * 2),
        ({"batch_sampler": [[0, 1, 2]]}, None),
        ({"sampler": data.WeightedRandomSampler(Y + 1, 6, replacement=False)}, None),
    ],
)
def test_a_row_counts_as_often_as_the_loader_draws_it(options, draws):
    loader = data.DataLoader(data.TensorDataset(X, Y), **options)
    if draws is None:
        with pytest.raises(ex.InputError, match="Subset"):
            ex.wrap(Net("plain"), loader)
    else:
        np.testing.assert_allclose(
            ex.wrap(Net("plain"), loader).weights, np.asarray(draws) / np.mean(np.asarray(draws))
        )


def test_class_weights_are_normalised_as_torchs_losses_do():
    weights, model = torch.tensor([1.0, 2.0, 9.0]).double(), Net("plain")
    trained = ex.wrap(model, X, Y, weights=weights)
    assert (trained.weights * torch.tensor(trained.losses())).mean() == pytest.approx(
        nn.CrossEntropyLoss(weights)(model(X), Y).item()
    )
    model = nn.Sequential(model, nn.Linear(3, 1).double())
    trained, loss = ex.wrap(model, X, Y % 2, weights={1: 9}), nn.BCEWithLogitsLoss(pos_weight=weights[2])
    assert (trained.weights * torch.tensor(trained.losses())).mean() == pytest.approx(
        loss(model(X)[:, 0], Y.double() % 2).item()
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("told", [(), ("l2",), ("weights",), ("l2", "weights")])
def test_what_is_left_out_of_a_linear_models_objective_is_found(blobs, classes, told):
    x, y, t = blobs(classes=classes)
    objective = {"l2": 0.03, "weights": {0: 5}}
    fitted = ex.fit(x, y, **objective)
    trained = ex.wrap(fitted.module, x, y, **{name: objective[name] for name in told})
    np.testing.assert_allclose(*(ex.Influence(model).scores(t) for model in (trained, fitted)), atol=1e-6)


@pytest.mark.parametrize("kind", ["tempered", "plain"])
def test_the_weight_decay_of_any_layers_at_their_optimum_is_found(kind):
    model = Net(kind)
    model.first.requires_grad_(kind == "plain")
    assert ex.wrap(model, X, Y).l2 == 1e-4
    chosen = [parameter for parameter in model.parameters() if parameter.requires_grad]
    for _ in range(300):
        objective = nn.functional.cross_entropy(model(X), Y) + 0.03 / 2 * sum(p.square().sum() for p in chosen)
        for parameter, gradient in zip(chosen, torch.autograd.grad(objective, chosen), strict=True):
            parameter.data -= gradient
    trained = ex.wrap(model, X, Y)
    assert trained.head is None and trained.l2 == pytest.approx(0.03, rel=0.02)
    assert ex.Influence(trained).curvature.damping >= trained.l2


def test_a_head_that_stopped_early_is_damped_by_what_that_amounts_to(blobs):
    def train(x, y):
        model = nn.Linear(40, 2).double()
        nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
        for _ in range(8):
            model.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            for parameter in model.parameters():
                parameter.data -= 0.2 * parameter.grad
        return model

    x, y, t = blobs(60, 40)
    trained, keep = (
        ex.wrap(train(torch.tensor(x), torch.tensor(y)), x, y, retrain=train),
        random_subsets(60, 30, 0.5, np.random.default_rng(0)),
    )
    actual = retrain(trained, keep).margins(t).T
    measured, assumed = (
        metrics.rank_correlations(ex.Influence(trained, damping=damping).scores(t) @ keep.T, actual).mean()
        for damping in (None, 1e-4)
    )
    assert measured > 0.9 > 0.7 > assumed and (trained.weights == 1).all()


def test_outputs_that_are_named_in_the_wrong_order_are_refused_with_the_right_one(blobs):
    x, y, _ = blobs(90, classes=4)
    x, names = x + 4 * np.eye(6)[y], ["ant", "cat", "dog", "bee"]
    model, labels = ex.fit(x, y, 0.01).module, np.array(names)[y]
    with pytest.raises(ex.InputError, match=r"worse than chance.*classes=\['ant', 'cat', 'dog', 'bee'\]"):
        ex.wrap(model, x, labels)
    assert (ex.wrap(model, x, labels, classes=names).predict(x) == labels).mean() > 0.9


def test_the_last_layer_of_a_network_that_was_trained_whole_keeps_its_weight_decay(blobs):
    x, y, _ = blobs(60, 5)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1)).double()
    optimiser = torch.optim.SGD(model.parameters(), 0.2)
    for _ in range(10):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(
            model(torch.tensor(x))[:, 0], torch.tensor(y).double()
        ).backward()
        optimiser.step()
    assert ex.wrap(model, x, y, layers="last").damping == 1e-4
    model[0].requires_grad_(False)
    assert ex.wrap(model, x, y).damping > 1e-3


def test_a_model_that_is_far_from_any_optimum_gets_no_class_weights_of_ours(blobs):
    x, y, _ = blobs(400, 5)
    model = ex.fit(x, y, 0.01).module
    model[-1].bias.data += 2  # which class weights would explain, but only roughly
    assert (ex.wrap(model, x, y, l2=0.01).weights == 1).all()
