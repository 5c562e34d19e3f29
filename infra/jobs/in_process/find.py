"""Ranks an archive's photos by how like one person their faces are. Embeddings live only while a photo is open."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.verified import original_pixels
from agefm.infra.executor.progress import progress
from agefm.infra.jobs.in_process.likeness import Face, Likeness
from agefm.infra.review.pictures import source_of
from agefm.infra.review.queues import Hit
from agefm.schemas.settings import Settings
from agefm_core.errors import PhotoError, UsageError
from agefm_core.faces.detection import box_of
from agefm_core.results import Row
from agefm_core.threads import one_thread

NEAR_MISSES = 20  # photos shown beyond the last likely one


class Found(NamedTuple):
    hits: list[Hit]  # the most alike first
    likely: int  # of them, those that at least half of the recognisers match
    searched: int
    unsearched: dict[str, str]  # why, by path: photos with faces
    faceless: int  # photos in which no face was ever found

    @property
    def queue(self) -> list[Hit]:
        return [*self.hits, *map(Hit, self.unsearched)]


def find_person(dest: Destination, photos: Sequence[str], shown: bool = False) -> Found:
    source = source_of(dest)
    chosen = {name: value for name, value in dest.last_settings.items() if name in Settings.names()}
    likeness = Likeness(Settings.load(**chosen).options)
    spans = np.array([spec.span for spec in likeness.specs.values()])
    rows, faceless = _photos(Manifest(dest.storage))
    ranked: list[tuple[float, Hit]] = []
    unsearched = {}
    with one_thread():
        person = [_only_face(likeness, photo) for photo in photos]
        with progress("Searching", len(rows), shown) as advance:
            for row in _each(rows):
                try:
                    if not (faces := likeness.faces_in(original_pixels(source, row))):
                        raise PhotoError("no_face", "its faces are too small or too unclear to compare")
                except PhotoError as error:
                    unsearched[row["path"]] = _WHY.get(error.cause, error.message)
                else:
                    margins = (likeness.nearest(faces, person) - likeness.thresholds) / spans
                    best = margins.mean(axis=1).argmax()
                    hit = Hit(row["path"], box_of(faces[best].detection), int((margins[best] > 0).sum()), len(spans))
                    ranked.append((float(margins[best].mean()), hit))
                advance(1)
    hits = [hit for _, hit in sorted(ranked, key=lambda pair: (not pair[1].is_likely, -pair[0], pair[1].path))]
    likely = sum(hit.is_likely for hit in hits)
    return Found(hits[: likely + NEAR_MISSES], likely, len(hits), unsearched, faceless)


_WHY = {
    "source_gone": "the original has gone",
    "source_changed": "the original has changed since its copy was made",
    "unreadable": "the original cannot be read",
}


def _only_face(likeness: Likeness, photo: str) -> Face:
    faces = likeness.faces_at(photo)
    count = sum(face.detection.size > faces[0].detection.size / 2 for face in faces)  # passers-by do not count
    if count > 1:
        raise UsageError(f"{photo} shows {count} clear faces: crop it to the one person.")
    return faces[0]


def _photos(manifest: Manifest) -> tuple[pa.Table, int]:
    """Those that may show a face, and the number in which none was found. A withheld photo can be released later."""
    parts = manifest.read_all("photos", ["path", "source_sha256", "status", "face_count"])
    rows = pa.concat_tables(rows for _, rows in parts)
    opened = rows.filter(~pc.field("status").isin(["failed", "skipped"]))
    wanted = opened.filter((pc.field("face_count") > 0) | (pc.field("status") == "withheld"))
    return wanted.select(["path", "source_sha256"]), len(opened) - len(wanted)


def _each(rows: pa.Table) -> Iterator[Row]:
    return (row for batch in rows.to_batches(1024) for row in batch.to_pylist())
