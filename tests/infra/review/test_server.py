import io
import shutil
import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from agefm.infra.dest.decisions import Decisions
from agefm.infra.dest.reader import open_result
from agefm.infra.dest.retry_queue import enqueue
from agefm.infra.jobs.decide import Request, decide
from agefm.infra.review import index, queues
from agefm.infra.review.server import serving
from agefm.infra.review.session import Session
from agefm.infra.storage import open_storage
from agefm_core.errors import UsageError
from tests.infra.review.conftest import ODD_NAME, PHOTOS, fill, picture, protect
from tests.support.results import published

PUBLISHED = {"play/stubborn.jpg", "play/statue.jpg", "play/marked.jpg", ODD_NAME}


def listed(client, name, **query):
    return [item["path"] for item in client.get("api/queue", params={"name": name, **query}).json()["items"]]


def left(client):
    return {queue["name"]: queue["left"] for queue in client.get("api/state").json()["queues"]}


def photo(client, path):
    return client.get("api/photo", params={"path": path}).json()


def fetch(client, path, side):
    return client.get("api/picture", params={"path": path, "side": side, "version": photo(client, path)["version"]})


def ask(client, path, action, **more):
    request = {"path": path, "source_sha256": photo(client, path)["source_sha256"], "action": action}
    return client.post("api/decide", json=request | more)


def check(client, path, queue="sample", checked=True):
    mark = {"queue": queue, "versions": [photo(client, path)["version"]], "checked": checked}
    client.post("api/check", json=mark).raise_for_status()


def test_the_queues_the_pictures_and_a_withholding_on_each_storage(root, serve):
    client = serve(f"{fill(root)}/out")
    assert listed(client, "withheld") == ["class/weak.jpg", "class/broken.jpg"]
    assert listed(client, "no_face") == ["grounds/Schülerin.tif", "grounds/lawn.jpg"]
    assert listed(client, "matches") == ["play/stubborn.jpg"]  # and not the weak one, which is not published
    assert listed(client, "doubtful") == ["play/statue.jpg"]
    assert listed(client, "look") == ["play/marked.jpg", "play/stubborn.jpg", "play/statue.jpg", ODD_NAME]
    assert set(listed(client, "sample")) == PUBLISHED
    assert listed(client, "search", text=" SCHU\u0308LER") == ["grounds/Schülerin.tif"]
    assert listed(client, "search", text=".*") == []
    assert fetch(client, ODD_NAME, "original").content == picture(ODD_NAME)
    assert fetch(client, ODD_NAME, "copy").content == published(f"{root}/out")[ODD_NAME]

    check(client, "play/marked.jpg")
    assert ask(client, "play/stubborn.jpg", "withhold").json()["photo"]["label"] == "Withheld"
    assert set(published(f"{root}/out")) == PUBLISHED - {"play/stubborn.jpg"}
    assert client.get("api/state").json()["published"] == 3
    assert left(client) == {
        "withheld": 2,
        "no_face": 2,
        "matches": 0,
        "doubtful": 1,
        "look": 2,
        "sample": 2,
        "decided": 0,
    }
    assert left(serve(f"{root}/out")) == left(client)  # another day


def test_only_its_own_page_at_its_own_address_is_answered(school, serve):
    client = serve(school / "out")
    address, port = client.base_url, client.base_url.port
    assert address.host == "127.0.0.1"
    assert address.path != serve(school / "out").base_url.path
    assert client.get("", headers={"host": f"localhost:{port}"}).status_code == 200
    assert client.get("api/state", headers={"origin": f"http://127.0.0.1:{port}"}).status_code == 200
    for path in ("/", "/api/state", "/app.js", "/docs", f"{address.path[:-2]}/api/state", "/%C3%BC/api/state"):
        assert client.get(address.copy_with(raw_path=path.encode())).status_code == 403
    request = {"path": ODD_NAME, "source_sha256": photo(client, ODD_NAME)["source_sha256"], "action": "withhold"}
    others = [("host", f"school.example:{port}"), ("host", "127.0.0.1"), ("sec-fetch-site", "same-site")]
    for header in (*others, ("origin", "http://school.example"), ("origin", "null"), ("origin", "http://127.0.0.1:1")):
        assert client.get("api/state", headers=[header]).status_code == 403
        assert client.post("api/decide", json=request, headers=[header]).status_code == 403
    assert set(published(school / "out")) == PUBLISHED
    assert fetch(client, ODD_NAME, "original").headers["cache-control"] == "no-store"
    assert "default-src 'none'" in client.get("").headers["content-security-policy"]


def test_a_wrong_request_is_explained_and_stores_nothing(school, serve):
    client = serve(school / "out")
    (school / "private.jpg").write_bytes(picture("private"))
    outside = {"path": "../private.jpg", "side": "original", "version": ""}
    for answer, words in (
        (client.get("api/picture", params=outside), "no longer in the result"),
        (client.get("api/picture", params=outside | {"path": ODD_NAME}), "has just changed"),
        (client.get("api/queue", params={"name": "best"}), "no queue called 'best'"),
        (ask(client, ODD_NAME, "release"), "has faces"),
        (ask(client, ODD_NAME, "add", box=[500, 0, 600, 50]), "lies outside"),
        (ask(client, ODD_NAME, "add", box=[1, 2, 3]), "box"),
        (ask(client, ODD_NAME, "leave", box=[0, 0, 50, 50], source_sha256="0" * 64), "changed since it was shown"),
    ):
        assert answer.is_client_error and words in answer.json()["error"]
    assert Decisions(open_storage(school / "out")).all == []
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="choose another with --port"):
        serving(Session(open_result(str(school / "out")), ()), taken.getsockname()[1]).__enter__()


def test_a_file_that_is_missing_or_is_another_is_said_so(school, serve):
    client = serve(school / "out")
    (school / "in/play/marked.jpg").unlink()
    (school / "in/play/statue.jpg").write_bytes(picture("other"))
    (school / "out/photos/play/statue.jpg").write_bytes(picture("other"))
    assert "original is missing" in fetch(client, "play/marked.jpg", "original").json()["error"]
    assert "has changed" in fetch(client, "play/statue.jpg", "original").json()["error"]
    assert "not the file that was checked" in fetch(client, "play/statue.jpg", "copy").json()["error"]
    shutil.rmtree(school / "in")
    assert "originals are missing" in fetch(client, ODD_NAME, "original").json()["error"]
    assert "originals are missing" in client.post("api/apply").json()["error"]


def test_every_format_is_shown_upright_and_with_nothing_hidden(tmp_path, serve):
    upright = Image.new("RGB", (64, 32), "blue")
    upright.paste("red", (0, 0, 32, 32))
    turned = Image.Exif()
    turned[0x0112] = 6
    (tmp_path / "in").mkdir()
    for name in ("turned.jpg", "turned.webp", "turned.png"):
        upright.rotate(90, expand=True).save(tmp_path / "in" / name, exif=turned)
    for name, mode in (("a.tif", "RGB"), ("a.heic", "RGB"), ("cmyk.jpg", "CMYK"), ("caf\udce9.png", "RGB")):
        upright.convert(mode).save(tmp_path / "in" / name)
    upright.putalpha(0)
    upright.save(tmp_path / "in/clear.png")
    protect(tmp_path)
    paths = listed(client := serve(tmp_path / "out"), "search")
    assert len(paths) == 8
    for path in paths:
        shown = Image.open(io.BytesIO(fetch(client, path, "original").content), formats=["JPEG"])
        assert (shown.size, shown.mode, dict(shown.getexif())) == ((64, 32), "RGB", {}), path
        assert np.allclose([shown.getpixel((8, 16)), shown.getpixel((56, 16))], [(255, 0, 0), (0, 0, 255)], atol=20)


def test_a_withholding_reaches_a_twin_that_a_later_run_published(school, serve):
    client = serve(school / "out")
    shutil.copy(school / "in/play/marked.jpg", school / "in/twin.jpg")
    protect(school, strength="strong")  # every row moves to a part that the page has not read
    assert "twin.jpg" in published(school / "out")
    ask(client, "play/marked.jpg", "withhold").raise_for_status()
    assert set(published(school / "out")) == PUBLISHED - {"play/marked.jpg"}


def test_undo_brings_back_what_held_before_and_never_ends_a_lapse(school, serve):
    decide(str(school / "out"), [Request(path, "cover", 0, note="Asked") for path in ("play/marked.jpg", ODD_NAME)])
    (school / "in" / ODD_NAME).write_bytes(picture("retouched"))
    protect(school)
    client = serve(school / "out")
    for path, action, box in (("play/marked.jpg", "add", [2, 2, 48, 48]), (ODD_NAME, "clear", None)):
        for request in ask(client, path, action, box=box).json()["undo"]:
            client.post("api/decide", json=request).raise_for_status()
    assert [(face["decided"], face["why"][-5:]) for face in photo(client, "play/marked.jpg")["faces"]] == [
        ("cover", "Asked")
    ]
    protect(school)
    assert ODD_NAME not in published(school / "out")


def test_a_new_copy_needs_a_new_look(school, serve):
    client = serve(school / "out")
    for path in ("play/stubborn.jpg", "class/weak.jpg", "grounds/lawn.jpg"):
        check(client, path)
    assert [left(client)[name] for name in ("matches", "withheld", "no_face")] == [0, 1, 1]
    protect(school, strength="strong")
    assert [left(serve(school / "out"))[name] for name in ("matches", "withheld", "no_face")] == [1, 2, 1]


def test_a_long_queue_is_paged_and_a_sample_is_bounded(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(index, "_PARTS_AT_ONCE", 2)
    paths = [f"{number:03d}.jpg" for number in range(120)]
    for path in paths:
        open_storage(tmp_path / "in").write(path, picture(path))
    protect(tmp_path)
    client = serve(tmp_path / "out")
    assert left(client)["sample"] == left(client)["look"] == queues.SAMPLE_SIZE
    assert max(listed(client, "sample", at=25)) > paths[100]
    assert listed(client, "look", at=49) == paths[24:50]
    check(client, paths[49])
    check(client, paths[0])
    positions = (client.get("api/queue", params={"name": "look", "after": after}).json()["at"] for after in (3, 48))
    assert list(positions) == [4, 1]


def test_a_damaged_part_is_named(school, serve):
    part = next(file for file in (school / "out/manifest/faces").iterdir() if file.stem != "empty")
    part.write_bytes(b"cut short")
    state = serve(school / "out").get("api/state").json()
    assert state["photos"] == len(PHOTOS)
    assert [f"{part} is damaged" in fault for fault in state["faults"]] == [True]


def test_a_failed_apply_shows_its_words_and_keeps_the_decision(school, serve):
    client = serve(school / "out", (sys.executable, "-c", "raise SystemExit('Another run is writing')"))
    ask(client, "grounds/lawn.jpg", "release").raise_for_status()
    client.post("api/apply").raise_for_status()
    while (state := client.get("api/state").json())["apply"]["state"] == "running":
        time.sleep(0.05)
    assert (state["apply"], state["pending"]) == ({"state": "failed", "output": "Another run is writing\n"}, 1)


def test_a_result_of_the_first_release_opens_and_takes_decisions(tmp_path, serve):
    dest = shutil.copytree(Path(__file__).parents[2] / "schemas/format-1/result", tmp_path / "out")
    client = serve(dest)
    first, second = listed(client, "sample")
    assert fetch(client, first, "copy").content == (dest / "photos" / first).read_bytes()
    (face,) = photo(client, first)["faces"]
    assert ask(client, first, "cover", box=face["box"]).json()["photo"]["faces"][0]["label"] == "To be covered"
    assert list(published(dest)) == [second]


def test_a_copy_that_only_an_evaluation_matched_comes_first_among_the_recognised(school, serve):
    enqueue(open_storage(str(school / "out")), "night", [{"path": "play/statue.jpg", "recogniser": "other"}])
    assert listed(serve(school / "out"), "matches") == ["play/statue.jpg", "play/stubborn.jpg"]
