"""An evaluation's tables, drawn for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from agefm.flows.text.terminal import printable
from agefm.schemas.evaluation import Report


def print_evaluation(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style, markup=False, highlight=False, emoji=False, soft_wrap=True)

    say(report.heading.replace("**", ""))
    for table in report.tables:
        for part in _fitted(table.columns(), console):
            console.line()
            say(table.title, "bold")
            console.print(part)
    console.line()
    for note in report.notes:
        say(note)
    console.line()
    say(f"These tables, their rows and a contact sheet are in {report.dest}")


def _fitted(columns: list[tuple[str, ...]], console: Console) -> Iterator[Table]:
    """Where a table is too wide, its measures go down the side, and its rows across as many parts as that takes."""

    def fits(table: Table) -> bool:
        return console.measure(table, options=console.options.update_width(10_000)).maximum <= console.width

    def turned(some: list[tuple[str, ...]]) -> Table:
        return _drawn(list(zip(header, *some, strict=True)))

    header, *rows = zip(*columns, strict=True)
    if fits(whole := _drawn([header, *rows])):
        yield whole
        return
    while rows:
        count = 1
        while count < len(rows) and fits(turned(rows[: count + 1])):
            count += 1
        yield turned(rows[:count])
        rows = rows[count:]


def _drawn(rows: list[tuple[str, ...]]) -> Table:
    header, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    columns = (Column(cell, justify="right" if at else "left", overflow="fold") for at, cell in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for row in body:
        table.add_row(*row)
    return table
