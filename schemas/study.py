"""What `agefm study` is asked, and the tables it writes. Never rename, retype or drop a column."""

import pyarrow as pa
from pydantic import BaseModel, Field

from agefm.schemas.manifest import versioned
from agefm.schemas.settings import Settings

MOST_PAIRS = 1_000_000


class StudySettings(Settings):
    edits: tuple[str, ...] = ()  # such as "smile:1" or "Eyeglasses"; none: `attributes`, or else all
    attgan: str | None = Field(default=None, min_length=1)
    stgan: str | None = Field(default=None, min_length=1)
    labels: str | None = Field(default=None, min_length=1)
    identities: str | None = Field(default=None, min_length=1)
    people: int | None = Field(default=None, ge=2)
    pairs: int = Field(default=MOST_PAIRS, ge=1000, le=MOST_PAIRS)  # of each kind


class StudyReport(BaseModel):
    text: str
    dest: str


def _numbers(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.float64())


_TEXT, _COUNT = pa.string(), pa.int32()
_EDIT = {"editor": _TEXT, "edit": _TEXT}
_CURVE = {**_EDIT, "reference": _TEXT, "recogniser": _TEXT, **_numbers("threshold", "fmr", "fnmr")}
_COUNTS = dict.fromkeys(("faces", "lost", "genuine_pairs", "impostor_pairs", "trials"), _COUNT)
_RISE = _numbers("rise", "rise_low", "rise_high")

# Below runs/<run>/, for one edit. A part counts once its file of faces is there.
FACES = versioned(photo=_COUNT, path=_TEXT, person=_TEXT, status=_TEXT)
SCORES = versioned(
    probe=_COUNT,
    reference=_COUNT,
    genuine=pa.bool_(),
    recogniser=pa.dictionary(pa.int16(), _TEXT),
    to_original=pa.float32(),
    to_reconstruction=pa.float32(),
)

# At the top of DEST, for the latest call.
CURVES = versioned(**_CURVE)
SUMMARY = versioned(
    run=_TEXT, **_CURVE, **_numbers("fnmr_low", "fnmr_high", "genuine_mean", "impostor_mean"), **_RISE, **_COUNTS
)
RANKING = versioned(
    rank=_COUNT,
    **_EDIT,
    attribute=_TEXT,
    **_numbers("fnmr", "own_rise", "own_rise_low", "own_rise_high", "gap_lost"),
    **_RISE,
    **_COUNTS,
)
