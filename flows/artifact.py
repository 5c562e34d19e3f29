"""Shows a run's summary in Prefect."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact

from agefm.flows.summary_text import summary_text
from agefm.schemas.summary import Summary


def summary_markdown(summary: Summary) -> str:
    # In an indented block nothing is markup, and no file name can end it as it could a fence.
    return "\n".join(f"    {line}" for line in summary_text(summary).splitlines())


@contextmanager
def shown_in_prefect(summary: Summary) -> Iterator[None]:
    """Also for a run that stops early, when it is needed most."""
    try:
        yield
    finally:
        try:
            create_markdown_artifact(summary_markdown(summary), "agefm-summary", f"Run {summary.run_id}")
        except Exception as error:  # DEST has the same record, and the run's own result or error matters more
            get_run_logger().warning("The summary could not be stored as an artifact: %s", error)
