"""The main job: SOURCE in, checked copies and a manifest out."""

from contextlib import closing
from datetime import UTC, datetime

from prefect import flow, get_run_logger

from agefm.infra import names
from agefm.infra.ledger import Ledger
from agefm.infra.manifest import Manifest
from agefm.infra.pool import Pool, Worker, WorkerFailed
from agefm.infra.progress import progress
from agefm.infra.ray_cluster import ray_cluster
from agefm.infra.request import Request
from agefm.infra.run_record import RunRecord, new_run_id
from agefm.infra.shards import Shard, Shards
from agefm.schemas.outcome import Outcome
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm.tasks.commit import Committed, commit
from agefm.tasks.fid import FidSample, fid, fid_features
from agefm.tasks.plan import plan, tidy
from agefm.tasks.stages import Step, run_stages
from agefm_core.results import PhotoResult


@flow(name="agefm-protect", persist_result=False)
def protect_flow(source: str, dest: str, settings: Settings = Settings(), show_progress: bool = False) -> Summary:  # noqa: B008
    """Protects every photo of `source` that `dest` does not already hold under these settings."""
    request = Request(names.unescape(source), names.unescape(dest), settings)
    request.prepare()
    summary = Summary(
        run_id=new_run_id(),
        source=names.escape(request.source.uri),
        dest=names.escape(request.dest.uri),
        **settings.model_dump(include={"pack", "keep_faceless", "on_weak"}),
        started_at=datetime.now(UTC),
    )
    record = RunRecord(request.dest.storage, summary)
    asked = {"settings": settings.model_dump(), "settings_key": request.key, "recipe": request.recipe}
    with request.dest.claim() as check_lock, record.open(asked, {"sha256": request.models}):
        ledger = plan(request, Manifest(request.dest.storage, check_lock), summary.run_id)
        with closing(ledger.plan):
            tidy(ledger, record, settings.prune)
            sample = FidSample(ledger.plan.to_open)
            if ledger.plan.to_open:
                _protect_shards(request, ledger, record, sample, show_progress)
        summary.fid = fid(sample)
    get_run_logger().info("Finished: %s", summary.statuses)
    return summary


def _protect_shards(request: Request, ledger: Ledger, record: RunRecord, sample: FidSample, shown: bool) -> None:
    settings, total = request.settings, ledger.plan.to_open

    def work(worker: Worker, shard: Shard) -> Committed:
        scored = run_stages(Step(worker, shard, settings.patience), request.source, settings.options, request.target)
        committed = commit(scored, ledger)
        if sample.wants(scored):
            fid_features(scored, sample)
        return committed

    with ray_cluster(), Pool(total, settings.workers) as pool, progress("Protecting", total, shown) as advance:
        shards = Shards(ledger.plan.entries(to_open=True), total, pool.size.workers, pool.size.smallest_shard)
        for shard, result in pool.map(work, shards):
            if isinstance(result, WorkerFailed):
                failure = PhotoResult("failed", result.cause, str(result))
                outcomes = ledger.commit(shard.name, [Outcome(entry, failure) for entry in shard.entries])
            else:
                outcomes = result.outcomes
                record.add_shard(shard.name, len(outcomes), result.step.faces, result.step.seconds)
            for outcome in outcomes:
                record.summary.add(outcome)
            advance(len(outcomes))
