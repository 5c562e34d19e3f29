"""Has Face++ judge the published faces. It comes after the last commit, so its outage can lose no protection work."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, lru_cache, partial
from statistics import fmean
from typing import NamedTuple

import pyarrow as pa

from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.recipes import Recipes
from agefm.infra.dest.verified import original_pixels, published_pixels
from agefm.infra.executor.progress import progress
from agefm.infra.facepp.account import check_facepp
from agefm.infra.facepp.replies import Pair, Picture, Replies
from agefm.infra.facepp.targets import TargetPictures
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.infra.storage import names
from agefm.schemas.facepp import RECOGNISER, Against, FaceppSummary, Reply, Tally
from agefm.schemas.manifest import BOX, FORMAT_VERSION, SCORES
from agefm.schemas.outcome import Entry
from agefm_core.arrays import Pixels
from agefm_core.evaluation.uploads import upload_crop
from agefm_core.faces.detection import Box
from agefm_core.models.packs import pack_for
from agefm_core.results import Row

_PHOTO = ("path", "status", "settings_key", "output_path", "source_sha256", "output_sha256", "run_id")
_SIZE = ("width", "height")


def ask_facepp(
    request: ProtectRequest, manifest: Manifest, deadline: datetime | None = None, shown: bool = False
) -> FaceppSummary | None:
    """None unless the settings ask for it. DEST must be locked."""
    if not (account := check_facepp(request.settings)):
        return None
    with Replies(request.dest.storage, account, request.settings, deadline) as replies:
        archive = _Archive(request, manifest, replies)
        parts = manifest.parts("photos")[::-1]  # the newest first, in case the cap comes
        due = {part: count for part in parts if (count := archive.survey(part))}
        with progress("Asking Face++", sum(due.values()), shown and bool(due)) as advance:
            for part, count in due.items():
                if replies.has_stopped:
                    replies.summary.waiting += count
                else:
                    archive.ask(part, advance)
    return replies.summary


class _Question(NamedTuple):
    photo: Row
    face: Row
    faces: list[Row]  # all of the photo's
    against: Against


class _Archive:
    def __init__(self, request: ProtectRequest, manifest: Manifest, replies: Replies) -> None:
        self._request, self._manifest, self._replies, self._recipes = (
            request,
            manifest,
            replies,
            Recipes(request.dest.storage),
        )
        self._differences = cache(request.recipe.differences)
        self._targets = TargetPictures(pack_for(request.settings.options), request.target)

    def survey(self, part: str) -> int:
        """Tallies what earlier runs have answered, and counts what is left."""
        answered = self._answered(part)
        self._tally(answered)
        self._update_photos(part, answered)  # a run may have died between its two rewrites
        return sum(1 for _ in self._questions(part, answered))

    def ask(self, part: str, advance: Callable[[int], None]) -> None:
        answered = self._answered(part)
        questions = list(self._questions(part, answered))
        replies = self._replies.to(self._pairs(questions), advance)
        if rows := [_row(question, reply) for question, reply in zip(questions, replies, strict=True) if reply]:
            scores = [self._manifest.read("scores", part), pa.Table.from_pylist(rows, SCORES)]
            self._manifest.rewrite("scores", part, pa.concat_tables(scores))
            self._update_photos(part, answered + rows)
            self._tally(rows)

    def _questions(self, part: str, answered: list[Row]) -> Iterator[_Question]:
        photos = [
            photo for photo in self._manifest.read("photos", part, _PHOTO + _SIZE).to_pylist() if self._may_send(photo)
        ]
        done = {(row["path"], row["face"], row["facepp_against"]) for row in answered}
        faces = defaultdict(list)
        for face in (
            self._manifest.read("faces", part, ["path", "face", "status", "target", *BOX]).to_pylist() if photos else ()
        ):
            faces[face["path"]].append(face)
        for photo in photos:
            for face in (face for face in faces[photo["path"]] if face["status"] == "protected"):
                kinds: dict[Against, bool] = {
                    "target": face["target"],
                    "original": self._request.settings.facepp_originals,
                }
                for against, is_wanted in kinds.items():
                    if is_wanted and (photo["path"], face["face"], against) not in done:
                        yield _Question(photo, face, faces[photo["path"]], against)

    def _may_send(self, photo: Row) -> bool:
        """Not what this call leaves out, nor what was made for another target."""
        source, path = self._request.source, photo["path"]
        is_chosen = source.wants(Entry(path, 0, "")) and source.only in (None, names.unescape(path))
        if not (is_chosen and photo["status"] == "protected"):
            return False
        old = self._recipes.find(photo["settings_key"], photo["run_id"])
        return not {"target", "upgrade", "unknown_settings"}.intersection(self._differences(old))

    def _pairs(self, questions: list[_Question]) -> Iterator[Pair]:
        photos = {question.photo["path"]: question.photo for question in questions}
        dest, source = self._request.dest.storage, self._request.source.storage
        published = lru_cache(1)(lambda path: published_pixels(dest, photos[path]))
        original = lru_cache(1)(lambda path: original_pixels(source, photos[path]))
        for photo, face, faces, against in questions:
            box, others = _box(face), [_box(other) for other in faces if other is not face]
            saved, before = (
                Picture([photo[digest], box], partial(_crop, pixels, photo["path"], box, others))
                for digest, pixels in (("output_sha256", published), ("source_sha256", original))
            )
            yield saved, self._targets[face["target"]] if against == "target" else before

    def _answered(self, part: str) -> list[Row]:
        columns = ["path", "face", "facepp_against", *(f"facepp_{field}" for field in Reply.model_fields)]
        try:
            scores = self._manifest.read("scores", part, columns)
        except FileNotFoundError:  # its photos have no faces
            return []
        return scores.filter(scores["facepp_against"].is_valid()).to_pylist()

    def _tally(self, rows: list[Row]) -> None:
        for row in rows:
            reply = Reply(**{field: row[f"facepp_{field}"] for field in Reply.model_fields})
            self._replies.summary.against.setdefault(row["facepp_against"], Tally()).add(reply)

    def _update_photos(self, part: str, answered: list[Row]) -> None:
        figures = defaultdict(list)
        for row in answered:
            if row["facepp_against"] == "target" and row["facepp_confidence"] is not None:
                figures[row["path"]].append(row["facepp_confidence"])
        if figures:
            self._manifest.update(part, {path: {"facepp_confidence": fmean(own)} for path, own in figures.items()})


def _box(face: Row) -> Box:
    return tuple(face[side] for side in BOX)


def _crop(pixels: Callable[[str], Pixels], path: str, box: Box, others: list[Box]) -> bytes | None:
    return upload_crop(pixels(path), box, others)


def _row(question: _Question, reply: Reply) -> Row:
    place = {"path": question.photo["path"], "face": question.face["face"], "run_id": question.photo["run_id"]}
    kind = {"recogniser": RECOGNISER, "role": "held_out", "facepp_against": question.against}
    return place | kind | {f"facepp_{field}": value for field, value in reply} | {"format_version": FORMAT_VERSION}
