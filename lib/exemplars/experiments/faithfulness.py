"""Do the examples matter to the prediction? Found out by retraining without them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exemplars import metrics
from exemplars.experiments.scoring import tidy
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

    Where training is random, the "model" has a `margin_spread`: the standard deviation of a margin between
    retrainings with nothing removed. A smaller drop on one explanandum cannot be told from noise.
    """
    settings = study.settings
    n, count = max(settings.sizes), settings.retrained

    def held_out_margins() -> dict[str, np.ndarray]:
        jobs: dict[str, Any] = {"n_jobs": settings.n_jobs, "scheduler": settings.scheduler}
        return {"margins": retrained_margins(study.trained, study.held_out_subsets(), study.x, **jobs).T}

    def drop_rows(name: str) -> Iterator[Row]:
        supporters = study.top(name, n, "supporters").indices[:count]
        yield name, n, "margin_drop", metrics.mean_estimate(margin_drops(study.trained, study.x[:count], supporters))

    def lds_rows(name: str) -> Iterator[Row]:
        actual = study.arrays("held-out", (settings.subsets, settings.fraction), held_out_margins)["margins"]
        yield name, 0, "lds", metrics.mean_estimate(metrics.rank_correlations(study.subset_sums(name), actual))

    def repeats() -> dict[str, np.ndarray]:
        return {"margins": retrained_margins(study.trained, np.ones((_REPEATS, len(study.y_train))), study.x)}

    tables = [study.per_explainer("margin-drop", (count,), drop_rows)]
    tables += [study.per_explainer("lds", (), lds_rows)] if lds else []
    if not study.convex:
        spread = metrics.mean_estimate(study.arrays("repeats", (), repeats)["margins"][:, :count].std(0, ddof=1))
        tables.append(tidy([("model", 0, "margin_spread", spread)], study.data.name, settings.seed))
    return pd.concat(tables, ignore_index=True)


def at_largest_n(study: Study, margin_drop: bool = True) -> pd.DataFrame:
    """A study's metrics at its largest N, by default with `margin_drop` among them."""
    table = pd.concat([study.table(), faithfulness(study, lds=False)]) if margin_drop else study.table()
    return table[table["n"] == max(study.settings.sizes)]


def dial_path(study: Study, dials: Sequence[float]) -> pd.DataFrame:
    """The metrics of `local` at the largest N, with a row for each setting of its dial."""
    rows = []
    for dial in dials:
        values = at_largest_n(study.varied(dial=dial, explainers=["local"])).set_index("metric")["value"]
        rows.append({"dataset": study.data.name, "dial": dial, **values})
    return pd.DataFrame(rows)
