"""Folders of labelled photos."""

from agefm.infra.source.listing import Source
from agefm.schemas.outcome import Entry
from agefm_core.errors import UsageError


def photos_in(source: Source) -> list[Entry]:
    """In the order of their names, less hidden files and those that the listing shows to be no photos."""
    photos = sorted(entry for entry in source.entries() if not entry.verdict and "/." not in f"/{entry.path}")
    if not photos:
        raise UsageError(f"{source.uri} holds no photos.")
    return photos


def person_of(path: str) -> str:
    return path.partition("/")[0]


def people_in(source: Source) -> dict[str, list[Entry]]:
    """The photos below each subfolder."""
    people: dict[str, list[Entry]] = {}
    for entry in photos_in(source):
        if "/" in entry.path:
            people.setdefault(person_of(entry.path), []).append(entry)
    if len(people) < 2:
        raise UsageError(
            f"{source.uri} must have one subfolder of photos for each person, and at least two people: "
            f"it has {len(people)}."
        )
    return dict(sorted(people.items()))
