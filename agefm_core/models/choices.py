"""What the settings can say about single models. Light to import."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, StringConstraints, model_validator

from agefm_core.hashing import sha256_of_file


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def as_key(value: object) -> object:
    return value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else value


def _for_each_channel(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,) * 3


def distinct_keys(table: Any, spelling: Any = _lower) -> Any:
    if not isinstance(table, dict):
        return table
    names = list(map(spelling, table))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"{twice} is set twice")
    return dict(zip(names, table.values(), strict=True))


_AnyCase, _PerChannel = BeforeValidator(_lower), BeforeValidator(_for_each_channel)

GeneratorName = Annotated[Literal["taef2", "hfgi", "e4e"], _AnyCase]
HairParserName = Annotated[Literal["mediapipe", "bisenet"], _AnyCase]
# It becomes part of file and folder names.
RecogniserName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$")]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class RecogniserChoice(_Table):
    """A recogniser's role and, for an ONNX model, its file and the input that it expects."""

    role: Annotated[Literal["surrogate", "checker", "held_out", "off"], BeforeValidator(as_key)]
    file: str | None = Field(default=None, min_length=1)
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$"), _AnyCase] | None = None
    size: int | None = Field(default=None, ge=32, le=1024)
    crop: Annotated[Literal["arcface", "dlib", "face", "ffhq"], _AnyCase] | None = None
    channels: Annotated[Literal["rgb", "bgr"], _AnyCase] | None = None
    # The model gets (pixel - mean) / std, for pixels from 0 to 255, in its own order of channels.
    mean: Annotated[tuple[float, float, float], _PerChannel] | None = None
    std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], _PerChannel] | None = None

    @model_validator(mode="before")
    @classmethod
    def _pinned(cls, given: Any) -> Any:
        """Takes the file's hash at once, so that a machine without that path can find the same file."""
        table = {"role": given} if isinstance(given, str) else distinct_keys(given)
        if isinstance(table, dict) and (unknown := table.keys() - cls.model_fields.keys()):
            raise ValueError(f"there is no key {min(unknown)!r}, only {', '.join(cls.model_fields)}")
        if isinstance(table, dict) and isinstance(file := table.get("file"), str | Path) and file:
            path = Path(file).expanduser().absolute()
            table["file"] = str(path)
            if not table.get("sha256") and path.is_file():
                with suppress(OSError):  # `locate` reports a file that cannot be read
                    table["sha256"] = sha256_of_file(path)
        return table


class Calibrated(_Table):
    """What `agefm models calibrate` found for one recogniser."""

    fingerprint: str  # of the weights and the preprocessing, for which alone the thresholds hold
    aligned: float
    whole_frame: float

    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, given: Any) -> Any:
        return distinct_keys(given, as_key)
