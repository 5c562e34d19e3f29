"""Reads a DEST as an auditor would."""

import hashlib
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra.storage import open_storage


def rows(dest, table="photos"):
    storage = open_storage(dest)
    files = (pa.BufferReader(storage.read(file.name)) for file in storage.walk(f"manifest/{table}/"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def assert_rows_are_true(dest):
    """What holds at every moment. Returns the photo rows by path, and the outputs they name."""
    storage, listed = open_storage(dest), rows(dest)
    photos = {row["path"]: row for row in listed}
    assert len(photos) == len(listed)
    outputs = {
        folder + row[column]: row["output_sha256"]
        for row in listed
        for folder, column in (("photos/", "output_path"), ("weak/", "weak_path"))
        if row[column]
    }
    assert {name: hashlib.sha256(storage.read(name)).hexdigest() for name in outputs} == outputs
    return photos, set(outputs)


def consistent(dest):
    """What holds after every run. Returns the photo rows by path."""
    storage = open_storage(dest)
    photos, outputs = assert_rows_are_true(dest)
    assert {file.name for folder in ("photos/", "weak/") for file in storage.walk(folder)} == outputs
    faces = [(row["path"], row["face"]) for row in rows(dest, "faces")]
    assert sorted(faces) == sorted((path, face) for path, row in photos.items() for face in range(row["face_count"]))
    scores = Counter((row["path"], row["face"], row["recogniser"]) for row in rows(dest, "scores"))
    assert {key[:2] for key in scores} <= set(faces)
    assert set(scores.values()) <= {1}
    assert not [*storage.walk(".agefm/journal/"), *storage.walk(".agefm/staged/")]
    return photos


def published(dest):
    storage = open_storage(dest)
    return {file.name.removeprefix("photos/"): storage.read(file.name) for file in storage.walk("photos/")}
