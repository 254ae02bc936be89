"""A score matrix from elsewhere, which `study.add` puts beside the explainers."""

from dataclasses import dataclass, field
from uuid import UUID, uuid4

import numpy as np

from exemplars.errors import InputError


@dataclass(frozen=True, eq=False)
class AddedScores:
    """Row t of `scores` explains the row at position `rows[t]` of the data set."""

    name: str
    rows: np.ndarray
    scores: np.ndarray
    token: UUID = field(default_factory=uuid4)  # tells it from an earlier matrix of the same name

    def covers(self, rows: np.ndarray) -> bool:
        """Whether it has scores for all the rows at these positions of the data set."""
        return bool(np.isin(rows, self.rows).all())

    @property
    def why_not(self) -> str:
        """Why it cannot explain rows that it does not cover."""
        return f"Its scores cover only the {len(self.rows):,} explananda of the study that they were added to."

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The scores for the rows at these positions of the data set."""
        if np.array_equal(rows, self.rows):
            return self.scores
        if not self.covers(rows):
            raise InputError(f"{self.name!r} cannot explain these rows. {self.why_not}")
        place_of = {row: place for place, row in enumerate(self.rows.tolist())}
        return self.scores[[place_of[row] for row in rows.tolist()]]
