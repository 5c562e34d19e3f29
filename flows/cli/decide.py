from typing import Annotated

from typer import Argument, Option, echo

from agefm.flows.cli import flags
from agefm.flows.text.terminal import many
from agefm_core.errors import UsageError


def decide(
    dest: flags.Result,
    path: Annotated[str | None, Argument(metavar="[PATH]", help="The photo, from the top of SOURCE.")] = None,
    action: Annotated[
        str | None,
        Argument(metavar="[ACTION]", help="withhold, release or clear; for a face leave, cover, strengthen or add."),
    ] = None,
    face: Annotated[int | None, Option(metavar="N", help="The face's number in the manifest, from 0.")] = None,
    box: Annotated[
        str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="A face, in the pixels of the upright original.")
    ] = None,
    file: Annotated[
        str | None, Option("--from", metavar="FILE.csv", help="Many decisions: path, action, face, box, note.")
    ] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why.")] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Who decides. [default: your user name]")] = None,
) -> None:
    """Record a decision about a photo or a face, which every later run obeys.

    A copy that shows more than the decision allows is removed at once. The rest takes effect at the next run.
    """
    from agefm.infra.jobs import decide as job
    from agefm.infra.jobs.decision_file import parse_box, read_requests

    if file and not (path or box or face is not None):
        requests = read_requests(file, note)
    elif path and action and not file:
        requests = [job.Request(path, action, face, None if box is None else parse_box(box), note)]
    else:
        raise UsageError("Give a PATH and an ACTION, or --from FILE.csv alone.")
    decided = job.decide(dest, requests, by)
    echo(f"Stored {many(len(decided.decisions), 'decision')}. Published copies removed: {decided.removed or 'none'}.")
    if decided.is_busy:
        echo("A run is writing to DEST. It brings the manifest up to date before it ends.")
    if any(decision.action != "withhold" for decision in decided.decisions):
        echo("The next run applies the rest. `agefm protect SOURCE DEST --decided` does just that.")
