"""Reads the clean photos once, then measures each run's files against them. Embeddings stay in memory."""

from collections.abc import Sequence

from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.evaluate import in_actor
from agefm.infra.jobs.evaluate.in_actor import CopyRef
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.infra.source.dataset import person_of
from agefm.infra.source.listing import Source
from agefm_core.errors import UsageError
from agefm_core.evaluation.figures import RELEASED, UNUSABLE
from agefm_core.evaluation.scoring import Gallery, Reading
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.results import Row


class References:
    """The labelled faces of a folder's clean photos, by path."""

    def __init__(self, source: Source, recognisers: Sequence[str]) -> None:
        self.source, self.recognisers = source, recognisers
        self.faces: dict[str, Detection] = {}
        self.vectors: dict[str, Vectors] = {}

    def copy_ref(self, store: RunStore, copy: Row | None, in_full: bool = True) -> CopyRef | None:
        if not (copy and copy.get("output") and copy["path"] in self.faces):
            return None
        return CopyRef(store.files, copy["output"], self.source, copy["path"], self.faces[copy["path"]], in_full)


def read_references(shard: ShardHandle, request: EvaluationRequest, into: References) -> None:
    paths = [entry.path for entry in shard.entries]
    found = shard.call("references", in_actor.references, request.settings, into.source, paths, into.recognisers)
    for path, reference in zip(paths, found, strict=True):
        if reference:
            into.faces[path], into.vectors[path] = reference


def read_targets(shard: ShardHandle, request: EvaluationRequest, into: References) -> None:
    into.vectors = shard.call("targets", in_actor.targets, request.settings, request.judged_target)


def enrol(request: EvaluationRequest, clean: References, strangers: References, targets: References) -> Gallery:
    originals, others = {}, {}
    for person, (first, *rest) in request.people.items():
        usable = [clean.vectors[entry.path] for entry in rest if entry.path in clean.vectors]
        if first.path in clean.vectors and usable:
            originals[person], others[person] = clean.vectors[first.path], usable
    if len(originals) < 2:
        raise UsageError(
            f"Of {len(request.people)} people, {len(originals)} have a face that can be found in their first photo "
            "and in another, and an evaluation takes at least two."
        )
    return Gallery(originals, others, list(strangers.vectors.values()), targets.vectors)


def measure_copies(shard: ShardHandle, store: RunStore, clean: References, gallery: Gallery) -> None:
    pairs = [store.pair(entry.path) for entry in shard.entries]
    usable = (pair for pair in pairs if person_of(pair[0]["path"]) in gallery.originals)
    wanted = (clean.copy_ref(store, copy, in_full=copy is pair[0]) for pair in usable for copy in pair)
    copy_refs, run = list(filter(None, wanted)), store.run
    if run.protects:
        shard.worker.load(*store.recipe)
    found = shard.call("measure", in_actor.evaluate, store.request.settings, copy_refs, run)
    readings = {copy_ref.path: reading for copy_ref, reading in zip(copy_refs, found, strict=True)}
    store.add_measures([_row(store, gallery, readings, *pair) for pair in pairs])


def _row(store: RunStore, gallery: Gallery, readings: dict[str, Reading], copy: Row, second: Row | None) -> Row:
    path, person = copy["path"], person_of(copy["path"])
    row = copy | {"key": store.measure_key(path), "person": person, "released": False, "scores": []}
    if person not in gallery.originals:
        return row | {"status": UNUSABLE, "reason": "No face was found in the first photo, or in any other."}
    row["gallery_size"] = gallery.size
    if (reading := readings.get(path)) is None:
        return row
    if not reading.readable:
        return row | {"status": "failed", "reason": "The file cannot be read as a photo."}
    linked = readings.get(second["path"]) if second else None
    scores = gallery.scores(person, reading, linked, copy.get("target"), store.run.roles)
    return row | {
        "released": copy["status"] in RELEASED,
        "linked_released": second["status"] in RELEASED if second and linked else None,
        "psnr": reading.psnr,
        "ssim": reading.ssim,
        "scores": [score | {"threshold": store.request.thresholds[score["recogniser"]]} for score in scores],
    }
