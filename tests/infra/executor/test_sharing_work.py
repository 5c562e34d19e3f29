import pytest

from agefm.infra.executor.capacity import capacity, photos_in_memory
from agefm.infra.executor.patience import Patience
from agefm.infra.executor.progress import pace
from agefm.infra.executor.shards import MOST_BYTES, Shards
from agefm.schemas.outcome import Entry

GB = 2**30


def sizes(total, workers, file_size=1):
    shards = Shards([Entry("a", file_size, "")] * total, total, workers)
    return [len(shards.take().entries) for _ in iter(shards.__bool__, False)]


def test_shards_taper_so_that_workers_end_together():
    assert sizes(200, workers=2) == [64, 46, 30, 20, 14, 9, 6, 4, 3, 2, 2]
    assert sizes(70, workers=1) == [64, 6]


def test_shards_are_bounded_by_bytes():
    assert sizes(5, 1, MOST_BYTES // 2) == [2, 2, 1]
    assert sizes(2, 1, MOST_BYTES + 1) == [1, 1]


def test_a_failed_shards_suspects_go_alone_and_a_lone_photo_gets_one_more_try():
    shards = Shards([Entry(str(number), 1, "") for number in range(8)], 8)

    def retried(shard, suspects=None):
        assert shards.retry(shard, suspects)
        return [shards.take() for _ in iter(shards.__bool__, False)]

    pieces = retried(shards.take(), slice(2, 4))
    assert ["".join(entry.path for entry in piece.entries) for piece in pieces] == ["2", "3", "014", "567"]
    assert [len(piece.entries) for piece in retried(pieces[2])] == [1, 2]
    (last,) = retried(pieces[0], slice(0, 16))
    assert (last.entries, shards.retry(last)) == (pieces[0].entries, False)


def test_shards_shrink_before_a_core_is_left_idle():
    assert capacity([{"CPU": 16, "memory": 48 * GB}], 10_000_000).workers == 16
    assert [photos_in_memory(size * GB) for size in (1, 3, 64)] == [16, 170, 1024]


def test_a_million_files_make_about_a_thousand_shards():
    shards = sizes(1_000_000, workers=8)
    assert sum(shards) == 1_000_000
    assert len(shards) < 1100


@pytest.mark.parametrize(
    ("nodes", "photos", "expected"),
    [
        ([{"CPU": 8, "memory": 64 * GB}], 1000, (8, 1)),
        ([{"CPU": 8, "memory": 64 * GB}], 1, (1, 8)),
        ([{"CPU": 8, "memory": 5 * GB}], 1000, (2, 4)),
        ([{"CPU": 8, "memory": GB}], 1000, (1, 8)),
        ([{"memory": GB}, {"CPU": 4, "memory": 64 * GB}, {"CPU": 2, "memory": 64 * GB}], 1000, (6, 1)),
    ],
)
def test_workers_and_threads(nodes, photos, expected):
    assert capacity(nodes, photos) == expected


def test_pace():
    assert pace(10 / 15) == "1.5 s a photo"
    assert pace(4) == "4.0 photos/s"


def test_a_call_is_hung_after_twenty_times_its_usual_time():
    patience = Patience(120)
    assert patience.seconds("attack", 32, 32) == 120 * 37
    for _ in range(3):
        patience.note("attack", 32, 4)
    assert [patience.seconds("attack", size, size) for size in (32, 64, 1)] == pytest.approx([80, 160, 20])
    assert patience.seconds("align", 32, 32) == patience.seconds(None, 32, 32) == 120 * 37
    patience.note("slow", 1, 1000)
    assert patience.seconds("slow", 1, 1) == 120 * 6
