"""A made-up result with every status, written by the real manifest store, and ways to break it."""

import hashlib
import io
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.rows import tables_of
from agefm.infra.dest.runs.record import RunRecord, new_run_id
from agefm.infra.storage import open_storage
from agefm.infra.storage.parquet import parquet_bytes
from agefm.schemas.outcome import Entry, Outcome
from agefm.schemas.recipe import Recipe
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm_core.results import DETAIL, FaceResult, PhotoResult, Score

JUDGES = ("mobilefacenet", "edgeface-xs")
# Every original is red, every released copy green and every weak copy blue, so a picture tells where it is from.
ORIGINAL, RELEASED, WEAK = (200, 0, 0), (0, 200, 0), (0, 0, 200)


def picture(colour, name):
    buffer = io.BytesIO()
    Image.new("RGB", (64, 64), colour).save(buffer, "PNG")
    return buffer.getvalue() + name.encode()


def face(status="protected", judged=0.1, limit=0.2, held_out=0.1, ssim=0.95):
    if status in ("too_small", "covered"):
        return FaceResult((1, 1, 6, 6) if status == "too_small" else (8, 8, 48, 58), 0.95, status)
    if status == "softened":
        return FaceResult((8, 8, 20, 22), 0.7, status, scores=(Score(DETAIL, "checker", 0.2, 0.2, 0.03, None, None),))
    scores = [Score(name, "surrogate", 0.3, limit, judged, 0.5, 0.0) for name in JUDGES]
    scores += [Score(name, "held_out", 0.3, None, held_out, 0.5 - held_out, 0.0) for name in ("edgeface-xxs", "dlib")]
    return FaceResult((8, 8, 48, 58), 0.95, status, 1, 1.0, "decoy", True, 32.0, ssim, tuple(scores))


def protected(*faces):
    return PhotoResult("protected", faces=faces or (face(),))


def weak():
    return PhotoResult("weak", "still_matches", "It stayed too like.", faces=(face("weak", 0.25), face()))


FIRST = {
    "a.png": protected(),
    "trip/group.png": protected(face(held_out=0.4, ssim=0.85), face("covered"), face("too_small")),
    "trip/blurred.png": protected(face("indistinct", 0.5, 0.6, held_out=0.7), face("softened")),
    "weak.png": weak(),
}
SECOND = {
    "b.png": protected(face(held_out=0.2)),
    "view.png": PhotoResult("no_face", "faces_too_small", "Too small.", faces=(face("too_small"),)),
    "bad.png": PhotoResult("failed", "corrupt", "The file is damaged."),
    "clip.mp4": PhotoResult("skipped", "video", "This is a video."),
}


class Result:
    def __init__(self, root):
        self.dest = f"{root}/out"
        self.storage, self.source = open_storage(self.dest), open_storage(f"{root}/in")
        self.manifest = Manifest(self.storage)
        self.manifest.recover()
        Destination(self.dest).mark(self.source.uri)

    def run(self, parts, key="key", **settings):
        settings = {"pack": "standard", "keep_faceless": True, "on_weak": "cover"} | settings
        self.run_id, self.key = new_run_id(), key
        about = {name: settings[name] for name in ("pack", "keep_faceless", "on_weak")}
        summary = Summary(run_id=self.run_id, source="in", dest="out", started_at=datetime.now(UTC), **about)
        record = RunRecord(self.storage, summary)
        with record.open(
            Settings(**settings),
            Recipe({"settings": settings, "settings_key": key, "models": {"model.onnx": "0" * 64}}),
        ):
            for part, photos in parts.items():
                for outcome in self.commit(part, photos):
                    summary.add(outcome)
                record.add_shard(part, len(photos), len(photos), {"align": 1.0, "attack": 3.0})
        return self

    def commit(self, part, photos, old=(), midway=lambda: None):
        made = [self._outcome(path, result) for path, result in photos.items()]

        def write(places):
            for outcome in made:
                if outcome.output:
                    self.storage.write(places[outcome.output], outcome.result.data)
            midway()
            return tables_of(made, self.run_id, self.key)

        self.manifest.commit(part, old, [outcome.output for outcome in made if outcome.output], write)
        return made

    def _outcome(self, path, result):
        original = picture(ORIGINAL, path)
        self.source.write(path, original)
        outcome = Outcome(Entry(path, len(original), "v"), result, hashlib.sha256(original).hexdigest())
        if result.status in ("failed", "skipped"):
            return outcome
        folder, colour = ("weak/", WEAK) if result.status == "weak" else ("photos/", RELEASED)
        data = picture(colour, path + self.run_id)
        copy = {"output_sha256": hashlib.sha256(data).hexdigest(), "output_bytes": len(data), "output": folder + path}
        return replace(outcome, result=replace(result, data=data), **copy)

    def rewrite(self, table, change, part="first"):
        name = f"manifest/{table}/{part}.parquet"
        rows = pq.read_table(pa.BufferReader(self.storage.read(name)))
        self.storage.write(name, parquet_bytes(pa.Table.from_pylist(change(rows.to_pylist()), rows.schema)))

    def edit(self, table, where, part="first", **values):
        self.rewrite(table, lambda rows: [row | values if _fits(row, where) else row for row in rows], part)

    def drop(self, table, where, part="first"):
        self.rewrite(table, lambda rows: [row for row in rows if not _fits(row, where)], part)

    def repeat(self, table, where, part="first", **values):
        self.rewrite(table, lambda rows: [*rows, next(row for row in rows if _fits(row, where)) | values], part)

    def add_facepp(self):
        figures = ("threshold", "original_similarity", "target_similarity", "clean_target_similarity")
        blank = dict.fromkeys((*figures, "matches_original", "matches_target"))
        for against, confidence in (("target", 71.5), ("original", None)):
            answer = {"recogniser": "facepp", "facepp_against": against, "facepp_confidence": confidence}
            self.repeat("scores", {"path": "a.png", "role": "held_out"}, **blank, **answer)
        self.edit("photos", {"path": "a.png"}, facepp_confidence=71.5)


def _fits(row, where):
    return where.items() <= row.items()
