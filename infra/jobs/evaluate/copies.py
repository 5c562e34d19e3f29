"""Keeps every file that the stages saved for an evaluation, the weak ones too."""

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.evaluate import in_actor
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.infra.storage import names
from agefm.schemas.outcome import Outcome
from agefm_core.results import FaceResult, Row


def commit_copies(shard: ShardHandle, store: RunStore, started: float) -> None:
    """`started` is the worker's CPU time before the stages."""
    core_seconds = shard.call("commit", in_actor.core_seconds) - started
    outcomes = shard.call("commit", ShardActor.verdicts)
    labelled = shard.call("commit", in_actor.labelled_results)
    outputs = {entry.path: f"{store.folder}files/{names.unescape(entry.path)}" for entry in shard.entries}
    for name in outputs.values():
        store.dest.delete(name)  # a stopped run may have left it without its row
    refused = shard.call("commit", ShardActor.publish, store.dest, outputs)
    rows = [
        _row(each.failed("unwritable", refused[path]) if path in refused else each, labelled.get(path), outputs[path])
        for each in outcomes
        for path in [each.entry.path]
    ]
    per_face = core_seconds / max(1, sum(row["faces"] for row in rows))
    store.add_copies([row | {"core_seconds": per_face * row["faces"]} for row in rows])


def _row(outcome: Outcome, face: FaceResult | None, output: str) -> Row:
    return {
        "path": outcome.entry.path,
        "status": outcome.result.status,
        "reason": outcome.reason,
        "source_sha256": outcome.source_sha256,
        "output_sha256": outcome.output_sha256,
        "output": names.escape(output) if outcome.output_sha256 else None,
        "faces": sum(each.attempts > 0 for each in outcome.result.faces),
        "face_status": face and face.status,
        **({"target": face.target, "attempts": face.attempts, "budget": face.budget} if face else {}),
    }
