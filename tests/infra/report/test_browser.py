"""The page in headless Chromium."""

import socket
from datetime import UTC, datetime, timedelta

import pytest

import agefm
from agefm.infra.audit.full import audit
from agefm.infra.jobs.nightly.history import NightlyHistory
from agefm.infra.report.page import write_report
from agefm_core.metrics.rates import wilson_interval
from agefm_core.results import PhotoResult
from tests.infra.audit.results import FIRST, SECOND, Result, face, protected

NAMES = [
    "<script>document.title = 'ran'</script>.png",
    '"><img src=x onerror="document.title=\'ran\'">.png',
    "{{ 7 * 7 }} &amp; %s <!-- 写真.png",
    "w" * 200 + ".png",
]


def add_nights(result, matched):
    for day, count in enumerate(matched):
        low, high = wilson_interval(count, 1000)
        row = {"scope": "archive", "recogniser": "edgeface-xxs", "match_rate": count / 1000, "low": low, "high": high}
        row |= {"started_at": datetime(2027, 1, 1, tzinfo=UTC) + timedelta(day), "reason": "It rose."}
        NightlyHistory(result.storage).append(
            f"{day:03d}", [row | {"verdict": "dropped" if count > 99 else "steady"}], []
        )


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    odd = {name: protected(face(held_out=0.9)) for name in NAMES}
    odd |= {"photo\u202egnp.exe\n": PhotoResult("failed", NAMES[0], NAMES[1])}
    result = Result(tmp_path_factory.mktemp("<b>")).run({"first": FIRST, "second": SECOND}).run({"odd": odd})
    agefm.decide(result.dest, NAMES[3], "withhold", note=NAMES[3] + NAMES[0], by=NAMES[1] + NAMES[3])
    add_nights(result, [20, 25, 18, 150])
    result.storage.write(f"photos/{NAMES[1]}.stray", b"x")
    audit(result.dest)
    return "file://" + write_report(result.dest, show_originals=True)


def test_it_asks_for_nothing_and_names_stay_text(browser, address):
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # where the policy reports what it blocks
    page.goto(address, wait_until="networkidle")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.title().startswith("agefm report")
    assert page.locator("script").count() == 0
    assert set(page.locator("bdi").all_inner_texts()) >= {*NAMES, r"photo\u202egnp.exe\n"}
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 20
    assert set(widths) == {12, 40}  # a softened face is shown at its own size


def test_the_policy_stops_a_request_that_slipped_in(browser, address):
    page = browser.new_page()
    page.goto(address)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        blocked = page.evaluate(
            """url => new Promise(done => {
                addEventListener("securitypolicyviolation", event => done(event.blockedURI));
                setTimeout(done, 20000);
                new Image().src = url;
            })""",
            f"http://127.0.0.1:{listener.getsockname()[1]}/a.png",
        )
        assert blocked.endswith("/a.png")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("width", [340, 1280])
def test_it_fits_the_screen_and_draws_the_nights(browser, address, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    first, second, third, last = (dot.bounding_box()["y"] for dot in page.locator(".trend-archive circle").all())
    assert last < second < first < third
    assert "protection dropped" in page.locator("#nights .alarm").first.inner_text()
