"""Runs the queries of docs/manifest.md as they are printed."""

import json
import re
import shutil
from pathlib import Path

import duckdb
import pytest

from tests.infra.audit.results import FIRST, SECOND, Result

ROOT = Path(__file__).parents[3]
START, *QUESTIONS = (ROOT / "docs/manifest.md").read_text().partition("\n## Queries")[2].split("\n### ")
OLD_RUN = "20270102T073754629Z-f0b9"
# A column of each answer, and how it begins.
EXPECTED = {
    "Which photos were left out, and why": (
        0,
        ["bad.png", "clip.mp4", "kitchen/coffee.jpg", "kitchen/cut-short.jpg", "notes.txt", "weak.png"],
    ),
    "The weakest faces": (0, ["trip/blurred.png", "trip/group.png"]),
    "ASR by folder": (2, [0.5, 1, 0]),
    "One night against another": (2, [8, 5]),
    "Speed, night by night": (1, ["align", "attack", "commit"]),
    "Held-out matches, night by night": (3, [0, 1 / 3]),
    "Which settings and weights made this file": (0, [OLD_RUN]),
}


def code(section, language):
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The sample of version 1, and a later run whose summary has a field that the sample's lacks."""
    folder = tmp_path_factory.mktemp("queries")
    shutil.copytree(ROOT / "tests/schemas/format-1/result", folder / "out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.infra.audit.results.new_run_id", lambda: "2999-new")
        Result(folder).run({"first": FIRST, "second": SECOND}).add_facepp()
    summary = folder / "out/runs/2999-new/summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"added_later": {"a": 1}}))
    return folder


@pytest.mark.parametrize("section", QUESTIONS, ids=lambda section: section.split("\n")[0])
def test_duckdb_and_pandas_give_the_right_answer(folder, monkeypatch, section):
    monkeypatch.chdir(folder)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        by_sql = database.execute(code(START, "sql")).execute(code(section, "sql")).fetchall()
    *steps, answer = code(section, "python").splitlines()
    names = {}
    exec("\n".join([code(START, "python"), *steps]), names)
    by_pandas = eval(answer, names).to_numpy().tolist()

    assert len(by_sql) == len(by_pandas)
    for sql_row, pandas_row in zip(by_sql, by_pandas, strict=True):
        for first, second in zip(sql_row, pandas_row, strict=True):
            assert json.loads(first) == second if isinstance(second, dict) else first == pytest.approx(second)
    column, expected = EXPECTED[section.split("\n")[0]]
    assert [row[column] for row in by_sql][: len(expected)] == pytest.approx(expected)
