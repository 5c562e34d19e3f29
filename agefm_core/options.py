"""The choices that decide what happens to a photo. Light to import: no torch."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

PackName = Literal["standard", "builtin"]
MethodName = Literal["age-plus", "age-ftm", "age-tma", "age", "ftm", "tma", "tip-im", "pgd"]
Strength = Literal["subtle", "balanced", "strong"]
OnWeak = Literal["withhold", "cover", "keep"]
OutputFormat = Literal["jpeg", "png", "webp", "tiff", "heic", "avif"]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    pack: PackName = "standard"
    method: MethodName = "age-plus"
    strength: Strength = "balanced"
    attributes: dict[str, float] = {}  # such as {"smile": 0.5}
    directions: str | None = None  # a file of `agefm models directions`, with further attributes
    thresholds: dict[str, float] = {}  # by recogniser, in place of the calibrated ones
    on_weak: OnWeak = "withhold"
    keep_faceless: bool = False
    format: OutputFormat | None = None  # None keeps each photo's own
    seed: int = 0

    @field_validator("directions")
    @classmethod
    def _from_any_folder(cls, path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())
