"""Everything a user can set for a run: the photo options plus what concerns the run itself."""

import difflib
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_core import ErrorDetails

from agefm.schemas.deadline import deadline_after
from agefm.schemas.facepp import FaceppSettings
from agefm_core.errors import UsageError
from agefm_core.models.choices import as_key, distinct_keys
from agefm_core.options import Options

PHOTO_SETTINGS = {*Options.model_fields, "target"}
NIGHTLY_ONLY = {"sample", "sample_seed", "source", "dataset", "people", "queue", "accept"}


class Settings(FaceppSettings, Options):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True)

    target: str | None = Field(default=None, min_length=1)  # a photo of the person to resemble
    # A Parquet or CSV list that stands in for the listing. Users write `keys`, but an attribute of that name would
    # make dict() take the settings for a mapping, and Prefect calls dict() on every parameter.
    key_list: str | None = Field(default=None, min_length=1, alias="keys")
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    prune: bool = False
    decided: bool = False  # only the photos with decisions that are not applied yet
    reset: bool = False  # photo settings that are not given get their defaults, and not what DEST remembers
    moved: bool = False  # SOURCE is the archive that DEST was made from, at a new address
    deadline: str | None = None  # such as 06:00, 06:00 Europe/Berlin or 8h
    workers: PositiveInt | None = None  # at most this many actors
    patience: PositiveFloat = 120  # seconds a stage may take for each photo and face before it counts as hung

    @field_validator("pack", "method", "strength", "on_weak", "cover_style", "format", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("include", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("deadline", mode="before")
    @classmethod
    def _a_deadline(cls, value: object) -> str | None:
        if value is None:
            return None
        text = f"{round(value.total_seconds())}s" if isinstance(value, timedelta) else str(value)  # TOML has times too
        deadline_after(datetime.now(UTC), text)
        return text

    def deadline_after(self, start: datetime) -> datetime | None:
        return deadline_after(start, self.deadline) if self.deadline else None

    @property
    def options(self) -> Options:
        return Options(**self.model_dump(include=set(Options.model_fields)))

    @property
    def photo_settings(self) -> dict[str, Any]:
        """Those that are not the default, as JSON that holds from any folder."""
        chosen = self.model_dump(mode="json", include=PHOTO_SETTINGS, exclude_defaults=True)
        if self.target and "://" not in self.target:
            chosen["target"] = str(Path(self.target).expanduser().absolute())
        return chosen

    @classmethod
    def names(cls) -> list[str]:
        """As users write them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def load(cls, config: str | Path | None = None, **overrides: Any) -> Self:
        """The settings of a TOML file, under those of `overrides` that are not None. A file states every setting."""
        given = {name: value for name, value in overrides.items() if value is not None}
        given |= {name: str(value) for name, value in given.items() if isinstance(value, Path)}
        try:
            return cls(**(cls._from_file(Path(config)) if config else {}) | given)
        except ValidationError as error:
            problem = error.errors()[0]
            place = "" if problem["loc"][0] in given else f" in {config}"
            raise UsageError(cls._explain(problem, place)) from error

    @classmethod
    def _from_file(cls, config: Path) -> dict[str, Any]:
        """The schedules share one file, so what only the nightly evaluation takes is no error for the others."""
        values = _read(config)
        return {name: values[name] for name in values if name in cls.names() or name not in NIGHTLY_ONLY} | {
            "reset": True
        }

    @classmethod
    def _explain(cls, problem: ErrorDetails, place: str) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            why = problem["msg"][0].lower() + problem["msg"][1:]
            return f"{name}{place} cannot be {problem['input']!r}: {why.removeprefix('value error, ')}."
        close = difflib.get_close_matches(name, cls.names(), n=1)
        hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(cls.names())}."
        return f"There is no setting called {name!r}{place}: {hint}"


def _read(config: Path) -> dict[str, Any]:
    try:
        text = config.read_text(encoding="utf-8-sig")
        values = distinct_keys(tomllib.loads(text), as_key)
    except OSError as error:
        raise UsageError(f"The settings file {config} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"The settings file {config} is not UTF-8 text: save it as UTF-8.") from error
    except ValueError as error:
        raise UsageError(f"The settings file {config} is not valid TOML: {error}.") from error
    if not text.strip():  # as a failed save leaves it; going on would drop the user's exclusions
        raise UsageError(f"The settings file {config} is empty.")
    for name in ("target", "keys", "directions", "attgan", "stgan", "identities", "labels"):
        if isinstance(path := values.get(name), str) and path and "://" not in path:
            values[name] = str(config.parent / Path(path).expanduser())
    for choice in recognisers.values() if isinstance(recognisers := values.get("recognisers"), dict) else ():
        for key, path in choice.items() if isinstance(choice, dict) else ():
            if key.strip().lower() == "file" and isinstance(path, str) and path:
                choice[key] = str(config.parent / Path(path).expanduser())
    return values
