from typing import Annotated

from typer import Option, echo

from agefm.flows.cli import flags


def report(
    dest: flags.Result,
    show_originals: Annotated[
        bool, Option("--show-originals", help="Also show unprotected faces. The page must then stay private.")
    ] = False,
    output: Annotated[str | None, Option(metavar="FILE", help="Where to write it. [default: DEST/report.html]")] = None,
) -> None:
    """Draw a result as one HTML page that needs no network."""
    from agefm.infra.report.page import write_report
    from agefm.infra.storage import names
    from agefm.schemas.errors import as_usage_error

    with as_usage_error():
        address = names.escape(write_report(dest, show_originals, output))
    echo(f"The report{', which shows original faces' if show_originals else ''}: {address}")
