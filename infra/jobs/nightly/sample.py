"""A seeded sample of DEST's protected photos. It takes no lock, so a protection run may change any part meanwhile."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest
from agefm.infra.storage.base import Storage
from agefm.schemas.manifest import BOX
from agefm_core.models.catalogue import STEP_RULE
from agefm_core.models.packs import INFLUENCED_THE_RULE
from agefm_core.results import Row

_PHOTO = ("path", "output_path", "source_sha256", "output_sha256", "source_bytes", "width", "height", "run_id")


@dataclass
class Sampled:
    part: str
    row: Row  # of `photos`
    boxes: dict[int, tuple[float, float, float, float]] = field(default_factory=dict)  # of its protected faces
    unseen: list[str] = field(default_factory=list)  # the recognisers that had no part in it
    recorded: dict[str, bool] = field(default_factory=dict)  # whether each held-out one matched it when it was made
    gap: str | None = None
    # By face and recogniser, each with its threshold.
    similarities: dict[int, dict[str, tuple[float, float]]] = field(default_factory=dict)


class ArchiveSample:
    """Holds one manifest file and the sample at a time. `digests` are those of tonight's recognisers' weights."""

    def __init__(self, dest: Storage, size: int, seed: int, digests: Mapping[str, str]) -> None:
        self._dest, self._manifest, self._digests = dest, Manifest(dest), digests
        self._models_of = cache(self._read_models)
        self.seed, self.population = seed, 0
        # The lowest hashes, so that the choice depends on neither the order nor the parts of the rows.
        paths = defaultdict(list)
        for _, path, part in heapq.nsmallest(size, self._tickets()):
            paths[part].append(path)
        self.photos = {one.row["path"]: one for part in sorted(paths) for one in self._describe(part, paths[part])}

    def is_current(self, photo: Sampled) -> bool:
        """A run removes a row before it touches the row's output."""
        return bool(self._rows("photos", photo.part, [photo.row["path"]], ["path"]))

    def _tickets(self) -> Iterator[tuple[bytes, str, str]]:
        for part in self._manifest.parts("photos"):
            try:
                rows = self._manifest.read("photos", part, ["path", "status"])
            except FileNotFoundError:
                continue
            paths = rows["path"].filter(pc.equal(rows["status"], "protected")).to_pylist()
            self.population += len(paths)
            for path in paths:
                yield hashlib.blake2b(f"{self.seed} {path}".encode(), digest_size=8).digest(), path, part

    def _describe(self, part: str, paths: list[str]) -> Iterator[Sampled]:
        faces = self._rows("faces", part, paths, ["path", "face", "status", *BOX])
        scores = self._rows("scores", part, paths, ["path", "face", "recogniser", "role", "matches_original"])
        # Last, since it goes first: a photo that still has this row had all its others above.
        current = self._rows("photos", part, paths, _PHOTO)
        for path in paths:
            if path not in current:
                yield Sampled(part, {"path": path}, gap="replaced")
                continue
            photo = Sampled(part, current[path][0])
            for face in faces[path]:
                if face["status"] == "protected":  # recognisers match a poor face even to a blank patch
                    photo.boxes[face["face"]] = tuple(face[side] for side in BOX)
            for score in scores[path]:
                name, matches = score["recogniser"], score["matches_original"]
                if score["role"] == "held_out" and score["face"] in photo.boxes and matches is not None:
                    photo.recorded[name] = photo.recorded.get(name) or matches
            photo.unseen = self._unseen(scores[path], photo.row["run_id"])
            photo.gap = None if photo.boxes else "no_clear_face"
            yield photo

    def _unseen(self, scores: Sequence[Row], run_id: str) -> list[str]:
        """A model that the photo's run had under another name is not new to it, nor is a teacher of its step rule."""
        roles = {score["recogniser"]: score["role"] for score in scores}
        models = self._models_of(run_id)
        teachers = INFLUENCED_THE_RULE if STEP_RULE.name in models else ()
        return [
            name
            for name, digest in self._digests.items()
            if (roles[name] == "held_out" if name in roles else digest not in models.values() and name not in teachers)
        ]

    def _read_models(self, run_id: str) -> dict[str, str]:
        return self._dest.read_json(layout.run_file(run_id, layout.MODELS)).get("sha256", {})

    def _rows(self, table: str, part: str, paths: list[str], columns: Sequence[str]) -> dict[str, list[Row]]:
        by_path: dict[str, list[Row]] = defaultdict(list)
        for row in self._manifest.rows_of(table, part, paths, columns).to_pylist():
            by_path[row["path"]].append(row)
        return by_path
