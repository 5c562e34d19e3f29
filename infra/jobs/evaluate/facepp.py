"""Face++'s confidence for an evaluation's files, as in section 4.4 of the AGE-FTM paper."""

from collections.abc import Iterator
from functools import cache, partial

from agefm.infra.executor.progress import progress
from agefm.infra.facepp.account import check_facepp
from agefm.infra.facepp.replies import Pair, Picture, Replies
from agefm.infra.facepp.targets import TargetPictures
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.schemas.facepp import FaceppSummary
from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError
from agefm_core.evaluation.figures import UNUSABLE
from agefm_core.evaluation.uploads import upload_crop
from agefm_core.faces.detection import SMALLEST_FACE, Box, box_of
from agefm_core.hashing import sha256
from agefm_core.photos.decode import decode
from agefm_core.pipeline.experiment import central_face
from agefm_core.pipeline.request import load_finder
from agefm_core.results import Row


class Comparisons:
    def __init__(self, rows: dict[str, list[Row]], summary: FaceppSummary) -> None:
        self.rows, self.summary = rows, summary  # the rows by store's name


def facepp_comparisons(request: EvaluationRequest, stores: list[RunStore], shown: bool) -> Comparisons | None:
    if not (account := check_facepp(request.settings)):
        return None
    pictures, rows = _Pictures(request), {store.name: list[Row]() for store in stores}
    asked = [
        (store, face, *one) for store in stores[1:] for face in store.faces() for one in pictures.pairs(store, face)
    ]
    asked.sort(key=lambda question: question[1]["person"])  # so that a cap leaves every method the same people
    with (
        Replies(request.dest.storage, account, request.settings) as replies,
        progress("Asking Face++", len(asked), shown and bool(asked)) as advance,
    ):
        answers = replies.to((pair for *_, pair in asked), advance)
    for (store, face, measure, _), reply in zip(asked, answers, strict=True):
        if reply:
            rows[store.name].append(
                {key: face[key] for key in ("person", "group")} | {"measure": measure} | dict(reply)
            )
    return Comparisons(rows, replies.summary)


class _Pictures:
    def __init__(self, request: EvaluationRequest) -> None:
        self._request, self._targets = request, TargetPictures(request.pack, request.judged_target)
        self._clean_boxes = cache(self._find_in_original)

    def pairs(self, store: RunStore, face: Row) -> Iterator[tuple[str, Pair]]:
        originals, path, detector = self._request.settings.facepp_originals, face["path"], self._request.pack.detector
        if face["status"] == UNUSABLE or not face["scores"]:
            return
        is_protected = face["status"] == "protected" and store.copies[path].get("face_status") in ("protected", None)
        if not (is_protected or originals):  # a weak file, or another tool's, may be as good as the original
            return
        saved = Picture([face["output_sha256"], detector], partial(self._saved_crop, store, face))
        clean = Picture([face["source_sha256"], detector], partial(self._clean_crop, path))
        if face["target"]:
            yield "facepp_target", (saved, self._targets[face["target"]])
        if face["target"] and originals:
            yield "facepp_clean_target", (clean, self._targets[face["target"]])
        if originals:
            yield "facepp_original", (saved, clean)

    def _saved_crop(self, store: RunStore, face: Row) -> bytes | None:
        """By the original's faces: a search of the copy could lose the protected one, and take a bystander for it."""
        rgb = _checked(store.read_copy(face), face["output_sha256"])
        shape, boxes = self._clean_boxes(face["path"])
        return upload_crop(rgb, *(boxes if rgb.shape == shape else self._find(rgb)))

    def _clean_crop(self, path: str) -> bytes | None:
        return upload_crop(self._original(path), *self._clean_boxes(path)[1])

    def _original(self, path: str) -> Pixels:
        return _checked(self._request.source.read(path), self._request.digests[path])

    def _find_in_original(self, path: str) -> tuple[tuple[int, ...], tuple[Box, list[Box]]]:
        rgb = self._original(path)
        return rgb.shape, self._find(rgb)

    def _find(self, rgb: Pixels) -> tuple[Box, list[Box]]:
        faces = load_finder(self._request.pack).find(rgb)
        if not (large := [face for face in faces if face.size >= SMALLEST_FACE]):
            raise PhotoError("no_face", "No face was found.")
        labelled = central_face(large, rgb.shape[1], rgb.shape[0])
        return box_of(labelled), [box_of(face) for face in faces if face is not labelled]


def _checked(file: bytes, digest: str) -> Pixels:
    if sha256(file) != digest:
        raise PhotoError("changed", "The file has changed since it was measured.")
    return decode(file).rgb
