import json
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Option, echo

from agefm.flows.commands import flags
from agefm.schemas.settings import Settings

if TYPE_CHECKING:
    from agefm_core.evaluation.calibration import Calibration
    from agefm_core.models.packs import Pack


def calibrate(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A folder with one subfolder of photos for each person.")],
    pack: flags.Pack = None,
    config: flags.Config = None,
    as_json: Annotated[bool, Option("--json", help="Print only the thresholds, by protocol, as JSON.")] = False,
) -> None:
    """Find each recogniser's threshold for 1% false accepts on your own photos.

    What it prints is a settings file: save it and pass it with --config, or add it to the one that you have.
    """
    from agefm_core.models.packs import pack_for

    models = pack_for(Settings.load(config, pack=pack).options)
    found = _measure(dataset, models)
    if as_json:
        echo(_as_settings(found, models), err=True)
        thresholds = {protocol: {name: one.threshold for name, one in row.items()} for protocol, row in found.items()}
        echo(json.dumps(thresholds, indent=2))
    else:
        echo(_as_settings(found, models))


def _measure(dataset: str, pack: "Pack") -> "dict[str, dict[str, Calibration]]":
    import numpy as np

    from agefm.infra.dataset import people_in
    from agefm.infra.progress import progress
    from agefm.infra.request import as_usage_error, fetch_missing
    from agefm.infra.source import Source
    from agefm_core.evaluation import calibration
    from agefm_core.evaluation.reader import crops_of, embed, portrait_of
    from agefm_core.evaluation.similarity import Vectors, similarities
    from agefm_core.models.specs import Protocol
    from agefm_core.request import load_finder

    with as_usage_error():
        source = Source(dataset)
        photos = [(person, entry.path) for person, entries in people_in(source).items() for entry in entries]
    calibration.check_pairs([person for person, _ in photos])
    specs = pack.recognisers
    fetch_missing((*pack.detector_files, *(spec.weights for spec in specs.values())), announce=True)
    people: list[str] = []
    vectors: dict[Protocol, list[Vectors]] = {protocol: [] for protocol in get_args(Protocol)}
    with as_usage_error(), progress("Calibrating", len(photos), shown=True) as advance:
        for batch in (photos[at : at + 8] for at in range(0, len(photos), 8)):
            seen = [(who, one) for who, path in batch if (one := portrait_of(load_finder(pack), source.read(path)))]
            people += [person for person, _ in seen]
            for protocol, rows in vectors.items():
                rows += embed([crops_of(portrait, specs, protocol, specs) for _, portrait in seen], specs)
            advance(len(batch))
    if len(people) < len(photos):
        echo(f"Left out, as unreadable or without a face: {len(photos) - len(people)} of {len(photos)}.", err=True)
    calibration.check_pairs(people)

    def calibrated(name: str, rows: list[Vectors]) -> "Calibration":
        column = np.stack([row[name] for row in rows])
        return calibration.calibrate(similarities(name, column, column), people)

    found = {protocol: {name: calibrated(name, rows) for name in specs} for protocol, rows in vectors.items()}
    for name in (name for name, spec in specs.items() if not spec.ships_calibrated):
        calibration.check_fit(name, found["aligned"][name])
    return {str(protocol): row for protocol, row in found.items()}


def _as_settings(found: "dict[str, dict[str, Calibration]]", pack: "Pack") -> str:
    """A file or preprocessing that the user can change gets a table of its own, tied to both by a fingerprint."""
    shipped = [name for name, spec in pack.recognisers.items() if spec.ships_calibrated]

    def line(key: str, one: "Calibration") -> str:
        return f"{f'{key} = {one.threshold}':<24}# accepts {one.genuine_accepts:.1%} of genuine pairs"

    def table(protocol: str) -> list[str]:
        return ["[thresholds]", *(line(name, found[protocol][name]) for name in shipped)]

    pairs = next(iter(found["aligned"].values()))
    lines = [f"# 1% false accepts over {pairs.impostor_pairs:,} impostor pairs; {pairs.genuine_pairs:,} genuine pairs."]
    if shipped:
        lines += [*table("aligned"), "", "# In their place, for `agefm evaluate --protocol whole-frame` only:"]
        lines += [f"# {text}" for text in table("whole-frame")]
    for name, spec in pack.recognisers.items():
        if name not in shipped:
            lines += ["", f"[calibrated.{name}]", f'fingerprint = "{spec.fingerprint()}"']
            lines += [line(protocol.replace("-", "_"), row[name]) for protocol, row in found.items()]
    return "\n".join(lines)
