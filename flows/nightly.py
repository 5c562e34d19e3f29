"""Scores a sample of the protected archive again, and fails when protection has dropped."""

from datetime import UTC, datetime

from prefect import flow, get_run_logger

from agefm.infra.dest import layout
from agefm.infra.dest.runs.record import new_run_id
from agefm.infra.executor.executor import Executor
from agefm.infra.jobs.nightly.history import NightlyHistory
from agefm.infra.jobs.nightly.request import NightlyRequest
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.storage import names
from agefm.schemas.errors import RunStopped
from agefm.schemas.nightly import Night, NightFailed, NightlySettings
from agefm.schemas.outcome import Entry
from agefm.tasks.nightly import close_night, draw_sample, rescore
from agefm_core.errors import UsageError


@flow(name="agefm-nightly", persist_result=False)
def nightly_flow(dest: str, settings: NightlySettings = NightlySettings(), show_progress: bool = False) -> Night:  # noqa: B008
    """Adds a night to the history in `dest`. Raises NightFailed after that, if the night did not pass."""
    request = NightlyRequest(names.unescape(dest), settings)
    request.prepare()
    with NightlyHistory(request.dest).claim():
        name, now = new_run_id(), datetime.now(UTC)
        sample = draw_sample(request, int(f"{now:%Y%m%d}") if settings.sample_seed is None else settings.sample_seed)
        _score(request, sample, show_progress)
        labelled_error = _evaluate(request, settings.dataset, show_progress) if settings.dataset else None
        night = close_night(request, sample, name, now, labelled_error)
    if not night.passed:
        raise NightFailed(night.text)
    get_run_logger().info("%s", night.text)
    return night


def _score(request: NightlyRequest, sample: ArchiveSample, shown: bool) -> None:
    photos = (photo.row for photo in sample.photos.values() if photo.unseen and not photo.gap)
    entries = [Entry(row["path"], row["source_bytes"], "") for row in photos]
    with Executor(len(entries), request.settings, (request.dest, layout.MARKER), request.pack.files, shown) as executor:
        for entry, _ in executor.attempt("Scoring", entries, rescore, request, sample):
            sample.photos[entry.path].gap = "unreadable"


def _evaluate(request: NightlyRequest, dataset: str, shown: bool) -> str | None:
    """Returns what went wrong, if anything did, so that the archive's figures are not lost with it."""
    from agefm.flows.evaluate import evaluate_flow  # brings torch into the driver

    try:
        evaluate_flow(names.escape(dataset), names.escape(request.labelled_dest), request.labelled_settings, shown)
    except (UsageError, RunStopped) as error:
        return str(error)
    return None
