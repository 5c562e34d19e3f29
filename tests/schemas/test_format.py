import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from agefm.infra.audit.full import audit
from agefm.infra.dest.rows import tables_of
from agefm.infra.report.page import write_report
from agefm.schemas.audit import Floors
from agefm.schemas.manifest import DECISIONS, FINDINGS, HISTORY, REFUSALS, TABLES
from agefm.schemas.outcome import Entry, Outcome
from agefm.schemas.settings import Settings
from agefm_core.results import FaceResult, PhotoResult, Score
from tests.support.results import published
from tests.support.runs import fill, night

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


def test_a_result_of_version_1_passes_its_audit_and_can_be_drawn(tmp_path):
    """agefm 0.1.0 wrote it, from public-domain portraits by NASA and the US Navy. Never write it anew."""
    dest = str(shutil.copytree(Path(__file__).parent / "format-1/result", tmp_path / "out"))
    record = audit(dest, Floors(min_release_rate=0.66, max_held_out_match=0, min_ssim=0.8))
    assert (record.failed, record.photos) == ([], 5)
    page = Path(write_report(dest)).read_text()
    assert "2 of 5 files have a copy" in page
    assert page.count("<img") == 4


def test_a_result_of_version_1_is_run_again_and_keeps_the_copies_whose_sources_are_away(tmp_path):
    dest = shutil.copytree(Path(__file__).parent / "format-1/result", tmp_path / "out")
    before = published(dest)
    fill(tmp_path, "new.jpg")
    assert night(tmp_path).opened == ["new.jpg"]
    assert published(dest) == before | {"new.jpg": b"onenew.jpg"}
    assert audit(str(dest)).ok


@pytest.mark.parametrize(
    ("table", "schema"),
    {
        **TABLES,
        "history.parquet": HISTORY,
        "findings.parquet": FINDINGS,
        "refusals": REFUSALS,
        "decisions": DECISIONS,
    }.items(),
    ids=lambda _: "",
)
def test_every_column_is_documented(table, schema):
    sections = {section.split("\n")[0]: section for section in (DOCS / "manifest.md").read_text().split("\n## ")}
    shared = sections["In every table"] if table in TABLES else ""
    assert documented(shared + sections[f"`{table}`"]) == set(schema.names)


def test_every_setting_is_documented():
    settings = {field.alias or name for name, field in Settings.model_fields.items()}
    assert documented((DOCS / "settings.md").read_text()) >= settings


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
