from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer, echo

from agefm.flows.commands import flags
from agefm_core.errors import ModelError
from agefm_core.options import Options

if TYPE_CHECKING:
    from agefm_core.models.weights import WeightFile

app = Typer(rich_markup_mode=None)
WithFid = Annotated[bool, Option("--fid", help="Also the Inception network, which only FID needs.")]
WithDinov2 = Annotated[bool, Option("--dinov2", help="Also DINOv2, for a Fréchet distance in `agefm evaluate`.")]


@app.callback(invoke_without_command=True)
def _models(context: Context) -> None:
    """List, fetch and check model files. AGEFM_MODEL_DIR names a folder to look in first."""
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models() -> None:
    """Show each pack's files, their licences and whether they are here."""
    from agefm_core.models.catalogue import DINOV2_SMALL, FID_INCEPTION
    from agefm_core.models.packs import PACKS
    from agefm_core.models.weights import cache_dir

    sections = {
        f"{name} pack ({', '.join(f'{model}: {role}' for model, role in pack.roles.items())})": pack.files
        for name, pack in PACKS.items()
    }
    for title, files in (sections | {"FID (optional)": (FID_INCEPTION, DINOV2_SMALL)}).items():
        echo(title)
        for file in files:
            echo(f"  {file.name:<44}{'not ready' if _problem(file) else 'ready':<11}{file.licence}")
    echo(f"Downloads go to {cache_dir()}. `agefm models check` says why a file is not ready.")


@app.command()
def fetch(pack: flags.Pack = None, fid: WithFid = False, dinov2: WithDinov2 = False) -> None:
    """Download the files of a pack that are not here, and verify them."""
    from agefm.infra.request import fetch_missing

    files = _files(pack, fid, dinov2)
    fetch_missing(files, announce=True)
    echo(f"All {len(files)} files are ready.")


@app.command()
def check(pack: flags.Pack = None, fid: WithFid = False, dinov2: WithDinov2 = False) -> None:
    """Verify a pack's files and load its networks. Nothing is downloaded."""
    files = _files(pack, fid, dinov2)
    if problems := list(dict.fromkeys(filter(None, map(_problem, files)))):
        raise ModelError("\n".join(problems))
    from agefm_core.protector import Protector

    Protector(Options(pack=pack) if pack else Options())
    echo(f"All {len(files)} files are intact, and the pack loads.")


def _files(pack: flags.Pack, fid: bool, dinov2: bool) -> "tuple[WeightFile, ...]":
    from agefm_core.models.catalogue import DINOV2_SMALL, FID_INCEPTION
    from agefm_core.models.packs import PACKS

    return PACKS[pack or Options().pack].files + (FID_INCEPTION,) * fid + (DINOV2_SMALL,) * dinov2


def _problem(file: "WeightFile") -> str | None:
    from agefm_core.models.weights import locate

    try:
        locate(file)
    except ModelError as error:
        return str(error)
    return None
