"""Names for the copies."""

from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath

from agefm.infra.dest.plan.inventory import Inventory


def reserve_name(inventory: Inventory, folder: str, path: str, new_extension: str | None) -> str:
    """A name that no other output has, and that no other file or folder of SOURCE will need."""
    with inventory.lock:
        for name in _candidates(inventory, path, new_extension):
            if name != path and inventory.count("FROM source WHERE path = ?1 OR " + _between("/", "0"), name):
                continue
            inventory.db.execute("INSERT OR IGNORE INTO claim VALUES (?, ?)", [folder + name, path])
            if inventory.count("FROM claim WHERE output = ? AND path = ?", folder + name, path):
                break
    return folder + name


def _candidates(inventory: Inventory, path: str, new_extension: str | None) -> Iterator[str]:
    suffix = PurePosixPath(path).suffix
    stem, extension = path.removesuffix(suffix), new_extension or suffix
    if extension.lower() == suffix.lower():
        yield path
    elif inventory.count("FROM source WHERE path = ?1 OR " + _between(".", "/"), stem) == 1:
        yield stem + extension  # only where no namesake could want it, so that the order of work does not matter
    yield path + extension
    yield from (f"{path}-{number}{extension}" for number in count(2))


def _between(low: str, high: str) -> str:
    """Paths that begin with the first parameter and then `low`, in a form that uses the index."""
    return f"(path >= ?1 || '{low}' AND path < ?1 || '{high}')"
