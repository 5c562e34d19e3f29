"""The flow's steps on real storage. The results are made up here, so that no model is needed."""

import hashlib
import os
import shutil

from agefm.infra.dest.committer import Committer
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.plan import Plan
from agefm.infra.dest.run_record import new_run_id
from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.shards import Shards
from agefm.infra.source.listing import Source
from agefm.infra.storage import open_storage
from agefm.schemas.outcome import Outcome
from agefm_core.photos.formats import format_from_name
from agefm_core.results import FaceResult, PhotoResult, Score


def face(held_out_similarity):
    surrogate = Score("dlib", "surrogate", 0.8, 0.7, 0.5, None, None)
    held_out = Score("other", "held_out", 0.3, None, held_out_similarity, None, None)
    return FaceResult((0, 0, 9, 9), 1, "protected", scores=(surrogate, held_out))


def outcome_of(source, entry, key, format):
    if entry.verdict:
        return Outcome(entry, entry.verdict)
    data = source.read(entry.path)
    if data == b"bad":
        return Outcome(entry, PhotoResult("failed", "corrupt"), hashlib.sha256(data).hexdigest())
    faces = (face(0.4 if data == b"stubborn" else 0.1),)
    output, own = (b"strong " if entry.flag else b"") + key.encode() + data, format_from_name(entry.path) or "jpeg"
    result = PhotoResult("protected", data=output, source_format=own, output_format=format or own, faces=faces)
    return Outcome(entry, result, hashlib.sha256(data).hexdigest(), hashlib.sha256(output).hexdigest(), len(output))


def run(root, key="one", prune=False, format=None, dest=None, **patterns):
    """The flow's steps. Returns the paths it did."""
    source, dest = Source(f"{root}/in", **patterns), dest or open_storage(f"{root}/out")
    manifest = Manifest(dest)
    manifest.recover()
    committer = Committer(dest, manifest, Plan(source, dest, key), new_run_id(), key)
    committer.set_strays_aside()
    committer.update_old_rows(prune)
    entries = [*committer.plan.queued(), *committer.plan.entries(to_open=True), *committer.plan.entries(to_open=False)]
    shards, actor = Shards(entries, len(entries), workers=2), ShardActor(threads=1)
    while shards:
        shard = shards.take()
        actor.outcomes = [outcome_of(source, entry, key, format) for entry in shard.entries]
        committer.commit(shard.name, actor.verdicts(), actor.publish)
    return {entry.path for entry in entries}


def fill(root, *paths):
    source = open_storage(f"{root}/in")
    for path in paths:
        source.write(path, os.fsencode(path))
    shutil.rmtree(f"{root}/in/.agefm", ignore_errors=True)
    return source
