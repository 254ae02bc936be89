"""Do the examples matter to the prediction? Found out by retraining without them."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.advice import LEAST_CEILING, TOO_NOISY
from exemplars.experiments.study import Study
from exemplars.metrics.explanations import Row
from exemplars.models import Trained, retrained_margins
from exemplars.support.arrays import as_array

_REPEATS = 8


def margin_drops(trained: Trained, x: Any, indices: Any) -> np.ndarray:
    """How far each explanandum's margin falls after retraining without the examples in its row of `indices`."""
    removed = as_array(indices)
    keep = np.ones((len(removed), len(trained.y)), dtype=bool)
    np.put_along_axis(keep, removed, False, axis=1)
    return trained.margins(x) - retrained_margins(trained, keep, x, tolerance=5e-4).diagonal()


def faithfulness(study: Study, lds: bool = True) -> pd.DataFrame:
    """Each explainer's `margin_drop` at the largest N, and its linear datamodeling score, `lds`.

    Where training is random, the "model" has two more. `margin_spread` is the standard deviation of a margin between
    retrainings with nothing removed: a smaller drop on one explanandum cannot be told from noise. `lds_ceiling` is the
    most that any explainer could score, from a second retraining on each subset.
    """
    s, some = study.settings, study.sample(study.settings.retrained)

    def margins(keep: np.ndarray) -> np.ndarray:
        """Shaped (explananda, rows of `keep`)."""

        def compute() -> dict:
            return {"of": retrained_margins(study.trained, keep, study.x, n_jobs=s.n_jobs, scheduler=s.scheduler).T}

        return study.shared("margins", (keep,), compute)["of"]

    def held_out() -> list[np.ndarray]:
        times = 1 if study.convex else 2
        return np.hsplit(margins(np.tile(study.held_out_subsets(), (times, 1))), times)

    def drop_row(name: str) -> Row:
        gone = study.top(name, n := max(s.sizes), "supporters").indices[some]
        drops = study.shared("drops", (some, gone), lambda: {"of": margin_drops(study.trained, study.x[some], gone)})
        return name, n, "margin_drop", metrics.mean_estimate(drops["of"])

    def lds_rows(name: str) -> Iterator[Row]:
        yield name, 0, "lds", metrics.mean_estimate(metrics.rank_correlations(study.subset_sums(name), held_out()[0]))

    tables = [study.tidy(map(drop_row, study.explainers))]
    if lds:
        tables.append(study.per_explainer("lds", (), lds_rows))
    if not study.convex:
        spreads = margins(np.ones((_REPEATS, len(study.y_train))))[some].std(1, ddof=1)
        noise = [("model", 0, "margin_spread", metrics.mean_estimate(spreads))]
        if lds:
            noise.append(("model", 0, "lds_ceiling", ceiling := metrics.lds_ceiling(*held_out())))
            if ceiling.low < LEAST_CEILING:
                warnings.warn(TOO_NOISY, stacklevel=2)
        tables.append(study.tidy(noise))
    return pd.concat(tables, ignore_index=True)


def at_largest_n(study: Study, margin_drop: bool = True) -> pd.DataFrame:
    """A study's metrics at its largest N, by default with `margin_drop` among them."""
    table = pd.concat([study.table(), faithfulness(study, lds=False)]) if margin_drop else study.table()
    return table[table["n"] == max(study.settings.sizes)]
