"""Picks the few faces that the page shows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agefm.infra.dest.batch import ManifestBatch, Mask, Rows

GROUP_SIZE = 6


@dataclass
class Card:
    rank: float  # lowest first
    photo: dict[str, Any]
    face: dict[str, Any]
    score: dict[str, Any] | None  # the one that is furthest towards a match
    is_released: bool  # only then is its copy shown
    before: str | None = None  # pictures, as data: addresses
    after: str | None = None
    absent: list[str] = field(default_factory=list)  # why a picture that was asked for is not there


class Sample:
    def __init__(self) -> None:
        self.groups: dict[str, list[Card]] = {
            group: [] for group in ("weakest", "indistinct", "changed", "softened", "withheld")
        }

    def add(self, batch: ManifestBatch, doubted: Collection[str | None]) -> None:
        """The copies of `doubted` paths are not taken to be protected, whatever their status."""
        faces, scores, link = batch.faces, batch.scores, batch.face_of_score
        excess = np.nan_to_num(scores["original_similarity"] - scores["threshold"], nan=-np.inf)
        worst = np.full(len(faces) + 1, -np.inf)
        np.maximum.at(worst, link.parent, excess)
        softened = faces.is_("status", "softened") & batch.photo_of_face.down(batch.photos.is_("status", "protected"))
        trusted = (batch.released_faces | softened) & ~faces.is_("path", *doubted)
        rankings: dict[str, tuple[Mask, NDArray[np.float64]]] = {
            "weakest": (trusted & faces.is_("status", "protected"), -worst[:-1]),
            "indistinct": (trusted & faces.is_("status", "indistinct"), -worst[:-1]),
            "changed": (trusted, faces["ssim"]),
            "softened": (trusted & softened, faces["box_left"] - faces["box_right"]),
            "withheld": (faces.is_("status", "weak") & ~batch.photo_of_face.orphans, -worst[:-1]),
        }
        for group, (eligible, ranks) in rankings.items():
            candidates = np.flatnonzero(eligible & np.isfinite(ranks))
            cards = self.groups[group]
            for face in candidates[np.argsort(ranks[candidates], kind="stable")[:GROUP_SIZE]]:
                own = np.flatnonzero((link.parent == face) & np.isfinite(excess))
                score = _row(scores, own[excess[own].argmax()]) if len(own) else None
                photo = _row(batch.photos, batch.photo_of_face.parent[face])
                cards.append(Card(ranks[face], photo, _row(faces, face), score, trusted[face]))
            self.groups[group] = sorted(cards, key=lambda card: card.rank)[:GROUP_SIZE]


def _row(rows: Rows, index: int) -> dict[str, Any]:
    return rows.table.slice(index, 1).to_pylist()[0]
