"""DEST/evaluations: a file for each night, and the baselines that those files set."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra import names
from agefm.infra.manifest import parquet_bytes
from agefm.infra.storage import open_storage
from agefm.infra.storage.base import Storage
from agefm.schemas.manifest import FORMAT_VERSION
from agefm.schemas.nightly import EVALUATIONS_FOLDER, HISTORY, HISTORY_FOLDER, SCORES, SCORES_FOLDER
from agefm.schemas.rows import Row
from agefm_core.errors import UsageError

Series = tuple[str, str, str, float]


def series_of(row: Row) -> Series:
    """Other weights or another threshold make another recogniser."""
    return row["scope"], row["recogniser"], row["weights_sha256"], row["threshold"]


class History:
    """It has a lock and scratch files of its own, so that it never meets a protection run."""

    def __init__(self, dest: Storage) -> None:
        self._storage = open_storage(dest.resolve(EVALUATIONS_FOLDER.rstrip("/")))

    @contextmanager
    def claim(self) -> Iterator[None]:
        with self._storage.lock():
            yield

    def baselines(self) -> dict[Series, Row]:
        files = sorted(file.name for file in self._storage.walk(_inside(HISTORY_FOLDER)))
        nights = (self._read(name) for name in files if name.endswith(".parquet") and not names.is_litter(name))
        return {series_of(row): row for rows in nights for row in rows if row["is_baseline"]}

    def append(self, night: str, figures: Iterable[Row], scores: Iterable[Row]) -> None:
        for folder, schema, rows in ((SCORES_FOLDER, SCORES, scores), (HISTORY_FOLDER, HISTORY, figures)):
            stamped = [row | {"night": night, "format_version": FORMAT_VERSION} for row in rows]
            self._storage.write(
                f"{_inside(folder)}{night}.parquet", parquet_bytes(pa.Table.from_pylist(stamped, schema))
            )

    def _read(self, name: str) -> list[Row]:
        data = self._storage.read(name)
        try:
            return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False).to_pylist()
        except (pa.ArrowInvalid, OSError) as error:  # to skip it could lose a baseline
            raise UsageError(f"{self._storage.resolve(name)} is damaged: restore it, or delete it.") from error


def _inside(folder: str) -> str:
    return folder.removeprefix(EVALUATIONS_FOLDER)
