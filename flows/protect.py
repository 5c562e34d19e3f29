"""The main job: SOURCE in, checked copies and a manifest out."""

import sys
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import flow, get_run_logger
from prefect.runtime import flow_run

from agefm.flows.artifacts import ProgressArtifact, summary_artifact
from agefm.flows.text.plan import plan_text
from agefm.infra.dest.committer import Committer
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.refusals import stronger
from agefm.infra.dest.runs.record import RunRecord, new_run_id
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.protect.fid import FidSample
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.infra.jobs.protect.shards import for_each_shard
from agefm.infra.source.listing import Source
from agefm.infra.storage import names
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm.tasks.protect import ask_facepp, closing_checks, commit, fid_features, measure_fid, plan, tidy
from agefm.tasks.stages import align, attack, invert, mask, parse, score
from agefm_core.models.packs import pack_for
from agefm_core.options import Options


def run_stages(
    shard: ShardHandle,
    source: Source,
    options: Options,
    target: bytes | None,
    experiment: Mapping[str, Any] | None = None,
) -> ShardHandle:
    """Leaves the shard's checked copies in its worker."""
    shard = align(shard, source, options, target, experiment)
    shard = parse(shard)
    shard = mask(shard)
    shard = invert(shard)
    shard = attack(shard)
    return score(shard)


def _protect_shard(request: ProtectRequest, committer: Committer, sample: FidSample, shard: ShardHandle) -> ShardHandle:
    options = stronger(request.settings.options) if shard.entries[0].is_refused else request.settings.options
    shard = run_stages(shard, request.source, options, request.target)
    shard = commit(shard, committer)
    if sample.wants(shard):
        fid_features(shard, sample)
    return shard


@flow(name="agefm-protect", persist_result=False)
def protect_flow(source: str, dest: str, settings: Settings = Settings(), show_progress: bool = False) -> Summary:  # noqa: B008
    """Protects every photo of `source` that `dest` does not already hold under these settings."""
    request = ProtectRequest(names.unescape(source), names.unescape(dest), settings)
    request.prepare()
    settings, record = request.settings, RunRecord(request.dest.storage, summary := _new_summary(request))
    with request.dest.claim() as check_lock, summary_artifact(summary), record.open(settings, request.recipe):
        committer = plan(request, Manifest(request.dest.storage, check_lock), summary)
        with closing(committer.plan):
            _announce(plan_text(summary.plan), show_progress)
            tidy(committer)
            sample = FidSample(committer.plan.to_open)
            protect_shard = partial(_protect_shard, request, committer, sample)
            for_each_shard(protect_shard, settings, committer, record, show_progress, ProgressArtifact().show)
        summary.fid = measure_fid(sample)
        if settings.facepp and not record.ran_out_of_time:
            summary.facepp = ask_facepp(request, committer.manifest, summary.deadline, show_progress)
        committer.obey_new_decisions()
        summary.checked = closing_checks(request.dest.storage, wrote_copies=summary.processed > 0)
    get_run_logger().info("%s: %s", summary.state, summary.statuses)
    return summary


def _announce(text: str, shown: bool) -> None:
    get_run_logger().info("%s", text)
    if shown:
        print(text, file=sys.stderr, flush=True)


def _new_summary(request: ProtectRequest) -> Summary:
    now = datetime.now(UTC)
    # A scheduled run that starts late, at 06:05, must not take 06:00 to mean tomorrow. A retry counts afresh.
    scheduled = datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)
    due = min(now, scheduled) if flow_run.run_count <= 1 else now
    return Summary(
        run_id=new_run_id(),
        source=names.escape(request.source.uri),
        dest=names.escape(request.dest.uri),
        **request.settings.model_dump(include={"pack", "keep_faceless", "on_weak"}),
        has_target=bool(request.settings.target),
        roles=pack_for(request.settings.options).roles,
        started_at=now,
        deadline=request.settings.deadline_after(due),
    )
