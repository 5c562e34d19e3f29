"""What can be asked of Face++, and what comes back. Light to import. The keys are never among the settings."""

from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from agefm_core.errors import UsageError

RECOGNISER = "facepp"
Against = Literal["target", "original"]


def checked_url(url: str) -> str:
    """Its errors do not quote the address, which may hold a key."""
    try:
        parts = urlsplit(url := url.strip())
        is_sound = parts.hostname and parts.port != 0 and url.isprintable() and not set(url) & set("@?#\\ ")
        is_private = parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.hostname or ""))
    except ValueError:
        is_sound = is_private = False
    if not (is_sound and is_private):
        raise UsageError("The Face++ address must start with https:// (http:// only for loopback), and hold no key.")
    return url


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ip_address(host).is_loopback


class FaceppSettings(BaseModel):
    """None of these changes a protected file."""

    facepp: bool = False
    facepp_originals: bool = False  # faces that are not protected may leave too
    facepp_url: str | None = None  # None: FACEPP_URL. It decides the country that faces go to, so it has no default.
    facepp_rate: float = Field(default=1, ge=0.01, le=1000)  # calls a second
    facepp_max_calls: NonNegativeInt = 1000  # in one run, retries included
    facepp_secret_block: str | None = Field(default=None, min_length=1)  # a Prefect block, in place of the environment

    @field_validator("facepp_url")
    @classmethod
    def _safe_for_keys(cls, url: str | None) -> str | None:
        return url and checked_url(url)


class Reply(BaseModel):
    """The end of one comparison. Its fields are the `facepp_` columns of `scores`."""

    status: Literal["ok", "no_face", "rejected", "crowded"]
    confidence: float | None = Field(default=None, ge=0, le=100)
    threshold_1e3: float | None = None
    threshold_1e4: float | None = None
    threshold_1e5: float | None = None
    request_id: str | None = None


class Tally(BaseModel):
    """The comparisons of one kind that have ended."""

    statuses: dict[str, int] = {}
    mean_confidence: float | None = None
    matches: int = 0  # at the reply's own threshold for one false accept in a thousand

    def add(self, reply: Reply) -> None:
        self.statuses[reply.status] = self.statuses.get(reply.status, 0) + 1
        if reply.confidence is not None and reply.threshold_1e3 is not None:
            mean = self.mean_confidence or 0
            self.mean_confidence = mean + (reply.confidence - mean) / self.statuses["ok"]
            self.matches += reply.confidence > reply.threshold_1e3

    @property
    def text(self) -> str:
        parts = [f"{count:,} {status}" for status, count in self.statuses.items() if status != "ok"]
        if self.mean_confidence is not None:
            faces = self.statuses["ok"]
            parts.insert(0, f"mean confidence {self.mean_confidence:.1f}, {self.matches:,} of {faces:,} faces match")
        return "; ".join(parts)


class FaceppSummary(BaseModel):
    calls: int = 0  # by this run
    waiting: int = 0  # comparisons left for a later run
    unusable: int = 0  # of those, the ones whose files are not as the manifest recorded them
    error: str | None = None  # why it stopped early. The cap and the deadline are no errors.
    against: dict[Against, Tally] = {}  # by this run or an earlier one

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def lines(self) -> list[str]:
        lines = [f"Face++ calls: {self.calls:,}"]
        lines += [f"  against the {against}: {tally.text}" for against, tally in self.against.items()]
        if self.unusable:
            lines.append(f"  not sent, because a file has changed or gone: {self.unusable:,}")
        if self.error:
            lines.append(f"  STOPPED: {self.error}")
        if left := self.waiting - self.unusable:
            lines.append(f"  left for the next run{'' if self.error else ', by the cap or the deadline'}: {left:,}")
        return lines
