import json
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option, echo

from agefm.flows.commands import flags
from agefm_core.options import Options

if TYPE_CHECKING:
    from agefm_core.evaluation.calibration import Calibration


def calibrate(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A folder with one subfolder of photos for each person.")],
    pack: flags.Pack = None,
    as_json: Annotated[bool, Option("--json", help="Print only the thresholds, by protocol, as JSON.")] = False,
) -> None:
    """Find each recogniser's threshold for 1% false accepts on your own photos.

    What it prints is a settings file: save it and pass it with --config.
    """
    found = _measure(dataset, Options(pack=pack) if pack else Options())
    if as_json:
        echo(_as_settings(found), err=True)
        thresholds = {protocol: {name: one.threshold for name, one in row.items()} for protocol, row in found.items()}
        echo(json.dumps(thresholds, indent=2))
    else:
        echo(_as_settings(found))


def _measure(dataset: str, options: Options) -> "dict[str, dict[str, Calibration]]":
    import numpy as np

    from agefm.infra.dataset import people_in
    from agefm.infra.progress import progress
    from agefm.infra.request import as_usage_error, fetch_missing
    from agefm.infra.source import Source
    from agefm_core.evaluation import calibration
    from agefm_core.evaluation.reader import crops_of, embed, portrait_of
    from agefm_core.evaluation.similarity import Vectors, similarities
    from agefm_core.models.packs import PACKS
    from agefm_core.models.specs import Protocol
    from agefm_core.request import load_finder

    with as_usage_error():
        source = Source(dataset)
        photos = [(person, entry.path) for person, entries in people_in(source).items() for entry in entries]
    calibration.check_pairs([person for person, _ in photos])
    pack = PACKS[options.pack]
    fetch_missing(pack.files, announce=True)
    people: list[str] = []
    vectors: dict[Protocol, list[Vectors]] = {protocol: [] for protocol in get_args(Protocol)}
    with as_usage_error(), progress("Calibrating", len(photos), shown=True) as advance:
        for batch in (photos[at : at + 8] for at in range(0, len(photos), 8)):
            seen = [(who, one) for who, path in batch if (one := portrait_of(load_finder(pack), source.read(path)))]
            people += [person for person, _ in seen]
            for protocol, rows in vectors.items():
                rows += embed([crops_of(portrait, pack.roles, protocol) for _, portrait in seen])
            advance(len(batch))
    if len(people) < len(photos):
        echo(f"Left out, as unreadable or without a face: {len(photos) - len(people)} of {len(photos)}.", err=True)
    calibration.check_pairs(people)

    def calibrated(name: str, rows: list[Vectors]) -> "Calibration":
        column = np.stack([row[name] for row in rows])
        return calibration.calibrate(similarities(name, column, column), people)

    return {protocol: {name: calibrated(name, rows) for name in pack.roles} for protocol, rows in vectors.items()}


def _as_settings(found: "dict[str, dict[str, Calibration]]") -> str:
    def table(protocol: str) -> list[str]:
        lines = ((f"{name} = {one.threshold}", one.genuine_accepts) for name, one in found[protocol].items())
        return ["[thresholds]", *(f"{line:<24}# accepts {share:.1%} of genuine pairs" for line, share in lines)]

    pairs = next(iter(found["aligned"].values()))
    return "\n".join(
        [
            f"# 1% false accepts over {pairs.impostor_pairs:,} impostor pairs; {pairs.genuine_pairs:,} genuine pairs.",
            *table("aligned"),
            "",
            "# In their place, for `agefm evaluate --protocol whole-frame` only:",
            *(f"# {line}" for line in table("whole-frame")),
        ]
    )
