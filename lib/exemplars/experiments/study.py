"""One data set, one trained model, and what each explainer says about it.

A study asks the questions and hands the work on: to `model.py` for training, `study_cache.py` for keeping results,
`listing.py` for the table of examples, and `what_if.py` for retraining on changed rows.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exemplars import metrics
from exemplars.datasets import Dataset
from exemplars.errors import InputError, as_list, check_choice
from exemplars.experiments import options
from exemplars.experiments.added_scores import AddedScores
from exemplars.experiments.listing import listing
from exemplars.experiments.model import Model
from exemplars.experiments.registered_model import registered_model
from exemplars.experiments.scoring import COLUMNS, checked_scores, tidy
from exemplars.experiments.settings import AFTER_TRAINING, Settings
from exemplars.experiments.study_cache import StudyCache
from exemplars.experiments.trained_model import trained_model
from exemplars.experiments.what_if import what_if
from exemplars.explainers import EXPLAINERS, Explainer
from exemplars.explainers.ranking import SELECTIONS, TopN, check_size, summarise
from exemplars.metrics.explanations import METRICS, OURS, Explanations, Row, measure, measure_rule
from exemplars.models import Inputs, Trained, random_subsets
from exemplars.models.registry import HEAD
from exemplars.models.trained import Data
from exemplars.support.cache import Arrays

_HELD_OUT_SUBSETS = 200
_EXAMPLES_KEPT = 20  # of each explanation at the least, so that a somewhat larger N needs no new scores


class NamedTop(TopN):
    """`indices` are positions among the training rows, and `names` are those rows as the data set names them."""

    names: np.ndarray


class Study:
    """A data set and a way to train a model on it. Results are computed when they are asked for, and cached.

    Parameters
    ----------
    data : str or Dataset
        A data set, or the name of one in `DATASETS`. For a model that is trained already, use `Study.from_model`.
    settings : Settings, optional
        The model, the explainers, the seed and every other choice. The default is `Settings()`.

    Attributes
    ----------
    data : Dataset
        The rows, and their split into training and test rows.
    rows : ndarray
        The explananda, as positions in `data`. Of more test rows than `settings.explananda`, a seeded sample.
    y_train : ndarray
        The training labels, as positions in `data.classes`.
    explainers : list of str
        The names of the explainers that the tables compare.
    left_out : dict
        Each explainer that cannot serve this model or these explananda, with the reason.

    Examples
    --------
    >>> import exemplars as ex
    >>> study = ex.Study("sms", ex.Settings(explainers=["knn"], sizes=[5], small=True))
    >>> study.top("knn").indices.shape
    (40, 5)
    >>> study.table()["metric"].tolist()[:2]
    ['relevance', 'active_domain']
    """

    def __init__(self, data: str | Dataset | Model, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._model = data if isinstance(data, Model) else registered_model(data, self.settings)
        self.data = self._model.data
        self.features = self._model.features
        self.l2 = self._model.l2
        self.inputs = self._model.inputs  # what the model takes for the rows at some positions of the data set
        self.y_train = self.data.labels[self.data.train]
        check_size(max(self.settings.sizes), len(self.y_train))

        self._pool = self.data.test  # the rows that the explananda are drawn from
        self.rows = self._pool[self._sample(len(self._pool), self.settings.explananda)]
        self.on_rule = False  # whether the explananda are the test rows that meet the rule
        self._added: dict[str, AddedScores] = {}
        self._live: dict[tuple[str, options.Entry], Explainer] = {}
        self._refusals = self._explainers_that_refuse()

    @staticmethod
    def from_model(
        trained: Trained,
        x_test: Data,
        y_test: ArrayLike | None = None,
        settings: Settings | None = None,
        name: str = "own",
        *,
        version: str | None = None,
    ) -> "Study":
        """A study of a model that is trained already. It ignores the settings that say how to train one.

        Parameters
        ----------
        trained : Trained
            The result of `wrap` or `fit`.
        x_test : array-like
            The rows to explain, in the form of the training rows.
        y_test : array-like, optional
            Their labels, for the accuracy.
        settings : Settings, optional
            Of its default explainers, those that cannot serve the model are left out.
        name : str
            What the tables call the data set.
        version : str, optional
            Without one, results stay in memory. With one, which you change with your code, they are kept on disk too.

        Returns
        -------
        Study
        """
        return Study(trained_model(trained, x_test, y_test, name, version), settings)

    # ---- Other studies of the same kind

    def explaining(self, rows: ArrayLike, most: int | None = None) -> Self:
        """The same model, explaining other rows.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in `data`, as in `study.rows`.
        most : int, optional
            Of more rows than this, a seeded sample is explained.

        Returns
        -------
        Study
        """
        pool = np.array(rows, ndmin=1)
        count = len(self.data.labels)
        if pool.ndim != 1 or pool.dtype.kind not in "iu" or not len(pool) or pool.min() < 0 or pool.max() >= count:
            raise InputError(f"rows must be positions in the data set, from 0 to {count - 1}.")
        other = copy(self)
        other._pool = pool
        other.rows = pool[self._sample(len(pool), most or len(pool))]
        other.on_rule = False
        return other

    def for_rule(self) -> Self:
        """The same model, explaining only the test rows that meet the rule.

        Returns
        -------
        Study
            Its table holds correctness, with its control.
        """
        test = self.data.test
        meets = self.data.meets_rule
        if meets is None or not meets[test].any():
            raise InputError(f"No test row of {self.data.name} meets a rule, so correctness cannot be measured.")
        other = self.explaining(test[meets[test]], self.settings.explananda)
        other.on_rule = True
        return other

    def varied(self, data: Dataset | None = None, **changes: object) -> "Study":
        """The same study of other data, or with other settings. Explananda that were chosen stay.

        Parameters
        ----------
        data : Dataset, optional
            The data to train on instead. Without it, a named data set is loaded again, so a new seed splits it anew.
        **changes
            New values for any of the settings, as for `Settings.but`.

        Returns
        -------
        Study
        """
        settings = self.settings.but(**changes)
        model = self._model
        if model.source is None:
            if data is not None:
                raise InputError("A trained model cannot change its data. Register the way to train it in MODELS.")
        elif data is not None or changes.keys() - AFTER_TRAINING:
            model = registered_model(data or model.source, settings)

        other = Study(model, settings)
        if self.on_rule:
            other = other.for_rule()
        elif self._pool is not self.data.test:  # the explananda were chosen
            if not np.array_equal(other.data.origins, self.data.origins):
                raise InputError("The varied data has other rows. Vary the study first, and then call `explaining`.")
            other = other.explaining(self.rows)
        if model is self._model and "explainers" not in changes:
            other._added = self._added
        return other

    # ---- The model

    @property
    def trained(self) -> Trained:
        """The model, trained on `x_train` and `y_train`."""
        return self._model.trained

    @cached_property
    def x_train(self) -> Inputs:
        """What the model takes for the training examples."""
        return self.inputs(self.data.train)

    @property
    def x(self) -> Inputs:
        """What the model takes for the explananda."""
        return self.inputs(self.rows)

    @property
    def losses(self) -> np.ndarray:
        """Each training example's loss."""
        return self._model.outcome["losses"]

    @property
    def predictions(self) -> np.ndarray:
        """The predicted class of every row of the data set, as a position in `data.classes`."""
        return self._model.outcome["predictions"]

    @property
    def margins(self) -> np.ndarray:
        """The log-odds of every row's predicted class."""
        return self._model.outcome["margins"]

    @property
    def convex(self) -> bool:
        """Whether retraining has one right answer. If not, it may be random."""
        return bool(self._model.outcome["convex"])

    @property
    def accuracy(self) -> float:
        """The share of the labelled test rows that the model gets right."""
        labelled = self.data.test[self.data.labels[self.data.test] >= 0]
        if not len(labelled):
            return np.nan
        return float((self.predictions[labelled] == self.data.labels[labelled]).mean())

    @property
    def notes(self) -> list[str]:
        """What a reader should know about how the data were read, encoded and sampled."""
        notes = [*self.data.notes, *self.features.notes, *self._model.notes, *_sentences(self.left_out)]
        if len(self.rows) < len(self._pool):
            notes.append(f"Explaining {len(self.rows):,} of {len(self._pool):,} test rows; `explananda` sets how many.")
        return notes

    # ---- The explainers, and what they show

    @property
    def explainers(self) -> list[str]:
        """The names of the explainers and the added scores that the tables compare."""
        left_out = self.left_out
        return [name for name in (*self.settings.explainers, *self._added) if name not in left_out]

    @property
    def left_out(self) -> dict[str, str]:
        """Each explainer that cannot serve this model or these explananda, with the reason."""
        uncovered = {name: added.why_not for name, added in self._added.items() if not added.covers(self.rows)}
        return self._refusals | uncovered

    def add(self, name: str, scores: ArrayLike) -> None:
        """Put a score matrix from elsewhere beside the explainers. It also serves any study of some of its explananda.

        Parameters
        ----------
        name : str
            What the tables call it.
        scores : array-like of shape (explananda, training examples)
            A positive score supports the prediction.
        """
        if name in EXPLAINERS or name in self.settings.explainers:
            raise InputError(f"{name!r} is one of our explainers. Give your scores another name.")
        added = AddedScores(name, self.rows, checked_scores(scores, len(self.rows), len(self.y_train)))
        self._added = self._added | {name: added}  # a new dict, since other studies may share the old one

    def explainer(self, name: str) -> Explainer:
        """An explainer of the model, made with its options from the settings.

        Parameters
        ----------
        name : str
            Its name in `EXPLAINERS`, perhaps with an option, as in "if(damping=0.1)".

        Returns
        -------
        Explainer
        """
        entry = options.explainer_entry(name)  # part of the key, since a plugin may have been loaded again
        if (name, entry) not in self._live:
            self._live[name, entry] = entry(self.trained, **self.settings.options(name, self.data.kind))
        return self._live[name, entry]

    def top(self, name: str, n: int | None = None, select: str | None = None) -> NamedTop:
        """An explainer's N examples for each explanandum.

        Parameters
        ----------
        name : str
            The explainer.
        n : int, optional
            How many examples. The default is the middle one of `settings.sizes`.
        select : {"absolute", "supporters", "opposers", "both"}, optional
            Which examples. The default is `settings.select`.

        Returns
        -------
        NamedTop
            Its `scores`, its `indices` among the training rows, and their `names` are each shaped (explananda, N).
        """
        n = self.settings.middle_size if n is None else n
        check_size(n, len(self.y_train))
        select = check_choice(select or self.settings.select, SELECTIONS, "way to select examples")
        summary = self._summary(name, n)
        top = NamedTop(summary[f"{select} indices"][:, :n].copy(), summary[f"{select} scores"][:, :n].copy())
        top.names = self.data.origins[self.data.train[top.indices]]
        return top

    def explained(self, name: str, n: int | None = None, select: str | None = None) -> Explanations:
        """The examples of `top`, with all that a metric needs beside them.

        Parameters
        ----------
        name, n, select
            As for `top`.

        Returns
        -------
        Explanations
        """
        top = self.top(name, n, select)
        vectors = self.features.x
        similarity = metrics.cosine(vectors[self.rows], vectors, self.data.train[top.indices])
        return Explanations(top.indices, top.scores, similarity, self.predictions[self.rows], self.y_train, self.losses)

    def explanations(
        self, n: int | None = None, explainers: str | Sequence[str] | None = None, select: str | None = None
    ) -> pd.DataFrame:
        """The examples as a table to read. One whose score is zero is no reason, and is left out.

        Parameters
        ----------
        n, select
            As for `top`.
        explainers : str or list of str, optional
            The default is all of the study's.

        Returns
        -------
        DataFrame
            A row for each example shown, with rows named as the data set names them.
        """
        names = self.explainers if explainers is None else as_list(explainers, "explainers", str)
        tables = [listing(name, self.explained(name, n, select), self.data, self.rows) for name in names]
        return pd.concat(tables, ignore_index=True)

    def what_if(
        self, remove: Hashable | Iterable[Hashable] = (), relabel: Mapping[Hashable, Hashable] | None = None
    ) -> pd.DataFrame:
        """Retrain the model on changed training rows. The features, and so a table's encoding, are held fixed.

        Parameters
        ----------
        remove : name or list of names
            The training rows to leave out, named as in the column `example` of `explanations`.
        relabel : dict, optional
            The new label of each training row, by its name.

        Returns
        -------
        DataFrame
            For each `explanandum`: `predicted`, `margin`, `predicted_after` and `margin_after`. Both margins are those
            of the class `predicted`. Where training may be random, eight retrainings with nothing changed are the
            control. `margin_control` and `margin_spread` are their mean and standard deviation, `changed_by_chance`
            is the share of them that change the prediction, and `beyond_noise` says whether `margin_after` differs
            from them at the 5% level. The effect is then `margin_after` less `margin_control`.
        """
        return what_if(self.cache, remove, relabel)

    # ---- The metrics

    def popularity(self, n: int | None = None) -> dict[str, np.ndarray]:
        """The share of the explanations that each training example appears in.

        Parameters
        ----------
        n : int, optional
            As for `top`.

        Returns
        -------
        dict
            For each explainer, a value for each training example.
        """
        return {name: metrics.popularity(self.top(name, n).indices, len(self.y_train)) for name in self.explainers}

    def table(self, select: str | None = None) -> pd.DataFrame:
        """The metrics and the diagnostics, for every explainer and size.

        Parameters
        ----------
        select : str, optional
            As for `top`.

        Returns
        -------
        DataFrame
            A tidy table, with 95% intervals.
        """
        select = select or self.settings.select
        sizes = self.settings.sizes
        tables = [self.per_explainer("metrics", (select,), lambda name: self._our_metrics(name, select))]
        users_metrics = {name: function for name, function in METRICS.items() if function is not OURS.get(name)}
        if users_metrics:  # these have no version, so they are computed every time
            for name in self.explainers:
                tables.append(self.tidy(measure(name, self.explained(name, max(sizes), select), sizes, users_metrics)))
        return pd.concat(tables).drop_duplicates(COLUMNS[:5], keep="last", ignore_index=True)  # a user's replace ours

    def per_explainer(self, what: str, key: tuple, rows: Callable[[str], Iterable[Row]]) -> pd.DataFrame:
        """A measure of your own for every explainer, cached.

        Parameters
        ----------
        what : str
            A name for the measure.
        key : tuple
            With `what`, it stands for the code of `rows` in the cache. Change it when that code changes.
        rows : callable
            From an explainer's name to its rows, each (explainer, N, metric, Estimate).

        Returns
        -------
        DataFrame
            A tidy table.
        """

        def table_of(name: str) -> pd.DataFrame:
            return self.cache.get(what, key, lambda: self.tidy(rows(name)), name)

        return pd.concat(map(table_of, self.explainers), ignore_index=True)

    # ---- For experiments that build on a study

    @property
    def cache(self) -> StudyCache:
        """Where the study keeps its results. `cache.get` and `cache.shared` keep yours there too."""
        return StudyCache(self._model, self.settings, self.rows, self.on_rule, self._added)

    def tidy(self, rows: Iterable[Row]) -> pd.DataFrame:
        """Rows as a table with the columns of every result file.

        Parameters
        ----------
        rows : iterable
            Each is (explainer, N, metric, Estimate).

        Returns
        -------
        DataFrame
        """
        return tidy(rows, self.data.name, self.settings.seed)

    def sample(self, most: int) -> np.ndarray:
        """A seeded sample of the explananda.

        Parameters
        ----------
        most : int
            Its size, if there are that many.

        Returns
        -------
        ndarray
            Positions in `rows`.
        """
        return self._sample(len(self.rows), most)

    def held_out_subsets(self) -> np.ndarray:
        """Random subsets of the training rows that no explainer has seen, on which the LDS is measured.

        Returns
        -------
        ndarray of bool, shaped (subsets, training examples)
        """
        count = min(_HELD_OUT_SUBSETS, self.settings.subsets)
        rng = np.random.default_rng([self.settings.seed, 3])
        return random_subsets(len(self.y_train), count, self.settings.fraction, rng)

    def subset_sums(self, name: str) -> np.ndarray:
        """The sum of an explainer's scores over each of the held-out subsets.

        Parameters
        ----------
        name : str
            The explainer.

        Returns
        -------
        ndarray of shape (explananda, subsets)
        """
        return self._summary(name)["sums"]

    def _sample(self, count: int, most: int) -> np.ndarray:
        """At most `most` of `count` positions, in order. Of shuffled data the first are as good as any."""
        if self.data.shuffled:
            return np.arange(count)[:most]
        rng = np.random.default_rng([self.settings.seed, 6])
        return np.sort(rng.permutation(count)[:most])

    def _explainers_that_refuse(self) -> dict[str, str]:
        """Those of the settings' explainers that cannot serve the model, each with its reason."""
        already_trained = self._model.source is None
        if already_trained and "explainers" in self.settings.given:
            return {}  # they were chosen for this very model, so one that cannot serve it is an error when it is used
        if not already_trained and self.settings.model == HEAD:
            return {}  # all of ours serve it, and asking would train it though its results may be cached
        entries = {name: options.explainer_entry(name) for name in self.settings.explainers}
        reasons = {name: options.why_not(entry, self.trained) for name, entry in entries.items()}
        refusals = {name: reason for name, reason in reasons.items() if reason is not None}
        if len(refusals) == len(reasons):
            raise InputError(" ".join(["No explainer is left for this model.", *_sentences(refusals)]))
        if not already_trained:  # as under `-p model`, where nobody reads `notes`
            for sentence in _sentences(refusals):
                _say_once(sentence)
        return refusals

    def _our_metrics(self, name: str, select: str) -> Iterable[Row]:
        """One explainer's rows of `table`. On a rule they are correctness, with the other test rows as its control."""
        sizes = self.settings.sizes
        explanations = self.explained(name, max(sizes), select)
        if not self.on_rule:
            return measure(name, explanations, sizes, OURS)
        meets = np.asarray(self.data.meets_rule)
        other_rows = self.data.test[~meets[self.data.test]]
        control = None
        if len(other_rows):
            others = self.explaining(other_rows, self.settings.explananda)
            if name in others.explainers:
                control = others.explained(name, max(sizes), select)
        return measure_rule(name, explanations, control, sizes, meets[self.data.train])

    def _summary(self, name: str, n: int = 0) -> Arrays:
        """What is kept of an explainer's scores, which has at least its top N."""
        settings = self.settings
        kept = min(max(n, *settings.sizes, _EXAMPLES_KEPT), len(self.y_train))

        def compute() -> Arrays:
            if name in self._added:
                blocks: Iterable[np.ndarray] = [self._added[name].of(self.rows)]
            else:
                blocks = self.explainer(name).score_blocks(self.x)
            return summarise(blocks, kept, self.held_out_subsets())

        return self.cache.shared("scores", (kept, settings.seed, settings.subsets, settings.fraction), compute, name)


def _sentences(left_out: dict[str, str]) -> list[str]:
    """A note for each reason, which names the explainers that it leaves out."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names_by_reason.setdefault(reason, []).append(name)
    return [f"Left out: {', '.join(names)}. {reason}" for reason, names in names_by_reason.items()]


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
