"""The flows that prefect.yaml schedules. A night that needs attention ends as a failed flow run.

SOURCE, DEST and the settings file come from the worker's environment unless a deployment gives them, so that by
default Prefect stores no address.
"""

import os
from typing import Any

from prefect import flow, get_run_logger

from agefm.flows.audit import audit_flow
from agefm.flows.nightly import nightly_flow
from agefm.flows.protect import protect_flow
from agefm.flows.text.summary import summary_text
from agefm.infra.report.page import write_report
from agefm.infra.storage import names
from agefm.schemas.audit import Audit, AuditFailed, Floors
from agefm.schemas.errors import RunStopped
from agefm.schemas.nightly import Night, NightlySettings
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError


@flow(name=protect_flow.name, persist_result=False)
def protection(source: str | None = None, dest: str | None = None, settings: dict[str, Any] | None = None) -> Summary:
    """Protects what is new. Fails if any photo does, or if work is left. `settings` override the settings file."""
    chosen = Settings.load(os.environ.get("AGEFM_CONFIG"), **settings or {})
    # Not a subflow, so that a deadline counts from the time for which this run was scheduled.
    summary = protect_flow.fn(source or _address("SOURCE"), dest or _address("DEST"), chosen)
    if not summary.ok:
        raise RunStopped(summary_text(summary))
    return summary


@flow(name=nightly_flow.name, persist_result=False)
def evaluation(dest: str | None = None, settings: dict[str, Any] | None = None) -> Night:
    """Scores a sample of the archive again. Fails if protection has dropped."""
    chosen = NightlySettings.load(os.environ.get("AGEFM_CONFIG"), **settings or {})
    return nightly_flow.fn(dest or _address("DEST"), chosen)


@flow(name=audit_flow.name, persist_result=False)
def audit(dest: str | None = None, floors: Floors | None = None) -> Audit:
    """Checks the manifest against itself, the files and the floors, and writes the report. Fails if any check does."""
    dest = dest or _address("DEST")
    try:
        result = audit_flow.fn(dest, **(floors or Floors()).model_dump())
    except AuditFailed:
        _report(dest)  # or yesterday's page would go on saying that all is well
        raise
    _report(dest)
    return result


def _report(dest: str) -> None:
    get_run_logger().info("The report: %s", names.escape(write_report(names.unescape(dest))))


def _address(name: str) -> str:
    if address := os.environ.get(f"AGEFM_{name}"):
        return address
    raise UsageError(f"Set AGEFM_{name} in the worker's environment, or give the run a `{name.lower()}`.")
