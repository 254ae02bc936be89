"""Where a study keeps what it has computed: in memory, and on disk if all the code behind it has a version."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from exemplars.experiments import options
from exemplars.experiments.added_scores import AddedScores
from exemplars.experiments.model import Model
from exemplars.experiments.settings import NO_EFFECT, Settings
from exemplars.support.cache import Arrays, cached, digest

Result = TypeVar("Result", Arrays, pd.DataFrame)


@dataclass(frozen=True)
class StudyCache:
    """What `study.cache` is. Both methods return what `compute` gives: named arrays or a table.

    `what` and `key` stand for the code of `compute`. Name the `explainer` that it uses, if it uses one.
    """

    model: Model
    settings: Settings
    rows: np.ndarray  # the explananda
    on_rule: bool
    added: Mapping[str, AddedScores]

    def get(self, what: str, key: tuple, compute: Callable[[], Result], explainer: str | None = None) -> Result:
        """A result that is kept under all that it might read of the study, so any other setting computes it anew."""
        data = self.model.data
        about_data = (data.name, data.test, data.meets_rule, data.shuffled, self.on_rule)
        return self.shared(what, (key, _with_effect(self.settings.flat()), about_data), compute, explainer)

    def shared(self, what: str, key: tuple, compute: Callable[[], Result], explainer: str | None = None) -> Result:
        """The result of slow work, which studies with other settings can share.

        `key` must hold all that it depends on but the model, the explananda, and the explainer with its options.
        """
        code: Hashable = None  # tells two explainers of one name apart in memory, as when a plugin is loaded again
        version: object = "ours"
        arguments: dict[str, object] = {}
        if explainer is not None and explainer in self.added:
            code = self.added[explainer].token
            version = None
        elif explainer is not None:
            code = entry = options.explainer_entry(explainer)
            version = options.version(entry)
            arguments = self.settings.options(explainer, self.model.data.kind)

        content = digest(what, key, self.rows, explainer, version, _with_effect(arguments))
        results = self.model.results
        if (code, content) not in results:
            on_disk = version is not None and self.model.key is not None
            results[code, content] = cached(what, (self.model.key, content) if on_disk else None, compute)
        return cast(Result, results[code, content])


def _with_effect(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if name not in NO_EFFECT}
