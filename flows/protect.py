"""The main job: SOURCE in, checked copies and a manifest out."""

from contextlib import closing
from datetime import UTC, datetime

from prefect import flow, get_run_logger
from prefect.runtime import flow_run

from agefm.flows.artifact import shown_in_prefect
from agefm.infra import names
from agefm.infra.manifest import Manifest
from agefm.infra.request import Request
from agefm.infra.run_record import RunRecord, new_run_id
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm.tasks.closing import check
from agefm.tasks.facepp import facepp
from agefm.tasks.fid import FidSample, fid
from agefm.tasks.plan import plan, tidy
from agefm.tasks.protection import protect_photos
from agefm_core.models.packs import pack_for


@flow(name="agefm-protect", persist_result=False)
def protect_flow(source: str, dest: str, settings: Settings = Settings(), show_progress: bool = False) -> Summary:  # noqa: B008
    """Protects every photo of `source` that `dest` does not already hold under these settings."""
    request = Request(names.unescape(source), names.unescape(dest), settings)
    request.prepare()
    record = RunRecord(request.dest.storage, summary := _new_summary(request))
    asked = {"settings": settings.model_dump(), "settings_key": request.key, "recipe": request.recipe}
    asked["roles"] = summary.roles
    with request.dest.claim() as check_lock, shown_in_prefect(summary), record.open(asked, {"sha256": request.models}):
        ledger = plan(request, Manifest(request.dest.storage, check_lock), summary.run_id)
        with closing(ledger.plan):
            tidy(ledger, record, settings.prune)
            sample = FidSample(ledger.plan.to_open)
            protect_photos(request, ledger, record, sample, show_progress)
        summary.fid = fid(sample)
        if settings.facepp and not record.ran_out_of_time:
            summary.facepp = facepp(request, ledger.manifest, summary.deadline, show_progress)
        summary.checked = check(request.dest.storage, wrote_copies=summary.processed > 0)
    get_run_logger().info("%s: %s", summary.state, summary.statuses)
    return summary


def _new_summary(request: Request) -> Summary:
    now = datetime.now(UTC)
    # A scheduled run that starts late, at 06:05, must not take 06:00 to mean tomorrow. A retry counts afresh.
    scheduled = datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)
    due = min(now, scheduled) if flow_run.run_count <= 1 else now
    return Summary(
        run_id=new_run_id(),
        source=names.escape(request.source.uri),
        dest=names.escape(request.dest.uri),
        **request.settings.model_dump(include={"pack", "keep_faceless", "on_weak"}),
        roles=pack_for(request.settings.options).roles,
        started_at=now,
        deadline=request.settings.deadline_after(due),
    )
