"""One data set, one trained model, and what each explainer says about it."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property, partial
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from exemplars import datasets, metrics, plugins
from exemplars.datasets import Dataset
from exemplars.errors import InputError, as_list
from exemplars.experiments.features import features
from exemplars.experiments.scoring import checked_scores, tidy
from exemplars.experiments.settings import Settings, is_ours
from exemplars.explainers import EXPLAINERS, Explainer
from exemplars.explainers.ranking import SELECTIONS, TopN, check_size, summarise, top_n
from exemplars.metrics.explanations import METRICS, OURS, Explanations, Row, listing, measure, measure_rule
from exemplars.models import Trained, fit, random_subsets
from exemplars.support.cache import Arrays, cached_arrays, cached_table, digest

_HELD_OUT_SUBSETS, _SMALL_ROWS, _KEPT = 200, 500, 20
_MODELS: WeakValueDictionary[str, Trained] = WeakValueDictionary()  # studies of one model share it


class Study:
    """A data set (a name, or a Dataset) under some settings. Results are computed when asked for, and cached."""

    def __init__(self, data: str | Dataset, settings: Settings | None = None) -> None:
        self._source, s = data, settings or Settings()
        data = data if isinstance(data, Dataset) else datasets.load(data, s.seed, s.data_path, s.breakers, s.rule2)
        data = data.shrunk(_SMALL_ROWS) if s.small else data
        self._begin(data, s)
        self.features, self.l2 = features(data, s), s.l2 or data.l2
        weights = np.where(np.asarray(data.meets_rule), s.rule_weight, 1)[data.train] if data.planted else None
        self._fit: dict[str, Any] = {"l2": self.l2, "hidden": s.hidden, "weights": weights, "seed": s.seed}
        self._fit |= {"training": s.training, "lr": s.lr, "device": s.device}
        self._fit["layers"] = "all" if s.two_layers else "last"
        self.convex = not s.two_layers  # retraining has one right answer
        self._model_key = digest(self.features.x, data.labels, data.train, self._fit)

    def _begin(self, data: Dataset, settings: Settings) -> None:
        check_size(max(settings.sizes), len(data.train))
        self.data, self.settings, self.y_train = data, settings, data.labels[data.train]
        self.explainers, self.on_rule = list(settings.explainers), False
        self.rows, self._pool = data.test[: settings.explananda], len(data.test)  # positions in the data set
        self._live: dict[str, Explainer] = {}
        self._added: dict[str, np.ndarray] = {}
        self._control: Study | None = None  # of the test rows that do not meet the rule
        self._summaries: dict[str, Arrays] = {}

    @staticmethod
    def from_model(
        trained: Trained, x_test: Any, y_test: Any = None, settings: Settings | None = None, name: str = "own"
    ) -> "Study":
        """A study of the result of `wrap` or `fit`, which explains the rows of `x_test`."""
        from exemplars.experiments.own_model import ModelStudy

        return ModelStudy(trained, x_test, y_test, settings or Settings(), name)

    def explaining(self, rows: Any, most: int | None = None) -> Self:
        """The same model, explaining the rows at these positions of the data set, or the first `most` of them."""
        other, rows, count = copy(self), np.atleast_1d(rows), len(self.data.labels)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows) or rows.min() < 0 or rows.max() >= count:
            raise InputError(f"rows must be positions in the data set, from 0 to {count - 1}.")
        other.rows, other._pool, other.on_rule, other._added, other._summaries = rows[:most], len(rows), False, {}, {}
        other.explainers = [name for name in self.explainers if name not in self._added]
        return other

    def for_rule(self) -> Self:
        """The same model, explaining only the test rows that meet the rule. Its table holds correctness."""
        test, meets = self.data.test, self.data.meets_rule
        if meets is None or not meets[test].any():
            raise InputError(f"No test row of {self.data.name} meets a rule, so correctness cannot be measured.")
        other = self.explaining(test[meets[test]], self.settings.explananda)
        other.on_rule = True
        other._control = self.explaining(test[~meets[test]], self.settings.explananda) if (~meets[test]).any() else None
        return other

    def varied(self, data: Dataset | None = None, **settings: Any) -> "Study":
        """The same study of other data, or with other settings. A named data set is loaded again, so split anew."""
        other = self._remade(data, self.settings.but(**settings))
        return other.for_rule() if self.on_rule else other

    def add(self, name: str, scores: Any) -> None:
        """Put a score matrix from elsewhere, shaped (explananda, training examples), beside the explainers."""
        if name in EXPLAINERS:
            raise InputError(f"{name!r} is one of our explainers. Give your scores another name.")
        self._added[name] = checked_scores(scores, len(self.rows), len(self.y_train))
        self._summaries.pop(name, None)
        self.explainers = list(dict.fromkeys([*self.explainers, name]))

    @cached_property
    def trained(self) -> Trained:
        """The head, trained on `x_train` and `y_train`."""
        model = _MODELS.get(self._model_key) or fit(self.x_train, self.y_train, **self._fit)
        return _MODELS.setdefault(self._model_key, model)

    @cached_property
    def x_train(self) -> Any:
        """What the model takes for the training examples."""
        return self.inputs(self.data.train)

    x = property(lambda self: self.inputs(self.rows), doc="What the model takes for the explananda.")
    losses = property(lambda self: self._outcome["losses"], doc="Each training example's loss.")
    predictions = property(lambda self: self._outcome["predictions"], doc="The predicted class of every row.")
    margins = property(lambda self: self._outcome["margins"], doc="The log-odds of every row's predicted class.")

    @property
    def accuracy(self) -> float:
        """The share of the labelled test rows that the model gets right."""
        known = self.data.test[self.data.labels[self.data.test] >= 0]
        return float((self.predictions == self.data.labels)[known].mean()) if len(known) else np.nan

    @property
    def notes(self) -> list[str]:
        """What a reader should know about how the data were read, encoded and sampled."""
        sample = f"Explaining {len(self.rows):,} of {self._pool:,} test rows; `explananda` sets how many."
        return [*self.data.notes, *self.features.notes, *([sample] if len(self.rows) < self._pool else [])]

    def inputs(self, rows: Any) -> Any:
        """What the model takes for the rows at these positions of the data set."""
        return self.features.x[rows]

    def explainer(self, name: str) -> Explainer:
        """The explainer of that name, made with its options from the settings."""
        if name not in self._live:
            self._live[name] = EXPLAINERS[name](self.trained, **self.options(name))
        return self._live[name]

    def options(self, name: str) -> dict[str, Any]:
        """The arguments that the settings give an explainer of this data set."""
        options = self.settings.options(name)
        if options.get("divisor") == "by_kind":
            options["divisor"] = "error" if self.data.kind == "text" else "clipped"
        return options

    def top(self, name: str, n: int | None = None, select: str | None = None) -> TopN:
        """An explainer's N examples for each explanandum. The defaults come from the settings."""
        n, select = self.settings.middle_size if n is None else n, select or self.settings.select
        check_size(n, len(self.y_train))
        if n <= self._kept and select in SELECTIONS:
            return TopN(*(self._summary(name)[f"{select} {part}"] for part in TopN._fields)).first(n)
        if name in self._added:
            return top_n(self._added[name], n, select)
        return self.explainer(name).top(self.x, n, select)

    def explained(self, name: str, n: int | None = None, select: str | None = None) -> Explanations:
        """`top`, with all that a metric needs beside it."""
        top, vectors = self.top(name, n, select), self.features.x
        similarity = metrics.cosine(vectors[self.rows], vectors[self.data.train], top.indices)
        return Explanations(*top, similarity, self.predictions[self.rows], self.y_train, self.losses)

    def explanations(self, n: int | None = None, explainers: Any = None, select: str | None = None) -> pd.DataFrame:
        """A row for each example shown, with rows named as the data set names them."""
        names = self.explainers if explainers is None else as_list(explainers, "explainers", str)
        tables = [listing(name, self.explained(name, n, select), self.data, self.rows) for name in names]
        return pd.concat(tables, ignore_index=True)

    def popularity(self, n: int | None = None) -> dict[str, np.ndarray]:
        """Each explainer's popularity of each training example."""
        return {name: metrics.popularity(self.top(name, n).indices, len(self.y_train)) for name in self.explainers}

    def table(self, select: str | None = None) -> pd.DataFrame:
        """The metrics and the diagnostics, for every explainer and size, with intervals."""
        select, sizes = select or self.settings.select, self.settings.sizes
        said = partial(self.explained, n=max(sizes), select=select)

        def ours(name: str) -> Iterable[Row]:
            if not self.on_rule:
                return measure(name, said(name), sizes, OURS)
            control = (
                self._control.explained(name, max(sizes), select) if self._control and name in EXPLAINERS else None
            )
            return measure_rule(name, said(name), control, sizes, np.asarray(self.data.meets_rule)[self.data.train])

        rule = self.on_rule and (self.data.meets_rule, self._control and self._control.rows)
        table = self.per_explainer("metrics", (select, rule), ours)
        theirs = {name: function for name, function in METRICS.items() if function is not OURS.get(name)}
        rows = [row for name in self.explainers if theirs for row in measure(name, said(name), sizes, theirs)]
        return pd.concat([table, tidy(rows, self.data.name, self.settings.seed)], ignore_index=True) if rows else table

    def per_explainer(self, what: str, key: tuple, rows: Callable[[str], Iterable[Row]]) -> pd.DataFrame:
        """A tidy table of `rows(name)` for every explainer, cached. `key` holds whatever else the rows depend on."""

        def compute(name: str) -> pd.DataFrame:
            return tidy(rows(name), self.data.name, self.settings.seed)

        key = (key, self.data.name, self.settings.sizes)
        tables = [self._cached(cached_table, what, e, key, partial(compute, e), rows) for e in self.explainers]
        return pd.concat(tables, ignore_index=True)

    def arrays(self, what: str, key: tuple, compute: Callable[[], Arrays]) -> Arrays:
        """Arrays that depend on this model, these explananda and `key`, cached."""
        return cached_arrays(what, (self._model_key, self.rows, key), compute)

    def held_out_subsets(self) -> np.ndarray:
        """Random subsets of the training rows that no explainer has seen."""
        count, rng = min(_HELD_OUT_SUBSETS, self.settings.subsets), np.random.default_rng([self.settings.seed, 3])
        return random_subsets(len(self.y_train), count, self.settings.fraction, rng)

    def subset_sums(self, name: str) -> np.ndarray:
        """(explananda, held-out subsets): the sum of an explainer's scores over each subset."""
        return self._summary(name)["sums"]

    def _remade(self, data: Dataset | None, settings: Settings) -> "Study":
        return type(self)(data or self._source, settings)

    @cached_property
    def _outcome(self) -> Arrays:
        def compute() -> Arrays:
            model, x = self.trained, self.features.x
            return {"losses": model.losses(), "predictions": model.predict(x), "margins": model.margins(x)}

        return cached_arrays("model", (self._model_key,), compute, (Study,))

    @property
    def _kept(self) -> int:
        return min(max(*self.settings.sizes, _KEPT), len(self.y_train))

    def _summary(self, name: str) -> Arrays:
        def compute() -> Arrays:
            scores = [self._added[name]] if name in self._added else self.explainer(name).score_blocks(self.x)
            return summarise(scores, self._kept, self.held_out_subsets())

        if name not in self._summaries:
            self._summaries[name] = self._cached(cached_arrays, "scores", name, (), compute, compute)
        return self._summaries[name]

    def _cached(self, cache: Callable, what: str, name: str, key: tuple, compute: Callable, code_of: Callable) -> Any:
        """One explainer's result. It is cached only if a key can cover that explainer's code."""
        kind, s = None if name in self._added else EXPLAINERS[name], self.settings
        code = kind and (kind.__qualname__ if is_ours(kind) else plugins.version(kind))
        if not code:
            return compute()
        options = {key: value for key, value in self.options(name).items() if key not in ("n_jobs", "scheduler")}
        scores = (self._model_key, self.rows, name, code, options, self._kept, s.seed, s.subsets, s.fraction)
        return cache(what, (scores, key), compute, (Study, kind, code_of))
