"""What anchors for tables and for texts share: asking the model about one prediction, and the verdict on a rule."""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from exemplars.anchors.bounds import Certifier, Evidence
from exemplars.anchors.inputs import Labeller, plain
from exemplars.errors import check_count


@dataclass(frozen=True)
class Verdict:
    """A rule for one prediction, and the evidence for it.

    Attributes:
        rule: The rule as text: IF ... THEN ....
        prediction: The model's label for what was explained.
        class_name: What the rule calls that label.
        precision: The share of fresh perturbations under the rule that got that label.
        lower_bound: A lower confidence bound on the precision, corrected for the number of tries.
        certified: Whether `lower_bound` reaches the threshold that was asked for.
        coverage: The share of the training rows or texts that the rule covers.
        reason: What to know before relying on the rule, such as why it is uncertified; otherwise "".
        rows_predicted: How many rows or texts the model was asked about.
    """

    rule: str
    prediction: Any
    class_name: str
    precision: float
    lower_bound: float
    certified: bool
    coverage: float
    reason: str
    rows_predicted: int

    def __str__(self) -> str:
        coverage = "unknown without training rows" if math.isnan(self.coverage) else f"{self.coverage:.2%}"
        figures = f"precision {self.precision:.3f} (lower bound {self.lower_bound:.3f}), coverage {coverage}"
        return f"{self.rule}\n{figures}, {'certified' if self.certified else 'NOT certified'}\n{self.reason}".rstrip()


class Trial(Certifier):
    """A certifier that asks the model itself, counts the cost, and sums up."""

    def __init__(self, labels: Labeller, threshold: float, scale: float = 1, max_size: Any = None) -> None:
        super().__init__(threshold, scale)
        self._labels, self.rows_predicted = labels, 0
        self.max_size: Any = math.inf if max_size is None else check_count(max_size, "max_anchor_size")

    def hits(self, rows: Any) -> np.ndarray:
        """One model call: whether each row or text gets the prediction. The first call's last is the explained one."""
        labels = self._labels(rows)
        if not self.rows_predicted:
            self._prediction = plain(labels[-1])
        self.rows_predicted += len(labels)
        return labels == self._prediction

    def verdict(
        self, parts: list[str], evidence: Evidence, covers: np.ndarray | None, things: str, *notes: str
    ) -> dict[str, Any]:
        """The fields of a `Verdict`. `covers` marks the `things` that meet all the `parts`, where that is known."""
        remarks = []
        if not evidence.certified and evidence.precision == 1:
            remarks = [f"A threshold of {self.threshold:g} is too high to certify, although every sample agreed."]
        elif not evidence.certified:
            remarks = [f"The lower bound on its precision is below {self.threshold:g}."]
            if len(parts) >= self.max_size:
                remarks.append(f"The search found no better rule within max_anchor_size={self.max_size}.")
        elif not parts:
            remarks = ["The rule is empty because it needs no condition: enough perturbations get this prediction."]
        if covers is not None and covers.sum() < max(len(covers) / 1000, min(5, len(covers) / 10)):
            remarks.append(f"It covers almost nobody: {covers.sum() or 'none'} of the {len(covers):,} {things}.")
        class_name = self._labels.name(self._prediction)
        return evidence._asdict() | {
            "rule": f"IF {' AND '.join(parts) or 'anything'} THEN {class_name}",
            "prediction": self._prediction,
            "class_name": class_name,
            "coverage": math.nan if covers is None else float(covers.mean()),
            "reason": " ".join([*remarks, *notes]),
            "rows_predicted": self.rows_predicted,
        }


def stream(seed: int, purpose: int, explained: Any = "") -> np.random.Generator:
    """Each row or text has random numbers of its own, so that one unlucky sample cannot mislead many anchors."""
    return np.random.default_rng([seed, purpose, zlib.crc32(str(explained).encode(errors="replace"))])
