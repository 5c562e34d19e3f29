"""Works out what a run would do, and writes nothing."""

import os
from contextlib import closing, suppress
from typing import NamedTuple

import psutil

from agefm.infra.dest.plan import Plan
from agefm.infra.executor.capacity import capacity
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.errors import as_usage_error
from agefm.schemas.settings import Settings
from agefm_core.errors import ModelError

CORE_SECONDS_A_PHOTO = 0.7  # with one face and the default method


class Estimate(NamedTuple):
    files: int
    unchanged: int
    to_open: int
    gone: int
    cores: int
    seconds: float
    has_models: bool


def estimate(source: str, dest: str, settings: Settings) -> Estimate:
    request = ProtectRequest(source, dest, settings)
    key = None
    with suppress(ModelError):
        key = request.key
    with as_usage_error(), closing(Plan(request.source, request.dest.storage, key)) as plan:
        machine = {"CPU": os.cpu_count() or 1, "memory": psutil.virtual_memory().available}
        size = capacity([machine], plan.to_open, settings.workers)
        cores = size.workers * size.threads
        seconds = plan.to_open * CORE_SECONDS_A_PHOTO / cores
        return Estimate(plan.total, plan.total - plan.to_do, plan.to_open, plan.gone, cores, seconds, key is not None)
