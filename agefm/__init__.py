"""Protects archives of photos from face recognition."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agefm_core.errors import ModelError, UsageError

if TYPE_CHECKING:
    from agefm.infra.jobs.decide import Decided
    from agefm.schemas.summary import Summary
    from agefm_core.photos.inputs import PhotoInput
    from agefm_core.results import PhotoResult

__all__ = ["ModelError", "UsageError", "decide", "protect", "protect_image"]

# Here, because this file runs before any module of the package can import these libraries.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # under `uv run`, workers would build environments


def protect(
    source: str | Path,
    dest: str | Path,
    *,
    config: str | Path | None = None,
    show_progress: bool = False,
    **settings: Any,
) -> "Summary":
    """Runs the flow as `agefm protect` does. The keywords are those of the settings file, and win over it."""
    from agefm.flows.launch import launch_protection
    from agefm.schemas.settings import Settings

    return launch_protection(str(source), str(dest), Settings.load(config, **settings), show_progress)


def decide(
    dest: str | Path,
    path: str | Path,
    action: str,
    *,
    face: int | None = None,
    box: Sequence[float] | None = None,
    note: str | None = None,
    by: str | None = None,
) -> "Decided":
    """Records a decision as `agefm decide` does."""
    from agefm.infra.jobs import decide as job

    return job.decide(str(dest), [job.Request(str(path), action, face, box, note)], by)


def protect_image(
    photo: "PhotoInput", *, target: "PhotoInput | None" = None, config: str | Path | None = None, **settings: Any
) -> "PhotoResult":
    """Protects one photo in this process: no Prefect and no Ray.

    The photo is a path, a file's bytes, a binary file object, a Pillow image or an RGB array. If the result's
    `status` is "protected", its `data` is the checked file. Save those bytes as they are.
    """
    from agefm.infra.jobs.protect.one_photo import protect_one

    return protect_one(photo, target, config, settings)
