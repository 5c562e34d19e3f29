# ruff: noqa: F811
import io
from datetime import UTC, datetime
from statistics import fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from prefect.blocks.system import Secret

from agefm.flows.evaluate import evaluate_flow
from agefm.infra.dest.manifest import Manifest
from agefm.infra.facepp.account import check_facepp
from agefm.infra.jobs.protect.facepp import ask_facepp
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.errors import UsageError
from agefm_core.evaluation.uploads import upload_crop
from agefm_core.photos.decode import decode
from tests.infra.facepp.stand_in import KEY, NO_FACE, SECRET, error, stand_in  # noqa: F401
from tests.support.photos import write
from tests.support.results import assert_rows_are_true, rows
from tests.support.small_result import archive, heads  # noqa: F401


def ask(archive, until=None, **settings):
    settings = EvaluationSettings(**archive.settings | {"facepp": True, "facepp_rate": 1000} | settings)
    request = ProtectRequest(str(archive.source), str(archive.dest), settings)
    return ask_facepp(request, Manifest(request.dest.storage), until)


def answers(archive):
    found = [row for row in rows(archive.dest, "scores") if row["recogniser"] == "facepp"]
    by_key = {(row["path"], row["face"], row["facepp_against"]): row for row in found}
    assert len(by_key) == len(found)
    return by_key


def crops_of(archive, folder):
    faces = rows(archive.dest, "faces")
    box = {id(face): tuple(face[f"box_{side}"] for side in ("left", "top", "right", "bottom")) for face in faces}
    return {
        upload_crop(
            decode((folder / face["path"]).read_bytes()).rgb,
            box[id(face)],
            [box[id(other)] for other in faces if other["path"] == face["path"] and other is not face],
        )
        for face in faces
    }


def test_only_protected_crops_and_the_target_leave_until_originals_are_asked_for(archive, stand_in):
    assert ask(archive, facepp=False) is None and not stand_in.calls
    summary = ask(archive)
    assert {first for first, _ in stand_in.paid} == crops_of(archive, archive.dest / "photos")
    (target,) = {second for _, second in stand_in.paid}
    assert target not in crops_of(archive, archive.source)
    found, (photos, _) = answers(archive), assert_rows_are_true(archive.dest)
    assert summary.ok and summary.calls == len(found) == 6
    assert {(row["role"], row["original_similarity"], row["facepp_threshold_1e4"]) for row in found.values()} == {
        ("held_out", None, 69.101)
    }
    both = [found["two.png", face, "target"]["facepp_confidence"] for face in (0, 1)]
    assert photos["two.png"]["facepp_confidence"] == pytest.approx(fmean(both))
    assert photos["cup.jpg"]["facepp_confidence"] is None

    summary = ask(archive, facepp_originals=True)
    assert {second for _, second in stand_in.paid[6:]} == crops_of(archive, archive.source)
    assert summary.calls == 6 and summary.against["original"].matches == 6
    assert summary.against["target"].mean_confidence == pytest.approx(
        fmean(row["facepp_confidence"] for row in found.values())
    )
    assert assert_rows_are_true(archive.dest)[0] == photos


def test_what_is_not_protected_or_not_asked_for_stays_here(archive, stand_in):
    archive.edit("faces", lambda row: (row["path"], row["face"]) == ("two.png", 1) and {"status": "indistinct"})
    archive.edit("photos", lambda row: row["path"] == "150.png" and {"status": "weak"})
    archive.edit("photos", lambda row: row["path"] == "160.png" and {"settings_key": "another target"})
    (archive.dest / "photos/170.png").write_bytes((archive.source / "170.png").read_bytes())
    summary = ask(archive, exclude="180.png")
    assert list(answers(archive)) == [("two.png", 0, "target")]
    assert (stand_in.calls, summary.unusable) == (1, 1)


def test_a_face_beside_the_one_sent_is_painted_over(archive, stand_in):
    def beside(row):
        (first,) = (face for face in rows(archive.dest, "faces") if (face["path"], face["face"]) == ("two.png", 0))
        return {"status": "too_small", "box_left": first["box_right"] + 15, "box_right": first["box_right"] + 60}

    archive.edit("faces", lambda row: (row["path"], row["face"]) == ("two.png", 1) and beside(row))
    ask(archive, include="two.png")
    ((crop, _),) = stand_in.paid
    assert np.abs(np.asarray(Image.open(io.BytesIO(crop)), int)[150:250, -20:] - 128).max() <= 2


def test_an_outage_a_cap_and_a_crash_each_go_on_without_paying_twice(archive, stand_in, monkeypatch):
    stand_in.script = {1: NO_FACE, 2: error(401, "AUTHENTICATION_ERROR")}
    summary = ask(archive, include=["150.png", "160.png"])
    assert not summary.ok and summary.waiting == 1 and "STOPPED" in "".join(summary.lines)
    ((path, *_), row), *others = answers(archive).items()
    assert (row["facepp_status"], row["facepp_confidence"], others) == ("no_face", None, [])

    assert ask(archive, until=datetime.now(UTC)).waiting == 5
    assert ask(archive, facepp_max_calls=1).waiting == 4
    store = Manifest._write
    for fatal in ("scores", "photos"):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Manifest, "_write", lambda *call, fatal=fatal: 1 / 0 if fatal in call[1] else store(*call))
            ask(archive)
    assert ask(archive).waiting == 0
    assert len(stand_in.paid) == 5 and len(answers(archive)) == 6
    assert {row["path"] for row in rows(archive.dest) if row["facepp_confidence"] is None} == {path, "cup.jpg"}


def test_keys_come_from_a_secret_block(servers, stand_in, monkeypatch):
    monkeypatch.delenv("FACEPP_API_KEY")
    Secret(value={"api_key": KEY, "api_secret": SECRET}).save("facepp-keys", overwrite=True)
    Secret(value=KEY).save("facepp-half", overwrite=True)
    account = check_facepp(EvaluationSettings(facepp=True, facepp_secret_block="facepp-keys"))
    assert [key.get_secret_value() for key in account.keys.values()] == [KEY, SECRET]
    for block, told in {"facepp-half": "must hold JSON", "absent": "no Secret block called absent"}.items():
        with pytest.raises(UsageError, match=told):
            check_facepp(EvaluationSettings(facepp=True, facepp_secret_block=block))


def test_evaluate_reports_the_mean_confidence(servers, stand_in, tmp_path):
    files = {
        f"{name}/{side}.png": heads("astronaut", side=side + more)
        for name, more in (("a", 0), ("b", 5))
        for side in (150, 160)
    }
    people, target = write(tmp_path / "people", files), write(tmp_path, {"t.png": heads("hopper")}) / "t.png"

    def evaluate(**settings):
        shared = {"pack": "builtin", "workers": 1, "linked": 0, "target": str(target), "facepp_rate": 1000}
        asked = EvaluationSettings(methods=["age-plus"], images=str(people), facepp=True, **shared, **settings)
        report = evaluate_flow(str(people), str(tmp_path / "out"), asked)
        summary = pq.read_table(tmp_path / "out/summary.parquet").to_pylist()
        return report, {(row["method"], row["measure"]): row for row in summary if "facepp" in row["measure"]}

    stand_in.script = {1: NO_FACE}
    report, figures = evaluate()
    assert list(figures) == [("age-plus", "facepp_target")] and stand_in.calls == 2
    (_, answered), mean = (
        pq.read_table(tmp_path / "out/facepp.parquet").to_pylist(),
        figures["age-plus", "facepp_target"],
    )
    assert (mean["value"], mean["n"], mean["undetected"]) == (answered["confidence"], 1, 1)
    assert f"{mean['value']:.2f}, n=1 [1 lost]" in report.text

    report, figures = evaluate(facepp_originals=True)
    assert figures["images", "facepp_original"]["value"] == 100 > figures["age-plus", "facepp_original"]["value"]
    assert figures["images", "facepp_target"]["value"] == figures["age-plus", "facepp_clean_target"]["value"]
    assert len(stand_in.paid) == len(set(stand_in.paid))
    stored = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*.*") if file.is_file())
    assert KEY.encode() not in stored and SECRET.encode() not in stored
