import hashlib
import os
import re
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from agefm.infra.jobs.downloads import fetch_missing
from agefm_core.errors import ModelError
from agefm_core.models import catalogue, weights
from agefm_core.models.packs import PACKS
from agefm_core.models.weights import WeightFile, digest, fetch, locate

CONTENT = b"weights " * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()
CATALOGUE = [file for file in vars(catalogue).values() if isinstance(file, WeightFile)]


class Maker(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        behaviour = self.server.first.pop(0) if self.server.first else self.server.behaviour
        self.send_response({"gone": 404, "busy": 503}.get(behaviour, 200))
        self.send_header("Content-Type", "text/html" if behaviour == "web page" else "application/octet-stream")
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        wrong = CONTENT.upper()
        self.wfile.write({"good": CONTENT, "corrupt": wrong, "web page": wrong}.get(behaviour, CONTENT[:100]))
        if behaviour == "stalled":
            self.rfile.read(1)  # returns when the client hangs up

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    with ThreadingHTTPServer(("127.0.0.1", 0), Maker) as server:
        server.behaviour, server.first, server.requests = "good", [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("AGEFM_MODEL_DIR", raising=False)
    monkeypatch.setenv("AGEFM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def own(cache, tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path / "own"))
    return tmp_path / "own"


@pytest.fixture
def file(server, cache):
    return WeightFile(name="net.pt", url=f"http://127.0.0.1:{server.server_port}/net.pt", sha256=SHA256, licence="MIT")


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_file_is_downloaded_once_and_silently(file, server, cache, sha256, caplog, capfd):
    file = replace(file, sha256=sha256)
    assert fetch(file) == fetch(file) == locate(file) == cache / "net.pt"
    assert (locate(file).read_bytes(), digest(file), server.requests) == (CONTENT, SHA256, 1)
    assert not caplog.records and capfd.readouterr() == ("", "")


def test_locate_never_downloads_and_says_how_to_get_the_file(file, server):
    with pytest.raises(ModelError, match=f"agefm models fetch.*{file.url}.*AGEFM_MODEL_DIR"):
        locate(file)
    assert server.requests == 0


@pytest.mark.parametrize(
    ("behaviour", "sha256", "cause"),
    [
        ("corrupt", SHA256, "SHA-256"),
        ("gone", SHA256, "404"),
        ("cut short", SHA256, "connection"),
        ("cut short", None, "connection"),
        ("stalled", None, "connection"),
        ("web page", None, "web page"),
    ],
)
def test_a_bad_download_leaves_nothing_and_the_next_works(file, server, cache, monkeypatch, behaviour, sha256, cause):
    file, server.behaviour = replace(file, sha256=sha256), behaviour
    with monkeypatch.context() as patch, pytest.raises(ModelError, match=cause):
        if behaviour == "stalled":
            patch.setattr(weights, "CONNECT_AND_READ_TIMEOUTS", (5, 0.2))
        fetch(file)
    assert not list(cache.iterdir())
    server.behaviour = "good"
    assert fetch(file).read_bytes() == CONTENT


def test_a_download_outlasts_passing_faults(file, server):
    server.first = ["busy", "cut short", "corrupt"]
    assert (fetch(file).read_bytes(), server.requests) == (CONTENT, 4)


def test_every_missing_file_is_named_at_once_and_the_rest_are_fetched(file, server, capsys):
    server.first = ["gone"] * 5  # four tries for the first file, and one for the second
    files = [replace(file, name="own.pt", by_hand=True), replace(file, name="a.pt"), replace(file, name="b.pt"), file]
    with pytest.raises(ModelError) as raised:
        fetch_missing(files, announce=True, even_in_part=True)
    assert [line.split()[0] for line in str(raised.value).splitlines()] == ["own.pt", "a.pt", "b.pt"]
    assert (locate(file).read_bytes(), server.requests) == (CONTENT, 6)
    assert re.findall(r"Fetching (\S+)", capsys.readouterr().err) == ["a.pt", "b.pt", "net.pt"]


def test_a_pack_that_no_download_can_complete_is_listed_without_one(file, server, own):
    (own / "mine.pt").write_bytes(b"damaged")
    with pytest.raises(ModelError, match=r"net\.pt is missing.*\n.*mine\.pt is damaged.*\nown\.pt is missing"):
        fetch_missing([file, replace(file, name="mine.pt"), replace(file, name="own.pt", by_hand=True)], announce=False)
    assert server.requests == 0


def test_an_unreachable_server_is_one_sentence(file):
    with socket.socket() as silent, pytest.raises(ModelError, match=r"^net\.pt could not be .*connection.*\.$"):
        silent.bind(("127.0.0.1", 0))
        fetch(replace(file, url=f"http://127.0.0.1:{silent.getsockname()[1]}/net.pt"))


def test_a_cache_that_cannot_be_written_is_named(file, cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(ModelError, match="AGEFM_CACHE_DIR"):
        fetch(file)


def test_damage_is_noticed_though_the_file_keeps_its_size_and_date(file):
    before = (path := fetch(file)).stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # some clocks tick slowly
        path.write_bytes(CONTENT[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ModelError, match="SHA-256"):
        locate(file)


def test_a_damaged_cached_copy_is_refused_then_replaced(file):
    fetch(file).write_bytes(b"damaged")
    with pytest.raises(ModelError, match="SHA-256"):
        locate(file)
    assert fetch(file).read_bytes() == CONTENT


@pytest.mark.parametrize("name", ["net.pt", "net.safetensors"])
def test_the_users_folder_comes_before_the_cache(file, own, name):
    file = replace(file, other_names=("net.safetensors",))
    assert fetch(file).parent != own and not list(own.iterdir())
    (own / name).write_bytes(CONTENT)
    assert fetch(file) == locate(file) == own / name


@pytest.mark.parametrize("find", [locate, fetch, digest])
def test_a_wrong_file_of_the_users_is_neither_replaced_nor_bypassed(file, own, find):
    fetch(file)
    (own / "net.pt").write_bytes(b"mine")
    with pytest.raises(ModelError, match=str(own / "net.pt")):
        find(file)
    assert (own / "net.pt").read_bytes() == b"mine"


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_broken_link_of_the_users_is_reported(file, own, sha256):
    (own / "net.pt").symlink_to(own / "moved.pt")
    with pytest.raises(ModelError, match="cannot be read"):
        fetch(replace(file, sha256=sha256))


@pytest.mark.parametrize("find", [locate, fetch])
def test_a_model_dir_that_is_no_folder_is_an_error(file, own, server, find):
    own.rmdir()
    with pytest.raises(ModelError, match="not a folder"):
        find(file)
    assert server.requests == 0


def test_a_missing_package_is_named_and_not_downloaded(file, server):
    with pytest.raises(ModelError, match=r"pip install .*absent-package"):
        fetch(replace(file, package="absent-package"))
    assert server.requests == 0


def test_dlibs_files_and_our_own_arrive_with_the_install(cache):
    assert [locate(file).suffix for file in CATALOGUE if file.package] == [".safetensors"] * 2 + [".dat"] * 3


def test_the_catalogue_holds_the_standard_packs_hashes(model_dir):
    standard = PACKS["standard"].files
    assert {locate(file).parent.resolve() for file in standard if not file.package} == {model_dir}


def test_every_download_is_pinned_and_encrypted():
    tried_when_loaded = [catalogue.FACENET, catalogue.DEEPFACE_ARCFACE, catalogue.DEEPFACE_VGG_FACE]
    assert [file for file in CATALOGUE if file.sha256 is None and not file.by_hand] == tried_when_loaded
    assert all(file.url.startswith("https://") for file in CATALOGUE if not file.package)
    fixed = re.compile(r"/[0-9a-f]{40}/|/releases/download/|\?generation=")
    assert [file.url for file in CATALOGUE if not (file.package or file.by_hand or fixed.search(file.url))] == []
    assert len({file.name for file in CATALOGUE}) == len(CATALOGUE)


def test_the_catalogue_does_not_import_torch():
    code = "import sys, agefm_core.models.catalogue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
