"""The Compose worker's script, with stand-ins for the programs that it calls."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

COMPOSE = Path(__file__).parents[2] / "infra/deploy/compose.yaml"
STAND_INS = {
    "ray": "touch raylet",
    "pidof": 'test -e "$1" && echo alive >&2',
    "prefect": 'test "$1" != worker || exec tail -f /dev/null',
}


@pytest.fixture
def worker(tmp_path):
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command = [word.replace("$$", "$") for word in yaml.safe_load(COMPOSE.read_text())["services"]["worker"]["command"]]
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, process_group=0) as process:
        yield process
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # as the end of a container does


def test_the_worker_lives_as_long_as_its_raylet(worker, tmp_path):
    assert [worker.stderr.readline(), worker.stderr.readline(), worker.poll()] == [b"alive\n", b"alive\n", None]
    (tmp_path / "raylet").unlink()
    assert worker.wait(60) == -signal.SIGTERM
