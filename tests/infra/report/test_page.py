"""What the page holds, and above all which pixels."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from agefm.infra.audit.full import audit
from agefm.infra.report import charts
from agefm.infra.report.figures import Spread
from agefm.infra.report.page import write_report
from agefm_core.errors import UsageError
from tests.infra.audit.results import FIRST, ORIGINAL, SECOND, Result, face, picture, protected
from tests.infra.audit.test_checks import publish_original, release_weak


def page_of(result, **options):
    write_report(result.dest, **options)
    return result.storage.read("report.html").decode()


def words(page):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


def pictures(page):
    """For each file that is pictured, where its pixels came from."""
    shown, cards = {}, re.findall("<figure.*?</figure>", page, re.DOTALL)
    for card in cards:
        for data in re.findall('base64,([^"]+)', card):
            colour = np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))).mean((0, 1))
            kind = ("original", "released", "weak")[colour.argmax()]
            shown.setdefault(re.search("<bdi>(.*?)<", card)[1], set()).add(kind)
    assert page.count("base64,") == "".join(cards).count("base64,")
    return shown


RELEASED = {path: {"released"} for path in ("a.png", "b.png", "trip/group.png", "trip/blurred.png")}


def test_the_figures_are_the_manifests_and_only_released_copies_are_pictured(root):
    result = Result(root).run({"first": FIRST, "second": SECOND})
    result.add_facepp()
    page = page_of(result)
    assert pictures(page) == RELEASED
    for expected in (
        "5 of 8 files have a copy",
        "Held back 1 ",
        "1 copied on request",
        "1 Failed corrupt bad.png The file is damaged.",
        "edgeface-xxs 33.3% still match the original 1 of 3 faces",
        "33.3% match the decoy or target Before: 0%",
        "0.925 on average and 0.850 at the lowest",
        "mean confidence of 71.5 out of 100 against the target, on 1 face",
        "attack makes the change 75% 6.0 1.3",
        "1 face painted over",
        "Not audited yet",
    ):
        assert expected in words(page)
    assert "hold together" not in page


def test_originals_show_on_request_and_only_as_they_were_protected(root):
    result = Result(root).run({"first": FIRST, "second": SECOND})
    result.source.write("a.png", picture(ORIGINAL, "z.png"))
    result.source.delete("b.png")
    page = page_of(result, show_originals=True)
    both = {path: {"original", "released"} for path in ("trip/group.png", "trip/blurred.png")}
    assert pictures(page) == RELEASED | both | {"weak.png": {"original"}}
    assert "This page shows original" in page
    assert pictures(page_of(result)) == RELEASED


@pytest.mark.parametrize(
    "damage",
    [
        lambda result: result.storage.write("photos/a.png", result.source.read("a.png")),
        lambda result: publish_original(result, "a.png"),
        lambda result: result.drop("scores", {"path": "a.png", "recogniser": "edgeface-xs"}),
        lambda result: release_weak(result, status="protected"),
        release_weak,
    ],
)
def test_a_copy_in_doubt_is_not_pictured(result, damage):
    damage(result)
    shown = pictures(page_of(result))
    assert len(shown) == 3 + ("weak.png" in str(list(result.storage.walk("photos/"))))
    assert set().union(*shown.values()) == {"released"}


def test_the_page_warns_of_a_failed_audit_and_of_damage(result):
    result.storage.write("manifest/faces/second.parquet", b"not Parquet")
    result.storage.write(f"runs/{result.run_id}/history.parquet", b"")
    result.drop("scores", {"path": "a.png", "recogniser": "edgeface-xs"})
    audit(result.dest)
    text = words(page_of(result))
    for expected in (
        "Do not publish yet",
        "3 of 4 files",
        "second.parquet is damaged",
        "1 photo do not hold",
        "failed. Schema: 1 finding",
    ):
        assert expected in text
    assert "Left out as unreadable: 1 record" in text


def test_a_result_without_rows_or_runs_has_a_page(tmp_path):
    assert "0 of 0 files" in page_of(Result(tmp_path))


def test_summaries_may_lack_fields_or_have_new_ones(result):
    name = f"runs/{result.run_id}/summary.json"
    summary = json.loads(result.storage.read(name))
    needed = ("run_id", "source", "dest", "pack", "keep_faceless", "on_weak", "started_at", "state")
    result.storage.write("runs/0/summary.json", json.dumps({key: summary[key] for key in needed}).encode())
    result.storage.write(name, json.dumps(summary | {"added_later": 1}).encode())
    page = page_of(result)
    assert "trend-protected" in page
    assert "unreadable" not in page


def test_the_sample_is_the_worst_of_all_batches_and_the_size_stays_put(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr("agefm.infra.dest.reader.BATCH_ROWS", 1)
    photos = {f"{n}.png": protected(face(held_out=0.2 + n / 100, ssim=0.8 + n / 1000)) for n in range(30)}
    result = Result(tmp_path).run({f"p{k}": dict(list(photos.items())[k::3]) for k in range(3)})
    page = page_of(result)
    order = re.findall(r"<bdi>(\d+)\.png", page)
    assert list(map(int, order)) == [29, 28, 27, 26, 25, 24, 0, 1, 2, 3, 4, 5]
    for copy in range(40):
        for table in ("photos", "faces", "scores"):
            folder = Path(result.dest, "manifest", table)
            shutil.copy(folder / "p0.parquet", folder / f"copy{copy}.parquet")
    assert len(page_of(result)) < 1.05 * len(page)


def test_bars_and_thresholds_stand_where_their_values_do():
    spread = Spread()
    spread.add(np.array([0.01, 0.01, 0.51, np.nan]))
    chart = charts.histogram({"after": spread}, 0, 1, 0.25, [0.3])
    assert chart.outlines["after"] == "M0.0 100v-100.0H2.0V100zM50.0 100v-50.0H52.0V100z"
    assert (chart.marks, chart.ticks[1]) == ([(30, 0.3)], (25, "0.25"))


def test_the_page_goes_where_asked_but_never_among_the_photos(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert write_report(result.dest, output="mine.html") == str(tmp_path / "mine.html")
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out", "mine.html"}
    for output, why in (("out/photos/trip/a.html", "own files"), ("in/a.png", "must end in .html")):
        with pytest.raises(UsageError, match=why):
            write_report(result.dest, show_originals=True, output=output)
