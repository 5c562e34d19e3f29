"""Loaded into every Python process of a run under test, through PYTHONPATH. It causes real faults from outside.

A file named poison.jpg kills the worker that opens it, and hang.jpg stalls it. Files in the folder that
AGEFM_TEST_FAULTS names arm the other faults. Connections beyond this machine are refused, and noted there.
On a test cluster's node the CPU stands in for the GPU, unless the node's name begins with `broken`.
Workers cannot see into a folder named driver-only, as if it were on another machine.
"""

import errno
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

FAULTS = Path(os.environ["AGEFM_TEST_FAULTS"])
IS_WORKER = any("default_worker.py" in word for word in sys.orig_argv)
NODE = os.environ.get("AGEFM_TEST_NODE")
LOCAL = (None, "", "localhost", "127.0.0.1", "::1", b"127.0.0.1", os.uname().nodename)


def fires(fault):
    try:
        (FAULTS / fault).unlink()
    except FileNotFoundError:
        return False
    return True


def is_due(fault):
    """Each call takes a byte off the fault's file. The fault lasts from when that is empty until it is removed."""
    with suppress(FileNotFoundError):
        if not (left := (FAULTS / fault).stat().st_size):
            return True
        os.truncate(FAULTS / fault, left - 1)
    return False


def note(log, *words):
    with (FAULTS / log).open("a") as stream:
        print(*words, file=stream)


def refuse_unless_local(host):
    if host not in LOCAL:
        note("connections", host, sys.orig_argv[:3])
        raise ConnectionRefusedError(f"{host} is not this machine")


def hide(path):
    if IS_WORKER and "/driver-only/" in str(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def on_photo(name):
    if NODE:
        note("roles", NODE, "decodes", os.getpid())
    if name == "poison":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "hang":
        (FAULTS / "hanging").touch()
        time.sleep(600)
    while name.endswith("gate") and (FAULTS / name).exists():
        (FAULTS / f"at-{name}").write_text(NODE or "")
        time.sleep(0.1)


def on_rename(path):
    if path.match("photos/*-000001.parquet") and fires("kill-before-commit"):
        os.kill(os.getpid(), signal.SIGKILL)
    if IS_WORKER and is_due("kill-worker") and fires("kill-worker"):
        os.kill(os.getpid(), signal.SIGKILL)
    if is_due("kill-driver") and fires("kill-driver"):
        os.kill(int((FAULTS / "driver").read_text()), signal.SIGKILL)


def watch(event, args):
    if event == "socket.getaddrinfo":
        refuse_unless_local(args[0])
    elif event == "socket.connect" and isinstance(args[1], tuple):
        refuse_unless_local(args[1][0])
        if os.environ.get("AWS_ENDPOINT_URL", "").endswith(f":{args[1][1]}") and is_due("s3-outage"):
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    elif event == "open":
        hide(path := str(args[0]))
        if IS_WORKER and path.endswith((".jpg", ".png")):
            on_photo(Path(path).stem)
        elif "/.agefm/scratch/" in path and is_due("full-disk"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
    elif event == "os.rename":
        on_rename(Path(os.fsdecode(args[1])))


def start(thread, real=threading.Thread.start):
    if NODE and thread.name.startswith("gpu"):  # the one that runs merged batches
        if fires("kill-model-actor"):
            os.kill(os.getpid(), signal.SIGKILL)
        note("roles", NODE, "attacks", os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    real(thread)


def stat(path, *, real=os.stat, **options):
    hide(path)
    return real(path, **options)


sys.addaudithook(watch)
if IS_WORKER:
    os.stat, threading.Thread.start = stat, start  # which have no audit event
if IS_WORKER and NODE:
    from agefm_core import gpu

    gpu.GPU = "cuda:99" if NODE.startswith("broken") else "cpu"
if IS_WORKER and (FAULTS / "nvidia0").exists():
    from agefm_core import gpu

    gpu._DEVICE_FILES = FAULTS
