"""The Great Expectations suites: what each column of the manifest may hold. Slow to import."""

from collections.abc import Iterator
from typing import get_args

from great_expectations import ExpectationSuite
from great_expectations import expectations as gxe
from great_expectations.expectations.expectation import Expectation

from agefm.schemas.manifest import FORMAT_VERSION
from agefm_core.results import FaceStatus, Role, Status

_SIMILARITY = 1.001  # a cosine can round past 1


def suites() -> dict[str, ExpectationSuite]:
    """By table. A context must be active."""
    shared = [*_present("path run_id format_version"), *_between("format_version", 1, FORMAT_VERSION)]
    photos = [
        *_present("status face_count source_bytes settings_key processed_at"),
        _one_of("status", get_args(Status)),
        *_hashes("source_sha256 output_sha256"),
        *_between("source_bytes face_count", 0),
        *_between("output_bytes width height", 1),
        *_between("asr", 0, 1),
        *_between("facepp_confidence", 0, 100),
    ]
    faces = [
        *_present("face status confidence box_left box_top box_right box_bottom"),
        _one_of("status", get_args(FaceStatus)),
        *_between("attempts budget", 0),
        *_between("confidence", 0, 1),
        *_between("psnr", 0, 100),
        *_between("ssim", -1, 1),
    ]
    scores = [
        *_present("face recogniser role"),
        _one_of("role", get_args(Role)),
        # Without a lower bound, since one less a distance has none.
        *_between("threshold similarity_limit", None, _SIMILARITY),
        *_between("original_similarity target_similarity clean_target_similarity", None, _SIMILARITY),
        *_between("facepp_confidence facepp_threshold_1e3 facepp_threshold_1e4 facepp_threshold_1e5", 0, 100),
    ]
    return {
        table: ExpectationSuite(table, [expectation.copy() for expectation in (*shared, *own)])
        for table, own in {"photos": photos, "faces": faces, "scores": scores}.items()
    }


def _present(columns: str) -> Iterator[Expectation]:
    for column in columns.split():
        yield gxe.ExpectColumnValuesToNotBeNull(column=column, description="a value")


def _one_of(column: str, values: tuple[str, ...]) -> Expectation:
    words = f"one of {', '.join(values)}"
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=list(values), description=words)


def _hashes(columns: str) -> Iterator[Expectation]:
    for column in columns.split():
        yield gxe.ExpectColumnValuesToMatchRegex(column=column, regex="^[0-9a-f]{64}$", description="a SHA-256")


def _between(columns: str, low: float | None, high: float | None = None) -> Iterator[Expectation]:
    words = f"at least {low}" if high is None else f"at most {high:.0f}" if low is None else f"{low} to {high}"
    for column in columns.split():
        yield gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high, description=words)
