"""What compare, find and preview found, in words."""

from collections.abc import Iterator
from itertools import islice

from agefm.flows.text.terminal import many, printable
from agefm.infra.jobs.in_process.find import Found
from agefm.infra.jobs.in_process.likeness import Comparison, Opinion
from agefm.infra.jobs.in_process.preview import Preview

_ROLES = {
    "surrogate": "agefm works against it",
    "checker": "can refuse a copy",
    "held_out": "independent: no say in a copy",
}
_MOST_NAMED = 20


def comparison_text(comparison: Comparison) -> str:
    lines = []
    for number, (box, opinions) in enumerate(comparison.faces.items(), 1):
        if len(comparison.faces) > 1:
            lines.append(f"Face {number} of {len(comparison.faces)} in A, at {','.join(f'{x:.0f}' for x in box)}")
        width = max(len("Recogniser"), *(len(opinion.recogniser) for opinion in opinions))
        lines.append(f"{'Recogniser':<{width}}  Similarity  Threshold  {'Verdict':<11}  Its part in agefm")
        lines += (
            f"{one.recogniser:<{width}}  {one.similarity:10.2f}  {one.threshold:9.2f}  "
            f"{'same person' if one.matches else 'no match':<11}  {_ROLES[one.role]}"
            for one in opinions
        )
        lines += [_verdict(opinions), ""]
    if comparison.others > 1:
        lines.append(f"B shows {comparison.others} faces. Each figure is for the most alike, so chance matches add up.")
    lines.append(
        "Above its threshold a recogniser says 'same person'. By default it says so of 1 in 100 strangers too."
    )
    return "\n".join(lines)


def _verdict(opinions: list[Opinion]) -> str:
    matching = [opinion for opinion in opinions if opinion.matches]
    verdict = f"The same person to {len(matching)} of {many(len(opinions), 'recogniser')}."
    if any(opinion.role == "held_out" for opinion in matching) and len(matching) < len(opinions):
        return f"{verdict} An independent one matches, so other systems may too."
    if not matching and all(opinion.role != "held_out" for opinion in opinions):
        return f"{verdict} None is independent, so for a protected copy this says little of other systems."
    return verdict


def found_text(found: Found) -> str:
    return "\n".join(map(printable, _found(found)))


def _found(found: Found) -> Iterator[str]:
    yield f"Searched {many(found.searched, 'original')}: {found.likely:,} likely to show this person."
    for hit in found.hits[: found.likely]:
        yield f"  {hit.path}  ({hit.votes} of {many(hit.voters, 'recogniser')})"
    if others := len(found.hits) - found.likely:
        yield f"The queue goes on with the next {others} most alike, since recognisers miss profiles and small faces."
    if found.unsearched:
        yield f"NOT searched: {many(len(found.unsearched), 'photo')}, at the end of the queue."
        yield from (f"  {path}: {why}" for path, why in islice(found.unsearched.items(), _MOST_NAMED))
    if found.faceless:
        yield f"Also not searched: {many(found.faceless, 'photo')} in which no face was found."
    yield "Nothing has been decided or stored."


def preview_text(preview: Preview) -> str:
    faces = [photo.faces for photo in preview.counted]
    which = "all of them" if len(faces) == preview.photos else f"a random {len(faces)}"
    lines = [
        f"{many(preview.photos, 'photo')}. In {which}: {many(sum(faces), 'face')} to change, "
        f"{sum(faces) / len(faces):.1f} a photo and at most {max(faces)}.",
        f"Time for all on {many(preview.cores, 'idle core')} of this machine, without a GPU:",
    ]
    for strength, (seconds, error) in preview.estimates.items():
        passed = sum(result.status == "protected" for result in preview.results[strength])
        time = f"about {_duration(seconds)}" + (f", give or take {_duration(error)}" if error > seconds / 10 else "")
        lines.append(f"  {strength:<9} {time}; {passed} of the {len(preview.originals)} shown passed the check")
    return "\n".join(lines)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(10, round(seconds, -1)):.0f} seconds"
