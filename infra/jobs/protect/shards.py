"""Hands a plan's photos to the workers, commits each shard, and keeps the run's record up to date."""

from collections.abc import Callable
from functools import partial

from agefm.infra.dest.committer import Committer
from agefm.infra.dest.runs.heartbeat import Rate
from agefm.infra.dest.runs.record import RunRecord
from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.executor import Executor
from agefm.infra.executor.handles import WorkerFailed
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.schemas.errors import RunStopped
from agefm.schemas.outcome import Outcome
from agefm.schemas.settings import Settings
from agefm_core.results import PhotoResult


def commit(shard: ShardHandle, committer: Committer) -> ShardHandle:
    verdicts = shard.call("commit", ShardActor.verdicts)
    committer.commit(shard.name, verdicts, partial(shard.call, "commit", ShardActor.publish))
    _stop_if_unreadable(verdicts, committer)
    return shard


def _stop_if_unreadable(verdicts: list[Outcome], committer: Committer) -> None:
    """As when a disk has gone. Files that had failed before prove nothing, or they would stop every run."""
    if len(verdicts) > 1 and all(outcome.source_sha256 is None for outcome in verdicts):
        earlier = committer.plan.earlier([outcome.entry.path for outcome in verdicts])
        if sum(row.status == "failed" for row in earlier.values()) < len(verdicts):
            first = verdicts[0]
            raise RunStopped(
                f"None of {len(verdicts)} photos in a row can be read, such as {first.entry.path}. {first.reason}"
            )


def for_each_shard(
    protect_shard: Callable[[ShardHandle], ShardHandle],
    settings: Settings,
    committer: Committer,
    record: RunRecord,
    shown: bool,
    report_share: Callable[[float], None],
) -> None:
    plan, summary, rate = committer.plan, record.summary, Rate()
    total, shared = plan.to_open, (committer.storage, record.settings_file)
    with Executor(total, settings, shared, (), shown, deadline=summary.deadline) as executor:
        if left := total:
            summary.notes = executor.pool.placement.notes
        for shard, result in executor.map("Protecting", plan.entries(), total, protect_shard):
            if isinstance(result, WorkerFailed):
                failure = PhotoResult("failed", result.cause, str(result))
                committer.commit(shard.name, [Outcome(entry, failure) for entry in shard.entries])
            else:
                record.add_shard(shard.name, len(shard.entries), result.faces, result.seconds)
            summary.photos_a_second = rate.add(len(shard.entries))
            summary.workers, summary.gpus = executor.pool.placement.placed()
            summary.gpus_busy |= {model.name: model.busy_share for model in executor.pool.placement.models}
            left -= len(shard.entries)
            report_share(1 - left / total)
    record.ran_out_of_time = left > 0
