from typing import Annotated

from typer import Argument, echo

from agefm.flows.cli.protect import run
from agefm.flows.cli.report import report
from agefm.schemas.settings import Settings


def demo(dest: Annotated[str, Argument(metavar="[DEST]", help="A new folder for the result.")] = "agefm-demo") -> None:
    """Protect a few sample photos with the builtin pack, and draw a report. Nothing is downloaded."""
    from agefm.infra.dest.destination import Destination
    from agefm.schemas.errors import as_usage_error
    from agefm_core.samples import FACELESS, PORTRAITS, sample_path

    with as_usage_error():
        folder = Destination(dest)
        folder.check()
        with folder.claim():
            for path in map(sample_path, (*PORTRAITS, FACELESS[0])):
                folder.storage.write(f"originals/{path.name}", path.read_bytes())
    run(f"{folder.uri}/originals", dest, Settings(pack="builtin"))
    echo(f"The originals, to compare: {folder.uri}/originals")
    report(dest, show_originals=True)
