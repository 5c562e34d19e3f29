from typing import Annotated

from typer import Exit, Option, echo

from agefm.flows.cli import flags
from agefm.flows.text.audit import audit_text
from agefm.schemas.audit import Floors
from agefm_core.errors import UsageError


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise UsageError(f"A floor is a number from 0 to 1, as in 0.95 or 95%, and not {text!r}.")
    return round(share, 12)


def _floor(help: str) -> object:
    return Option(parser=_share, metavar="0..1", help=help)


def audit(
    dest: flags.Result,
    min_release_rate: Annotated[
        float | None, _floor("The least share of protected among protected, weak and failed photos.")
    ] = None,
    max_held_out_match: Annotated[
        float | None, _floor("The largest share of released faces that a held-out recogniser may match.")
    ] = None,
    min_ssim: Annotated[float | None, _floor("The least SSIM of any released face.")] = None,
    output: Annotated[
        str | None, Option(metavar="FOLDER", help="Where to store the record. [default: DEST/audits]")
    ] = None,
) -> None:
    """Check a result: the manifest against itself, against the files, and against your floors.

    The exit status is 0 if every check passes, 1 if one fails, and 2 if there is no verdict.
    """
    from agefm.infra.audit import full
    from agefm.schemas.errors import as_usage_error

    floors = Floors(min_release_rate=min_release_rate, max_held_out_match=max_held_out_match, min_ssim=min_ssim)
    with as_usage_error():
        result = full.audit(dest, floors, output)
    echo(audit_text(result))
    if not result.ok:
        raise Exit(1)
