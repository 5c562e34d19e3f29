import io

import pytest
from rich.console import Console

from agefm.flows.text.evaluation import print_evaluation
from agefm.schemas.evaluation import Report
from agefm_core.evaluation.tables import Table

HEADER = ["Method", "ASR", "FID", "Owner match", "Any photo of owner", "Rank-1", "Linked"]
ROWS = [[name, f"{n}1.0 (5-20)", "-", *["2.5 (0-9) [1 lost]"] * 4] for n, name in ((1, "clean"), (2, "[red]\x1b"))]


def printed(width, rows=ROWS):
    report = Report(text="", heading="A **b**", tables=[Table("Title", HEADER, rows)], notes=[], dest="out", failed=0)
    print_evaluation(report, Console(file=(file := io.StringIO()), width=width))
    return [" ".join(line.split()) for line in file.getvalue().splitlines()]


def test_a_wide_terminal_gets_a_row_for_each_method_and_no_markup():
    lines = printed(200)
    assert lines[:4] == ["A b", "", "Title", "Method ASR Owner match Any photo of owner Rank-1 Linked"]
    assert lines[6].startswith("[red]? 21.0 (5-20) 2.5 (0-9) [1 lost]")


def test_a_narrow_terminal_gets_a_row_for_each_measure():
    assert {"Method clean [red]?", "ASR 11.0 (5-20) 21.0 (5-20)"} <= set(printed(80))


def test_many_groups_are_split_over_several_tables_and_no_figure_is_broken():
    lines = printed(80, [[f"group-{n}", f"{n}.5 (68-100)", *ROWS[0][2:]] for n in range(10, 30)])
    figures = " ".join(line.removeprefix("ASR ") for line in lines if line.startswith("ASR"))
    assert figures == " ".join(f"{n}.5 (68-100)" for n in range(10, 30))


@pytest.mark.parametrize(
    ("cells", "shown"),
    [(["0", "-"], False), (["0", "- / -"], False), (["3", "-"], True), (["0", "0.0 (0-9)"], True)],
)
def test_a_table_that_only_names_its_rows_is_empty(cells, shown):
    table = Table("", ["Method", "Held out", "n", "Undetected", "ASR"], [["age-2", "ir152", "3", *cells]])
    assert table.has_figures is shown
