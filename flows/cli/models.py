import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer, echo

from agefm.flows.cli import flags
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError

if TYPE_CHECKING:
    from agefm_core.models.packs import Pack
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
def list_models(config: flags.Config = None) -> None:
    """Show each pack's files, their licences and whether they are here."""
    from agefm_core.models.catalogue import DINOV2_SMALL, FID_INCEPTION
    from agefm_core.models.packs import PACKS
    from agefm_core.models.specs import ONNX, RECOGNISERS
    from agefm_core.models.weights import cache_dir, problem_with

    packs = {config: _pack(None, config)} if config else {f"{name} pack": pack for name, pack in PACKS.items()}
    sections = {
        f"{title} ({', '.join(f'{model}: {role}' for model, role in pack.roles.items())})": pack.files
        for title, pack in packs.items()
    }
    ready = {name: spec.weights for name, spec in RECOGNISERS.items() if spec.loader == ONNX}
    sections[f"ONNX recognisers (optional: {', '.join(ready)})"] = tuple(ready.values())
    for title, files in (sections | {"FID (optional)": (FID_INCEPTION, DINOV2_SMALL)}).items():
        echo(title)
        for file in files:
            echo(f"  {file.name:<44}{'not ready' if problem_with(file) else 'ready':<11}{file.licence}")
    echo(f"Downloads go to {cache_dir()}. `agefm models check` says why a file is not ready.")


@app.command()
def fetch(
    pack: flags.Pack = None, config: flags.Config = None, fid: WithFid = False, dinov2: WithDinov2 = False
) -> None:
    """Download the files of a pack that are not here, and verify them."""
    from agefm.infra.jobs.downloads import fetch_missing

    files = _files(_pack(pack, config), fid, dinov2)
    fetch_missing(files, announce=True, even_in_part=True)
    echo(f"All {len(files)} files are ready.")


@app.command()
def check(
    pack: flags.Pack = None, config: flags.Config = None, fid: WithFid = False, dinov2: WithDinov2 = False
) -> None:
    """Verify a pack's files, load its networks and try its recognisers on sample faces. Nothing is downloaded."""
    from agefm_core.models.weights import problem_with, raise_together

    models = _pack(pack, config)
    raise_together(map(problem_with, files := _files(models, fid, dinov2)))
    from agefm_core.pipeline.load_check import check_loading

    check_loading(models)
    echo(f"All {len(files)} files are intact, and the pack loads.")
    for spec in models.recognisers.values():
        try:
            spec.threshold()
        except UsageError as error:
            echo(f"Before `agefm protect`: {error}")


@app.command()
def calibrate(
    dataset: flags.Dataset,
    pack: flags.Pack = None,
    config: flags.Config = None,
    as_json: Annotated[bool, Option("--json", help="Print only the thresholds, by protocol, as JSON.")] = False,
) -> None:
    """Find each recogniser's threshold for 1% false accepts on your own photos.

    What it prints is a settings file: save it and pass it with --config, or add it to the one that you have.
    """
    from agefm.infra.jobs.calibrate import as_settings, calibrate_pack

    models = _pack(pack, config)
    found = calibrate_pack(dataset, models, partial(echo, err=True))
    if as_json:
        echo(as_settings(found, models), err=True)
        thresholds = {protocol: {name: one.threshold for name, one in row.items()} for protocol, row in found.items()}
        echo(json.dumps(thresholds, indent=2))
    else:
        echo(as_settings(found, models))


@app.command()
def directions(
    photos: Annotated[str, Argument(metavar="PHOTOS", help="A folder of photos.")],
    labels: Annotated[str, Argument(metavar="LABELS", help="A CSV file with a row for each photo or subfolder.")],
    out: Annotated[Path, Argument(metavar="FILE", help="The new file, such as mine.npz.")],
    column: Annotated[
        list[str],
        Option(
            metavar="NAME[=VALUE]", help="A column of numbers or of yes and no, or one value of a column. Repeatable."
        ),
    ],
    credit: Annotated[str, Option(help="Where the photos come from. It is kept in FILE.")] = "",
    pack: flags.Pack = None,
    config: flags.Config = None,
) -> None:
    """Fit attribute directions for a pack's generator from labelled photos.

    Use them with `--directions FILE --attribute NAME:AMOUNT`.
    """
    from agefm.infra.jobs.directions import fit_directions
    from agefm_core.models.directions import directions_file

    if out.exists() or not out.parent.is_dir():
        raise UsageError(f"{out} exists already, or its folder does not: choose a new name in an existing folder.")
    fitted = fit_directions(photos, labels, column, _pack(pack, config), echo)
    out.write_bytes(directions_file(fitted, credit))
    echo(f"Use it with: --directions {out} --attribute {next(iter(fitted))}:0.5")


@app.command()
def train(
    dataset: flags.Dataset,
    out: Annotated[Path, Argument(metavar="FOLDER", help="For the weights and the checkpoint.", file_okay=False)],
    steps: Annotated[int, Option(min=1, help="In all, with those that FOLDER has done.")] = 4000,
    pairs: Annotated[int, Option(min=1, help="Pairs of photos in a step.")] = 28,
    rate: Annotated[float, Option(min=0, help="The highest learning rate.")] = 0.0007,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train the step rule of `age-plus` further, on a GPU if there is one. The same command goes on after a stop."""
    from agefm.infra.jobs.train import train_rule

    train_rule(dataset, out, steps, pairs, rate, seed, echo)


def _pack(pack: flags.Pack, config: flags.Config) -> "Pack":
    from agefm_core.models.packs import pack_for

    return pack_for(Settings.load(config, pack=pack).options)


def _files(pack: "Pack", fid: bool, dinov2: bool) -> "tuple[WeightFile, ...]":
    from agefm_core.models.catalogue import DINOV2_SMALL, FID_INCEPTION

    return pack.files + (FID_INCEPTION,) * fid + (DINOV2_SMALL,) * dinov2
