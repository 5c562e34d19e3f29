from typing import Annotated

from typer import Argument, Exit, Option, echo

from agefm.flows.cli import flags
from agefm.schemas.settings import Settings
from agefm_core.process import starting_up


def protect(
    source: Annotated[str, Argument(metavar="SOURCE", help="A photo, a folder or s3://bucket/prefix. Only read.")],
    dest: Annotated[
        str, Argument(metavar="DEST", help="A new folder or S3 prefix, or an earlier result to go on with.")
    ],
    pack: flags.Pack = None,
    method: flags.Method = None,
    strength: flags.Strength = None,
    target: flags.Target = None,
    attribute: flags.Attributes = None,
    directions: flags.Directions = None,
    on_weak: flags.OnWeak = None,
    cover_style: flags.CoverStyle = None,
    keep_faceless: Annotated[bool | None, Option(help="Also copy photos in which no face was found.")] = None,
    format: flags.Format = None,
    max_side: Annotated[
        int | None, Option(metavar="PIXELS", help="Reduce larger photos to this on their longer side.")
    ] = None,
    quality: Annotated[
        int | None, Option(metavar="1-100", help="Of JPEG, WebP, HEIC and AVIF copies. [default: near the source's]")
    ] = None,
    keep_captions: Annotated[
        bool | None, Option(help="Keep titles, captions, alt text and keywords, which can name people.")
    ] = None,
    keys: Annotated[
        str | None,
        Option(metavar="FILE", help="Keys to do in place of listing SOURCE: text, CSV, Parquet or an S3 Inventory."),
    ] = None,
    include: Annotated[list[str] | None, Option(metavar="GLOB", help="Take only these files. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="GLOB", help="Leave these out. Repeatable.")] = None,
    prune: Annotated[
        bool | None, Option(help="Remove the copies of photos that have gone from SOURCE, or are excluded.")
    ] = None,
    decided: Annotated[
        bool | None, Option("--decided", help="Do only the photos with decisions that are not applied yet.")
    ] = None,
    reset: Annotated[
        bool | None, Option("--reset", help="Use the default for each photo setting not given, and not DEST's last.")
    ] = None,
    moved: Annotated[bool | None, Option("--moved", help="SOURCE is DEST's own archive at a new address.")] = None,
    deadline: Annotated[
        str | None, Option(metavar="WHEN", help="Stop cleanly at 06:00, at '06:00 Europe/Berlin', or after 8h.")
    ] = None,
    seed: flags.Seed = None,
    workers: flags.Workers = None,
    config: flags.Config = None,
    facepp: flags.Facepp = None,
    facepp_originals: flags.FaceppOriginals = None,
    facepp_url: flags.FaceppUrl = None,
    facepp_rate: flags.FaceppRate = None,
    facepp_max_calls: flags.FaceppMaxCalls = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be done and why. Write nothing.")] = False,
    list_files: Annotated[
        bool, Option("--list", help="A dry run that also names each file, after its reason.")
    ] = False,
) -> None:
    """Write protected, checked copies of the photos in SOURCE to DEST/photos.

    Run it again to go on after a stop, or to do only what is new. DEST remembers its photo settings.

    The exit status is 0 if no photo failed, 1 if some did or the run is incomplete, and 2 for a wrong call.
    """
    settings = flags.settings_from(Settings, locals(), attributes=flags.parse_attributes(attribute))
    _estimate(source, dest, settings, list_files) if dry_run or list_files else run(source, dest, settings)


def run(source: str, dest: str, settings: Settings) -> None:
    with starting_up():
        from agefm.flows.launch import launch_protection
        from agefm.flows.text.summary import summary_text

    summary = launch_protection(source, dest, settings, shown=True)
    echo(summary_text(summary))
    if not summary.ok:
        raise Exit(1)


def _estimate(source: str, dest: str, settings: Settings, list_files: bool) -> None:
    from agefm.flows.text.plan import plan_text
    from agefm.flows.text.terminal import printable
    from agefm.infra.jobs.protect.estimate import estimate

    found = estimate(
        source, dest, settings, (lambda why, path: echo(f"{why}\t{printable(path)}")) if list_files else None
    )
    changed = found.settings.model_dump_json(exclude_defaults=True, exclude={"reset"})
    echo(f"Settings that are not the default: {changed}")
    echo(plan_text(found.plan))
    if found.plan.to_open:
        echo("The time depends on the number of faces. `agefm preview SOURCE` counts some, and estimates it.")
    if not found.has_models:
        echo(f"Some models of the {found.settings.pack} pack are not ready: see `agefm models list`.")
    echo("Nothing was written.")
