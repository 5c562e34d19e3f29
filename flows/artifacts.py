"""Shows a run's progress and summary in Prefect."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact

from agefm.flows.text.summary import summary_text
from agefm.schemas.summary import Summary


def summary_markdown(summary: Summary) -> str:
    # In an indented block nothing is markup, and no file name can end it as it could a fence.
    return "\n".join(f"    {line}" for line in summary_text(summary).splitlines())


@contextmanager
def summary_artifact(summary: Summary) -> Iterator[None]:
    """Also for a run that stops early, when it is needed most."""
    try:
        yield
    finally:
        with _optional("summary"):
            create_markdown_artifact(summary_markdown(summary), "agefm-summary", f"Run {summary.run_id}")


class ProgressArtifact:
    """Moves in whole per cents, so that a run of any size makes a hundred requests at most."""

    def __init__(self) -> None:
        self._id: Any = None
        self._percent = 0

    def show(self, share: float) -> None:
        if (percent := int(100 * share)) > self._percent:
            self._percent = percent
            with _optional("progress"):
                if self._id:
                    update_progress_artifact(self._id, percent)
                else:
                    self._id = create_progress_artifact(percent, "agefm-progress", "Photos done")


@contextmanager
def _optional(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # DEST has the same record, and the run's own result or error matters more
        get_run_logger().warning("The %s could not be stored as an artifact: %s", name, error)
