import os
import signal
import time

import pytest

from agefm.infra.executor.handles import LoadFailed, WorkerFailed
from agefm.infra.executor.pool import Pool
from agefm.infra.executor.shards import Shards
from agefm.schemas.errors import RunStopped
from agefm.schemas.outcome import Entry

pytestmark = pytest.mark.usefixtures("servers")


def results(work, *paths):
    with Pool(len(paths)) as pool:
        shards = Shards([Entry(path, 1, "") for path in paths], len(paths), pool.size.workers)
        return sorted(
            (entry.path, result.cause if isinstance(result, WorkerFailed) else result)
            for shard, result in pool.map(work, shards)
            for entry in shard.entries
        )


def test_only_the_photo_at_fault_fails(tmp_path):
    def in_actor(actor, paths):
        if "killed once" in paths and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if "raises" in paths:
            raise ValueError("a bug")
        time.sleep(600 * ("hangs" in paths))
        return "done"

    def work(worker, shard):
        paths = [entry.path for entry in shard.entries]
        return worker.call(in_actor, paths, timeout=0.5 if "hangs" in paths else None)

    assert results(work, "a", "raises", "b", "killed once", "hangs") == [
        ("a", "done"),
        ("b", "done"),
        ("hangs", "timeout"),
        ("killed once", "done"),
        ("raises", "error"),
    ]
    assert (tmp_path / "killed").exists()


def test_a_full_disk_stops_the_run():
    def in_actor(actor):
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        results(lambda worker, shard: worker.call(in_actor), "a")


def test_models_that_never_load_stop_the_run_and_blame_no_photo():
    def work(worker, shard):
        raise LoadFailed("error", "CUDA is broken.")

    with pytest.raises(RunStopped, match=r"No worker can load the models\. CUDA is broken"):
        results(work, "a")


def test_shards_shrink_toward_the_deadline_and_those_in_flight_are_dropped():
    entries, sizes = [Entry(str(number), 1, "") for number in range(100_000)], []

    def work(worker, shard):
        sizes.append(len(shard.entries))
        return worker.call(lambda actor: time.sleep(600))

    with Pool(len(entries), 1) as pool:
        (worker,) = pool.placement.workers
        worker.call(bool)
        worker.seconds_a_photo, pool.ends_at = 0.25, time.time() + 2
        assert list(pool.map(work, Shards(entries, len(entries)))) == []
    assert len(sizes) == 1
    assert sizes[0] <= 4  # half of what would fit, and not the 250 that this pace usually gets
