"""compare, find and preview on the builtin pack's real models, and `review` as a command."""

import re
import signal
import subprocess

import httpx
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from agefm.flows.cli.main import app
from agefm.infra.jobs.in_process.preview import START_SECONDS, Counted, estimate
from agefm.infra.jobs.in_process.preview_sheet import CAPTION, GAP, SIDE
from agefm_core.errors import UsageError
from tests.support.command import AGEFM
from tests.support.photos import photo, write
from tests.support.runs import night
from tests.support.small_result import heads


def agefm(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"in/her.png": heads("hopper"), "in/other.png": heads("astronaut"), "in/cup.jpg": photo("coffee")}
    return write(tmp_path, files | {"in/both.png": heads("astronaut", "hopper"), "her.jpg": photo("hopper")})


def test_compare_gives_each_figure_and_a_verdict():
    same, other = (agefm(f"compare her.jpg in/{name}.png --pack builtin") for name in ("both", "other"))
    for text, verdict, count in ((same, "same person", 1), (other, "no match", 0)):
        similarity, threshold = map(float, re.search(rf"dlib +(\S+) +(\S+) +{verdict}", text).groups())
        assert (similarity > threshold) == count and f"The same person to {count} of 1 recogniser." in text
    assert "B shows 2 faces" in same and "None is independent" in other
    assert sorted(re.findall("same person to (.)", agefm("compare in/both.png her.jpg --pack builtin"))) == ["0", "1"]


def test_find_ranks_the_person_first_names_what_it_could_not_search_and_writes_nothing(folder):
    write(folder, {"in/gone.png": heads("hopper", side=150), "in/view.jpg": b"view"})
    night(folder, pack="builtin")  # the stand-in gives every photo but the view a face
    (folder / "in/gone.png").unlink()
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    text = agefm("find out her.jpg --no-page")
    assert "Searched 3 originals: 2 likely" in text
    assert sorted(re.findall(r"(\S+)  \(1 of 1", text)) == ["both.png", "her.png"]
    assert "NOT searched: 2 photos" in text and "gone.png: the original has gone" in text
    assert "1 photo in which no face was found" in text
    assert {file: file.stat().st_mtime_ns for file in folder.rglob("*")} == before
    with pytest.raises(UsageError, match="shows 2 clear faces"):
        agefm("find out in/both.png --no-page")


def test_find_and_compare_on_s3(folder, bucket, s3_server):
    for name in ("her.png", "other.png"):
        s3_server.upload_file(str(folder / "in" / name), bucket, f"in/{name}")
    night(root := f"s3://{bucket}", pack="builtin")
    assert "1 likely to show this person.\n  other.png" in agefm(f"find {root}/out {root}/in/other.png --no-page")
    assert "to 1 of 1" in agefm(f"compare {root}/in/her.png her.jpg --pack builtin")


def test_preview_counts_the_faces_and_draws_each_strength(folder):
    text = agefm("preview in --pack builtin --count 1 --seed 1")
    assert "4 photos. In all of them: 4 faces to change, 1.0 a photo and at most 2." in text
    sheet = np.array(Image.open(folder / "agefm-preview.png"), float)[GAP + CAPTION :][:SIDE]
    original, *copies = (sheet[:, GAP + column * (SIDE + GAP) :][:, :SIDE] for column in range(1, 5))
    subtle, balanced, strong = (np.abs(copy - original).mean() for copy in copies)
    assert 0 < subtle < strong and 0 < balanced < strong < 20


def test_the_estimate_grows_with_the_faces():
    counted = [Counted("a", 1, 1.0), Counted("b", 9, 1.0), Counted("c", 0, 1.0), Counted("d", 2, 1.0)]
    assert estimate(4, counted, counted[:1], spent=3, cores=2) == (START_SECONDS + (4 + 12 * 2) / 2, 0)
    seconds, error = estimate(400, counted, counted[:1], spent=3, cores=2)
    assert (seconds, round(error)) == (START_SECONDS + 1400, 1625)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare her.jpg in/cup.jpg --pack builtin", "No face was found in in/cup.jpg"),
        ("compare her.jpg none.jpg --pack builtin", "none.jpg does not exist"),
        ("preview in/cup.jpg --pack builtin", "No face to change was found"),
        ("preview .", "lies in SOURCE"),
        ("preview in/her.png --output in/her.png", "lies in SOURCE"),
        ("preview in --output her.jpg", "takes a .png file"),
        ("review in", "give the DEST of `agefm protect`"),
    ],
)
def test_wrong_calls(command, message):
    with pytest.raises(UsageError, match=message):
        agefm(command)


def test_review_prints_its_address_and_ends_quietly_on_ctrl_c(folder):
    night(folder, pack="builtin")
    with subprocess.Popen(
        [AGEFM, "review", "out"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(line.strip() for line in server.stdout if "http://127.0.0.1:" in line)
            assert httpx.get(f"{address}api/state", trust_env=False, timeout=60).json()["published"] == 4
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.communicate()[1], server.returncode) == ("", 0)
