"""Reads the state of DEST's latest run, from any machine."""

from agefm.infra.dest import layout
from agefm.infra.dest.runs.heartbeat import is_alive
from agefm.infra.storage import open_storage
from agefm.schemas.errors import describe
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError


def latest_run(dest: str) -> Summary:
    """A run that died could not record it, so its state is worked out here."""
    storage = open_storage(dest)
    try:
        if not (runs := storage.folders_with(layout.RUNS, layout.SUMMARY)):
            raise UsageError(f"{storage.uri} holds no run of `agefm protect`: give that command's DEST.")
        summary = Summary.model_validate_json(storage.read(name := layout.run_file(runs[-1], layout.SUMMARY)))
        if summary.state == "running" and not (summary.pulse and is_alive(summary.pulse)):
            summary = Summary.model_validate_json(storage.read(name))  # it may have ended just now
            summary.state = "crashed" if summary.state == "running" else summary.state
    except OSError as error:
        raise UsageError(f"Cannot use {describe(error)}") from error
    except ValueError as error:
        raise UsageError(f"{storage.uri}/{name} is damaged, or a newer agefm wrote it.") from error
    return summary
