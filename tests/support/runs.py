"""The real flow on real storage, in this process. Only Prefect, Ray and the pixel work are stood in for.

A source's first word says what becomes of it: `bad` fails, `view` has no face, `weak` never passes, and `stubborn`
always matches for the held-out recogniser. A `big` one has 2000 pixels a side, and a `titled` one has captions.
A copy is its source after the settings that made it.
"""

import os
import shutil
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, patch

from agefm.flows import protect
from agefm.infra.dest.retry_queue import enqueue
from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.capacity import Capacity
from agefm.infra.executor.executor import Executor
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.infra.storage import open_storage
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm_core.instructions import is_same_face
from agefm_core.models.packs import files_for, pack_for
from agefm_core.photos.formats import CAPTIONS_KEPT, CAPTIONS_REMOVED, format_from_name
from agefm_core.results import FaceResult, PhotoResult, Score
from tests.support.results import rows

HELD_OUT = "edgeface-xxs"
SEEDS = ("one", "two")


def result_of(name, data, options):
    if data.startswith(b"bad"):
        return PhotoResult("failed", "corrupt", "The file is damaged.")
    own = format_from_name(name) or "jpeg"
    format = {"heic": "jpeg", "tiff": "jpeg"}.get(own, own) if options.format == "web" else options.format or own
    form = {"source_format": own, "output_format": format, "width": 2000 if b"big" in data else 200, "height": 100}
    if b"titled" in data:
        form["changes"] = (CAPTIONS_KEPT if options.keep_captions else CAPTIONS_REMOVED,)
    converted = b"" if format == own else f" as {format}".encode()
    if data.startswith(b"view"):
        kept = {"data": b"plain " + data + converted} if options.keep_faceless else {"output_format": None}
        return PhotoResult("no_face", "no_face", **form | kept)
    scores = []
    for recogniser, role in pack_for(options).roles.items():
        matches = data.startswith(b"weak") or (data.startswith(b"stubborn") and recogniser == HELD_OUT)
        threshold = options.thresholds.get(recogniser, 0.3)
        limit = None if role == "held_out" else threshold
        scores.append(Score(recogniser, role, threshold, limit, 0.4 if matches else 0.1, None, None))
    face = FaceResult((0, 0, 50, 50), 1, "protected", scores=tuple(scores))
    copy = b"strong " * (options.strength == "strong") + SEEDS[options.seed].encode() + data + converted
    if all(score.passed is not False for score in scores):
        return PhotoResult("protected", data=copy, faces=(face,), **form)
    if options.on_weak == "cover":
        return PhotoResult("protected", data=b"covered " + copy, faces=(FaceResult(face.box, 1, "covered"),), **form)
    kept, weak = copy if options.on_weak == "keep" else None, FaceResult(face.box, 1, "weak", scores=face.scores)
    return PhotoResult("weak", "still_matches", "It still matches.", kept, faces=(weak,), **form)


def followed(name, data, options, instructions):
    """A copy begins with the actions that it followed."""
    if not instructions or not instructions.labels or data.startswith(b"bad"):
        return result_of(name, data, options)
    result = result_of(name, data, options.model_copy(update={"keep_faceless": True, "on_weak": "keep"}))
    faces = list(result.faces)
    for action, box in instructions.faces:
        found = [face for face in faces if is_same_face(face.box, box)]
        if action in ("leave", "cover") or not found:
            faces = [face for face in faces if face not in found]
            faces.append(FaceResult(box, 1, "left" if action == "leave" else "covered"))
    statuses = {face.status for face in faces}
    status = "weak" if "weak" in statuses else "protected" if statuses - {"left"} else "released"
    copy = " ".join(label.split()[1] for label in instructions.labels).encode() + b" " + result.data
    cause = "still_matches" if status == "weak" else None
    outcome = {"status": status, "cause": cause, "reason": cause, "data": None if cause else copy}
    return replace(result, faces=tuple(faces), changes=result.changes + instructions.labels, **outcome)


class InProcess:
    """A pool, its one worker and that worker's protector."""

    size = Capacity(2, 1)
    node = model = None
    placement = SimpleNamespace(notes=[], models=[], placed=lambda: (1, 0))
    must_see = gpu_fault = attach = note_gpu_time = parse = mask = invert = attack = lambda *_: None

    def __init__(self, before_shard):
        self.actor, self.opened, self.before_shard = ShardActor(threads=1), [], before_shard
        self.actor.protector = self

    def map(self, work, shards):
        while shards:
            self.before_shard()
            yield (shard := shards.take()), work(self, shard)

    def call(self, function, *args, timeout):
        return function(self.actor, *args)

    def load(self, options, *_):
        self.options = options

    def align(self, files, instructions):
        self.opened += [name for name, _ in files]
        return SimpleNamespace(files=files, instructions=instructions, face_count=len(files))

    def score(self, batch):
        return [followed(name, data, self.options, batch.instructions.get(name)) for name, data in batch.files]


def stand_in_models():
    digests = property(lambda request: {file.name: file.name for file in files_for(request.settings.options)})
    return patch.multiple(ProtectRequest, models=digests, prepare=lambda *_: None)


def night(root, dest=None, before_shard=lambda: None, config=None, **settings):
    """Returns the summary, the paths that were opened, in order, and all that got a result."""
    pool, done, add = InProcess(before_shard), set(), Summary.add

    def counted(summary, outcome, *args):
        done.add(outcome.entry.path)
        add(summary, outcome, *args)

    tasks = {name: getattr(protect, name).fn for name in ("plan", "tidy", "measure_fid", "closing_checks")}
    prefect = {"get_run_logger": Mock(), "ProgressArtifact": Mock(), "summary_artifact": nullcontext}
    with ExitStack() as patches:
        patches.enter_context(patch.multiple(protect, **tasks, **prefect))
        patches.enter_context(patch("agefm.tasks.wrappers.SHARDS_SHOWN", 0))
        patches.enter_context(patch("agefm.infra.dest.runs.record.version", str))  # slow, and nothing reads it
        patches.enter_context(patch.object(Executor, "pool", pool))
        patches.enter_context(patch.object(Summary, "add", counted))
        patches.enter_context(stand_in_models())
        if dest:
            patches.enter_context(patch("agefm.infra.dest.destination.open_storage", lambda _: dest))
        summary = protect.protect_flow.fn(f"{root}/in", f"{root}/out", Settings.load(config, **settings))
    assert summary.checked.failed == []
    return SimpleNamespace(summary=summary, opened=pool.opened, done=done)


def run(root, key="one", **settings):
    """Returns the paths that it did."""
    return night(root, seed=SEEDS.index(key), reset=True, **settings).done


def refuse(root, *paths, recogniser=HELD_OUT):
    """As the nightly evaluation does when it matches these photos' copies."""
    matched = (row for row in rows(f"{root}/out") if row["path"] in paths)
    enqueue(
        open_storage(f"{root}/out"), "night", (row | {"recogniser": recogniser, "threshold": 0.3} for row in matched)
    )


def fill(root, *paths):
    source = open_storage(f"{root}/in")
    for path in paths:
        source.write(path, os.fsencode(path))
    shutil.rmtree(f"{root}/in/.agefm", ignore_errors=True)
    return source
