"""Each check sees the damage that it is for, names the row, and passes sound data."""

import hashlib
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from agefm.infra.audit import rules
from agefm.infra.audit.closing import closing_checks
from agefm.infra.audit.full import audit
from agefm.infra.storage.parquet import parquet_bytes
from agefm.schemas.audit import CHECKS, Floors
from agefm_core.errors import UsageError
from tests.infra.audit.results import FIRST, ORIGINAL, SECOND, WEAK, Result, face, picture, protected

A, WEAK_PHOTO, GROUP = {"path": "a.png"}, {"path": "weak.png"}, {"path": "trip/group.png"}
JUDGE, HELD_OUT = A | {"recogniser": "edgeface-xs"}, A | {"role": "held_out"}
FIRST_PHOTOS = "manifest/photos/first.parquet"


def failures(checked):
    return {check.name: "\n".join(check.examples) for check in checked.failed}


def findings(record):
    return pq.read_table(f"{record.stored_in}/findings.parquet").to_pylist()


def publish_original(result, of):
    data = result.source.read(of)
    result.storage.write("photos/a.png", data)
    result.edit("photos", A, output_sha256=hashlib.sha256(data).hexdigest(), output_bytes=len(data))


def release_weak(result, **face_values):
    result.storage.move("weak/weak.png", "photos/weak.png")
    result.edit("photos", WEAK_PHOTO, status="protected", output_path="weak.png", weak_path=None)
    result.edit("faces", WEAK_PHOTO | {"face": 0}, **face_values)


def edit_record(result, change):
    name = f"runs/{result.run_id}/settings.json"
    record = json.loads(result.storage.read(name))
    change(record)
    result.storage.write(name, json.dumps(record).encode())


def retype(result, change):
    rows = pq.read_table(pa.BufferReader(result.storage.read(FIRST_PHOTOS)))
    result.storage.write(FIRST_PHOTOS, parquet_bytes(change(rows)))


def copy_part(result):
    for table in ("photos", "faces", "scores"):
        result.storage.write(f"manifest/{table}/2.parquet", result.storage.read(f"manifest/{table}/second.parquet"))


def setting(**values):
    return lambda result: edit_record(result, lambda record: record["settings"].update(values))


BLUR = {"path": "trip/blurred.png", "face": 1}
SOFT = BLUR | {"recogniser": "detail-left"}
# The check, words of its finding, and the damage.
DAMAGE = [
    (
        "decisions",
        "view.png: It is released",
        lambda r: (
            r.edit("photos", {"path": "view.png"}, "second", status="released")
            or r.drop("faces", {"path": "view.png"}, "second")
        ),
    ),
    ("schema", "first.parquet is damaged", lambda r: r.storage.write(FIRST_PHOTOS, r.storage.read(FIRST_PHOTOS)[:-9])),
    ("schema", "is damaged", lambda r: r.storage.write("manifest/scores/first.parquet", b"")),
    ("schema", "has x (int64) where", lambda r: retype(r, lambda rows: pa.table({"x": [1]}))),
    ("schema", "has no column where", lambda r: retype(r, lambda rows: rows.drop_columns("format_version"))),
    ("schema", "notes.csv is not a part", lambda r: r.storage.write("manifest/faces/notes.csv", b"")),
    ("one_row", "b.png: It has more than one row", copy_part),
    ("one_row", "a.png: It has more than one row", lambda r: r.repeat("photos", A)),
    ("one_row", "also claims photos/b.png", lambda r: r.edit("photos", A, output_path="b.png")),
    ("agreement", "a.png, face 0: The face has no row in photos", lambda r: r.drop("photos", A)),
    ("agreement", "a.png, face 0: The score of edgeface-xs has no row", lambda r: r.drop("faces", A)),
    ("agreement", "a.png: face_count is 2", lambda r: r.edit("photos", A, face_count=2)),
    ("agreement", "face 7: The face's number", lambda r: r.edit("faces", GROUP | {"face": 2}, face=7)),
    ("agreement", "face 1: The face has two rows", lambda r: r.edit("faces", GROUP | {"face": 2}, face=1)),
    ("agreement", "two scores of edgeface-xs", lambda r: r.repeat("scores", JUDGE)),
    ("agreement", "a.png: It is no_face, yet has a face", lambda r: r.edit("photos", A, status="no_face")),
    ("agreement", "a.png: It is weak, yet is in photos/", lambda r: r.edit("photos", A, status="weak")),
    ("agreement", "It is protected, yet is in weak/", lambda r: r.edit("photos", A, weak_path="weak.png")),
    ("agreement", "a hash or the copy's size", lambda r: r.edit("photos", A, source_sha256=None)),
    ("agreement", "passed is False for edgeface-xs", lambda r: r.edit("scores", JUDGE, passed=False)),
    ("agreement", "matches_original is False", lambda r: r.edit("scores", HELD_OUT, original_similarity=0.9)),
    ("agreement", "matches_target is None", lambda r: r.edit("scores", JUDGE, matches_target=None)),
    ("agreement", "a.png: asr is 0.0", lambda r: r.edit("photos", A, asr=0.0)),
    ("backed", "a.png: It is protected, yet has no copy", lambda r: r.edit("photos", A, output_path=None)),
    ("backed", "a.png: It is protected, yet has no face", lambda r: r.drop("faces", A)),
    ("backed", "weak.png, face 0: The face is weak", release_weak),
    ("backed", "weak.png, face 0: edgeface-xs gives 0.25", lambda r: release_weak(r, status="protected")),
    ("backed", "weak.png, face 0: edgeface-xs gives 0.25", lambda r: release_weak(r, status="indistinct")),
    ("backed", "weak.png, face 0: The face is too_small, yet", lambda r: release_weak(r, status="too_small")),
    ("backed", "weak.png, face 0: The face is softened, yet has no", lambda r: release_weak(r, status="softened")),
    ("backed", "face 1: The face is softened, yet has no score", lambda r: r.drop("scores", SOFT)),
    ("backed", "yet 0.5 of its detail", lambda r: r.edit("scores", SOFT, original_similarity=0.5, similarity_limit=1)),
    ("backed", "yet nan of its detail", lambda r: r.edit("scores", SOFT, original_similarity=float("nan"))),
    (
        "backed",
        "blurred.png, face 1: The face has no score of edgeface-xs",
        lambda r: r.edit("faces", BLUR, status="protected"),
    ),
    (
        "backed",
        "edgeface-xs gives 0.21, and the limit is 0.2",
        lambda r: r.edit("scores", JUDGE, original_similarity=0.21),
    ),
    ("backed", "edgeface-xs gives nan", lambda r: r.edit("scores", JUDGE, original_similarity=float("nan"))),
    ("backed", "the limit is None", lambda r: r.edit("scores", JUDGE, similarity_limit=None, passed=None)),
    (
        "backed",
        "edgeface-xs still matches",
        lambda r: r.edit("scores", JUDGE, original_similarity=0.8, similarity_limit=0.9),
    ),
    ("backed", "a.png, face 0: The face has no score of edgeface-xs", lambda r: r.drop("scores", JUDGE)),
    ("backed", "no score of edgeface-xs", lambda r: r.edit("scores", JUDGE, role="held_out")),
    ("backed", "no score of edgeface-xxs as held_out", lambda r: r.drop("scores", HELD_OUT)),
    ("backed", "no score of mobilefacenet", lambda r: r.storage.delete("manifest/scores/second.parquet")),
    ("backed", "no score of edgeface-xxs", setting(recognisers={"edgeface-xxs": "checker"})),
    ("backed", "no score of {x}", lambda r: edit_record(r, lambda record: record.update(roles={"{x}": "checker"}))),
    ("backed", "face 1: The face is covered, without", setting(on_weak="withhold")),
    ("backed", "view.png: It is in photos/, without", setting(keep_faceless=False)),
    ("backed", "a.png: DEST has no record", lambda r: r.edit("photos", A, settings_key="other")),
    ("backed", "DEST has no record", lambda r: r.storage.write(f"runs/{r.run_id}/settings.json", b"[")),
    ("files", "a.png: photos/a.png is missing", lambda r: r.storage.delete("photos/a.png")),
    ("files", "weak/weak.png has 3 bytes", lambda r: r.storage.write("weak/weak.png", b"abc")),
    ("files", "is missing", lambda r: r.edit("photos", A, output_path="../../in/a.png")),
    ("unlisted", "photos/trip/x.png: No row", lambda r: r.storage.write("photos/trip/x.png", b"x")),
    ("unlisted", r"photos/caf\xe9.png", lambda r: r.storage.write("photos/caf\udce9.png", b"x")),
    ("unlisted", "photos/._a.png", lambda r: r.storage.write("photos/._a.png", picture(ORIGINAL, ""))),
    ("unlisted", "photos/in", lambda r: Path(r.dest, "photos/in").symlink_to(r.source.uri)),
    ("unlisted", "photos/gone", lambda r: Path(r.dest, "photos/gone").symlink_to("nowhere")),
    ("unchanged", "a.png: photos/a.png is an unprotected original", lambda r: publish_original(r, "a.png")),
    ("unchanged", "photos/a.png is an unprotected", lambda r: publish_original(r, "b.png")),
    ("unchanged", "photos/a.png is an unprotected", lambda r: publish_original(r, "weak.png")),
    ("commits", "x.json was left open", lambda r: r.storage.write(".agefm/journal/x.json", b"{}")),
]


@pytest.mark.parametrize(("check", "words", "damage"), DAMAGE, ids=[f"{check}-{words}" for check, words, _ in DAMAGE])
def test_a_cheap_check_sees_its_damage(result, check, words, damage):
    damage(result)
    assert words in failures(closing_checks(result.storage)).get(check, "")


@pytest.mark.parametrize(("recogniser", "is_wrong"), [("guard", False), ("detail-left", False), ("facenet", True)])
def test_only_a_similarity_must_stay_under_1(result, recogniser, is_wrong):
    result.edit("scores", WEAK_PHOTO | {"recogniser": "edgeface-xs"}, recogniser=recogniser, original_similarity=4.2)
    assert ("ranges" in failures(audit(result.dest, Floors()))) is is_wrong


def test_every_check_is_broken_somewhere():
    further = {"ranges", "hashes", "release_rate", "held_out_match", "ssim"}  # each has a test below
    assert {check for check, _, _ in DAMAGE} | further == set(CHECKS)


def test_a_sound_result_passes_and_the_record_is_stored(root):
    result = Result(root).run({"first": FIRST, "second": SECOND})
    result.add_facepp()
    for litter, data in ((".DS_Store", b"x"), ("._a.png", b"\x00\x05\x16\x07more")):
        result.storage.write(f"photos/{litter}", data)
    record = audit(result.dest, Floors(min_release_rate=4 / 6, max_held_out_match=1 / 3, min_ssim=0.85))
    assert (failures(record), record.photos, record.notes) == ({}, 8, [])
    assert [check.name for check in record.checks] == list(CHECKS)
    folder = f"audits/{record.audit_id}/"
    assert json.loads(result.storage.read(folder + "audit.json"))["passed"] is True
    assert pq.read_table(pa.BufferReader(result.storage.read(folder + "findings.parquet"))).num_rows == 0
    assert closing_checks(result.storage).ok


@pytest.mark.parametrize("at_once", [0, 10**6], ids=["streamed", "whole"])
def test_a_copy_of_the_same_size_is_caught_by_its_hash(root, monkeypatch, at_once):
    monkeypatch.setattr("agefm.infra.storage.base._MOST_BYTES_AT_ONCE", at_once)
    result = Result(root).run({"first": FIRST})
    for name in ("photos/a.png", "weak/weak.png"):
        result.storage.write(name, result.storage.read(name)[::-1])
    record = audit(result.dest)
    assert not record.passed
    assert failures(record) == {
        "hashes": "a.png: photos/a.png is not the file that was checked\n"
        "weak.png: weak/weak.png is not the file that was checked"
    }


def test_every_expectation_names_the_rows_that_break_it(result):
    from agefm.schemas.suites import suites

    audit(result.dest)  # the suites need a context
    expected = set()
    for table, suite in suites().items():
        for number, expectation in enumerate(suite.expectations):
            low, high = getattr(expectation, "min_value", None), getattr(expectation, "max_value", None)
            if low is None and high is None:
                wrong = [None if expectation.description == "a value" else "wrong"]
            else:
                wrong = [int(bound) + step for bound, step in ((low, -1), (high, 1)) if bound is not None]
            for value in wrong:
                values = {"path": f"{number}{value}"} | {expectation.column: value}
                result.repeat(table, A, **values)
                expected.add(
                    (values["path"], f"{table}.{expectation.column} is {value}, and must be {expectation.description}")
                )
    found = {
        (row["path"], row["detail"].replace(".0,", ","))
        for row in findings(audit(result.dest))
        if row["check"] == "ranges"
    }
    assert found == expected


def test_floors_name_the_rows_that_count_against_them(result):
    record = audit(result.dest, Floors(min_release_rate=0.67, max_held_out_match=0.33, min_ssim=0.86))
    assert [(row["check"], row["path"], row["face"]) for row in findings(record)] == [
        *[("held_out_match", "trip/group.png", 0)] * 2,  # one for each held-out recogniser
        ("release_rate", "bad.png", None),
        ("release_rate", "weak.png", None),
        ("ssim", "trip/group.png", 0),
    ]


def test_a_floor_that_cannot_be_measured_fails(tmp_path):
    result = Result(tmp_path).run({"first": {"view.png": SECOND["view.png"]}})
    failed = failures(audit(result.dest, Floors(min_release_rate=0, max_held_out_match=1, min_ssim=0)))
    assert len(failed) == 3
    assert all("cannot be measured" in words for words in failed.values())


def test_a_lost_row_without_a_file_is_missed_by_the_count(result):
    result.drop("photos", {"path": "clip.mp4"}, "second")
    assert failures(audit(result.dest)) == {"one_row": "The last run counted 8 files, and 7 have a row"}


def test_every_finding_is_stored_however_the_parts_are_batched(tmp_path, monkeypatch):
    parts = {f"p{part}": {f"{part}/{n}.png": protected(face(ssim=1.5)) for n in range(110)} for part in range(2)}
    monkeypatch.setattr("os.fsync", lambda _: None)
    result = Result(tmp_path).run(parts)
    result.edit("photos", {"path": "1/0.png"}, "p1", output_path="0/0.png")
    whole = findings(audit(result.dest))
    monkeypatch.setattr("agefm.infra.dest.reader.BATCH_ROWS", 1)
    assert findings(audit(result.dest)) == whole
    assert [sum(row["check"] == check for row in whole) for check in ("ranges", "one_row", "unlisted")] == [220, 2, 1]


def test_an_idle_run_checks_the_rows_and_leaves_the_files(result):
    result.storage.write("photos/x.png", picture(WEAK, ""))
    result.drop("scores", JUDGE)
    assert list(failures(closing_checks(result.storage, wrote_copies=False))) == ["backed"]


def test_any_run_with_the_same_settings_stands_in_for_a_cleared_record(result):
    shutil.rmtree(f"{result.dest}/runs")
    assert closing_checks(result.run({}).storage).ok


def test_a_newer_format_is_refused(result):
    retype(result, lambda rows: rows.replace_schema_metadata({"agefm_format": "2"}))
    with pytest.raises(UsageError, match=r"first\.parquet was written by a newer agefm"):
        audit(result.dest)
    result.storage.write("agefm.json", b'{"format_version": 2}')
    with pytest.raises(UsageError, match="out was written by a newer agefm"):
        audit(result.dest)


def test_the_smallest_face_is_the_protectors():
    from agefm_core.faces.detection import SMALLEST_FACE

    assert rules.SMALLEST_FACE == SMALLEST_FACE
