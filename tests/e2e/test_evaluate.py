import io
import shutil

import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

from agefm.flows.evaluate import evaluate_flow
from agefm.infra.jobs.evaluate import distances
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.metrics.features import FEATURE_FILES
from agefm_core.samples import sample_path

HEADS = {"astronaut": (120, 20, 330, 230), "hopper": (80, 40, 440, 400), "coffee": (0, 0, 200, 200)}


@pytest.fixture
def people(tmp_path):
    """Each person's second photo is the mirror image of the first. Nobody is in those of `coffee`."""
    for name, box in HEADS.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        head = Image.open(sample_path(name)).convert("RGB").crop(box).resize((200, 200))
        head.save(tmp_path / "people" / name / "1.png")
        ImageOps.mirror(head).save(tmp_path / "people" / name / "2.png")
    return tmp_path / "people"


def evaluate(people, **settings):
    settings = EvaluationSettings(**{"pack": "builtin", "workers": 1} | settings)
    return evaluate_flow(str(people), str(people.parent / "out"), settings)


def figure(people, **wanted):
    rows = pq.read_table(people.parent / "out/summary.parquet").to_pylist()
    wanted = {"scope": "all", "group": None} | wanted
    (row,) = (row for row in rows if wanted.items() <= row.items() and row["view"] in (None, "saved"))
    return row["value"], row["n"], row["undetected"]


def stamps(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(f"runs/*/{pattern}")}


def test_a_method_is_measured_and_a_later_call_does_only_what_is_missing(servers, people):
    out = people.parent / "out"
    report = evaluate(people, linked=0)
    assert not report.failed
    assert "2 people" in report.text and "no pair of faces: 1" in report.text
    assert "no black-box figures" in report.text and "**Black-box" not in report.text
    assert figure(people, method="age-plus", measure="owner_match", role="surrogate") == (0, 2, 0)
    assert 25 < figure(people, method="age-plus", measure="psnr")[0] < 50
    assert figure(people, method="age-plus", measure="core_seconds")[0] > 0
    assert Image.open(out / "contact-sheet.jpg").width == 4 * 256
    assert all(pq.read_schema(path).metadata[b"agefm_format"] == b"1" for path in out.rglob("*.parquet"))

    rows, files = stamps(out, "*/*.parquet"), stamps(out, "files/*/*")
    assert len(files) == 2
    assert evaluate(people, linked=0).text == report.text
    assert stamps(out, "*/*.parquet") == rows

    # Other distractors need new measures, and a file that has changed needs protecting again. The other one stays.
    damaged, kept = files
    damaged.write_bytes(b"")
    (people.parent / "strangers").mkdir()
    Image.open(people / "hopper/1.png").save(people.parent / "strangers/1.jpg")
    assert "among 3 photos" in evaluate(people, linked=0, distractors=str(people.parent / "strangers")).text
    assert stamps(out, "files/*/*")[kept] == files[kept]
    assert Image.open(io.BytesIO(damaged.read_bytes())).size == (200, 200)


def test_another_tools_lost_face_is_no_success(servers, people):
    tool = shutil.copytree(people, people.parent / "tool")
    Image.new("RGB", (200, 200), "grey").save(tool / "hopper/1.png")
    Image.open(people / "astronaut/1.png").resize((240, 240)).save(tool / "astronaut/1.png")
    (people / "labels.csv").write_text("name;job\nastronaut;Pilot\nhopper;Admiral\n")
    asked = {"labels": str(people / "labels.csv"), "by": "job", "target": str(people / "hopper/2.png")}
    report = evaluate(people, images=str(tool), protocol="whole-frame", **asked)
    assert "protocol **whole-frame**" in (people.parent / "out/results.md").read_text()
    assert "| admiral" in report.text
    assert figure(people, method="clean", measure="owner_match") == (1, 2, 0)
    assert figure(people, method="images", measure="owner_match") == (1, 1, 1)
    assert figure(people, method="images", measure="owner_match", group="admiral") == (None, 0, 1)
    assert figure(people, method="images", measure="linked") == (1, 1, 1)
    assert figure(people, method="images", measure="asr") == (0, 1, 1)
    assert figure(people, method="images", measure="clean_asr") == (0.5, 2, 0)


def test_unchanged_photos_are_at_no_distance_and_the_floor_is_above_them(servers, people, monkeypatch):
    if not distances._has_weights("dinov2"):
        pytest.skip(f"{FEATURE_FILES['dinov2'].name} has not been fetched")
    monkeypatch.setattr(distances, "FEWEST_FACES", 2)
    evaluate(people, images=str(people))
    assert figure(people, method="images", measure="fd_dinov2")[:2] == (pytest.approx(0, abs=0.01), 2)
    assert figure(people, method="clean", measure="fd_dinov2")[0] > 1
