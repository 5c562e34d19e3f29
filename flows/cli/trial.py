"""Commands for trying agefm on your own photos before a run."""

from typing import Annotated

from typer import Argument, Option, echo

from agefm.flows.cli import flags
from agefm.schemas.errors import as_usage_error
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError


def compare(
    first: Annotated[str, Argument(metavar="A", help="A photo, such as an original.")],
    second: Annotated[str, Argument(metavar="B", help="Another, such as its protected copy.")],
    pack: flags.Pack = None,
    config: flags.Config = None,
) -> None:
    """Say whether each recogniser takes two photos for the same person. Writes nothing."""
    settings = flags.settings_from(Settings, locals())

    from agefm.flows.text.in_process import comparison_text
    from agefm.infra.jobs.in_process import likeness

    echo(comparison_text(likeness.compare(first, second, settings.options)))


def preview(
    source: Annotated[str, Argument(metavar="SOURCE", help="A photo, a folder or s3://bucket/prefix. Only read.")],
    output: Annotated[str, Option(metavar="FILE", help="The PNG file to write.")] = "agefm-preview.png",
    count: Annotated[int, Option(min=1, max=20, metavar="N", help="Photos to show.")] = 3,
    sample: Annotated[int, Option(min=2, metavar="N", help="Photos whose faces are counted for the time.")] = 40,
    pack: flags.Pack = None,
    method: flags.Method = None,
    target: flags.Target = None,
    seed: flags.Seed = None,
    workers: flags.Workers = None,
    config: flags.Config = None,
) -> None:
    """Draw a few of your own photos at each strength, side by side, and estimate the time for all of SOURCE."""
    settings = flags.settings_from(Settings, locals())

    from pathlib import Path

    from agefm.infra.source.listing import Source
    from agefm.infra.storage import names

    with as_usage_error():
        photos = Source(source, settings.include, settings.exclude, settings.key_list)
        file = Path(output).expanduser().resolve()
        if file.suffix.lower() != ".png" or not file.parent.is_dir():
            raise UsageError(f"--output takes a .png file in a local folder that exists, and not {output}.")
        if str(file) == photos.uri or (not photos.only and photos.storage.relative(str(file))):
            raise UsageError(f"{file} lies in SOURCE, which is only read: choose another place with --output.")

        from agefm.flows.text.in_process import preview_text
        from agefm.infra.jobs.in_process.preview import preview
        from agefm.infra.jobs.in_process.preview_sheet import preview_sheet

        made = preview(photos, settings, count, sample, shown=True)
        file.write_bytes(preview_sheet(made))
    echo(preview_text(made))
    echo(f"The preview, which shows original faces and must stay private: {names.escape(str(file))}")
