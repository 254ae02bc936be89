"""What a study explains by default: a head that we train on a data set's features."""

from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from exemplars import datasets
from exemplars.datasets import Dataset
from exemplars.experiments.features import features
from exemplars.experiments.settings import Settings
from exemplars.models import Trained
from exemplars.models.heads import fit
from exemplars.support.cache import Arrays, cached, digest

_SMALL_ROWS = 500
_MODELS: WeakValueDictionary[str, Trained] = WeakValueDictionary()  # studies of one model share it


class Head:
    """The data, its features and the model. The model is trained only when something that is not cached needs it."""

    def __init__(self, source: str | Dataset, s: Settings) -> None:
        self.source = data = source
        if not isinstance(data, Dataset):
            data = datasets.load(data, s.seed, s.data_path, s.breakers, s.rule2)
        self.data = data = datasets.shrunk(data, _SMALL_ROWS) if s.small else data
        self.features, self.l2, self.convex = features(data, s), s.l2 or data.l2, not s.two_layers
        self._fit: dict[str, Any] = {name: getattr(s, name) for name in ("hidden", "seed", "training", "lr", "device")}
        self._fit |= {"l2": self.l2, "layers": "all" if s.two_layers else "last"}
        if data.planted:
            self._fit["weights"] = np.where(np.asarray(data.meets_rule), s.rule_weight, 1)[data.train]
        self.key = digest(self.features.x, data.labels, data.train, self._fit)

    @cached_property
    def trained(self) -> Trained:
        """The head, trained on the training rows."""
        rows = self.data.train
        model = _MODELS.get(self.key) or fit(self.inputs(rows), self.data.labels[rows], **self._fit)
        return _MODELS.setdefault(self.key, model)

    @cached_property
    def outcome(self) -> Arrays:
        """The training rows' losses, and every row's prediction and margin."""

        def compute() -> Arrays:
            model, x = self.trained, self.features.x
            return {"losses": model.losses(), "predictions": model.predict(x), "margins": model.margins(x)}

        return cached("model", (self.key,), compute)

    def inputs(self, rows: Any) -> np.ndarray:
        """What the model takes for the rows at these positions of the data set."""
        return self.features.x[rows]
