"""Do the examples matter to the prediction? Found out by retraining without them."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exemplars import metrics
from exemplars.advice import LEAST_CEILING, TOO_NOISY
from exemplars.experiments.study import Study
from exemplars.metrics.explanations import Row
from exemplars.metrics.training_noise import margin_drop_estimate, margin_spread_estimate
from exemplars.models import Inputs, Trained, retrained_margins
from exemplars.support.arrays import as_array
from exemplars.support.cache import Arrays

_REPEATS = 8  # retrainings with nothing removed, which show how much training varies by itself


def margin_drops(trained: Trained, x: Inputs, indices: ArrayLike) -> np.ndarray:
    """How far each explanandum's margin falls after retraining without its own examples.

    Parameters
    ----------
    trained : Trained
        A model that can be retrained.
    x : rows as the model takes them
        The explananda.
    indices : array of int, shaped (explananda, N)
        The training examples to remove for each.

    Returns
    -------
    array, shaped (explananda,)
        The log-odds of the predicted class before, less those after.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.faithfulness import margin_drops
    >>> trained = ex.fit([[-2.0], [-1.0], [1.0], [2.0]], ["no", "no", "yes", "yes"], l2=0.1)
    >>> (margin_drops(trained, [[1.5]], indices=[[2]]) > 0).tolist()
    [True]
    """
    removed = as_array(indices)
    keep = np.ones((len(removed), len(trained.y)), dtype=bool)
    np.put_along_axis(keep, removed, False, axis=1)
    after = retrained_margins(trained, keep, x, tolerance=5e-4)  # every explanandum under every model
    return trained.margins(x) - after.diagonal()


def faithfulness(study: Study, lds: bool = True) -> pd.DataFrame:
    """Each explainer's `margin_drop` at the largest N, and its linear datamodeling score, `lds`.

    Where training is random, the "model" has two rows as well. `margin_spread` is the standard deviation of a margin
    between retrainings with nothing removed: a smaller drop on one explanandum cannot be told from noise.
    `lds_ceiling` is the most that any explainer could score, from a second retraining on each subset.

    Parameters
    ----------
    study : Study
        A study of a model that can be retrained.
    lds : bool
        False leaves out the LDS and its ceiling, which take up to 200 retrainings each.

    Returns
    -------
    DataFrame
        A tidy table with intervals.

    Examples
    --------
    >>> import exemplars as ex
    >>> from exemplars.experiments.faithfulness import faithfulness
    >>> study = ex.Study("sms", ex.Settings(explainers=["if"], small=True))
    >>> faithfulness(study)["metric"].tolist()
    ['margin_drop', 'lds']
    """
    sample = study.sample(study.settings.retrained)
    repeated = None
    if not study.convex:
        nothing_removed = np.ones((_REPEATS, len(study.y_train)))
        repeated = _margins_after(study, nothing_removed)[sample]

    tables = [study.tidy(_margin_drop_row(study, name, sample, repeated) for name in study.explainers)]
    if lds:
        tables.append(study.per_explainer("lds", (), lambda name: _lds_rows(study, name)))
    if repeated is not None:
        tables.append(study.tidy([("model", 0, "margin_spread", margin_spread_estimate(repeated))]))
    if repeated is not None and lds:
        ceiling = metrics.lds_ceiling(*_held_out_margins(study))
        if ceiling.low < LEAST_CEILING:
            warnings.warn(TOO_NOISY, stacklevel=2)
        tables.append(study.tidy([("model", 0, "lds_ceiling", ceiling)]))
    return pd.concat(tables, ignore_index=True)


def at_largest_n(study: Study, margin_drop: bool = True) -> pd.DataFrame:
    """A study's metrics at its largest N, by default with `margin_drop` among them."""
    table = pd.concat([study.table(), faithfulness(study, lds=False)]) if margin_drop else study.table()
    return table[table["n"] == max(study.settings.sizes)]


def _margin_drop_row(study: Study, explainer: str, sample: np.ndarray, repeated: np.ndarray | None) -> Row:
    n = max(study.settings.sizes)
    supporters = study.top(explainer, n, "supporters").indices[sample]

    def compute() -> Arrays:
        return {"drops": margin_drops(study.trained, study.x[sample], supporters)}

    drops = study.cache.shared("drops", (sample, supporters), compute)["drops"]
    return explainer, n, "margin_drop", margin_drop_estimate(drops, repeated)


def _lds_rows(study: Study, explainer: str) -> Iterator[Row]:
    actual = _held_out_margins(study)[0]
    yield explainer, 0, "lds", metrics.lds_estimate(study.subset_sums(explainer), actual)


def _held_out_margins(study: Study) -> list[np.ndarray]:
    """The margins after retraining on each held-out subset: once, or twice where training is random."""
    times = 1 if study.convex else 2
    keep = np.tile(study.held_out_subsets(), (times, 1))
    return np.hsplit(_margins_after(study, keep), times)


def _margins_after(study: Study, keep: np.ndarray) -> np.ndarray:
    """The margins after retraining on each row of `keep`, shaped (explananda, rows of `keep`)."""
    settings = study.settings

    def compute() -> Arrays:
        margins = retrained_margins(study.trained, keep, study.x, n_jobs=settings.n_jobs, scheduler=settings.scheduler)
        return {"margins": margins.T}

    return study.cache.shared("margins", (keep,), compute)["margins"]
