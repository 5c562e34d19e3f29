"""The three manifest tables. Every later release must open these files: never rename, retype or drop a column."""

import pyarrow as pa

FORMAT_VERSION = 1
BOX = ("box_left", "box_top", "box_right", "box_bottom")


def versioned(**columns: pa.DataType) -> pa.Schema:
    return pa.schema({**columns, "format_version": pa.int16()}, metadata={"agefm_format": str(FORMAT_VERSION)})


def _table(**columns: pa.DataType) -> pa.Schema:
    return versioned(path=pa.string(), **columns, run_id=pa.string())


PHOTOS = _table(
    status=pa.string(),
    cause=pa.string(),
    reason=pa.string(),
    output_path=pa.string(),
    weak_path=pa.string(),
    source_sha256=pa.string(),
    output_sha256=pa.string(),
    source_bytes=pa.int64(),
    output_bytes=pa.int64(),
    source_format=pa.string(),
    output_format=pa.string(),
    width=pa.int32(),
    height=pa.int32(),
    changes=pa.list_(pa.field("element", pa.string())),
    face_count=pa.int32(),
    asr=pa.float64(),
    facepp_confidence=pa.float64(),
    source_version=pa.string(),
    settings_key=pa.string(),
    processed_at=pa.timestamp("us", "UTC"),
)
FACES = _table(
    face=pa.int32(),
    status=pa.string(),
    box_left=pa.float64(),
    box_top=pa.float64(),
    box_right=pa.float64(),
    box_bottom=pa.float64(),
    confidence=pa.float64(),
    attempts=pa.int32(),
    budget=pa.float64(),
    target=pa.string(),
    found_again=pa.bool_(),
    psnr=pa.float64(),
    ssim=pa.float64(),
)
SCORES = _table(
    face=pa.int32(),
    recogniser=pa.string(),
    role=pa.string(),
    threshold=pa.float64(),
    similarity_limit=pa.float64(),
    original_similarity=pa.float64(),
    target_similarity=pa.float64(),
    clean_target_similarity=pa.float64(),
    passed=pa.bool_(),
    matches_original=pa.bool_(),
    matches_target=pa.bool_(),
    # Present from the first version, because readers take a folder's columns from one of its files.
    facepp_against=pa.string(),
    facepp_status=pa.string(),
    facepp_confidence=pa.float64(),
    facepp_threshold_1e3=pa.float64(),
    facepp_threshold_1e4=pa.float64(),
    facepp_threshold_1e5=pa.float64(),
    facepp_request_id=pa.string(),
)
TABLES = {"photos": PHOTOS, "faces": FACES, "scores": SCORES}

# manifest/refusals: one row for each copy and recogniser that an evaluation matched. Rows are only ever added.
REFUSALS = versioned(
    path=pa.string(),
    source_sha256=pa.string(),
    source_bytes=pa.int64(),
    output_sha256=pa.string(),
    recogniser=pa.string(),
    threshold=pa.float64(),
)

# manifest/decisions: what people have decided. Rows are only ever added.
DECISIONS = versioned(
    path=pa.string(),
    action=pa.string(),
    source_sha256=pa.string(),
    source_bytes=pa.int64(),
    **dict.fromkeys(BOX, pa.float64()),
    note=pa.string(),
    decided_by=pa.string(),
    decided_at=pa.timestamp("us", "UTC"),
)
# manifest/aliases: other names that decided content has had, so that a change under one of them is noticed too.
ALIASES = versioned(path=pa.string(), source_sha256=pa.string())

# runs/<run id>/history.parquet: one row for each stage of each shard.
HISTORY = pa.schema(
    {
        "shard": pa.string(),
        "stage": pa.string(),
        "seconds": pa.float64(),
        "photos": pa.int32(),
        "faces": pa.int32(),
        "finished_at": pa.timestamp("us", "UTC"),
    },
    metadata=PHOTOS.metadata,
)

# audits/<audit id>/findings.parquet: one row for each thing that is wrong.
FINDINGS = pa.schema(
    {"check": pa.string(), "detail": pa.string(), "path": pa.string(), "face": pa.int32(), "part": pa.string()},
    metadata=PHOTOS.metadata,
)
