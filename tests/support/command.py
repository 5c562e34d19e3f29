"""Runs the command as its own process."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

AGEFM = Path(sys.executable).with_name("agefm")


class Command:
    """Notes every process that the command starts, and every address they listen on."""

    def __init__(self, *args, folder, environment, program=AGEFM):
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = psutil.Popen([program, *args], cwd=folder, env=environment, stdout=log, stderr=log)
        self.family, self.addresses = {self.process}, set()

    def watch(self, until=lambda: False):
        deadline = time.monotonic() + 400
        while self.process.poll() is None and not until():
            if time.monotonic() > deadline:
                self.process.kill()
            with suppress(psutil.Error):
                self.family.update(self.process.children(recursive=True))
            for member in self.family:
                with suppress(psutil.Error):
                    self.addresses.update(each.laddr.ip for each in member.net_connections() if each.status == "LISTEN")
            time.sleep(0.3)

    def finish(self):
        self.watch()
        for _ in range(40):
            if not (left := [member for member in self.family if _is_running(member)]):
                break
            time.sleep(0.5)
        assert not left
        assert self.addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        output = self.log.read_text()
        assert "Traceback" not in output, output
        return self.process.returncode, output


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def states(dest):
    return [json.loads(file.read_text())["state"] for file in sorted(dest.glob("runs/*/summary.json"))]


def status(dest, environment, *flags):
    done = subprocess.run([AGEFM, "status", dest, *flags], env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr
