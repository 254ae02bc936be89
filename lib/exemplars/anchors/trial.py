"""What anchors for tables and for texts share: asking the model about one prediction, and the verdict on a rule."""

import math
import sys
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from exemplars.anchors.bounds import Certifier, Evidence
from exemplars.anchors.inputs import Batch, Labeller, plain
from exemplars.errors import check_count


@dataclass(frozen=True)
class Verdict:
    """A rule for one prediction, and the evidence for it. `Anchor` describes each field."""

    rule: str
    prediction: Hashable
    class_name: str
    precision: float
    lower_bound: float
    certified: bool
    coverage: float
    reason: str
    rows_predicted: int

    def __str__(self) -> str:
        coverage = "unknown without training rows" if math.isnan(self.coverage) else f"{self.coverage:.2%}"
        certified = "certified" if self.certified else "NOT certified"
        figures = f"precision {self.precision:.3f} (lower bound {self.lower_bound:.3f}), coverage {coverage}"
        return f"{self.rule}\n{figures}, {certified}\n{self.reason}".rstrip()


class Trial(Certifier):
    """A certifier that asks the model itself, counts the cost, and sums up."""

    def __init__(self, labeller: Labeller, threshold: float, scale: float = 1, max_size: int | None = None) -> None:
        super().__init__(threshold, scale)
        self.max_size = sys.maxsize if max_size is None else check_count(max_size, "max_anchor_size")
        self.rows_predicted = 0
        self._labeller = labeller
        self._prediction: Hashable = None

    def hits(self, batch: Batch) -> np.ndarray:
        """Ask the model once: whether each row or text gets the prediction.

        The first batch must end with what is explained, so that its prediction costs no call of its own.
        """
        labels = self._labeller(batch)
        if self.rows_predicted == 0:
            self._prediction = plain(labels[-1])
        self.rows_predicted += len(labels)
        return labels == self._prediction

    def verdict(
        self, parts: list[str], evidence: Evidence, covered: np.ndarray | None, counted: str, notes: Sequence[str] = ()
    ) -> Verdict:
        """Sum up a rule whose conditions print as `parts`.

        `covered` marks the rows or texts that meet it, where that is known, and `counted` says what they are.
        """
        remarks = self._remarks(len(parts), evidence)
        if covered is not None and _almost_none(covered):
            remarks.append(f"It covers almost nobody: {covered.sum() or 'none'} of the {len(covered):,} {counted}.")
        class_name = self._labeller.name(self._prediction)
        return Verdict(
            rule=f"IF {' AND '.join(parts) or 'anything'} THEN {class_name}",
            prediction=self._prediction,
            class_name=class_name,
            precision=evidence.precision,
            lower_bound=evidence.lower_bound,
            certified=evidence.certified,
            coverage=math.nan if covered is None else float(covered.mean()),
            reason=" ".join([*remarks, *notes]),
            rows_predicted=self.rows_predicted,
        )

    def _remarks(self, size: int, evidence: Evidence) -> list[str]:
        """Why a rule of this size is empty, or is not certified."""
        if evidence.certified and size == 0:
            return ["The rule is empty because it needs no condition: enough perturbations get this prediction."]
        if evidence.certified:
            return []
        if evidence.precision == 1:
            return [f"A threshold of {self.threshold:g} is too high to certify, although every sample agreed."]
        remarks = [f"The lower bound on its precision is below {self.threshold:g}."]
        if size >= self.max_size:
            remarks.append(f"The search found no better rule within max_anchor_size={self.max_size}.")
        return remarks


def _almost_none(covered: np.ndarray) -> bool:
    """Under one in a thousand, or else under five and under a tenth."""
    return covered.sum() < max(len(covered) / 1000, min(5, len(covered) / 10))


def random_stream(seed: int, purpose: int, explained: object = "") -> np.random.Generator:
    """Each row or text has random numbers of its own, so that one unlucky sample cannot mislead many anchors."""
    checksum = zlib.crc32(str(explained).encode(errors="replace"))
    return np.random.default_rng([seed, purpose, checksum])
