"""Hands a plan's photos to the workers, commits each shard, and keeps the run's record up to date."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from agefm.infra.dest.committer import Committer
from agefm.infra.dest.heartbeat import Rate
from agefm.infra.dest.run_record import RunRecord
from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.executor import Executor
from agefm.infra.executor.handles import WorkerFailed
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.schemas.outcome import Outcome
from agefm.schemas.settings import Settings
from agefm_core.results import PhotoResult


class Committed:
    """Wraps the outcomes, since Prefect keeps a note of every item in a list that a task returns."""

    def __init__(self, shard: ShardHandle, outcomes: list[Outcome]) -> None:
        self.shard = shard
        self.outcomes = outcomes


def commit(shard: ShardHandle, committer: Committer) -> Committed:
    verdicts = shard.call("commit", ShardActor.verdicts)
    return Committed(shard, committer.commit(shard.name, verdicts, partial(shard.call, "commit", ShardActor.publish)))


def for_each_shard(
    protect_shard: Callable[[ShardHandle], Committed],
    settings: Settings,
    committer: Committer,
    record: RunRecord,
    shown: bool,
    report_share: Callable[[float], None],
) -> None:
    plan, summary, rate = committer.plan, record.summary, Rate()
    left, shared = plan.to_open, (committer.storage, record.settings_file)
    entries = chain(plan.queued(), plan.entries(to_open=True))
    with Executor(left, settings, shared, (), shown, split=True, deadline=summary.deadline) as executor:
        if left:
            summary.notes = executor.pool.placement.notes
        for shard, result in executor.map("Protecting", entries, left, protect_shard):
            if isinstance(result, WorkerFailed):
                failure = PhotoResult("failed", result.cause, str(result))
                outcomes = committer.commit(shard.name, [Outcome(entry, failure) for entry in shard.entries])
            else:
                outcomes = result.outcomes
                record.add_shard(shard.name, len(outcomes), result.shard.faces, result.shard.seconds)
            for outcome in outcomes:
                summary.add(outcome)
            summary.photos_a_second = rate.add(len(outcomes))
            summary.workers, summary.gpus = executor.pool.placement.placed()
            left -= len(outcomes)
            report_share(1 - left / plan.to_open)
    record.ran_out_of_time = left > 0
