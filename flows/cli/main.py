"""The `agefm` command. Commands import what they need when they run, so that help comes at once."""

import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from agefm.flows.cli import (
    audit,
    decide,
    demo,
    evaluate,
    models,
    nightly,
    protect,
    report,
    review,
    status,
    study,
    trial,
)
from agefm.schemas.errors import RunStopped, describe
from agefm_core.errors import UsageError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(protect.protect)
app.command()(demo.demo)
app.command()(decide.decide)
app.command()(status.status)
app.command()(trial.preview)
app.command()(review.review)
app.command()(review.find)
app.command()(trial.compare)
app.command()(audit.audit)
app.command()(report.report)
app.command()(evaluate.evaluate)
app.command()(nightly.nightly)
app.command()(study.study)
app.add_typer(models.app, name="models")


class Interrupted(BaseException):
    """Not KeyboardInterrupt, which Typer would turn into a silent exit."""


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"agefm {version('agefm')}")
        raise typer.Exit


@app.callback()
def _agefm(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Protects photos from face recognition, checks every copy and records the result in Parquet."""


def _interrupt(*_: object) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C would cut the clean-up short
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Interrupted


def _exit(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)


def main() -> None:
    # Prefect's logs still reach its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    is_resumable = not {"preview", "compare", "find", "review", "status", "decide"}.intersection(sys.argv[1:2])
    goes_on = " What was finished is kept, and the same command goes on from there." if is_resumable else ""
    try:
        app()
    except UsageError as error:
        _exit(2, f"Error: {error}")
    except Interrupted:
        _exit(1, f"Interrupted.{goes_on}")
    except (RunStopped, OSError) as error:
        cause = describe(error) if isinstance(error, OSError) else error
        _exit(1, f"Stopped: {cause}{goes_on}")
    finally:
        gc.freeze()  # or the exit would search all of Prefect's and Ray's objects for garbage
