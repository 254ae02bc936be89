"""Every form of model and input gives the scores of the same model on one plain array."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.utils import data

import exemplars as ex
from exemplars.adapters import sources
from exemplars.models import retrain, retrained_margins

X = torch.randn(34, 4, generator=torch.Generator().manual_seed(0)).bfloat16().float()  # exact in any precision
X, T, Y = X[:30], X[30:], torch.arange(30) % 3


class Net(nn.Sequential):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3))
        self.bfloat16().float()


class Halves(Net):
    def forward(self, left, right):
        return SimpleNamespace(logits=super().forward(torch.cat([left, right], 1)))


class Rescaling(Net):
    def forward(self, x):
        x /= 4
        return super().forward(x), "and something else"


class Stream(data.IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


def halves(x):
    return {"right": x[:, 2:], "left": x[:, :2]}


def records(x, y):
    return [{"left": row[:2], "right": row[2:], "label": label} for row, label in zip(x, y, strict=False)]


FORMS = {
    "tuple": lambda: (Halves(), (X[:, :2], X[:, 2:].numpy()), Y, (T[:, :2], T[:, 2:])),
    "dict": lambda: (Halves(), halves(X) | {"labels": Y}, None, halves(T)),
    "data set": lambda: (Net(), data.TensorDataset(X, Y), None, T),
    "shuffled loader": lambda: (
        Net(),
        data.DataLoader(data.TensorDataset(X, Y), 7, shuffle=True, drop_last=True),
        None,
        data.DataLoader(data.TensorDataset(T, Y[:4]), 3, shuffle=True),
    ),
    "stream": lambda: (Net(), data.DataLoader(Stream(), 4), None, data.TensorDataset(T)),
    "data set of pairs": lambda: (
        Halves(),
        data.TensorDataset(*X.chunk(2, 1), Y),
        None,
        data.TensorDataset(*T.chunk(2, 1)),
    ),
    "loader of dicts": lambda: (Halves(), data.DataLoader(records(X, Y), 4), None, halves(T)),
    "bfloat16": lambda: (Net().bfloat16(), X.bfloat16(), Y, T.bfloat16()),
    "float16": lambda: (Net().half(), X.half(), Y, T.half()),
    "sparse": lambda: (Net(), sparse.csr_array(X.numpy()), Y, sparse.coo_matrix(T.numpy())),
    "changed in place": lambda: (Rescaling(), X * 4, Y, T * 4),
}


def all_scores(model, x, y, t):
    trained = ex.wrap(model, x, y, l2=1.0, checkpoints=[(model.state_dict(), 0.1)])
    ways = [
        ("if", "captum"),
        ("rif", "gauss_newton"),
        ("tracin", "captum"),
        ("tracin", None, "last"),
        ("knn",),
        ("local",),
    ]
    assert ex.EXPLAINERS["random"](trained).scores(t).shape == (4, 30)
    return np.stack([ex.EXPLAINERS[name](trained, *options).scores(t) for name, *options in ways])


@pytest.fixture(scope="module")
def plain():
    return all_scores(Net(), X, Y, T)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_scores_like_a_plain_array(plain, form):
    np.testing.assert_allclose(all_scores(*FORMS[form]()), plain, atol=1e-6)


def test_a_data_set_too_large_to_hold_is_read_as_needed(plain, monkeypatch):
    monkeypatch.setattr(sources, "_HELD_CELLS", 0)
    np.testing.assert_allclose(all_scores(*FORMS["data set"]()), plain, atol=1e-6)


def test_inference_mode_changes_nothing(plain):
    with torch.inference_mode():
        np.testing.assert_allclose(all_scores(Net(), X.clone(), Y.clone(), T.clone()), plain, atol=1e-6)
        fitted = ex.fit(X, Y, hidden=3, layers="all", training="adam")
        assert ex.EXPLAINERS["dm"](fitted, subsets=2).scores(T).any()


@pytest.mark.parametrize("form", ["tuple", "dict", "data set", "shuffled loader"])
def test_retraining_gets_its_rows_in_the_form_that_was_given(form):
    model, x, y, t = FORMS[form]()
    seen = []

    def train(part, labels, weights):
        seen.append((part, labels, weights))
        return model

    trained = ex.wrap(model, x, y, retrain=train, weights={2: 5})
    np.testing.assert_allclose(retrained_margins(trained, [np.arange(30) >= 20], t)[0], trained.margins(t))
    part, labels, weights = seen[0]
    assert isinstance(part, data.Dataset if form == "data set" else type(x))
    assert labels.equal(Y[20:]) and weights.equal(torch.where(labels == 2, 5.0, 1.0))
    assert ex.wrap(model, part, labels).margins(trained.x[20:]) == pytest.approx(trained.margins(trained.inputs(part)))


def test_repeats_of_a_subset_get_new_seeds():
    trained = ex.wrap(nn.Linear(4, 3), X, Y, retrain=lambda x, y: nn.Linear(4, 3))
    first, again = (retrain(trained, np.ones((3, 30))).margins(T) for _ in range(2))
    assert (first == again).all() and len(np.unique(first[:, 0])) == 3


@pytest.mark.parametrize("way", ["rows", "classes", "mapping", "sampler"])
def test_weights_give_the_influence_of_the_weighted_objective(way):
    by_row = torch.tensor([0.2, 0.4, 2.4], dtype=torch.float64)[Y]
    fitted = ex.fit(X, Y, 1e-2, weights=by_row)
    weights = {"rows": by_row, "classes": [0.2, 0.4, 2.4], "mapping": {0: 0.2, 1: 0.4, 2: 2.4}}.get(way)
    sampler = data.WeightedRandomSampler(by_row * 7, 30) if way == "sampler" else None
    wrapped = ex.wrap(
        fitted.module, data.DataLoader(data.TensorDataset(X, Y), sampler=sampler), weights=weights, l2=1e-2
    )
    np.testing.assert_allclose(*(ex.EXPLAINERS["if"](m).scores(T) for m in (wrapped, fitted)), atol=1e-10)


def test_memory_formats_and_sparse_gradients_change_nothing():
    torch.manual_seed(0)
    cnn = nn.Sequential(nn.Conv2d(2, 3, 2), nn.Flatten(), nn.Linear(3, 3))
    bag, sparse_bag = (nn.Sequential(nn.EmbeddingBag(9, 2, sparse=s), nn.Linear(2, 3)) for s in (False, True))
    sparse_bag.load_state_dict(bag.state_dict())
    turned = deepcopy(cnn).to(memory_format=torch.channels_last)
    for models, x in [((cnn, turned), torch.randn(30, 2, 2, 2)), ((bag, sparse_bag), torch.randint(9, (30, 3)))]:
        both = [ex.wrap(model, x, Y, l2=1.0, checkpoints=[(model.state_dict(), 1)]) for model in models]
        for name in ("if", "tracin"):
            np.testing.assert_allclose(*(ex.EXPLAINERS[name](trained).scores(x[:2]) for trained in both))


class Ending(nn.Linear):
    def __init__(self, outputs, ending):
        super().__init__(4, outputs)
        self.ending = ending

    def forward(self, x):
        return self.ending(super().forward(x))


@pytest.mark.parametrize(
    ("outputs", "ending"),
    [
        (1, lambda z: torch.sigmoid(z / 2).squeeze(1)),
        (1, lambda z: 1 / (1 + torch.exp(-z))),
        (1, lambda z: (z.tanh() + 1) / 2),
        (1, nn.functional.logsigmoid),
        (2, lambda z: z.softmax(1)[:, 1]),
        (5, lambda z: z.sigmoid().mean(1).clamp(0.01, 0.99)),
    ],
)
def test_one_probability_is_never_taken_for_a_logit(outputs, ending):
    with pytest.raises(ex.InputError, match="probabilit"):
        ex.wrap(Ending(outputs, ending), X, Y % 2)


def test_logits_that_happen_to_lie_between_zero_and_one_are_accepted():
    model = Ending(1, lambda z: z / 2)
    nn.init.zeros_(model.weight), nn.init.ones_(model.bias)
    assert ex.wrap(model, X, Y % 2).margins(T) == pytest.approx(0.5)


class Noisy(data.TensorDataset):
    def __getitem__(self, row):
        return X[row] + torch.randn(4), Y[row]


def test_what_would_give_wrong_scores_is_named():
    rows = data.TensorDataset(X, Y)
    for attempt, message in [
        (lambda: ex.wrap(nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False), Net()), X, Y), "other rows"),
        (lambda: ex.wrap(Ending(3, lambda z: z - z.mean(0)), X, Y), "other rows"),
        (lambda: ex.wrap(Net(), Noisy(X)), "augmentation"),
        (lambda: ex.wrap(Net(), data.DataLoader(rows, sampler=data.SubsetRandomSampler(range(9)))), "Subset"),
        (lambda: ex.wrap(Net(), X), "labels"),
        (lambda: ex.wrap(Net(), ["a text"] * 30, Y), "`encode`"),
        (lambda: ex.wrap(Halves(), X, Y), "tuple or a dict"),
        (lambda: ex.wrap(Halves(), {"left": X, "right": T}, Y), "same number of rows"),
        (lambda: ex.wrap(Halves(), {"left": [[1], [1, 2]]}, [0, 1]), "Pad them"),
        (lambda: ex.wrap(Halves(), halves(X), Y).predict(T), "form of the training inputs"),
        (lambda: ex.wrap(Ending(3, lambda z: {"hidden": z}), X, Y), "holds no logits"),
        (lambda: ex.wrap(Net(), X, Y, dtype=torch.float16), "float32 or torch.float64"),
        (lambda: ex.wrap(Net(), X, Y, weights={7: 2}), r"weights names \[7\]"),
        (lambda: ex.fit(sparse.eye_array(20_000), np.arange(20_000) % 2), "TruncatedSVD"),
        (lambda: ex.fit(X, Y, hidden=10**8), "limit is 4,096"),
        (lambda: ex.EXPLAINERS["dm"](ex.fit(X, Y), subsets=10**7), "limit is 100,000"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            attempt()
