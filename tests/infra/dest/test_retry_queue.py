import pytest

from agefm.infra.dest.plan import Plan
from agefm.infra.dest.retry_queue import enqueue, queued
from agefm.infra.source.listing import Source
from agefm.infra.storage import open_storage
from tests.support.results import consistent, rows
from tests.support.runs import fill, run


def flag(dest, *paths):
    photos = consistent(dest.uri)
    enqueue(dest, "night", [photos[path] | {"recogniser": "other"} for path in paths])


def test_a_queued_photo_is_done_again_once_and_withheld_if_it_still_matches(root):
    fill(root, "mended", "untouched", "replaced").write("stubborn", b"stubborn")
    run(root)
    dest = open_storage(f"{root}/out")
    with dest.lock():
        flag(dest, "mended", "stubborn")
    enqueue(dest, "night", [{"path": "replaced", "output_sha256": "an older copy's", "recogniser": "other"}])
    plan = Plan(Source(f"{root}/in"), dest, "one")
    assert {entry.path: entry.flag.recognisers for entry in plan.queued()} == {
        "mended": ("other",),
        "stubborn": ("other",),
    }
    assert (plan.to_open, len(list(plan.queued())), list(plan.entries(to_open=True))) == (2, 2, [])

    assert run(root) == {"mended", "stubborn"}
    assert not list(queued(dest))
    stubborn = consistent(dest.uri)["stubborn"]
    assert (stubborn["status"], stubborn["output_path"]) == ("weak", None)
    assert "still matches for other" in stubborn["reason"]
    assert dest.read("photos/mended") == b"strong onemended"
    roles = {row["path"]: row["role"] for row in rows(dest.uri, "scores") if row["recogniser"] == "other"}
    assert roles == {"mended": "checker", "stubborn": "checker", "untouched": "held_out", "replaced": "held_out"}
    assert run(root) == set()


@pytest.fixture
def dest(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg")
    run(tmp_path)
    flag(storage := open_storage(tmp_path / "out"), "a.jpg")
    return storage


def test_the_refused_copy_never_comes_back(tmp_path, dest):
    run(tmp_path)
    dest.delete("photos/a.jpg")
    assert run(tmp_path) == {"a.jpg"}
    assert dest.read("photos/a.jpg") == b"strong onea.jpg"
    run(tmp_path, key="two")
    assert (dest.read("photos/a.jpg"), dest.read("photos/b.jpg")) == (b"strong twoa.jpg", b"twob.jpg")


def test_a_photo_that_is_queued_twice_is_withheld(tmp_path, dest):
    run(tmp_path)
    flag(dest, "a.jpg")
    run(tmp_path, key="two")
    assert "strongest change matches for other" in consistent(dest.uri)["a.jpg"]["reason"]
    assert not dest.exists("photos/a.jpg")


def test_an_entry_outlives_a_try_that_crashed_or_failed(tmp_path, dest, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("agefm.infra.executor.actor.ShardActor.publish", lambda *_: 1 / 0)
        run(tmp_path)
    assert "a.jpg" not in consistent(dest.uri)
    (tmp_path / "in/a.jpg").write_bytes(b"bad")
    run(tmp_path)
    fill(tmp_path, "a.jpg")
    run(tmp_path)
    assert dest.read("photos/a.jpg") == b"strong onea.jpg"
    assert not list(queued(dest))


def test_a_key_list_need_not_name_a_queued_photo(tmp_path, dest):
    (tmp_path / "keys.csv").write_text("b.jpg")
    assert run(tmp_path, keys=f"{tmp_path}/keys.csv") == {"a.jpg"}
