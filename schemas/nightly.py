"""What the nightly evaluation is asked, and the tables it writes. Never rename, retype or drop a column."""

from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, Field, PositiveInt

from agefm.schemas.errors import RunStopped
from agefm.schemas.manifest import versioned
from agefm.schemas.settings import Settings

Verdict = Literal["first", "steady", "improved", "accepted", "dropped", "unscored"]
# Why a sampled photo was not scored.
GAPS = ("source_changed", "source_gone", "output_changed", "output_gone", "replaced", "unreadable", "no_clear_face")


class NightlySettings(Settings):
    """Takes the settings file of `protect`, for its pack, recognisers and thresholds."""

    sample: PositiveInt = 1000  # photos
    sample_seed: int | None = None  # None: the date in UTC, as in 20270131
    source: str | None = Field(default=None, min_length=1)  # None: where DEST was last made from
    dataset: str | None = Field(default=None, min_length=1)  # labelled photos for `evaluate`
    people: int | None = Field(default=None, ge=2)
    queue: bool = False  # have the next protection run redo the photos that match
    accept: bool = False  # make tonight's figures the baseline


class Night(BaseModel):
    night: str
    passed: bool
    text: str


class NightFailed(RunStopped):
    """Raised once the night is in the history, so that the flow run fails. The message is the night's text."""


# One row for each night, scope and held-out recogniser. A scope with nothing scored has one row, with no recogniser.
HISTORY = versioned(
    night=pa.string(),
    started_at=pa.timestamp("us", "UTC"),
    passed=pa.bool_(),  # the whole night
    scope=pa.string(),  # archive, or labelled
    recogniser=pa.string(),
    weights_sha256=pa.string(),
    threshold=pa.float64(),
    photos=pa.int32(),  # scored by this recogniser
    matched_photos=pa.int32(),  # those in which it matches at least one face
    match_rate=pa.float64(),  # their share, from 0 to 1: higher is worse. Null without photos.
    low=pa.float64(),  # the 95% interval
    high=pa.float64(),
    faces=pa.int32(),
    matched_faces=pa.int32(),
    verdict=pa.string(),
    reason=pa.string(),
    baseline_night=pa.string(),
    baseline_rate=pa.float64(),
    p_value=pa.float64(),
    is_baseline=pa.bool_(),  # later nights are compared with this row
    # The rest describe the archive's sample, and are null for the labelled set.
    seed=pa.int64(),
    population=pa.int64(),  # protected photos
    sampled=pa.int32(),
    **dict.fromkeys(GAPS, pa.int32()),
    queued=pa.int32(),
)
# One row for each sampled face and held-out recogniser, and one for each photo that was not scored.
SCORES = versioned(
    night=pa.string(),
    path=pa.string(),
    output_sha256=pa.string(),
    gap=pa.string(),
    face=pa.int32(),
    recogniser=pa.string(),
    threshold=pa.float64(),
    original_similarity=pa.float64(),
    matches_original=pa.bool_(),
)
