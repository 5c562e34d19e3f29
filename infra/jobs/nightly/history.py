"""DEST/evaluations: a file for each night, and the baselines that those files set."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from agefm.infra.dest import layout
from agefm.infra.storage import open_storage
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_files, read_table, write_rows
from agefm.schemas.nightly import HISTORY, SCORES
from agefm_core.results import Row

Series = tuple[str, str, str, float]


def series_of(row: Row) -> Series:
    """Other weights or another threshold make another recogniser."""
    return row["scope"], row["recogniser"], row["weights_sha256"], row["threshold"]


class NightlyHistory:
    """It has a lock and scratch files of its own, so that it never meets a protection run."""

    def __init__(self, dest: Storage) -> None:
        self._storage = open_storage(dest.resolve(layout.EVALUATIONS.rstrip("/")))

    @contextmanager
    def claim(self) -> Iterator[None]:
        with self._storage.lock():
            yield

    def baselines(self) -> dict[Series, Row]:
        files = parquet_files(self._storage, _inside(layout.NIGHTLY_HISTORY))
        nights = (read_table(self._storage, name).to_pylist() for name in files)  # to skip one could lose a baseline
        return {series_of(row): row for rows in nights for row in rows if row["is_baseline"]}

    def append(self, night: str, figures: Iterable[Row], scores: Iterable[Row]) -> None:
        for folder, schema, rows in (
            (layout.NIGHTLY_SCORES, SCORES, scores),
            (layout.NIGHTLY_HISTORY, HISTORY, figures),
        ):
            stamped = (row | {"night": night} for row in rows)
            write_rows(self._storage, f"{_inside(folder)}{night}.parquet", stamped, schema)


def _inside(folder: str) -> str:
    return folder.removeprefix(layout.EVALUATIONS)
