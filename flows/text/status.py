"""A run's state, in words."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from agefm.flows.text.bottleneck import bottleneck_lines
from agefm.flows.text.terminal import printable
from agefm.infra.dest.runs.heartbeat import SILENT_SECONDS
from agefm.infra.executor.progress import pace
from agefm.schemas.summary import Summary

_STATES = {
    "running": "is running",
    "finished": "has finished",
    "out_of_time": "stopped at its deadline",
    "interrupted": "was interrupted",
    "stopped": "has stopped",
    "crashed": "is dead: it ended without a word",
}


def status_text(summary: Summary) -> str:
    return "\n".join(map(printable, _lines(summary, datetime.now(UTC))))


def _lines(summary: Summary, now: datetime) -> Iterator[str]:
    is_running, beat = summary.state == "running", summary.pulse
    yield f"Run {summary.run_id} {_STATES[summary.state]}." + (f" {summary.error}" if summary.error else "")
    yield f"Source:    {summary.source}"
    yield f"Started:   {_moment(summary.started_at)}" + (f", on {beat.host} (process {beat.pid})" if beat else "")
    heard = summary.started_at + timedelta(seconds=summary.seconds)
    yield f"{'Heard:' if summary.state in ('running', 'crashed') else 'Ended:':<11}{_moment(heard)}"
    if total := summary.processed + summary.remaining:
        earlier = f", and {summary.unchanged:,} from earlier runs" if summary.unchanged else ""
        yield f"Done:      {summary.processed:,} of {total:,} files ({summary.processed * 100 // total}%){earlier}"
    elif is_running and not summary.unchanged:
        yield "Done:      nothing yet; it is comparing SOURCE with DEST"
    if counts := ", ".join(f"{count:,} {status}" for status, count in summary.statuses.items() if count):
        yield f"Statuses:  {counts}"
    if rate := summary.photos_a_second:
        yield f"Rate:      {pace(rate)}"
    if is_running and summary.workers:
        yield f"Workers:   {summary.workers:,}" + (f", GPUs: {summary.gpus:,}" if summary.gpus else "")
    yield from bottleneck_lines(summary)
    if is_running and summary.remaining:
        yield from _forecast(summary, now)
    yield from summary.notes
    if is_running and (now - heard).total_seconds() > SILENT_SECONDS:
        yield "Its process is there, but has gone silent: it may be suspended, or unable to write to DEST."
    if not is_running and summary.state != "finished":
        yield "What was finished is kept, and the same command goes on from there."


def _forecast(summary: Summary, now: datetime) -> Iterator[str]:
    rate = summary.photos_a_second
    left = timedelta(seconds=round(summary.remaining / rate)) if rate else None
    yield f"Time left: {'not known until the first shard is done' if left is None else f'about {left}'}"
    if summary.deadline:
        short = round(summary.remaining - rate * (summary.deadline - now).total_seconds()) if rate else 0
        yield f"Deadline:  {_moment(summary.deadline)}" + (f", which leaves about {short:,} files" if short > 0 else "")


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"
