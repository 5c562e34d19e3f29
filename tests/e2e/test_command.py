"""The command as its own process."""

import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.flows import load_flow_from_entrypoint

from tests.support.command import Command, states
from tests.support.photos import photo, write
from tests.support.results import consistent, rows

ROOT = Path(__file__).parents[2]


def test_an_installed_wheel_runs_the_demo_beside_a_users_own_modules(tmp_path, cold_environment):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    for name in ("agefm", "agefm_core", "flows", "tasks", "infra", "schemas"):
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, checkout]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"agefm", "agefm_core", "bin"}

    theirs = b"raise SystemExit('the wrong module')"
    folder = write(tmp_path / "work", {"tasks.py": theirs, "schemas.py": theirs, "flows/__init__.py": theirs})
    environment = cold_environment | {"PYTHONPATH": f"{site}:{cold_environment['PYTHONPATH']}"}
    command = Command("demo", folder=folder, environment=environment, program=site / "bin/agefm")
    status, output = command.finish()
    assert status == 0, output
    assert command.addresses
    assert "Protecting 3/3" in output
    assert sorted(row["status"] for row in consistent(folder / "agefm-demo").values()) == [
        "no_face",
        *["protected"] * 2,
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_stops_the_run_cleanly(tmp_path, cold_environment, servers, faults, number):
    write(tmp_path, {"in/hang.jpg": photo("coffee"), "in/clip.mp4": b"a video"})
    environment = cold_environment if number == signal.SIGTERM else servers
    command = Command("protect", "in", "out", "--pack", "builtin", folder=tmp_path, environment=environment)
    command.watch(until=(faults / "hanging").exists)
    (faults / "hanging").unlink()
    command.process.send_signal(number)
    status, output = command.finish()
    assert status == 1
    assert "Interrupted" in output
    assert states(tmp_path / "out") == ["interrupted"]
    assert list(consistent(tmp_path / "out")) == ["clip.mp4"]


def test_a_killed_command_leaves_no_process_and_the_next_one_goes_on(tmp_path, cold_environment, servers, faults):
    write(tmp_path, {"in/a.jpg": photo("coffee"), "in/b.jpg": photo("chelsea")})
    args = ("protect", "in", "out", "--pack", "builtin", "--keep-faceless")
    (faults / "kill-before-commit").touch()
    assert Command(*args, folder=tmp_path, environment=cold_environment).finish()[0] == -signal.SIGKILL
    assert (len(list((tmp_path / "out/photos").iterdir())), rows(tmp_path / "out")) == (2, [])

    (tmp_path / "in/b.jpg").write_bytes(photo("chelsea")[:700])
    status, output = Command(*args, folder=tmp_path, environment=servers).finish()
    assert status == 1
    assert "b.jpg" in output
    assert {path: row["output_path"] for path, row in consistent(tmp_path / "out").items()} == {
        "a.jpg": "a.jpg",
        "b.jpg": None,
    }
    assert states(tmp_path / "out") == ["crashed", "finished"]
    assert not (tmp_path / "out/set-aside").exists()

    with get_client(sync_client=True) as client:
        run = max(client.read_flow_runs(), key=lambda run: run.created)
        for _ in range(60):  # the server records task runs in the background
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
            if len(done := {task.task_key.split("-")[0]: task for task in tasks if task.state.is_completed()}) == 11:
                break
            time.sleep(0.5)
    assert done.keys() - {"closing_checks"} == {
        "plan",
        "tidy",
        "align",
        "parse",
        "mask",
        "invert",
        "attack",
        "score",
        "commit",
        "measure_fid",
    }
    assert "closing_checks" in done
    assert [source.id for source in done["attack"].task_inputs["shard"]] == [done["invert"].id]


def test_a_ray_that_is_not_there_is_a_wrong_call(tmp_path, servers):
    write(tmp_path, {"in/a.jpg": photo("coffee")})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = servers | {"RAY_ADDRESS": f"127.0.0.1:{closed.getsockname()[1]}"}
        command = Command("protect", "in", "out", "--pack", "builtin", folder=tmp_path, environment=environment)
        status, output = command.finish()
    assert status == 2
    assert "no Ray answers there (Connection refused)" in output


def test_deployments_name_real_flows():
    for deployment in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]:
        assert load_flow_from_entrypoint(deployment["entrypoint"]).name.startswith("agefm-")
