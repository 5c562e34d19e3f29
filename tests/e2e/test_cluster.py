"""Several Ray nodes on loopback, with logical GPUs."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import ray
from prefect.client.orchestration import get_client
from prefect.client.schemas.sorting import LogSort
from prefect.logging.handlers import APILogHandler

import agefm
from agefm.infra.executor.pool import Pool
from agefm.infra.executor.shards import Shards
from agefm.schemas.outcome import Entry
from agefm_core.models.directions import SHIPPED
from agefm_core.models.weights import WeightFile, locate
from tests.support.command import Command
from tests.support.photos import photo, write
from tests.support.results import consistent, rows

pytestmark = pytest.mark.usefixtures("servers")


class Cluster(ExitStack):
    def __init__(self, folder, environment):
        super().__init__()
        self._folder, self._environment, self.nodes = folder, environment, {}
        self.address = self._start("head")

    def join(self, name):
        assert self._start(name, self.address) == "joined"

    def lose(self, name):
        for process in [*self.nodes[name].children(recursive=True), self.nodes[name]]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _start(self, name, *args):
        """Each node has a cache of its own, and no model folder."""
        own = {"AGEFM_TEST_NODE": name, "AGEFM_CACHE_DIR": str(self._folder / name), "AGEFM_MODEL_DIR": ""}
        program = [sys.executable, "-P", Path(__file__).parents[1] / "support/node.py", *args]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        self.nodes[name] = self.enter_context(psutil.Popen(program, env=self._environment | own, **pipes))
        return self.nodes[name].stdout.readline().strip()


def test_each_node_feeds_its_gpu_while_a_model_actor_dies_a_node_joins_and_one_is_lost(tmp_path, servers, arm, faults):
    names = [f"{number:02d}.jpg" for number in range(20)]
    files = {name: photo("hopper" if name in ("00.jpg", "17.jpg") else "coffee") for name in names}
    write(tmp_path / "in", files | {"18-gate.jpg": photo("coffee"), "19-face.jpg": photo("astronaut")})
    directions = write(tmp_path / "driver-only", {"mine.npz": SHIPPED.read_bytes()}) / "mine.npz"
    gate, flags = arm("18-gate"), ("--pack", "builtin", "--keep-faceless", "--directions", directions)
    killing = arm("kill-model-actor")  # at its first batch
    with Cluster(tmp_path, servers) as cluster:
        cluster.join("a")
        environment = servers | {"RAY_ADDRESS": cluster.address}
        command = Command("protect", "in", "out", *flags, folder=tmp_path, environment=environment)
        command.family.update(cluster.nodes["head"].children(recursive=True))
        command.watch(until=(faults / "at-18-gate").exists)
        committed = rows(tmp_path / "out")
        cluster.join("b")
        command.family.update(cluster.nodes["b"].children(recursive=True))
        cluster.lose("a")
        gate.unlink()
        command.watch()
    code, output = command.finish()
    assert (code, "was lost" in output, killing.exists()) == (0, True, False), output

    photos = consistent(tmp_path / "out")
    assert (len(committed), len(photos)) == (16, 22)
    assert all(photos[row["path"]] == row for row in committed)
    faces = ["00.jpg", "17.jpg", "19-face.jpg"]
    assert sorted(path for path, row in photos.items() if row["status"] != "no_face") == faces
    assert sorted(row["path"] for row in rows(tmp_path / "out", "scores") if row["passed"]) == faces

    roles = sorted({tuple(line.split()) for line in (faults / "roles").read_text().splitlines()})
    assert [(node, role, *gpu) for node, role, _, *gpu in roles] == [
        ("a", "attacks", "0"),
        ("a", "decodes"),
        ("b", "attacks", "0"),
        ("b", "decodes"),
    ]
    (faults / "roles").unlink()
    assert len({process for _, _, process, *_ in roles}) == 4
    for node in "ab":
        assert [file.read_bytes() for file in (tmp_path / node).glob("shipped/*/mine.npz")] == [SHIPPED.read_bytes()]
    summary = json.loads(next(tmp_path.glob("out/runs/*/summary.json")).read_text())
    assert summary["gpus"] == 1
    assert summary["gpus_busy"] and all(0 < share < 1 for share in summary["gpus_busy"].values())


MEASURE = """
from agefm.infra.executor.executor import Executor
from agefm.infra.storage import open_storage
from agefm.schemas.outcome import Entry
from agefm.schemas.settings import Settings
with Executor(1, Settings(pack="builtin"), (open_storage("in"), "a.jpg"), (), shown=True) as executor:
    executor.run("Measuring", [Entry("a.jpg", 1, "")], lambda shard: None)
"""


def test_a_gpu_that_torch_cannot_use_is_reported_and_gets_no_faces(tmp_path, servers, faults):
    write(tmp_path / "in", {"a.jpg": photo("hopper")})
    with Cluster(tmp_path, servers) as cluster:
        cluster.join("broken")
        place = {"folder": tmp_path, "environment": servers | {"RAY_ADDRESS": cluster.address}}
        protected = Command("protect", "in", "out", "--pack", "builtin", **place).finish()
        measured = Command("-P", "-c", MEASURE, program=sys.executable, **place).finish()  # as the other flows do
    roles = (faults / "roles").read_text()
    (faults / "roles").unlink()
    assert ("broken decodes" in roles, "broken attacks" in roles) == (True, False)
    assert consistent(tmp_path / "out")["a.jpg"]["status"] == "protected"
    summary = json.loads(next(tmp_path.glob("out/runs/*/summary.json")).read_text())
    assert (summary["gpus"], ["cannot use the GPU" in note for note in summary["notes"]]) == (0, [True])
    for (code, output), words in ((protected, "was left out. torch"), (measured, "was left out. torch")):
        assert (code, words in output) == (0, True), output


def test_a_gpu_that_ray_does_not_count_is_reported(tmp_path, arm):
    if ray.cluster_resources().get("GPU"):
        pytest.skip("Ray counts a GPU here")
    arm("nvidia0")
    (note,) = agefm.protect(write(tmp_path / "in", {"a.jpg": photo("coffee")}), tmp_path / "out", pack="builtin").notes
    assert "a GPU that Ray does not count" in note
    APILogHandler().flush()
    with get_client(sync_client=True) as client:
        assert note in [log.message for log in client.read_logs(sort=LogSort.TIMESTAMP_DESC)]


def test_the_drivers_model_reaches_a_node_and_wins_over_one_of_the_same_name(tmp_path, monkeypatch):
    write(tmp_path, {"driver-only/net.onnx": b"the driver's", "own/net.pt": b"a stale one", "own/other.pt": b"other"})
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path / "driver-only"))
    other = WeightFile(name="other.pt", url="", sha256=None, licence="")
    net = replace(other, name="net.pt", other_names=("net.onnx",))
    on_node = {"AGEFM_MODEL_DIR": str(tmp_path / "own"), "AGEFM_CACHE_DIR": str(tmp_path / "cache")}

    def work(worker, shard):
        worker.call(lambda actor: os.environ.update(on_node))
        worker.provide([net])
        return worker.call(lambda actor: {path.name: path.read_bytes() for path in map(locate, (net, other))})

    def found():
        with Pool(1) as pool:
            return [result for _, result in pool.map(work, Shards([Entry("a", 1, "")], 1))]

    expected = [{"net.onnx": b"the driver's", "other.pt": b"other"}]
    assert found() == expected
    (tmp_path / "cache/shipped" / hashlib.sha256(b"the driver's").hexdigest() / "net.onnx").write_bytes(b"damaged copy")
    assert found() == expected


@pytest.mark.parametrize("hidden", ["in", "out"])
def test_a_folder_that_no_node_sees_is_refused(tmp_path, hidden):
    source, dest = (tmp_path / ("driver-only" if name == hidden else "") / name for name in ("in", "out"))
    write(source, {"a.jpg": photo("coffee")})
    with pytest.raises(agefm.UsageError, match=f"cannot see {tmp_path}/driver-only/{hidden}"):
        agefm.protect(source, dest, pack="builtin")
    assert consistent(dest) == {}
