import pytest

from agefm.infra.capacity import capacity
from agefm.infra.progress import pace
from agefm.infra.shards import MOST_BYTES, Shards
from agefm.schemas.outcome import Entry

GB = 2**30


def sizes(total, workers, file_size=1):
    shards = Shards([Entry("a", file_size, "")] * total, total, workers)
    return [len(shards.take().entries) for _ in iter(shards.__bool__, False)]


def test_shards_taper_so_that_workers_end_together():
    assert sizes(100, workers=2) == [16, 16, 16, 16, 12, 8, 6, 4, 2, 2, 2]
    assert sizes(20, workers=1) == [16, 4]


def test_shards_are_bounded_by_bytes():
    assert sizes(5, 1, MOST_BYTES // 2) == [2, 2, 1]
    assert sizes(2, 1, MOST_BYTES + 1) == [1, 1]


def test_a_million_files_make_about_a_thousand_shards():
    shards = sizes(1_000_000, workers=8)
    assert sum(shards) == 1_000_000
    assert len(shards) < 1100


@pytest.mark.parametrize(
    ("nodes", "photos", "expected"),
    [
        ([{"CPU": 8, "memory": 64 * GB}], 1000, (8, 1, 0)),
        ([{"CPU": 8, "memory": 64 * GB}], 1, (1, 8, 0)),
        ([{"CPU": 8, "memory": 5 * GB}], 1000, (2, 4, 0)),
        ([{"CPU": 8, "memory": GB}], 1000, (1, 8, 0)),
        ([{"memory": GB}, {"CPU": 4, "memory": 64 * GB}, {"CPU": 2, "memory": 64 * GB}], 1000, (6, 1, 0)),
        ([{"CPU": 64, "memory": GB}, {"CPU": 16, "GPU": 4, "memory": GB}], 1000, (4, 4, 1)),
    ],
)
def test_actors_threads_and_gpus(nodes, photos, expected):
    assert capacity(nodes, photos) == expected


def test_pace():
    assert pace(10, 100, seconds=15) == "1.5 s a photo, 0:02:15 left"
    assert pace(40, 100, seconds=10) == "4.0 photos/s, 0:00:15 left"
