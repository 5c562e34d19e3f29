"""What an audit checks, and what it finds. Light to import."""

from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

CHECKS = {
    "schema": "Every manifest file can be read and has the format's columns",
    "ranges": "Every value is in its range",
    "one_row": "Each photo has one row",
    "agreement": "Faces and scores agree with their photo",
    "backed": "Passing scores back every protected photo",
    "decisions": "No copy shows more than the decisions allow",
    "files": "Every listed copy is there, at its recorded size",
    "hashes": "Every copy has its recorded hash",
    "unlisted": "The manifest lists every file in photos/ and weak/",
    "unchanged": "No published copy is identical to a source with a face",
    "commits": "No run left a commit half done",
    "release_rate": "Enough photos were released",
    "held_out_match": "Few enough faces match a held-out recogniser",
    "ssim": "Every released face looks enough like its original",
}
Share = Annotated[float, Field(ge=0, le=1)]


class AuditFailed(Exception):
    """Fails the flow. The message names the checks and their first rows."""


class Floors(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    min_release_rate: Share | None = None
    max_held_out_match: Share | None = None
    min_ssim: Share | None = None


class Finding(NamedTuple):
    check: str
    detail: str
    path: str | None = None  # as in the manifest; for a file without a row, relative to DEST
    face: int | None = None
    part: str | None = None  # the name that the row's three manifest files share


class Check(BaseModel):
    name: str
    findings: int = 0
    examples: list[str] = []
    figure: str | None = None  # what a floor measured


class Checked(BaseModel):
    """The checks that were made, and how each came out."""

    photos: int = 0
    checks: list[Check] = []

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.findings]

    @property
    def ok(self) -> bool:
        return not self.failed


class Audit(Checked):
    format_version: int
    audit_id: str
    dest: str
    started_at: datetime
    seconds: float
    passed: bool
    floors: Floors
    notes: list[str] = []
    stored_in: str
