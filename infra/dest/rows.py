"""Turns outcomes into manifest rows."""

from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow as pa

from agefm.infra.dest import layout
from agefm.schemas.manifest import BOX, FORMAT_VERSION, TABLES
from agefm.schemas.outcome import Outcome
from agefm_core.results import FaceResult, Row, Score


def tables_of(outcomes: Sequence[Outcome], run_id: str, settings_key: str) -> dict[str, pa.Table]:
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    now = datetime.now(UTC)
    for outcome in outcomes:
        shared = {"path": outcome.entry.path, "run_id": run_id, "format_version": FORMAT_VERSION}
        rows["photos"].append(shared | _photo(outcome) | {"settings_key": settings_key, "processed_at": now})
        for index, face in enumerate(outcome.result.faces):
            rows["faces"].append(shared | {"face": index} | _face(face))
            rows["scores"].extend(shared | {"face": index} | _score(score) for score in face.scores)
    return {name: pa.Table.from_pylist(rows[name], schema) for name, schema in TABLES.items()}


def place_of(outcome: Outcome) -> Row:
    """The columns of `photos` that follow from a file's name, and not from its content."""
    return {
        "output_path": _inside(layout.PHOTOS, outcome.output),
        "weak_path": _inside(layout.WEAK, outcome.output),
        "changes": outcome.result.changes,
        "source_version": outcome.entry.version,
    }


def _photo(outcome: Outcome) -> Row:
    result = _copy(outcome.result, "status cause source_format output_format width height asr")
    counts = {"source_bytes": outcome.entry.size, "face_count": len(outcome.result.faces)}
    return result | _copy(outcome, "reason source_sha256 output_sha256 output_bytes") | counts | place_of(outcome)


def _face(face: FaceResult) -> Row:
    box = dict(zip(BOX, face.box, strict=True))
    return box | _copy(face, "status confidence attempts budget target found_again psnr ssim")


def _score(score: Score) -> Row:
    figures = _copy(score, "recogniser role threshold original_similarity target_similarity clean_target_similarity")
    return figures | _copy(score, "passed matches_original matches_target") | {"similarity_limit": score.limit}


def _copy(record: object, names: str) -> Row:
    return {name: getattr(record, name) for name in names.split()}


def _inside(folder: str, output: str | None) -> str | None:
    return output.removeprefix(folder) if output and output.startswith(folder) else None
