from typing import Annotated

from typer import Argument, Exit, Option, echo


def status(
    dest: Annotated[str, Argument(metavar="DEST", help="A folder or S3 prefix that `agefm protect` writes to.")],
    as_json: Annotated[bool, Option("--json", help="Print the run's summary as JSON.")] = False,
) -> None:
    """Show how far the latest run in DEST has come, how fast it goes, and whether it is alive. Writes nothing.

    The exit status is 0 while it runs and if it finished with no failed photo, 2 without a run, and otherwise 1.
    """
    from agefm.flows.text.status import status_text
    from agefm.infra.dest.runs.status import latest_run

    summary = latest_run(dest)
    echo(summary.model_dump_json(indent=2) if as_json else status_text(summary))
    if not (summary.ok or summary.state == "running"):
        raise Exit(1)
