"""Takes every photo of a plan through the stages, and keeps the run's record up to date."""

from collections.abc import Generator, Iterator
from itertools import chain, islice

from agefm.infra.ledger import Ledger
from agefm.infra.pool import Pool, Worker, WorkerFailed
from agefm.infra.progress import progress
from agefm.infra.pulse import Rate
from agefm.infra.ray_cluster import ray_cluster
from agefm.infra.request import Request
from agefm.infra.run_record import RunRecord
from agefm.infra.second_try import stronger
from agefm.infra.shards import Shard, Shards
from agefm.schemas.outcome import Outcome
from agefm.tasks.commit import Committed, commit
from agefm.tasks.fid import FidSample, fid_features
from agefm.tasks.stages import SHARDS_SHOWN, Step, plain_task, run_stages
from agefm_core.models.packs import pack_for
from agefm_core.results import PhotoResult

_GROUPS = 200


def protect_photos(request: Request, ledger: Ledger, record: RunRecord, sample: FidSample, shown: bool) -> None:
    """The first shards are a task run for each stage. The rest of a big run is a task run for each group of shards."""
    finished = _finished_shards(request, ledger, record, sample, shown)
    try:
        for _ in islice(finished, SHARDS_SHOWN):
            pass
        for first in finished:
            shard_group(_Group(chain([first], finished), ledger.plan.to_open / _GROUPS))
    finally:
        finished.close()


class _Group:
    """Not a plain iterator, which Prefect would look through."""

    def __init__(self, finished: Iterator[int], photos: float) -> None:
        self.finished, self.photos = finished, photos


@plain_task
def shard_group(group: _Group) -> int:
    """Lasts until its share of the photos is done. The shards in flight then go on into the next group."""
    done = 0
    while done < group.photos and (photos := next(group.finished, 0)):
        done += photos
    return done


def _finished_shards(
    request: Request, ledger: Ledger, record: RunRecord, sample: FidSample, shown: bool
) -> Generator[int, None, None]:
    """Yields the number of photos in each."""
    settings, summary, total = request.settings, record.summary, ledger.plan.to_open
    if not total:
        return

    def work(worker: Worker, shard: Shard) -> Committed:
        worker.must_see(request.dest.storage, [record.settings_file])
        options = stronger(settings.options) if shard.entries[0].flag else settings.options
        scored = run_stages(Step(worker, shard, settings.patience), request.source, options, request.target)
        committed = commit(scored, ledger)
        if sample.wants(scored):
            fid_features(scored, sample)
        return committed

    extra_bytes = pack_for(settings.options).working_bytes
    with (
        ray_cluster(),
        Pool(total, settings.workers, split=True, deadline=summary.deadline, extra_bytes=extra_bytes) as pool,
        progress("Protecting", total, shown) as advance,
    ):
        summary.notes, rate = pool.roster.notes, Rate()
        entries = chain(ledger.plan.queued(), ledger.plan.entries(to_open=True))
        shards = Shards(entries, total, pool.size.workers, pool.size.smallest_shard)
        for shard, result in pool.map(work, shards):
            if isinstance(result, WorkerFailed):
                failure = PhotoResult("failed", result.cause, str(result))
                outcomes = ledger.commit(shard.name, [Outcome(entry, failure) for entry in shard.entries])
            else:
                outcomes = result.outcomes
                record.add_shard(shard.name, len(outcomes), result.step.faces, result.step.seconds)
            for outcome in outcomes:
                summary.add(outcome)
            summary.photos_a_second = rate.add(len(outcomes))
            summary.workers, summary.gpus = pool.roster.placed()
            advance(len(outcomes))
            shard.entries = ()  # Prefect holds on to some of what its tasks were given
            total -= len(outcomes)
            yield len(outcomes)
    record.ran_out_of_time = total > 0
