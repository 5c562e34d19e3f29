"""Time and driver memory at N entries: `python -m benchmarks.scale 100000 1000000`.

Prefect, Ray, the plan, the files and the manifest are real. Only the pixel work is stood in for: each source is a few
bytes, and is "protected" at once, with one face and a score from each recogniser of the standard pack, whose files have
to be there. Each command runs in a process of its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from agefm_core.models.packs import PACKS
from agefm_core.results import FaceResult, PhotoResult, Score

FILES_IN_A_FOLDER = 1000
ROLES = PACKS["standard"].roles


class Shelf(NamedTuple):
    files: Sequence[tuple[str, bytes]]
    face_count: int


class StandIn:
    """What the stages ask of a protector."""

    def align(self, files: Sequence[tuple[str, bytes]], _: object) -> Shelf:
        return Shelf(files, len(files))

    def parse(self, batch: Shelf) -> None:
        pass

    mask = invert = attack = parse

    def score(self, batch: Shelf) -> list[PhotoResult]:
        return [self._result(source) for _, source in batch.files]

    def _result(self, source: bytes) -> PhotoResult:
        drift = int(source) * 0.618034 % 1 / 10  # figures that differ, or Parquet would squeeze them to nothing
        scores = tuple(
            Score(name, role, 0.4, None if role == "held_out" else 0.3, drift + at / 99, 0.5 + drift, drift)
            for at, (name, role) in enumerate(ROLES.items())
        )
        face = FaceResult((10, 10, 90 + drift, 90), 0.95, "protected", 1, 1, "decoy", True, 30 + drift, 0.95, scores)
        return PhotoResult("protected", None, None, b"copy of " + source, "jpeg", "jpeg", 100, 100, (), (face,))


def make_source(folder: Path, entries: int) -> None:
    for number in range(entries):
        album = folder / f"{number // FILES_IN_A_FOLDER:05d}"
        if not number % FILES_IN_A_FOLDER:
            album.mkdir(parents=True)
        file = os.open(f"{album}/{number:08d}.jpg", os.O_WRONLY | os.O_CREAT)
        os.write(file, b"%d" % number)
        os.close(file)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def drive(source: str, dest: str) -> None:
    """Runs the flow, and prints its figures as JSON."""
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"  # as in the command
    from prefect.task_engine import SyncTaskRunEngine

    import agefm
    from agefm.flows import protect
    from agefm.infra.executor.handles import Worker
    from agefm.infra.jobs.protect.fid import FidSample

    figures: dict[str, Any] = {"tasks": 0}

    def measured(name: str, step: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            started = time.monotonic()
            result = step(*args)
            figures[name] = (time.monotonic() - started, peak_megabytes())
            return result

        return run

    def load(worker: Worker, *_: object) -> None:
        worker.call(lambda actor: setattr(actor, "protector", StandIn()))

    def counted(engine: Any, *args: Any, real: Any = SyncTaskRunEngine.call_task_fn) -> Any:
        figures["tasks"] += 1
        return real(engine, *args)

    with (
        patch.object(Worker, "load", load),
        patch.object(FidSample, "wants", return_value=False),
        patch.object(SyncTaskRunEngine, "call_task_fn", counted),
        patch.object(protect, "plan", measured("plan", protect.plan)),
        patch.object(protect, "for_each_shard", measured("commit", protect.for_each_shard)),
    ):
        summary = agefm.protect(source, dest)
    print(json.dumps(figures | summary.model_dump(include={"processed", "unchanged"})))


def run(*command: str | Path) -> tuple[str, float, float]:
    """The output, seconds and peak megabytes of a command. The peak is that of its largest process."""
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output}")
    return output, time.monotonic() - started, usage.ru_maxrss / 1024


def measure(folder: Path, entries: int) -> None:
    from agefm.infra.storage import open_storage

    def row(step: str, seconds: float, megabytes: float | None = None, tasks: object = "") -> None:
        memory = f"{megabytes:,.0f}" if megabytes else ""
        print(f"| {entries:,} | {step} | {seconds:,.1f} | {memory} | {tasks} |", flush=True)

    def protect() -> tuple[dict[str, Any], float, float]:
        output, *cost = run(sys.executable, "-m", "benchmarks.scale", "--drive", folder / "in", folder / "out")
        return json.loads(output.splitlines()[-1]), cost[0], cost[1]

    make_source(folder / "in", entries)
    started = time.monotonic()
    assert sum(1 for _ in open_storage(folder / "in").walk()) == entries
    row("listing SOURCE alone", time.monotonic() - started)
    first, *cost = protect()
    assert first["processed"] == entries
    row("planning", *first["plan"])
    row("committing", *first["commit"])
    row("the whole first run", cost[0], cost[1], first["tasks"])
    again, *cost = protect()
    assert (again["processed"], again["unchanged"]) == (0, entries), again
    row("a rerun with nothing to do", cost[0], cost[1], again["tasks"])
    row("the audit", *run(Path(sys.executable).with_name("agefm"), "audit", folder / "out")[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", type=int, nargs="*", default=[100_000])
    parser.add_argument("--folder", help="where to make the files: two for each entry, removed at the end")
    parser.add_argument("--drive", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.drive:
        return drive(*args.drive)
    print("| Entries | Step | Seconds | Peak MB | Task runs |\n|---|---|---|---|---|")
    for entries in args.entries:
        with tempfile.TemporaryDirectory(prefix="agefm-scale-", dir=args.folder) as folder:
            measure(Path(folder), entries)
    return None


if __name__ == "__main__":
    main()
