"""What `agefm evaluate` is asked, and the tables it writes. Never rename, retype or drop a column."""

import pyarrow as pa
from pydantic import BaseModel, Field, NonNegativeInt

from agefm.schemas.facepp import FaceppSummary
from agefm.schemas.manifest import versioned
from agefm.schemas.settings import Settings
from agefm_core.evaluation.tables import Table
from agefm_core.models.specs import Protocol
from agefm_core.options import MethodName, Strength


class EvaluationSettings(Settings):
    methods: tuple[MethodName, ...] = ()  # none: `method`, unless there are `images`
    strengths: tuple[Strength, ...] = ()
    people: int | None = Field(default=None, ge=2)
    linked: NonNegativeInt | None = None
    distractors: str | None = None
    labels: str | None = None
    by: str | None = None
    protocol: Protocol = "aligned"
    leave_one_out: bool = False
    hold_out: tuple[str, ...] = ()
    second_target: str | None = None
    images: str | None = None


class Report(BaseModel):
    text: str  # Markdown, of the next three
    heading: str
    tables: list[Table]
    notes: list[str]
    dest: str
    failed: int  # files that could not be protected or read
    facepp: FaceppSummary | None = None


_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int32()
_RUN = dict.fromkeys(("run", "method", "strength", "held_out", "protocol"), _TEXT)
_COPY = {
    "path": _TEXT,
    "status": _TEXT,
    "reason": _TEXT,
    "source_sha256": _TEXT,
    "output_sha256": _TEXT,
    "output": _TEXT,
    "target": _TEXT,
    "attempts": _COUNT,
    "budget": _NUMBER,
    "faces": _COUNT,
    "core_seconds": _NUMBER,
}
_FACE = {
    "person": _TEXT,
    **_COPY,
    "released": pa.bool_(),
    "linked_released": pa.bool_(),
    "psnr": _NUMBER,
    "ssim": _NUMBER,
    "gallery_size": _COUNT,
}
_SCORE = {
    "recogniser": _TEXT,
    "role": _TEXT,
    "view": _TEXT,
    "threshold": _NUMBER,
    "detected": pa.bool_(),
    "owner_similarities": pa.list_(_NUMBER),
    "target_similarity": _NUMBER,
    "clean_target_similarity": _NUMBER,
    "linked_similarity": _NUMBER,
    "rank": _COUNT,
    "withheld": pa.bool_(),
}

# Below runs/<run>/, a file for each shard. A later call finds its finished work there.
COPIES = versioned(**_COPY, face_status=_TEXT)
MEASURES = versioned(key=_TEXT, **_FACE, scores=pa.list_(pa.struct(_SCORE)))
DISTANCES = versioned(key=_TEXT, measure=_TEXT, value=_NUMBER, n=_COUNT, note=_TEXT)

# At the top of DEST, for the latest call.
FACES = versioned(**_RUN, **_FACE, group=_TEXT)
SCORES = versioned(**_RUN, person=_TEXT, **_SCORE)
FACEPP = versioned(
    **_RUN,
    **dict.fromkeys(("person", "group", "measure", "status"), _TEXT),
    **dict.fromkeys(("confidence", "threshold_1e3", "threshold_1e4", "threshold_1e5"), _NUMBER),
    request_id=_TEXT,
)
SUMMARY = versioned(
    **_RUN,
    **dict.fromkeys(("scope", "group", "recogniser", "role", "view", "measure"), _TEXT),
    **dict.fromkeys(("value", "low", "high"), _NUMBER),
    n=_COUNT,
    undetected=_COUNT,
    note=_TEXT,
)
