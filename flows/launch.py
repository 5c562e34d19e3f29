"""Starts the flow from a command or a script, or works out what it would do."""

import os
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import psutil

from agefm.infra import names
from agefm.infra.capacity import capacity
from agefm.infra.plan import Plan
from agefm.infra.request import Request, as_usage_error
from agefm.infra.services import services
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary
from agefm_core.errors import ModelError, UsageError

CORE_SECONDS_A_PHOTO = 0.7  # with one face and the default method


class Estimate(NamedTuple):
    files: int
    unchanged: int
    to_open: int
    gone: int
    cores: int
    seconds: float
    has_models: bool


def launch(source: str, dest: str, settings: Settings, show_progress: bool = False) -> Summary:
    if deadline := settings.deadline_after(now := datetime.now(UTC)):
        if deadline <= now:
            raise UsageError(f"The deadline {settings.deadline} has passed.")
        # Fixed now, since downloads and servers take time too.
        settings = settings.model_copy(update={"deadline": deadline.isoformat()})
    # The flow checks again for deployments. Here a wrong call is answered before any server starts.
    Request(source, dest, settings).prepare(announce=show_progress)
    with services():
        from agefm.flows.protect import protect_flow  # Prefect is slow to import

        return protect_flow(names.escape(source), names.escape(dest), settings, show_progress)


def estimate(source: str, dest: str, settings: Settings) -> Estimate:
    request = Request(source, dest, settings)
    key = None
    with suppress(ModelError):
        key = request.key
    with as_usage_error(), closing(Plan(request.source, request.dest.storage, key)) as plan:
        machine = {"CPU": os.cpu_count() or 1, "memory": psutil.virtual_memory().available}
        size = capacity([machine], plan.to_open, settings.workers)
        cores = size.workers * size.threads
        seconds = plan.to_open * CORE_SECONDS_A_PHOTO / cores
        return Estimate(plan.total, plan.total - plan.to_do, plan.to_open, plan.gone, cores, seconds, key is not None)
