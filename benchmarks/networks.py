"""Small networks trained end to end, and what really happens to them when half of their training rows go."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.metrics.intervals import students_t
from exemplars.metrics.lds import resampled_lds
from exemplars.models import objective, random_subsets
from exemplars.paths import cache_dir
from exemplars.support.cache import digest

DECAY = 1e-4


def train(
    make: Callable[[], nn.Module], epochs: int, lr: float, x: Tensor, y: Tensor, seed: int = 0, decay: float = DECAY
) -> nn.Module:
    torch.manual_seed(seed)
    model = make()
    optimiser = torch.optim.Adam(model.parameters(), lr, weight_decay=decay, fused=True)
    for rows in (rows for _ in range(epochs) for rows in torch.randperm(len(x)).split(64)):
        optimiser.zero_grad()
        objective.loss(model(x[rows]), y[rows]).mean().backward()
        optimiser.step()
    return model.eval()


@dataclass
class Case:
    """A trained network, its explananda, and their margins after retraining on half-size subsets from new seeds.

    `again` holds a second retraining on each subset, which gives the ceiling of the LDS.
    """

    model: nn.Module
    x: Tensor
    y: Tensor
    test: Tensor
    keep: np.ndarray
    margins: np.ndarray
    again: np.ndarray

    def wrapped(self, **options: object) -> ex.Trained:
        return ex.wrap(self.model, self.x, self.y, l2=DECAY, **options)

    def lds(self, scores: np.ndarray) -> metrics.Estimate:
        return metrics.lds_estimate(scores @ self.keep.T, self.margins.T)

    def lead(self, scores: np.ndarray, others: np.ndarray) -> metrics.Estimate:
        """The LDS of `scores` less that of `others`, on the same resamples of the explananda and the subsets."""
        value = self.lds(scores).value - self.lds(others).value
        first, second = (resampled_lds(each @ self.keep.T, self.margins.T) for each in (scores, others))
        error = students_t(len(self.keep)) * (first - second).std()
        return metrics.Estimate(value, value - error, value + error)

    @property
    def ceiling(self) -> metrics.Estimate:
        return metrics.lds_ceiling(self.margins.T, self.again.T)


def remembered(key: object, compute: Callable[[], Tensor]) -> np.ndarray:
    """Each retraining's margins are kept in the cache's folder, so a run that was stopped goes on from there."""
    path = cache_dir() / "benchmarks" / f"{digest(key)}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute().detach().numpy())
    return np.load(path)


def weights_of(model: nn.Module) -> np.ndarray:
    return torch.cat([p.detach().flatten() for p in model.parameters()]).numpy()


def case(fit: Callable, x: Tensor, y: Tensor, test: Tensor, subsets: int) -> Case:
    """The retraining is a plain loop that owes nothing to the explainers."""
    model, keep = fit(x, y), random_subsets(len(x), subsets, 0.5, np.random.default_rng(0))
    predicted, key = objective.per_class(model(test)).argmax(1), (weights_of(model), test.numpy())

    def margins(seed: int, rows: np.ndarray) -> Tensor:
        return objective.margin(fit(x[rows], y[rows], seed=seed)(test), predicted)

    twice = enumerate([*keep, *keep], 1)
    each = [remembered((key, seed, rows), partial(margins, seed, rows)) for seed, rows in twice]
    return Case(model, x, y, test, keep, *np.split(np.stack(each), 2))


def mlp(*widths: int) -> nn.Module:
    layers = [layer for pair in zip(widths, widths[1:], strict=False) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def cnn(*widths: int, outputs: int = 1) -> nn.Module:
    pairs = zip(widths, widths[1:], strict=False)
    layers = [layer for pair in pairs for layer in (nn.Conv2d(*pair, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], outputs))
    return model.to(memory_format=torch.channels_last)  # which trains faster on a CPU


def embeddings(name: str, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    study = ex.Study(name)
    return (
        torch.tensor(study.x_train[:rows]).float(),
        torch.tensor(study.y_train[:rows]),
        torch.tensor(study.x[:200]).float(),
    )


def pixels() -> tuple[Tensor, Tensor, Tensor]:
    data = datasets.load("cats-dogs")
    x = (torch.tensor(np.stack(list(data.items))).permute(0, 3, 1, 2) - 120.0) / 64
    return x[data.train], torch.tensor(data.labels[data.train]), x[data.test[:200]]


def digits(*shape: int, classes: int = 10) -> tuple[Tensor, Tensor, Tensor]:
    """400 of scikit-learn's digits, with a tenth of the labels drawn at random. Two classes are odd and even."""
    rng, (x, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    order = rng.permutation(len(x))
    x, y = torch.tensor(x[order] / 8 - 1).float().reshape(-1, *shape), y[order[:400]] % classes
    return x[:400], torch.tensor(np.where(rng.random(400) < 0.1, rng.integers(classes, size=400), y)), x[400:500]


MEASURED = {
    "MLP": lambda: case(partial(train, partial(mlp, 2048, 64, 1), 20, 1e-3), *embeddings("cats-dogs", 1800), 60),
    "CNN": lambda: case(partial(train, partial(cnn, 3, 16, 32, 32, 64), 10, 3e-3), *pixels(), 20),
}
# The rule for the default damping was chosen on these, which share neither data nor shape with those above.
VALIDATION = {
    "MLP on messages": lambda: case(partial(train, partial(mlp, 768, 32, 1), 20, 1e-3), *embeddings("sms", 600), 40),
    "MLP on digits": lambda: case(partial(train, partial(mlp, 64, 128, 64, 10), 40, 3e-3), *digits(64), 40),
    "MLP on parity": lambda: case(partial(train, partial(mlp, 64, 256, 1), 15, 1e-3), *digits(64, classes=2), 40),
    "CNN on parity": lambda: case(partial(train, partial(cnn, 1, 16, 64), 30, 1e-2), *digits(1, 8, 8, classes=2), 40),
}
