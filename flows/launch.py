"""Starts a flow from a command or a script."""

from datetime import UTC, datetime
from pkgutil import resolve_name
from typing import Any

from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.infra.services import services
from agefm.infra.storage import names
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError


def launch(flow: str, request: Any, addresses: list[str], settings: Settings, shown: bool = True) -> Any:
    """`flow` is an entry point, since Prefect is slow to import. `request` is the class that checks its call."""
    # The flow checks again for deployments. Here a wrong call is answered before any server starts.
    request(*addresses, settings).prepare(announce=shown)
    with services():
        return resolve_name(flow)(*map(names.escape, addresses), settings, shown)


def launch_protection(source: str, dest: str, settings: Settings, shown: bool) -> Summary:
    if deadline := settings.deadline_after(now := datetime.now(UTC)):
        if deadline <= now:
            raise UsageError(f"The deadline {settings.deadline} has passed.")
        # Fixed now, since downloads and servers take time too.
        settings = settings.model_copy(update={"deadline": deadline.isoformat()})
    return launch("agefm.flows.protect:protect_flow", ProtectRequest, [source, dest], settings, shown)
