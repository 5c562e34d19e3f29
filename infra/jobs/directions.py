"""The work of `agefm models directions`."""

from collections.abc import Callable

import numpy as np

from agefm.infra.executor.progress import progress
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.dataset import photos_in
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.errors import as_usage_error
from agefm_core.errors import UsageError
from agefm_core.evaluation.labels import labels_for, two_classes
from agefm_core.evaluation.reader import portrait_of
from agefm_core.models.direction_fit import codes_of, fit_direction
from agefm_core.models.directions import Direction
from agefm_core.models.generator import load_generator
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import default_device
from agefm_core.pipeline.request import load_finder


def fit_directions(
    photos: str, labels: str, column: list[str], models: Pack, say: Callable[[str], None]
) -> dict[str, Direction]:
    """`column` holds the values of --column."""
    if not models.generator:
        raise UsageError(f"The {models.name} pack has no generator to fit directions for.")
    with as_usage_error():
        source, table = Source(photos), read_file(labels)
        paths = [entry.path for entry in photos_in(source)]
    asked = {(value or name).strip().lower(): (name, value) for name, _, value in (c.partition("=") for c in column)}
    if len(asked) < len(column):
        raise UsageError("Two of the --column flags would give a direction the same name: fit them into two files.")

    def classes_among(paths: list[str]) -> dict[str, dict[str, bool]]:
        return {key: two_classes(labels_for(paths, table, name), name, value) for key, (name, value) in asked.items()}

    wanted = sorted({path for classes in classes_among(paths).values() for path in classes})
    fetch_missing((*models.detector_files, *models.generator.weights), announce=True)
    generator = load_generator(models.generator, default_device())
    codes: dict[str, Direction] = {}
    with as_usage_error(), progress("Encoding", len(wanted), shown=True) as advance:
        for path in wanted:
            if portrait := portrait_of(load_finder(models), source.read(path)):
                codes[path] = codes_of(generator, *portrait)
            advance(1)
    if not codes:
        raise UsageError(f"No face was found in any of the {len(wanted)} labelled photos.")
    fitted = {}
    for name, classes in classes_among([path for path in paths if path in codes or path not in wanted]).items():
        classes = {path: has_it for path, has_it in classes.items() if path in codes}
        has_it = np.repeat(list(classes.values()), 2)  # each face and its mirror image
        fitted[name] = {
            canvas: fit_direction(np.concatenate([codes[path][canvas] for path in classes]), has_it)
            for canvas in next(iter(codes.values()))
        }
        say(f"{name}: fitted on {has_it.sum() // 2} faces with it and {(~has_it).sum() // 2} without.")
    return fitted
