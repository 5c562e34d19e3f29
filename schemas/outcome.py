"""A file of SOURCE before and after the work, without its pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from agefm_core.instructions import Instructions
from agefm_core.results import PhotoResult


class Entry(NamedTuple):
    path: str  # relative to SOURCE, as the manifest spells it
    size: int
    version: str  # changes whenever the content may have
    verdict: PhotoResult | None = None  # set where the listing alone decides
    is_refused: bool = False  # an evaluation matched a copy of this content
    decided: tuple[str, Instructions] | None = None  # they hold only for the content with this hash


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    result: PhotoResult
    source_sha256: str | None = None
    output_sha256: str | None = None
    output_bytes: int | None = None
    output: str | None = None  # relative to DEST, once it has a name

    @property
    def reason(self) -> str | None:
        # A library's message can quote a file name that is not valid UTF-8.
        return self.result.reason and self.result.reason.encode(errors="backslashreplace").decode()

    def failed(self, cause: str, reason: str) -> "Outcome":
        return Outcome(self.entry, PhotoResult("failed", cause, reason), self.source_sha256)
