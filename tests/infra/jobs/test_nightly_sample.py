import json

from agefm.infra.dest.manifest import Manifest, OldRow
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.storage import open_storage
from agefm.infra.storage.parquet import write_rows
from agefm.schemas.manifest import TABLES

DIGESTS = dict.fromkeys(("guide", "judge", "outsider", "newcomer"), "new") | {"renamed": "old"}
ROLES = {"guide": "surrogate", "judge": "checker", "outsider": "held_out"}


def result(folder, parts, count=200):
    """Every fourth photo is weak."""
    storage = open_storage(folder)
    storage.write("runs/r/models.json", json.dumps({"sha256": {"guide.onnx": "old"}}).encode())
    for part in range(parts):
        numbers = range(part, count, parts)
        shared = [
            {"path": f"{n}.jpg", "run_id": "r", "face": 0, "status": "protected" if n % 4 else "weak"} for n in numbers
        ]
        scores = [row | {"recogniser": name, "role": role} for row in shared for name, role in ROLES.items()]
        rows = {"photos": shared, "faces": shared, "scores": scores}
        for table, schema in TABLES.items():
            write_rows(storage, f"manifest/{table}/p{part}.parquet", rows[table], schema)
    return storage


def test_the_sample_depends_on_the_seed_alone_and_reaches_every_protected_photo(tmp_path):
    whole, cut = result(tmp_path / "a", parts=1), result(tmp_path / "b", parts=7)
    sample = ArchiveSample(whole, 50, 1, DIGESTS)
    assert (len(sample.photos), sample.population) == (50, 150)
    assert sample.photos.keys() == ArchiveSample(cut, 50, 1, DIGESTS).photos.keys()
    seen = {path for seed in range(30) for path in ArchiveSample(whole, 50, seed, DIGESTS).photos}
    assert seen == {f"{number}.jpg" for number in range(200) if number % 4}


def test_a_recogniser_that_had_a_part_in_a_photo_does_not_judge_it(tmp_path):
    (photo,) = ArchiveSample(result(tmp_path, parts=1), 1, 0, DIGESTS).photos.values()
    assert photo.unseen == ["outsider", "newcomer"]


def test_a_teacher_of_the_step_rule_does_not_judge_its_photos(tmp_path):
    storage, digests = result(tmp_path, parts=1), {"facenet": "new", "newcomer": "new"}
    assert [photo.unseen for photo in ArchiveSample(storage, 1, 0, digests).photos.values()] == [list(digests)]
    storage.write("runs/r/models.json", json.dumps({"sha256": {"step_rule.safetensors": "old"}}).encode())
    assert [photo.unseen for photo in ArchiveSample(storage, 1, 0, digests).photos.values()] == [["newcomer"]]


def test_rows_that_a_run_removes_meanwhile_are_not_guessed_at(tmp_path, monkeypatch):
    storage, read = result(tmp_path, parts=1, count=3), Manifest.read

    def read_and_remove(manifest, table, *rest):
        rows = read(manifest, table, *rest)
        if table == "faces":
            monkeypatch.undo()
            manifest.remove("run", [OldRow("1.jpg", "p0", None)])
        return rows

    monkeypatch.setattr(Manifest, "read", read_and_remove)
    photos = ArchiveSample(storage, 9, 0, DIGESTS).photos
    assert {path: (photo.gap, len(photo.unseen)) for path, photo in photos.items()} == {
        "1.jpg": ("replaced", 0),
        "2.jpg": (None, 2),
    }
