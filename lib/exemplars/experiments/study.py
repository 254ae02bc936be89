"""One data set, one trained model, and what each explainer says about it."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.datasets import Dataset
from exemplars.errors import InputError, as_list, check_choice
from exemplars.experiments import options
from exemplars.experiments.head import Head
from exemplars.experiments.own_model import OwnModel
from exemplars.experiments.scoring import COLUMNS, checked_scores, tidy
from exemplars.experiments.settings import Settings
from exemplars.explainers import EXPLAINERS, Explainer
from exemplars.explainers.ranking import SELECTIONS, TopN, check_size, summarise
from exemplars.metrics.explanations import METRICS, OURS, Explanations, Row, measure, measure_rule
from exemplars.models import Trained, objective, random_subsets, retrain
from exemplars.support.arrays import as_array
from exemplars.support.cache import Arrays, cached, digest

_HELD_OUT_SUBSETS, _KEPT = 200, 20
_NO_EFFECT = {"explainers", "n_jobs", "scheduler"}  # the only settings that a cache key leaves out
_AFTER_TRAINING = _NO_EFFECT | {"sizes", "select", "explananda", "retrained", "backend", "variant", "dial", "damping"}


class NamedTop(TopN):
    """`indices` are positions among the training rows, and `names` are those rows as the data set names them."""

    names: np.ndarray


class Study:
    """A data set (a name, or a Dataset) under some settings. Results are computed when asked for, and cached."""

    def __init__(self, data: str | Dataset | Head | OwnModel, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self._model = model = data if isinstance(data, Head | OwnModel) else Head(data, settings)
        self.data, self.features, self.l2 = model.data, model.features, model.l2
        self.convex = model.convex  # retraining has one right answer
        self.inputs = model.inputs  # what the model takes for the rows at some positions of the data set
        self._names, self._classes = self.data.origins[self.data.train], np.array(self.data.classes, dtype=object)
        self.y_train = self.data.labels[self.data.train]
        check_size(max(settings.sizes), len(self.y_train))
        defaults = vars(settings)["filled"].get("explainers", ()) if isinstance(model, OwnModel) else ()
        self._left_out = [name for name in defaults if not options.serves(EXPLAINERS[name], model.trained)]
        self.explainers = [name for name in settings.explainers if name not in self._left_out]
        self._pool, self.on_rule = self.data.test, False  # the rows that the explananda are drawn from
        self.rows = self._pool[self._sample(len(self._pool), settings.explananda)]  # positions in the data set
        self._added: dict[str, np.ndarray] = {}
        self._live: dict[tuple, Explainer] = {}
        self._memory: dict[tuple, Any] = {}  # results, which the studies that `explaining` makes share

    @staticmethod
    def from_model(
        trained: Trained,
        x_test: Any,
        y_test: Any = None,
        settings: Settings | None = None,
        name: str = "own",
        *,
        version: str | None = None,
    ) -> "Study":
        """A study of the result of `wrap` or `fit`, which explains the rows of `x_test`.

        Its results stay in memory. With a `version`, which you change with your code, they are cached on disk too.
        """
        return Study(OwnModel(trained, x_test, y_test, name, version), settings)

    def explaining(self, rows: Any, most: int | None = None) -> Self:
        """The same model, explaining the rows at these positions of the data set, or a sample of `most` of them."""
        other, rows, count = copy(self), np.atleast_1d(rows), len(self.data.labels)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not len(rows) or rows.min() < 0 or rows.max() >= count:
            raise InputError(f"rows must be positions in the data set, from 0 to {count - 1}.")
        other.rows, other._pool = rows[self._sample(len(rows), most or len(rows))], rows.copy()
        other.on_rule, other._added = False, {}
        other.explainers = [name for name in self.explainers if name not in self._added]
        return other

    def for_rule(self) -> Self:
        """The same model, explaining only the test rows that meet the rule. Its table holds correctness."""
        test, meets = self.data.test, self.data.meets_rule
        if meets is None or not meets[test].any():
            raise InputError(f"No test row of {self.data.name} meets a rule, so correctness cannot be measured.")
        other = self.explaining(test[meets[test]], self.settings.explananda)
        other.on_rule = True
        return other

    def varied(self, data: Dataset | None = None, **changes: Any) -> "Study":
        """The same study of other data, or with other settings. A named data set is loaded again, so split anew."""
        model, settings = self._model, self.settings.but(**changes)
        if isinstance(model, Head) and (data or changes.keys() - _AFTER_TRAINING):
            model = Head(data or model.source, settings)
        elif data:
            raise InputError("A study of your own model cannot change its data. Train on the new data, and wrap that.")
        other = Study(model, settings)
        if self.on_rule:
            other = other.for_rule()
        elif self._pool is not self.data.test:  # the explananda were chosen
            if not np.array_equal(other.data.origins, self.data.origins):
                raise InputError("The varied data has other rows. Vary the study first, and then call `explaining`.")
            other = other.explaining(self.rows)
        if model is self._model and "explainers" not in changes and np.array_equal(other.rows, self.rows):
            other._added, other.explainers = dict(self._added), list(self.explainers)
        return other

    def add(self, name: str, scores: Any) -> None:
        """Put a score matrix from elsewhere, shaped (explananda, training examples), beside the explainers."""
        if name in EXPLAINERS:
            raise InputError(f"{name!r} is one of our explainers. Give your scores another name.")
        self._added[name] = checked_scores(scores, len(self.rows), len(self.y_train))
        self._memory = {slot: result for slot, result in self._memory.items() if slot[0] != name}
        self.explainers = list(dict.fromkeys([*self.explainers, name]))

    @cached_property
    def x_train(self) -> Any:
        """What the model takes for the training examples."""
        return self.inputs(self.data.train)

    trained = property(lambda self: self._model.trained, doc="The model, trained on `x_train` and `y_train`.")
    x = property(lambda self: self.inputs(self.rows), doc="What the model takes for the explananda.")
    losses = property(lambda self: self._model.outcome["losses"], doc="Each training example's loss.")
    predictions = property(lambda self: self._model.outcome["predictions"], doc="The predicted class of every row.")
    margins = property(lambda self: self._model.outcome["margins"], doc="The log-odds of every row's predicted class.")

    @property
    def accuracy(self) -> float:
        """The share of the labelled test rows that the model gets right."""
        known = self.data.test[self.data.labels[self.data.test] >= 0]
        return float((self.predictions == self.data.labels)[known].mean()) if len(known) else np.nan

    @property
    def notes(self) -> list[str]:
        """What a reader should know about how the data were read, encoded and sampled."""
        notes = [*self.data.notes, *self.features.notes]
        if self._left_out:
            notes.append(f"Left out, since they cannot serve this model: {', '.join(self._left_out)}.")
        if len(self.rows) < len(self._pool):
            notes.append(f"Explaining {len(self.rows):,} of {len(self._pool):,} test rows; `explananda` sets how many.")
        return notes

    def sample(self, most: int) -> np.ndarray:
        """The positions, among the explananda, of a seeded sample of them."""
        return self._sample(len(self.rows), most)

    def explainer(self, name: str) -> Explainer:
        """The explainer of that name, made with its options from the settings."""
        if (slot := (name, EXPLAINERS[name])) not in self._live:  # a plugin may have been loaded again
            self._live[slot] = EXPLAINERS[name](self.trained, **self.settings.options(name, self.data.kind))
        return self._live[slot]

    def top(self, name: str, n: int | None = None, select: str | None = None) -> NamedTop:
        """An explainer's N examples for each explanandum. The defaults come from the settings."""
        n, select = self.settings.middle_size if n is None else n, select or self.settings.select
        check_size(n, len(self.y_train))
        check_choice(select, SELECTIONS, "way to select examples")
        summary = self._summary(name, n)
        top = NamedTop(*(summary[f"{select} {part}"][:, :n].copy() for part in TopN._fields))
        top.names = self._names[top.indices]
        return top

    def explained(self, name: str, n: int | None = None, select: str | None = None) -> Explanations:
        """`top`, with all that a metric needs beside it."""
        top, vectors = self.top(name, n, select), self.features.x
        similarity = metrics.cosine(vectors[self.rows], vectors, self.data.train[top.indices])
        return Explanations(*top, similarity, self.predictions[self.rows], self.y_train, self.losses)

    def explanations(self, n: int | None = None, explainers: Any = None, select: str | None = None) -> pd.DataFrame:
        """A row for each example shown, with rows named as the data set names them. A score of zero is no reason."""
        names = self.explainers if explainers is None else as_list(explainers, "explainers", str)
        table = pd.concat(self._listing(name, self.explained(name, n, select)) for name in names)
        return table[table["score"] != 0].reset_index(drop=True)

    def what_if(self, remove: Any = (), relabel: Mapping[Any, Any] | None = None) -> pd.DataFrame:
        """Each explanandum's prediction and margin, before and after retraining on changed training rows.

        `remove` lists rows, and `relabel` maps rows to labels, all named as `explanations` names them. Both margins
        are those of the class predicted before. The features, and so a table's encoding, are held fixed.
        """
        trained, classes, names = self.trained, self._classes, np.array(list(map(str, self._names)))
        if len(trained.classes) < len(classes):  # a head knows only the classes that it was trained on
            classes = classes[trained.classes]
        keep, labels = np.ones(len(names), dtype=bool), None
        for name in [remove] if np.isscalar(remove) else remove:
            keep[_position(name, names)] = False
        if relabel is not None:
            labels = as_array(trained.y).copy()
            for name, label in relabel.items():
                labels[_position(name, names)] = list(classes).index(check_choice(str(label), classes, "label"))
        if not keep.any():
            raise InputError("That would remove every training row.")
        predicted = trained.predicted(trained.inputs(self.x))
        (after,) = retrain(trained, keep[None], labels=labels, tolerance=1e-7).logits(self.x)
        columns = {
            "explanandum": self.data.origins[self.rows],
            "predicted": classes[as_array(predicted)],
            "margin": self.margins[self.rows],
            "predicted_after": classes[as_array(objective.per_class(after).argmax(1))],
            "margin_after": as_array(objective.margin(after, predicted)),
        }
        return pd.DataFrame(columns).infer_objects()

    def popularity(self, n: int | None = None) -> dict[str, np.ndarray]:
        """Each explainer's popularity of each training example."""
        return {name: metrics.popularity(self.top(name, n).indices, len(self.y_train)) for name in self.explainers}

    def table(self, select: str | None = None) -> pd.DataFrame:
        """The metrics and the diagnostics, for every explainer and size, with intervals."""
        select, sizes = select or self.settings.select, self.settings.sizes

        def said(name: str, study: Study = self) -> Explanations:
            return study.explained(name, max(sizes), select)

        def ours(name: str) -> Iterable[Row]:
            if not self.on_rule:
                return measure(name, said(name), sizes, OURS)
            meets, control = np.asarray(self.data.meets_rule), None
            others = self.data.test[~meets[self.data.test]]
            if len(others) and name in EXPLAINERS:
                control = said(name, self.explaining(others, self.settings.explananda))
            return measure_rule(name, said(name), control, sizes, meets[self.data.train])

        tables = [self.per_explainer("metrics", (select,), ours)]
        if theirs := {name: function for name, function in METRICS.items() if function is not OURS.get(name)}:
            tables += [self.tidy(measure(name, said(name), sizes, theirs)) for name in self.explainers]
        return pd.concat(tables).drop_duplicates(COLUMNS[:5], keep="last", ignore_index=True)  # theirs replace ours

    def tidy(self, rows: Iterable[Row]) -> pd.DataFrame:
        """Rows as a table with the columns of every result file."""
        return tidy(rows, self.data.name, self.settings.seed)

    def per_explainer(self, what: str, key: tuple, rows: Callable[[str], Iterable[Row]]) -> pd.DataFrame:
        """A tidy table of `rows(name)` for every explainer, cached. `what` and `key` stand for the code of `rows`."""

        def table(name: str) -> pd.DataFrame:
            return self.arrays(what, key, lambda: self.tidy(rows(name)), name)

        return pd.concat(map(table, self.explainers), ignore_index=True)

    def arrays(self, what: str, key: tuple, compute: Callable, explainer: str | None = None) -> Any:
        """The named arrays or the table that `compute` gives, cached under all that it might read of this study.

        `what` and `key` stand for its code. Name the `explainer` that it uses, if any.
        """
        data = self.data.name, self.data.test, self.data.meets_rule, self.data.shuffled, self.on_rule
        return self.shared(what, (key, _relevant(self.settings.flat()), data), compute, explainer)

    def shared(self, what: str, key: tuple, compute: Callable, explainer: str | None = None) -> Any:
        """Like `arrays`, for slow work that studies with other settings can share.

        `key` must hold all that it depends on but the model, the explananda, and the explainer with its options. The
        result is kept in memory, and on disk too if both the model and the explainer have a version.
        """
        version: Any = None if explainer else "ours"
        kind, given = None, {}
        if explainer and explainer not in self._added:
            kind, given = EXPLAINERS[explainer], self.settings.options(explainer, self.data.kind)
            version = options.version(kind)
        known = digest(what, key, self.rows, explainer, version, _relevant(given))
        if (slot := (explainer, kind, known)) not in self._memory:
            model = self._model.key
            self._memory[slot] = cached(what, (model, known) if version and model else None, compute)
        return self._memory[slot]

    def held_out_subsets(self) -> np.ndarray:
        """Random subsets of the training rows that no explainer has seen."""
        count, rng = min(_HELD_OUT_SUBSETS, self.settings.subsets), np.random.default_rng([self.settings.seed, 3])
        return random_subsets(len(self.y_train), count, self.settings.fraction, rng)

    def subset_sums(self, name: str) -> np.ndarray:
        """(explananda, held-out subsets): the sum of an explainer's scores over each subset."""
        return self._summary(name)["sums"]

    def _sample(self, count: int, most: int) -> np.ndarray:
        """At most `most` of `count` positions, in order. Of shuffled data the first are as good as any."""
        rng = np.random.default_rng([self.settings.seed, 6])
        return np.arange(count)[:most] if self.data.shuffled else np.sort(rng.permutation(count)[:most])

    def _listing(self, name: str, said: Explanations) -> pd.DataFrame:
        data, classes, n, shown = self.data, self._classes, said.indices.shape[1], said.indices.ravel()
        columns = {
            "explainer": name,
            "explanandum": data.origins[self.rows].repeat(n),
            "predicted": classes[said.predicted].repeat(n),
            "rank": np.tile(np.arange(1, n + 1), len(self.rows)),
            "example": self._names[shown],
            "label": classes[said.labels[shown]],
            "score": said.scores.ravel(),
            "similarity": said.similarity.ravel(),
            "loss": said.losses[shown],
            "outlier": said.outliers[shown],
        }
        if data.kind == "text":
            columns |= {"text": data.items[data.train[shown]], "explanandum_text": data.items[self.rows].repeat(n)}
        return pd.DataFrame(columns).infer_objects()

    def _summary(self, name: str, n: int = 0) -> Arrays:
        """What is kept of an explainer's scores, which has at least its top N."""
        s = self.settings
        kept = min(max(n, *s.sizes, _KEPT), len(self.y_train))

        def compute() -> Arrays:
            scores = [self._added[name]] if name in self._added else self.explainer(name).score_blocks(self.x)
            return summarise(scores, kept, self.held_out_subsets())

        return self.shared("scores", (kept, s.seed, s.subsets, s.fraction), compute, name)


def _relevant(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in _NO_EFFECT}


def _position(name: Any, names: np.ndarray) -> int:
    found = np.flatnonzero(names == str(name))
    if len(found) != 1:
        raise InputError(
            f"{len(found) or 'No'} training rows are named {str(name)!r}. Give a name that one row has, "
            f"as in the column `example` of the explanations, such as {str(names[0])!r}."
        )
    return found[0]
