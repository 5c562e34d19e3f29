"""The work of `agefm models calibrate`."""

from collections.abc import Callable
from typing import get_args

import numpy as np

from agefm.infra.executor.progress import progress
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.dataset import people_in
from agefm.infra.source.listing import Source
from agefm.schemas.errors import as_usage_error
from agefm_core.evaluation import calibration
from agefm_core.evaluation.calibration import Calibration
from agefm_core.evaluation.reader import crops_of, embed, portrait_of
from agefm_core.evaluation.similarity import Vectors, similarities
from agefm_core.models.packs import Pack
from agefm_core.models.specs import Protocol
from agefm_core.pipeline.request import load_finder

Calibrations = dict[str, dict[str, Calibration]]  # by protocol and recogniser


def calibrate_pack(dataset: str, pack: Pack, say: Callable[[str], None]) -> Calibrations:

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
        say(f"Left out, as unreadable or without a face: {len(photos) - len(people)} of {len(photos)}.")
    calibration.check_pairs(people)

    def calibrated(name: str, rows: list[Vectors]) -> Calibration:
        column = np.stack([row[name] for row in rows])
        return calibration.calibrate(similarities(name, column, column), people)

    found = {protocol: {name: calibrated(name, rows) for name in specs} for protocol, rows in vectors.items()}
    for name in (name for name, spec in specs.items() if not spec.ships_calibrated):
        calibration.check_fit(name, found["aligned"][name])
    return {str(protocol): row for protocol, row in found.items()}


def as_settings(found: Calibrations, pack: Pack) -> str:
    """A file or preprocessing that the user can change gets a table of its own, tied to both by a fingerprint."""
    shipped = [name for name, spec in pack.recognisers.items() if spec.ships_calibrated]

    def line(key: str, one: Calibration) -> str:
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
