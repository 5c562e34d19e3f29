"""The manifest's totals and distributions, gathered in one pass. Their size does not grow with the rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agefm.infra.dest.batch import ManifestBatch, Mask, Rows
from agefm.schemas.facepp import RECOGNISER


class Spread:
    """A histogram. Values beyond its ends count in the end bins."""

    def __init__(self, low: float = -1, high: float = 1, bins: int = 100) -> None:
        self.edges = np.linspace(low, high, bins + 1)
        self.counts = np.zeros(bins, np.int64)
        self.total, self.least, self._sum = 0, np.inf, 0.0

    def add(self, values: NDArray[np.float64]) -> None:
        values = values[np.isfinite(values)]
        self.counts += np.histogram(values.clip(self.edges[0], self.edges[-1]), self.edges)[0]
        self.total += len(values)
        self.least = values.min(initial=self.least)
        self._sum += values.sum()

    @property
    def mean(self) -> float:
        return self._sum / self.total


@dataclass
class RecogniserFigures:
    """Over the released faces, but for the softened and indistinct ones."""

    thresholds: Counter[float] = field(default_factory=Counter)
    original: Spread = field(default_factory=Spread)
    target_before: Spread = field(default_factory=Spread)
    target_after: Spread = field(default_factory=Spread)
    matched: Counter[str] = field(default_factory=Counter)  # by the name of each spread

    @property
    def common_thresholds(self) -> list[float]:
        """Without those that single faces got from their look-alikes."""
        return [value for value, count in self.thresholds.most_common(5) if count >= self.thresholds.total() / 20]

    def add(self, scores: Rows, mask: Mask) -> None:
        thresholds = scores["threshold"][mask]
        self.thresholds.update(
            dict(zip(*np.unique(thresholds[np.isfinite(thresholds)].round(3), return_counts=True), strict=True))
        )
        columns = {"original": "original", "target_before": "clean_target", "target_after": "target"}
        for name, column in columns.items():
            values = scores[f"{column}_similarity"][mask]
            getattr(self, name).add(values)
            self.matched[name] += int((values > thresholds).sum())


class ManifestFigures:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.faces: Counter[str] = Counter()  # in published photos
        self.causes: dict[tuple[str, str], dict[str, Any]] = {}  # a count and an example, by status and cause
        self.published: Counter[str] = Counter()  # the photos that have a copy in photos/, by status
        self.recognisers: dict[tuple[str, str], RecogniserFigures] = {}  # by role and name
        self.facepp: dict[str, Spread] = {}  # by what the face was compared with
        self.ssim, self.psnr = Spread(0, 1, 200), Spread(0, 100, 200)

    def add(self, batch: ManifestBatch) -> None:
        photos, faces, scores = batch.photos, batch.faces, batch.scores
        self._add_causes(photos)
        self.published.update(photos["status"][photos.has("output_path")].tolist())
        shown = batch.photo_of_face.down(photos.has("output_path"))
        self.faces.update(faces["status"][shown].tolist())
        self.ssim.add(faces["ssim"][batch.released_faces])
        self.psnr.add(faces["psnr"][batch.released_faces])
        for role in scores.values("role", batch.clear_scores):
            in_role = batch.clear_scores & scores.is_("role", role)
            for name in scores.values("recogniser", in_role):
                self.recognisers.setdefault((role, name), RecogniserFigures()).add(
                    scores, in_role & scores.is_("recogniser", name)
                )
        answered = scores.is_("recogniser", RECOGNISER) & scores.has("facepp_confidence")
        for against in scores.values("facepp_against", answered):
            confidences = scores["facepp_confidence"][answered & scores.is_("facepp_against", against)]
            self.facepp.setdefault(against, Spread(0, 100)).add(confidences)

    @property
    def independent(self) -> list[tuple[str, RecogniserFigures]]:
        """The held-out recognisers, from the one that matches the largest share."""
        found = [
            (name, seen)
            for (role, name), seen in self.recognisers.items()
            if role == "held_out" and seen.original.total
        ]
        return sorted(found, key=lambda each: -each[1].matched["original"] / each[1].original.total)

    def _add_causes(self, photos: Rows) -> None:
        wanted = [([], "count_all"), ("path", "first"), ("reason", "first")]
        for group in photos.table.group_by(["status", "cause"], use_threads=False).aggregate(wanted).to_pylist():
            status, count = str(group["status"]), group["count_all"]
            self.statuses[status] += count
            if status != "protected":
                example = {"count": 0, "path": group["path_first"], "reason": group["reason_first"]}
                self.causes.setdefault((status, group["cause"] or status), example)["count"] += count
