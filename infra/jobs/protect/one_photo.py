"""Protects one photo in the caller's own process."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from agefm.infra.jobs.downloads import fetch_missing
from agefm.schemas.errors import as_usage_error
from agefm.schemas.settings import Settings
from agefm_core.errors import NotAStillPhoto, PhotoError, UsageError
from agefm_core.models.packs import files_for
from agefm_core.options import Options
from agefm_core.photos.inputs import PhotoInput, as_file
from agefm_core.results import PhotoResult


def protect_one(
    photo: PhotoInput, target: PhotoInput | None, config: str | Path | None, keywords: dict[str, Any]
) -> PhotoResult:
    settings = Settings.load(config, **keywords)
    _refuse_run_settings(settings, keywords)
    with as_usage_error():
        target_file = _target_file(target, settings)
        try:
            file = as_file(photo)
        except PhotoError as error:
            return PhotoResult("skipped" if isinstance(error, NotAStillPhoto) else "failed", error.cause, str(error))
    fetch_missing(files_for(settings.options), announce=False)

    from agefm_core.pipeline.protector import Protector  # torch takes seconds to import
    from agefm_core.threads import one_thread

    with one_thread():
        (result,) = Protector(settings.options, target_file).protect([(file.name, file.data)])
    return replace(result, changes=tuple(dict.fromkeys(file.changes + result.changes))) if result.data else result


def _refuse_run_settings(settings: Settings, keywords: dict[str, Any]) -> None:
    """Only as keywords: a settings file may also serve runs."""
    changed = settings.model_dump(exclude_defaults=True, exclude=set(Options.model_fields))
    if names := [key for key, value in keywords.items() if value is not None and key in changed]:
        raise UsageError(
            f"protect_image cannot take {', '.join(names)}: run settings apply to an archive, through agefm.protect."
        )


def _target_file(target: PhotoInput | None, settings: Settings) -> bytes | None:
    if target is None and settings.target:
        from agefm.infra.source.listing import read_file

        return read_file(settings.target)
    try:
        return None if target is None else as_file(target).data
    except PhotoError as error:
        raise UsageError(f"The target photo cannot be used: {error}") from None
