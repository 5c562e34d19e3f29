import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from agefm.schemas.manifest import TABLES
from agefm.schemas.outcome import Entry, Outcome
from agefm.schemas.rows import tables_of
from agefm.schemas.settings import Settings
from agefm_core.results import FaceResult, PhotoResult, Score

DOCS = Path(__file__).parents[2] / "docs"


def documented(text):
    return {
        name
        for line in text.splitlines()
        if line.startswith("| `")
        for name in re.findall(r"`(\w+)`", line.split("|")[1])
    }


@pytest.mark.parametrize("table", TABLES)
def test_files_of_version_1_have_todays_columns(table):
    assert pq.read_schema(Path(__file__).parent / f"format-1/{table}.parquet").equals(TABLES[table])


@pytest.mark.parametrize("table", TABLES)
def test_every_column_is_documented(table):
    sections = {section.split("\n")[0]: section for section in (DOCS / "manifest.md").read_text().split("\n## ")}
    assert documented(sections["In every table"] + sections[f"`{table}`"]) == set(TABLES[table].names)


def test_every_setting_is_documented():
    assert documented((DOCS / "settings.md").read_text()) >= set(Settings.model_fields)


def test_rows_hold_the_results_figures():
    scores = (Score("a", "surrogate", 0.3, 0.2, 0.25, 0.1, 0.0), Score("b", "held_out", 0.2, None, 0.3, 0.6, 0.1))
    result = PhotoResult("weak", reason="caf\udce9", faces=(FaceResult((1, 2, 3, 4), 0.9, "weak", scores=scores),))
    tables = tables_of([Outcome(Entry("a.jpg", 7, "v"), result, output="weak/a.jpg")], "run", "key")
    (photo,), (face,), rows = (tables[name].to_pylist() for name in TABLES)
    assert (photo["output_path"], photo["weak_path"], photo["asr"], photo["reason"]) == (None, "a.jpg", 1, "caf\\udce9")
    assert [face[f"box_{side}"] for side in ("left", "top", "right", "bottom")] == [1, 2, 3, 4]
    assert [
        (row["similarity_limit"], row["passed"], row["matches_original"], row["matches_target"]) for row in rows
    ] == [
        (0.2, False, False, False),
        (None, None, True, True),
    ]
