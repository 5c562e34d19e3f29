"""How a 360° or partial panorama maps onto its sphere: the Photo Sphere (GPano) XMP tags that a viewer needs."""

import re
from dataclasses import dataclass, replace

from agefm_core.photos.xmp import NAMESPACES

_PREFIX = re.compile(rf"""xmlns:([\w.-]{{1,40}})\s*=\s*["']{re.escape(NAMESPACES["GPano"])}""")
_PROJECTIONS = ("equirectangular", "cylindrical")
_PIXELS = re.compile(r"[+-]?\d{1,6}(\.0*)?", re.ASCII)
_DEGREES = re.compile(r"[+-]?\d{1,3}(\.\d*)?", re.ASCII)
_NUMBERS = {
    "FullPanoWidthPixels": _PIXELS,
    "FullPanoHeightPixels": _PIXELS,
    "CroppedAreaImageWidthPixels": _PIXELS,
    "CroppedAreaImageHeightPixels": _PIXELS,
    "CroppedAreaLeftPixels": _PIXELS,
    "CroppedAreaTopPixels": _PIXELS,
    "PoseHeadingDegrees": _DEGREES,
    "PosePitchDegrees": _DEGREES,
    "PoseRollDegrees": _DEGREES,
    "InitialViewHeadingDegrees": _DEGREES,
    "InitialViewPitchDegrees": _DEGREES,
    "InitialViewRollDegrees": _DEGREES,
    "InitialHorizontalFOVDegrees": _DEGREES,
}


@dataclass(frozen=True)
class Panorama:
    projection: str
    use_viewer: bool
    numbers: tuple[tuple[str, float], ...]  # by tag

    @property
    def wraps_around(self) -> bool:
        numbers = dict(self.numbers)
        shown, full = numbers.get("CroppedAreaImageWidthPixels"), numbers.get("FullPanoWidthPixels")
        return not (shown and full) or shown >= full - 1  # stitchers round the two widths apart

    def tags(self) -> list[tuple[str, str]]:
        view = [("ProjectionType", self.projection), ("UsePanoramaViewer", str(self.use_viewer))]
        return view + [(name, f"{number:g}") for name, number in self.numbers]

    def scaled(self, scale: float) -> "Panorama":
        numbers = ((name, round(n * scale) if name.endswith("Pixels") else n) for name, n in self.numbers)
        return replace(self, numbers=tuple(numbers))


def read_panorama(xmp: str) -> Panorama | None:
    prefix = re.escape(found[1]) if (found := _PREFIX.search(xmp)) else "GPano"
    values = dict(re.findall(rf"""[\s<]{prefix}:(\w+)\s*(?:=\s*["']|(?:xmlns[^<>]{{1,99}})?>)\s*([^"'<\s]+)""", xmp))
    if (projection := values.get("ProjectionType", "").lower()) not in _PROJECTIONS:
        return None
    numbers = {name: float(values[name]) for name, form in _NUMBERS.items() if form.fullmatch(values.get(name, ""))}
    # The compass bearing helps to find the place. The first view is measured from north, so it turns with it.
    bearing = numbers.pop("PoseHeadingDegrees", 0)
    if "InitialViewHeadingDegrees" in numbers:
        numbers["InitialViewHeadingDegrees"] = round(numbers["InitialViewHeadingDegrees"] - bearing) % 360
    rounded = tuple((name, round(number, 2)) for name, number in numbers.items())
    return Panorama(projection, values.get("UsePanoramaViewer", "").lower() != "false", rounded)
