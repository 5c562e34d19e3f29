from agefm.flows.protect import protect_flow
from agefm.infra.dest.retry_queue import enqueue, queued
from agefm.infra.storage import open_storage
from agefm.schemas.settings import Settings
from tests.support.photos import photo, write
from tests.support.results import consistent, rows


def test_a_refused_photo_gets_a_stronger_change_and_is_withheld_if_its_refuser_is_absent(servers, tmp_path):
    source, dest = write(tmp_path / "in", {"a.jpg": photo("hopper")}), open_storage(tmp_path / "out")

    def night(queue):
        if queue:
            enqueue(dest, "night", [consistent(dest.uri)["a.jpg"] | {"recogniser": "dlib"}])
        summary = protect_flow(str(source), dest.uri, Settings(pack="builtin", workers=1))
        assert summary.ok and not list(queued(dest))
        return summary.processed, {face["path"]: face["budget"] for face in rows(dest.uri, "faces")}

    _, usual = night(queue=False)
    write(source, {"b.jpg": photo("hopper") + b"other content"})
    processed, budgets = night(queue=True)
    assert processed == 2
    assert budgets["a.jpg"] > usual["a.jpg"]
    assert budgets["a.jpg"] > budgets["b.jpg"]
    assert night(queue=False)[0] == 0
    enqueue(dest, "night", [consistent(dest.uri)["a.jpg"] | {"recogniser": "other"}])
    night(queue=False)
    assert {path: row["cause"] for path, row in consistent(dest.uri).items()} == {"a.jpg": "refused", "b.jpg": None}
