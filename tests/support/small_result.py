"""One small, real result for the tests that only read or extend one."""

import io
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps

from agefm.flows.protect import protect_flow
from agefm.infra.dest.destination import Destination
from agefm.schemas.settings import Settings
from agefm_core.samples import sample_path
from tests.support.photos import photo, write

HEADS = {"astronaut": (120, 20, 330, 230), "hopper": (80, 40, 440, 400)}


class Archive(NamedTuple):
    source: Path
    dest: Path
    settings: dict

    def edit(self, table, change):
        """`change` takes a row, and returns the values to set in it."""
        for file in self.dest.glob(f"manifest/{table}/*.parquet"):
            old = pq.read_table(file)
            new = [row | (change(row) or {}) for row in old.to_pylist()]
            pq.write_table(pa.Table.from_pylist(new, old.schema), file)


def heads(*names, side=160):
    image = Image.new("RGB", (side * len(names), side))
    for place, name in enumerate(names):
        head = Image.open(sample_path(name)).convert("RGB").crop(HEADS[name]).resize((side, side))
        image.paste(ImageOps.mirror(head) if place else head, (side * place, 0))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@cache  # a fixture would be made once for each module that imports it
def protected_once(folder):
    files = {f"{side}.png": heads("astronaut", side=side) for side in (150, 160, 170, 180)}
    write(folder / "in", files | {"two.png": heads("astronaut", "astronaut"), "cup.jpg": photo("coffee")})
    write(folder, {"target.png": heads("hopper", side=200)})
    settings = {"pack": "builtin", "workers": 1, "target": str(folder / "target.png")}
    assert protect_flow(str(folder / "in"), str(folder / "out"), Settings(**settings)).statuses["protected"] == 5
    return settings


@pytest.fixture
def archive(servers, tmp_path_factory, tmp_path):
    """Five protected photos, of which `two.png` has two faces, and one without a face."""
    settings = protected_once(folder := tmp_path_factory.getbasetemp() / "small-result")
    source, dest = (shutil.copytree(folder / name, tmp_path / name) for name in ("in", "out"))
    Destination(str(dest)).mark(str(source))
    return Archive(source, dest, settings)
