"""Brings the driver's model files, and the user's files that the options name, to a node that cannot see them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from agefm.infra.storage.local import LocalStorage
from agefm_core.hashing import sha256_of_file
from agefm_core.models.weights import WeightFile, cache_dir, locate
from agefm_core.options import Options


class ModelFile(NamedTuple):
    """One of the driver's files."""

    path: str
    stamp: tuple[int, int]  # size and time, by which a node knows the very same file
    sha256: str
    names: tuple[str, ...] = ()  # under which a model folder may hold another copy


def pack_files(files: Iterable[WeightFile]) -> list[ModelFile]:
    """Without the files that come with the install, and those that `named_parcels` covers."""
    wanted = (file for file in files if not (file.package or file.path))
    return [_describe(_located(file, model_folders()), (file.name, *file.other_names), file.sha256) for file in wanted]


@cache
def _located(file: WeightFile, folders: object) -> str:
    """Once, since it reads the whole file and every actor asks."""
    return str(locate(file))


def named_files(options: Options) -> list[ModelFile]:
    return [_describe(text) for text in _texts(options.model_dump()) if text.startswith("/") and Path(text).is_file()]


def relocated(options: Options, places: Mapping[str, str]) -> Options:
    """The options as a node needs them, given where it keeps each of the driver's paths."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: moved(item) for name, item in value.items()}
        return places.get(value, value) if isinstance(value, str) else value

    given = options.model_dump(exclude_unset=True)
    return options if moved(given) == given else Options(**moved(given))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value.values() if isinstance(value, dict) else ():
        yield from _texts(item)


def _describe(path: str, names: tuple[str, ...] = (), sha256: str | None = None) -> ModelFile:
    stamp = _stamp(Path(path))
    return ModelFile(path, stamp, sha256 or _sha256(Path(path), stamp), names)


def _stamp(path: Path) -> tuple[int, int]:
    info = path.stat()
    return info.st_size, info.st_mtime_ns


@cache
def _sha256(path: Path, stamp: tuple[int, int]) -> str:
    return sha256_of_file(path)


def model_folders() -> tuple[str | None, str]:
    return os.environ.get("AGEFM_MODEL_DIR"), str(cache_dir())


# The rest runs in an actor.


def find(_: object, model_file: ModelFile) -> str | None:
    """Where this node has the file: at the driver's path, or from an earlier delivery."""
    with suppress(OSError):
        if _stamp(Path(model_file.path)) == model_file.stamp:
            return model_file.path
    with suppress(OSError):
        if _sha256(kept := cache_dir() / _kept_name(model_file), _stamp(kept)) == model_file.sha256:
            return str(kept)
    return None


def keep(_: object, model_file: ModelFile, content: bytes) -> str:
    LocalStorage(str(cache_dir())).write(_kept_name(model_file), content)
    return str(cache_dir() / _kept_name(model_file))


def prefer(_: object, models: Mapping[ModelFile, str], drivers_folders: tuple[str | None, str] | None) -> None:
    """Makes this process load `models`, given with their places, even where the node has others of those names."""
    if drivers_folders == model_folders():  # given only where the node has the very same files
        return
    own = os.environ.get("AGEFM_MODEL_DIR")
    links = {path.name: str(path) for path in (Path(own).expanduser().absolute().glob("*") if own else ())}
    for model_file, place in models.items():
        # The file keeps the name it had, whose extension tells its format.
        links = {name: path for name, path in links.items() if name not in model_file.names} | {Path(place).name: place}
    folder = cache_dir() / "shipped" / f"set-{hashlib.sha256(repr(sorted(links.items())).encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in links.items():
        with suppress(FileExistsError):  # another actor of this node was first
            (folder / name).symlink_to(path)
    os.environ["AGEFM_MODEL_DIR"] = str(folder)


def _kept_name(model_file: ModelFile) -> str:
    return f"shipped/{model_file.sha256}/{Path(model_file.path).name}"
