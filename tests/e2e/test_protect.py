import json
import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest

import agefm
from agefm.flows.text.summary import summary_text
from agefm.infra.jobs.protect.estimate import estimate
from agefm.infra.storage import open_storage
from agefm.schemas.settings import Settings
from tests.support.photos import photo, write
from tests.support.results import consistent, rows

pytestmark = pytest.mark.usefixtures("servers")
PORTRAIT = "Été 2020/写真 [1]*.JPG"
FILES = {
    PORTRAIT: photo("hopper"),
    "cup.png": photo("coffee", "PNG"),
    "cut.jpg": photo("hopper")[:3000],
    "notes.txt": b"not a photo",
    "clip.mov": b"a video",
    "private/a.jpg": photo("hopper"),
}
SETTINGS = {"pack": "builtin", "exclude": "private", "workers": 1}


@pytest.fixture(scope="module")
def first(tmp_path_factory, servers):
    source = write(tmp_path_factory.mktemp("archive"), FILES)
    return source, source / "out", agefm.protect(source, source / "out", **SETTINGS)


def test_each_file_gets_its_row_and_only_the_protected_one_is_published(first):
    source, dest, summary = first
    photos = consistent(dest)
    assert {path: (row["status"], row["output_path"]) for path, row in photos.items()} == {
        PORTRAIT: ("protected", PORTRAIT),
        "cup.png": ("no_face", None),
        "cut.jpg": ("failed", None),
        "notes.txt": ("skipped", None),
        "clip.mov": ("skipped", None),
    }
    assert "truncated" in photos["cut.jpg"]["reason"]
    assert photos[PORTRAIT]["output_sha256"] != photos[PORTRAIT]["source_sha256"]
    assert [(row["recogniser"], row["passed"]) for row in rows(dest, "scores")] == [("dlib", True)]
    assert {name: (source / name).read_bytes() for name in FILES} == FILES
    assert +Counter(summary.statuses) == {"protected": 1, "no_face": 1, "skipped": 2, "failed": 1}
    assert not summary.ok


def test_the_run_is_recorded(first):
    _, dest, summary = first
    folder = dest / "runs" / summary.run_id
    stored = json.loads((folder / "summary.json").read_text())
    assert (stored["state"], stored["remaining"], stored["fid"]["value"]) == ("finished", 0, None)
    assert "too few faces" in stored["fid"]["reason"]
    assert json.loads((folder / "settings.json").read_text())["settings_key"] == rows(dest)[0]["settings_key"]
    assert "dlib_face_recognition_resnet_model_v1.dat" in json.loads((folder / "models.json").read_text())["sha256"]
    stages = pq.read_table(folder / "history.parquet")["stage"].to_pylist()
    assert stages == ["align", "parse", "mask", "invert", "attack", "score", "commit"]
    assert "No independent model checked" in summary_text(summary)


def test_a_moved_archive_resumes_without_a_worker(first, tmp_path, monkeypatch):
    monkeypatch.delattr("agefm.infra.executor.executor.Pool")
    source = shutil.copytree(first[0], tmp_path / "moved")
    (source / "cut.jpg").unlink()
    assert estimate(str(source), str(source / "out"), Settings(**SETTINGS)).plan.to_open == 0
    assert estimate(str(source), str(source / "out"), Settings(**SETTINGS, strength="strong")).plan.to_open == 1
    summary = agefm.protect(source, source / "out", exclude="private")  # DEST remembers the pack
    assert summary.plan.remembered == {"pack": "builtin"}
    assert (summary.ok, summary.statuses["protected"], summary.statuses["skipped"]) == (True, 1, 2)

    (source / PORTRAIT).unlink()
    assert agefm.protect(source, source / "out", **SETTINGS).gone == 1
    assert PORTRAIT in consistent(source / "out")
    assert agefm.protect(source, source / "out", prune=True, **SETTINGS).pruned == 1
    assert PORTRAIT not in consistent(source / "out")


def test_another_archive_does_not_replace_the_first_and_a_busy_dest_is_refused(first, tmp_path):
    dest = shutil.copytree(first[1], tmp_path / "out")
    other = write(tmp_path / "other", {PORTRAIT: photo("astronaut")})
    with pytest.raises(agefm.UsageError, match="is another photo and would be replaced"):
        agefm.protect(other, dest, **SETTINGS)
    with open_storage(dest).lock(), pytest.raises(agefm.UsageError, match="Another run"):
        agefm.protect(first[0], dest, **SETTINGS)
    assert consistent(dest) == consistent(first[1])


def test_s3_with_conversion_and_kept_photos(first, bucket):
    source, dest = open_storage(f"s3://{bucket}/in"), open_storage(f"s3://{bucket}/in/out")
    again = (first[1] / "photos" / PORTRAIT).read_bytes()
    files = {
        "a.jpg": photo("coffee"),
        "a.png": photo("chelsea", "PNG"),
        "face.jpg": photo("hopper"),
        "again.jpg": again,
    }
    for name, data in files.items():
        source.write(name, data)
    settings = {"pack": "builtin", "format": "png", "keep_faceless": True, "on_weak": "keep", "workers": 1}
    settings["thresholds"] = {"dlib": -0.9}  # no face can pass this
    summary = agefm.protect(source.uri, dest.uri, **settings)
    assert {
        path: (row["status"], row["output_path"], row["weak_path"]) for path, row in consistent(dest.uri).items()
    } == {
        "a.jpg": ("no_face", "a.jpg.png", None),
        "a.png": ("no_face", "a.png", None),
        "face.jpg": ("weak", None, "face.png"),
        "again.jpg": ("skipped", None, None),
    }
    assert dest.read("photos/a.jpg.png").startswith(b"\x89PNG")
    assert "Run on the originals" in summary_text(summary)
    assert agefm.protect(source.uri, dest.uri, **settings).unchanged == 4
    assert not any(b"dummy-" in dest.read(file.name) for file in dest.walk())


def test_a_photo_in_memory():
    result = agefm.protect_image(photo("hopper"), pack="builtin")
    assert (result.status, result.data[:2], len(result.faces)) == ("protected", b"\xff\xd8", 1)
    assert agefm.protect_image(FILES["cut.jpg"], pack="builtin").cause == "truncated"
    with pytest.raises(agefm.UsageError, match="did you mean strength"):
        agefm.protect_image(b"", strenght="strong")
