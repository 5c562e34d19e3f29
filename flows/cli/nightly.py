from typing import Annotated

from typer import Argument, Exit, Option, echo

from agefm.flows.cli import flags


def nightly(
    dest: Annotated[str, Argument(metavar="DEST", help="A result of `agefm protect`.")],
    sample: Annotated[int | None, Option(metavar="N", help="How many photos to score. [default: 1000]")] = None,
    sample_seed: Annotated[int | None, Option(metavar="N", help="Chooses them. [default: the date]")] = None,
    source: Annotated[
        str | None, Option(metavar="DIR", help="The originals. [default: the SOURCE of the last run]")
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="DIR", help="Also run `agefm evaluate` on these labelled photos.")
    ] = None,
    people: Annotated[int | None, Option(metavar="N", help="Only the first N people of them.")] = None,
    queue: Annotated[
        bool | None, Option("--queue", help="Have the next `agefm protect` redo the photos that match.")
    ] = None,
    accept: Annotated[bool | None, Option("--accept", help="Make tonight's figures the baseline.")] = None,
    pack: flags.Pack = None,
    workers: flags.Workers = None,
    config: flags.Config = None,
) -> None:
    """Score a sample of DEST's protected photos again with held-out recognisers, and add it to DEST's history.

    The exit status is 1 if protection has dropped beyond the sampling error or could not be measured.
    """
    from agefm.flows.launch import launch
    from agefm.infra.jobs.nightly.request import NightlyRequest
    from agefm.schemas.nightly import NightFailed, NightlySettings

    settings = flags.settings_from(NightlySettings, locals())
    try:
        echo(launch("agefm.flows.nightly:nightly_flow", NightlyRequest, [dest], settings).text)
    except NightFailed as failure:
        echo(failure)
        raise Exit(1) from None
