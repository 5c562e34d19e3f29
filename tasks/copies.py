"""Protects a shard for an evaluation, on the stages of `protect`, and keeps every file that was saved."""

from dataclasses import asdict

from agefm.infra import evaluation_bench, names
from agefm.infra.bench import Bench
from agefm.infra.evaluation_store import RunStore
from agefm.schemas.outcome import Outcome
from agefm.tasks.stages import Step, run_stages, shard_task
from agefm_core.evaluation.scoring import Row
from agefm_core.results import FaceResult


def make_copies(step: Step, store: RunStore) -> None:
    recipe = (store.run.options, store.request.target, asdict(store.run.experiment))
    step.worker.load(*recipe)  # before the clock starts
    started = step.call("commit", evaluation_bench.core_seconds)
    scored = run_stages(step, store.request.source, *recipe)
    commit_copies(scored, store, step.call("commit", evaluation_bench.core_seconds) - started)


@shard_task
def commit_copies(step: Step, store: RunStore, core_seconds: float) -> None:
    outcomes = step.call("commit", Bench.verdicts)
    labelled = step.call("commit", evaluation_bench.labelled_results)
    outputs = {entry.path: f"{store.folder}files/{names.unescape(entry.path)}" for entry in step.shard.entries}
    for name in outputs.values():
        store.dest.delete(name)  # a stopped run may have left it without its row
    refused = step.call("commit", Bench.publish, store.dest, outputs)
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
