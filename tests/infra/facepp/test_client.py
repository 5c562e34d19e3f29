import io
import threading

import numpy as np
import pytest
from PIL import Image

from agefm.infra.facepp import client
from agefm.infra.facepp.account import check_facepp
from agefm.infra.facepp.client import Client
from agefm.infra.facepp.replies import Picture, Replies
from agefm.infra.storage import open_storage
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.errors import UsageError
from agefm_core.evaluation.uploads import upload_crop
from tests.infra.facepp.stand_in import KEY, NO_FACE, SECRET, error, stand_in  # noqa: F401

pytestmark = pytest.mark.usefixtures("stand_in")


@pytest.fixture
def server(request):
    return request.getfixturevalue("stand_in")


def grey(level, side=64):
    Image.new("L", (side, side), level).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def pair(level, file=None):
    return Picture(level, lambda: file or grey(level)), Picture("black", lambda: grey(0))


def ask(folder, pairs, **settings):
    settings = EvaluationSettings(**{"facepp": True, "facepp_rate": 1000} | settings)
    with Replies(open_storage(folder), check_facepp(settings), settings) as replies:
        return replies.to(pairs), replies.summary


def test_a_reply_is_stored_whole_and_paid_for_once(server, tmp_path):
    (first, second, twin), summary = ask(tmp_path, [pair(10), pair(30), pair(10)])
    assert (first.status, first.confidence, first.request_id, second.confidence) == ("ok", 90, "id-1", 70)
    assert (first.threshold_1e3, first.threshold_1e4, first.threshold_1e5) == (62.327, 69.101, 73.975)
    assert twin == first and summary.calls == 2
    assert ask(tmp_path, [pair(30)])[0] == [second]
    assert server.calls == 2


def test_replies_in_flight_outlive_an_interruption(server, tmp_path):
    def interrupted():
        yield from map(pair, range(6))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ask(tmp_path, interrupted())
    assert all(ask(tmp_path, map(pair, range(8)))[0])
    assert server.calls == 8


def test_no_face_is_null_and_a_refused_image_fails_alone(server, tmp_path):
    server.script = {1: NO_FACE}
    pairs = [pair(1), pair(2, b"no photo"), pair(3, grey(3, 40)), pair(4, bytes(3 << 20)), pair(5)]
    replies, summary = ask(tmp_path, pairs)
    assert [(reply.status, reply.confidence) for reply in replies] == [
        ("no_face", None),
        *[("rejected", None)] * 3,
        ("ok", 95),
    ]
    assert summary.ok and server.calls == 5


@pytest.mark.parametrize(
    "answer",
    [error(403, "CONCURRENCY_LIMIT_EXCEEDED"), error(500, "INTERNAL_ERROR"), error(412, "IMAGE_DOWNLOAD_TIMEOUT: x")],
)
def test_a_retryable_error_is_retried_but_not_for_ever(server, tmp_path, answer):
    server.script = dict.fromkeys([1, 2, *range(4, 99)], answer)
    (first, second), summary = ask(tmp_path, [pair(1), pair(2)])
    assert first.confidence == 99 and second is None
    assert server.calls == summary.calls == 3 + client.TRIES and "in a row" in summary.error


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (error(403, "AUTHORIZATION_ERROR: Insufficient Account Balance"), "Balance"),
        (error(403, "INSUFFICIENT_PERMISSION:face_rectangle1"), "PERMISSION"),
        (error(400, f"BAD_ARGUMENTS: {KEY} {SECRET}"), "BAD_ARGUMENTS: *** ***"),
        (error(404, "API_NOT_FOUND"), "NOT_FOUND"),
        ((502, "<html>Bad Gateway</html>"), "502"),
        ((307, ""), "307"),
        ((200, "<html>Sign in</html>"), "not one of Face++'s"),
        ((200, {"confidence": 50}), "not one of Face++'s"),
        (None, "did not answer"),
    ],
)
def test_any_other_error_stops_at_once_and_stores_nothing(server, tmp_path, answer, told):
    server.script = {1: answer}
    replies, summary = ask(tmp_path, map(pair, range(5)))
    assert not any(replies) and server.calls == 1 and summary.waiting == 5
    assert told in summary.error and not summary.ok
    assert not list(tmp_path.rglob("*.json"))


def test_bad_keys_cost_one_upload(server, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEPP_API_SECRET", "wrong")
    assert "Check the keys" in ask(tmp_path, map(pair, range(5)))[1].error
    assert server.calls == 1


def test_the_cap_counts_retries_and_is_no_error(server, tmp_path):
    server.script = {1: error(500, "INTERNAL_ERROR")}
    _, summary = ask(tmp_path, map(pair, range(20)), facepp_max_calls=6)
    assert (server.calls, summary.waiting, summary.ok) == (6, 15, True)


def test_threads_share_one_rate(server, monkeypatch):
    """On a clock that moves only when somebody waits."""
    now = [0.0]

    def wait(seconds):
        now[0] += max(0, seconds)

    monkeypatch.setattr("agefm.infra.facepp.client.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    client = Client(check_facepp(EvaluationSettings(facepp=True)), rate=4, most_calls=99)
    monkeypatch.setattr(client.halted, "wait", wait)
    threads = [threading.Thread(target=client.compare, args=(grey(0), grey(1))) for _ in range(9)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(server.paid) == 9 and now == [2]


def test_a_stricter_limit_at_the_service_loses_nothing(server, tmp_path, monkeypatch):
    server.least_gap = 0.02
    monkeypatch.setattr(client, "TRIES", 20)
    assert all(ask(tmp_path, map(pair, range(5)))[0])
    assert len(server.paid) == 5 == server.calls - server.turned_away


def test_plain_http_goes_through_no_proxy(server, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")  # as a proxy it would answer 404
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    assert ask(tmp_path, [pair(1)])[1].ok


def test_keys_alone_turn_nothing_on_and_do_not_show():
    assert check_facepp(EvaluationSettings()) is None
    assert KEY not in repr(check_facepp(EvaluationSettings(facepp=True)))


@pytest.mark.parametrize(
    "url",
    ["http://a.invalid/", "http://127.0.0.1.invalid/", f"https://a.invalid/?api_key={KEY}", f"https://{KEY}@a.invalid"],
)
def test_an_unsafe_address_is_refused_and_not_quoted(url):
    with pytest.raises(UsageError, match="must start with https") as refusal:
        EvaluationSettings.load(facepp_url=url)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("unset", "settings", "told"),
    [
        ("FACEPP_API_SECRET", {}, "needs FACEPP_API_SECRET in"),
        ("FACEPP_URL", {}, "your keys' region"),
        ("", {"facepp": False, "facepp_originals": True}, "give both"),
        ("", {"pack": "builtin"}, "nothing to compare with"),
    ],
)
def test_a_wrong_call_names_its_cause(monkeypatch, unset, settings, told):
    if unset:
        monkeypatch.setenv(unset, "")
    with pytest.raises(UsageError, match=told):
        check_facepp(EvaluationSettings(**{"facepp": True} | settings))


@pytest.mark.parametrize("size", [12, 100, 900])
def test_a_crop_shows_no_other_face_and_fits_the_limits(size):
    rgb = np.random.default_rng(0).integers(0, 255, (3 * size, 3 * size, 3), np.uint8)
    rgb[..., 0] = 0
    left = round(2.1 * size)
    rgb[size : 2 * size, left:] = 255, 0, 0
    face, other = (size, size, 2 * size, 2 * size), (left, size, 3 * size, 2 * size)
    alone, hidden = (Image.open(io.BytesIO(upload_crop(rgb, face, others))) for others in ([], [other]))
    assert np.asarray(alone)[..., 0].max() > 240 and np.asarray(hidden)[..., 0].max() < 170
    assert hidden.width / 1.7 >= 150 and len(upload_crop(rgb, face, [])) < 1 << 20
    assert all(key.startswith("jfif") for key in hidden.info)
    assert upload_crop(rgb, face, [(1.5 * size, size, 2.5 * size, 2 * size)]) is None
