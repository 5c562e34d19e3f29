"""Loaded into every Python process of a run under test, through PYTHONPATH. It causes real faults from outside.

A file named poison.jpg kills the worker that opens it, and hang.jpg stalls it. Files in the folder that
AGEFM_TEST_FAULTS names arm the other faults. Connections beyond this machine are refused, and noted there.
"""

import os
import signal
import sys
import time
from pathlib import Path

FAULTS = Path(os.environ["AGEFM_TEST_FAULTS"])
IS_WORKER = any("default_worker.py" in word for word in sys.orig_argv)
LOCAL = (None, "", "localhost", "127.0.0.1", "::1", b"127.0.0.1", os.uname().nodename)


def fires(fault):
    try:
        (FAULTS / fault).unlink()
    except FileNotFoundError:
        return False
    return True


def refuse_unless_local(host):
    if host not in LOCAL:
        with (FAULTS / "connections").open("a") as log:
            print(host, sys.orig_argv[:3], file=log)
        raise ConnectionRefusedError(f"{host} is not this machine")


def watch(event, args):
    if event == "socket.getaddrinfo":
        refuse_unless_local(args[0])
    elif event == "socket.connect" and isinstance(args[1], tuple):
        refuse_unless_local(args[1][0])
    elif event == "open" and IS_WORKER and str(args[0]).endswith((".jpg", ".png")):
        name = Path(args[0]).stem
        if name == "poison":
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "hang":
            (FAULTS / "hanging").touch()
            time.sleep(600)
    elif (
        event == "os.rename"
        and Path(os.fsdecode(args[1])).match("photos/*-000001.parquet")
        and fires("kill-before-commit")
    ):
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(watch)
