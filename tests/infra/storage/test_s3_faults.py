import json
import ssl
import threading
import traceback
from collections import Counter
from itertools import cycle

import pyarrow as pa
import pytest
from werkzeug.serving import make_ssl_devcert

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.manifest import Manifest
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.infra.source.listing import Source
from agefm.infra.storage import lease, open_storage
from agefm.infra.storage.base import Unreachable
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from tests.support.results import consistent
from tests.support.runs import fill, run

DENIED = (403, "AccessDenied")


def test_throttling_errors_and_lost_replies_change_nothing(proxy, bucket):
    root, tries = f"s3://{bucket}", Counter()
    fill(root, "a.jpg", "b.jpg", "c.jpg")
    faults = cycle([(503, "SlowDown"), (500, "InternalError"), (429, "TooManyRequests"), (502, "BadGateway")])

    def fault(method, path):
        tries[method, path] += 1
        last = "lose the reply" if method != "GET" else "cut the body"
        return (None, next(faults), last)[tries[method, path] % 3]

    proxy.fault = fault
    assert len(run(root)) == 3
    proxy.fault = lambda method, path: None
    assert {row["status"] for row in consistent(f"{root}/out").values()} == {"protected"}
    assert tries["PUT", f"/{bucket}/out/photos/a.jpg"] == 3


@pytest.mark.parametrize("fault", [(503, "SlowDown"), (400, "ExpiredToken"), (403, "InvalidAccessKeyId")])
def test_an_outage_or_lapsed_keys_are_no_fault_of_a_photo(proxy, bucket, fault):
    source = fill(f"s3://{bucket}", "a.jpg")
    proxy.fault = lambda method, path: fault
    with pytest.raises(Unreachable, match=fault[1]):
        source.read("a.jpg")


@pytest.mark.parametrize(
    ("part", "message"), [("prefix=in", "ListObjectsV2"), ("prefix=out", "ListObjectsV2"), ("/in/", "GetObject")]
)
def test_denied_listing_or_reading_is_a_wrong_call(proxy, bucket, part, message):
    fill(f"s3://{bucket}", "a.jpg", "b.jpg")
    proxy.fault = lambda method, path: DENIED if part in path else None
    with pytest.raises(UsageError, match=f"{bucket}.*denied access to {message}"):
        ProtectRequest(f"s3://{bucket}/in", f"s3://{bucket}/out", Settings())


@pytest.mark.parametrize(("denied", "message"), [("PUT", "PutObject"), ("DELETE", "DeleteObject")])
def test_denied_writing_stops_before_any_work(proxy, bucket, denied, message):
    proxy.fault = lambda method, path: DENIED if method == denied else None
    with pytest.raises(PermissionError, match=message), Destination(f"s3://{bucket}/out").claim():
        pytest.fail("The run went on.")


def test_keys_that_may_only_touch_their_prefixes_are_enough(proxy, bucket):
    fill(f"s3://{bucket}", "a.jpg")
    proxy.fault = lambda method, path: DENIED if path.endswith(("/in", "/out")) else None
    ProtectRequest(f"s3://{bucket}/in", f"s3://{bucket}/out", Settings())


def told(error):
    return "".join(traceback.format_exception(error.value))


ADDRESSES = ["s3://id:{}@b/in", "s3://id:{}/x@b/in", "s3://id:{}", "s3:/id:{}@b", "https://id:{}@b", "id:{}@s3://b"]


@pytest.mark.parametrize("address", [*ADDRESSES, "s3://b/in?X-Amz-Signature={}", "s3://b/in?secret_key={}"])
@pytest.mark.parametrize("place", ["source", "dest", "target", "keys"])
def test_a_secret_in_an_address_is_refused_and_not_repeated(s3_server, tmp_path, address, place):
    fill(tmp_path, "a.jpg")
    given = {"source": f"{tmp_path}/in", "dest": f"{tmp_path}/out", place: address.format("hun" + "ter2")}
    with pytest.raises(UsageError, match="address") as error:
        ProtectRequest(given.pop("source"), given.pop("dest"), Settings(**given))
    assert "hunter2" not in told(error)


@pytest.mark.parametrize("secret", ["hunter2", "hunter2/more"])
@pytest.mark.parametrize("place", ["variable", "profile"])
def test_a_secret_in_the_endpoint_is_not_repeated(proxy, bucket, tmp_path, monkeypatch, secret, place):
    endpoint = f"http://id:{secret}@127.0.0.1:{proxy.server_port}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    if place == "profile":
        (tmp_path / "config").write_text(f"[default]\nendpoint_url = {endpoint}")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.delenv("AWS_ENDPOINT_URL")
    with pytest.raises(UsageError) as error:
        ProtectRequest(f"s3://{bucket}/in", f"s3://{bucket}/out", Settings())
    assert "hunter2" not in told(error)


def test_a_key_is_read_whole_with_one_request(proxy, bucket):
    source = fill(f"s3://{bucket}", "a", "a?versionId=1")
    source.write("empty", b"")
    assert source.read("empty", limit=1) == b""
    proxy.seen.clear()
    assert source.read("a?versionId=1") == b"a?versionId=1"
    assert len(proxy.seen) == 1


def test_a_key_that_is_too_long_fails_alone(proxy, bucket):
    fill(f"s3://{bucket}", "long.jpg", "a.jpg")
    proxy.fault = lambda method, path: (400, "KeyTooLongError") if "photos/long" in path else None
    run(f"s3://{bucket}")
    causes = {path: row["cause"] for path, row in consistent(f"s3://{bucket}/out").items()}
    assert causes == {"a.jpg": None, "long.jpg": "unwritable"}


def test_touched_files_are_read_side_by_side(proxy, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(Source, "check", lambda *_: None)  # which reads one file alone
    paths = ["a.jpg", "b.jpg", "c.jpg"]
    fill(tmp_path, *paths)
    run(tmp_path)
    fill(f"s3://{bucket}", *paths)
    together = threading.Barrier(len(paths), timeout=60)

    def meet(method, path):
        if path.endswith(".jpg"):
            together.wait()

    proxy.fault = meet
    assert run(f"s3://{bucket}", dest=open_storage(tmp_path / "out")) == set()
    assert not together.broken


def test_a_run_that_lost_its_lock_neither_commits_nor_removes(bucket):
    dest = open_storage(f"s3://{bucket}")
    with dest.lock() as check:
        manifest = Manifest(dest, check)

        def write(places):
            dest.write(lease.NAME, json.dumps({"token": "other"}).encode())
            dest.write("photos/a.jpg", b"the other run's")
            return {name: pa.table({"path": ["a.jpg"]}) for name in ("photos", "faces", "scores")}

        with pytest.raises(OSError, match="taken the lock"):
            manifest.commit("late", [], ["photos/a.jpg"], write)
    assert dest.exists("photos/a.jpg")
    assert manifest.parts("photos") == []


def test_a_404_for_a_deletion_is_no_error_but_a_missing_bucket_is(proxy, bucket):
    storage = open_storage(f"s3://{bucket}")
    proxy.fault = lambda method, path: (404, "NoSuchKey") if method == "DELETE" and "probe" in path else None
    with storage.lock() as check:
        check()
    assert not storage.exists(lease.NAME)
    with pytest.raises(Unreachable, match="no such bucket"):
        open_storage("s3://not-there").delete("a")


@pytest.mark.parametrize("code", ["ConditionalRequestConflict", "OperationAborted"])
def test_a_conflict_is_tried_again_but_not_for_ever(proxy, bucket, monkeypatch, code):
    monkeypatch.setattr("agefm.infra.storage.s3._CONFLICT_WAITS", (0, 0))
    storage, faults = open_storage(f"s3://{bucket}"), iter([(409, code)] * 2)
    proxy.fault = lambda method, path: next(faults, None)
    storage.write("a", b"first", replace=False)
    assert storage.read("a") == b"first"
    proxy.fault = lambda method, path: (409, code)
    with pytest.raises(Unreachable, match=code):
        storage.write("b", b"second", replace=False)


def test_a_server_that_refuses_conditions_still_overwrites_nothing(proxy, bucket):
    root = f"s3://{bucket}"
    proxy.refusal = lambda headers: (501, "NotImplemented") if "If-None-Match" in headers else None
    source = fill(root, "a.jpg", "b.jpg")
    with pytest.raises(FileExistsError):
        source.write("a.jpg", b"other", replace=False)
    assert source.read("a.jpg") == b"a.jpg"
    assert len(run(root)) == 2
    dest = open_storage(f"{root}/out")
    with dest.lock(), pytest.raises(UsageError, match="Another run"), dest.lock():
        pass
    assert {row["status"] for row in consistent(f"{root}/out").values()} == {"protected"}


def test_a_write_over_https_has_an_md5_and_no_trailer(proxy, bucket, tmp_path, monkeypatch):
    certificate, key = make_ssl_devcert(str(tmp_path / "tls"), cn="localhost")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://localhost:{proxy.server_port}")
    monkeypatch.setenv("AWS_CA_BUNDLE", certificate)
    digests = []

    def refusal(headers):
        digests.append(headers["Content-MD5"])
        return (400, "InvalidArgument") if "X-Amz-Trailer" in headers else None

    proxy.refusal, storage = refusal, open_storage(f"s3://{bucket}")
    storage.write("a", b"abc")
    assert (storage.read("a"), digests[0]) == (b"abc", "kAFQmDzST7DWlj99KOF/cg==")


def test_a_move_replaces_its_target_though_each_reply_is_lost_once(proxy, bucket):
    storage, name = fill(f"s3://{bucket}", "old"), "new é+%20?versionId=1"
    storage.write(name, b"new")
    faults = iter(["lose the reply", None, "lose the reply", (404, "NoSuchKey")])  # the last as Google's service
    proxy.fault = lambda method, path: next(faults, None)
    storage.move(name, "old")
    assert next(faults, "spent") == "spent"
    storage.move("old", "old")
    assert {file.name: storage.read(file.name) for file in storage.walk()} == {"old": b"new"}


@pytest.mark.parametrize("answer", [None, (400, "InvalidArgument")])
def test_a_move_of_a_missing_file_names_it_and_keeps_the_target(proxy, bucket, answer):
    storage = fill(f"s3://{bucket}", "old")
    proxy.fault = lambda method, path: answer if method == "PUT" else None
    with pytest.raises(FileNotFoundError, match="/gone"):
        storage.move("gone", "old")
    assert storage.read("old") == b"old"


def test_a_move_whose_copy_fails_keeps_both_files(proxy, bucket):
    storage = fill(f"s3://{bucket}", "old", "new")
    proxy.fault = lambda method, path: (500, "InternalError") if method == "PUT" else None
    with pytest.raises(Unreachable, match="InternalError"):
        storage.move("new", "old")
    assert [storage.read("old"), storage.read("new")] == [b"old", b"new"]
