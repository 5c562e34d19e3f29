import json
import socket
import time

import pytest

from agefm.infra.source.listing import Source
from agefm.infra.storage import lease, open_storage
from agefm.infra.storage.liveness import pid_space
from agefm_core.errors import UsageError


def test_names_are_literal(root):
    storage = open_storage(root)
    written = {"a*.jpg", "ab.jpg", "[x]/é ?#%20+.png", "deep/" * 30 + "写真"}
    assert storage.kind() != "file"
    for name in written:
        storage.write(name, name.encode())
    assert {file.name: storage.read(file.name).decode() for file in storage.walk()} == {name: name for name in written}
    storage.delete("a*.jpg")
    storage.delete("never there")
    storage.move("[x]/é ?#%20+.png", "moved/[y]")
    assert {file.name for file in storage.walk(prune=lambda folder: "deep" in folder)} == {"ab.jpg", "moved/[y]"}
    assert storage.read("ab.jpg", limit=2) == b"ab"
    assert open_storage(f"{root}/ab.jpg").kind() == "file"
    assert open_storage(f"{root}/ab").kind() is None
    assert [entry.path for entry in Source(f"{root}/ab.jpg").entries()] == ["ab.jpg"]


def test_a_write_can_refuse_to_replace(root):
    storage = open_storage(root)
    storage.write("a", b"first")
    with pytest.raises(FileExistsError):
        storage.write("a", b"second", replace=False)
    assert storage.read("a") == b"first"


def test_a_second_run_is_refused_until_the_first_ends(root):
    with open_storage(root).lock(), pytest.raises(UsageError, match="Another run"), open_storage(root).lock():
        pass
    with open_storage(root).lock() as check:
        check()


@pytest.mark.parametrize(
    ("holder", "age", "is_free"),
    [("elsewhere", 10, False), ("elsewhere", lease.EXPIRE_SECONDS + 1, True), (pid_space(), 0, True)],
    ids=["alive", "expired", "dead on this machine"],
)
def test_a_dead_runs_lease_is_taken_over(bucket, holder, age, is_free):
    storage = open_storage(f"s3://{bucket}")
    other = json.dumps({"token": "other", "pids": holder, "pid": 2**22 + 1, "renewed": time.time() - age}).encode()
    storage.write(lease.NAME, other)
    expected = pytest.raises(OSError, match="taken the lock") if is_free else pytest.raises(UsageError, match="Another")
    with expected, storage.lock() as check:
        storage.write(lease.NAME, other)
        check()
    assert storage.read(lease.NAME) == other


def test_s3_listing_goes_past_one_page(bucket):
    from moto.s3.models import s3_backends

    backend = s3_backends["123456789012"]["aws"]
    for number in range(1003):
        backend.put_object(bucket, f"in/{number}", b"x")
    backend.put_object(bucket, "in/folder/", b"")
    backend.put_object(bucket, "inner/other", b"x")
    assert sorted(int(file.name) for file in open_storage(f"s3://{bucket}/in/").walk()) == list(range(1003))


def test_no_link_or_dots_lead_a_write_or_a_removal_outside(tmp_path):
    (tmp_path / "dest").mkdir()
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/mine").write_text("mine")
    (tmp_path / "dest/link").symlink_to(tmp_path / "outside")
    storage = open_storage(tmp_path / "dest")
    for name in ("link/mine", "link/new/file", "../outside/mine", str(tmp_path / "outside/mine")):
        with pytest.raises(OSError, match="could lead elsewhere"):
            storage.write(name, b"theirs")
        with pytest.raises(OSError, match="could lead elsewhere"):
            storage.delete(name)
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"mine": "mine"}


def test_a_lease_from_another_container_of_this_name_holds_and_a_damaged_one_does_not(bucket):
    storage = open_storage(f"s3://{bucket}")
    other = {"token": "other", "host": socket.gethostname(), "pid": 2**22 + 1, "pids": "other", "renewed": time.time()}
    storage.write(lease.NAME, json.dumps(other).encode())
    with pytest.raises(UsageError, match="Another"), storage.lock():
        pass
    storage.write(lease.NAME, b"{")
    with storage.lock() as check:
        check()


def test_a_file_can_be_read_in_pieces(root):
    storage = open_storage(root)
    storage.write("a", b"0123456789")
    with storage.open("a") as file:
        file.seek(-3, 2)
        assert (file.read(), file.seek(1), file.read(2), file.tell()) == (b"789", 1, b"12", 3)
