import sys
from collections.abc import Sequence
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from agefm.flows.cli import flags
from agefm.schemas.errors import as_usage_error

if TYPE_CHECKING:
    from agefm.infra.dest.destination import Destination
    from agefm.infra.review.queues import Hit

AGEFM = (sys.executable, "-P", "-c", "from agefm.flows.cli.main import main; main()")
Port = Annotated[
    int, Option(min=0, max=65535, metavar="N", show_default=False, help="The page's port. [default: a free one]")
]
By = Annotated[str | None, Option(metavar="NAME", help="Who decides. [default: your user name]")]


def review(dest: flags.Result, by: By = None, port: Port = 0) -> None:
    """Look through a result in your browser, decide about photos and faces, and apply the decisions.

    The page shows unprotected faces, so it is served to this machine alone, at a secret address. Ctrl-C ends it.
    """
    from agefm.infra.dest.reader import open_result

    with as_usage_error():
        _serve(open_result(dest), by, port)


def find(
    dest: flags.Result,
    photos: Annotated[list[str], Argument(metavar="PHOTO...", help="Unprotected photos of one person, alone in each.")],
    page: Annotated[bool, Option(help="Open what was found as a queue of the review page.")] = True,
    by: By = None,
    port: Port = 0,
) -> None:
    """Find the photos of one person, as when consent is withdrawn. Decides nothing, and stores no embedding."""
    from agefm.infra.dest.reader import open_result

    with as_usage_error():
        result = open_result(dest)

        from agefm.flows.text.in_process import found_text
        from agefm.infra.jobs.in_process.find import find_person

        found = find_person(result, photos, shown=True)
        echo(found_text(found))
        if page:
            _serve(result, by, port, found.queue)


def _serve(dest: "Destination", by: str | None, port: int, found: "Sequence[Hit] | None" = None) -> None:
    from contextlib import suppress

    from agefm.flows.cli.main import Interrupted
    from agefm.infra.review.server import serving
    from agefm.infra.review.session import Session

    with serving(Session(dest, AGEFM, by, found), port) as address, suppress(Interrupted):
        echo(f"Open this address in your browser, and keep it to yourself:\n\n    {address}\n")
        echo("Each decision is saved as you make it. Ctrl-C ends the page.")
        Event().wait()
