"""The choices that decide what happens to a photo. Light to import: no torch."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agefm_core.models import choices

PackName = Literal["standard", "commercial", "builtin", "paper"]
MethodName = Literal["age-plus", "age-ftm", "age-tma", "age", "ftm", "tma", "tip-im", "pgd"]
Strength = Literal["subtle", "balanced", "strong"]
OnWeak = Literal["withhold", "cover", "keep"]
CoverStyle = Literal["fill", "blur"]
OutputFormat = Literal["jpeg", "png", "webp", "tiff", "heic", "avif"]
FormatChoice = Literal[OutputFormat, "web"]  # "web" converts only what browsers cannot show


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    pack: PackName = "standard"
    method: MethodName = "age-plus"
    strength: Strength = "balanced"
    attributes: dict[str, float] = {}  # such as {"smile": 0.5}
    directions: str | None = None  # a file of `agefm models directions`, with further attributes
    thresholds: dict[str, float] = {}  # by recogniser, in place of the calibrated ones
    on_weak: OnWeak = "withhold"
    cover_style: CoverStyle = "fill"
    keep_faceless: bool = False
    format: FormatChoice | None = None  # None keeps each photo's own
    max_side: int | None = Field(default=None, ge=64)  # pixels; larger photos are reduced
    quality: int | None = Field(default=None, ge=1, le=100)  # of JPEG, WebP, HEIC and AVIF copies
    keep_captions: bool = False
    seed: int = 0

    # Changes to the pack.
    generator: choices.GeneratorName | None = None
    hair_parser: choices.HairParserName | None = None
    recognisers: dict[choices.RecogniserName, choices.RecogniserChoice] = {}
    calibrated: dict[str, choices.Calibrated] = {}  # by recogniser, from `agefm models calibrate`

    @field_validator("attributes", "thresholds", "recognisers", "calibrated", mode="before")
    @classmethod
    def _names_in_any_case(cls, table: object) -> object:
        return choices.distinct_keys(table)

    @field_validator("directions")
    @classmethod
    def _from_any_folder(cls, path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())
