"""An evaluation's tables, drawn for a terminal."""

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
        console.line()
        say(table.title, "bold")
        columns = table.columns()
        ways = [_drawn(list(zip(*columns, strict=True))), _drawn(columns)]
        # Where it is too wide, the measures go down the side, if that helps.
        unbounded = console.options.update_width(10_000)
        console.print(min(ways, key=lambda way: max(console.width, console.measure(way, options=unbounded).maximum)))
    console.line()
    for note in report.notes:
        say(note)
    console.line()
    say(f"These tables, their rows and a contact sheet are in {report.dest}")


def _drawn(rows: list[tuple[str, ...]]) -> Table:
    header, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    columns = (Column(cell, justify="right" if at else "left", overflow="fold") for at, cell in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for row in body:
        table.add_row(*row)
    return table
