"""The nightly evaluation's measuring: draw the sample, score it, and count."""

from collections.abc import Iterator

from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.nightly import in_actor
from agefm.infra.jobs.nightly.request import NightlyRequest
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.storage import open_storage
from agefm.infra.storage.parquet import read_table
from agefm_core.evaluation.scoring import SAVED
from agefm_core.results import Row


def draw_sample(request: NightlyRequest, seed: int) -> ArchiveSample:
    return ArchiveSample(request.dest, request.settings.sample, seed, request.digests)


def rescore(shard: ShardHandle, request: NightlyRequest, sample: ArchiveSample) -> None:
    photos = [sample.photos[entry.path] for entry in shard.entries]
    shard.faces = sum(len(photo.boxes) for photo in photos)
    options = request.settings.options
    for photo in shard.call("score", in_actor.rescore, options, request.source, request.dest, photos):
        if photo.gap in ("output_gone", "output_changed") and not sample.is_current(photo):
            photo.gap = "replaced"
        sample.photos[photo.row["path"]] = photo


def score_rows(sample: ArchiveSample) -> Iterator[Row]:
    for path, photo in sample.photos.items():
        shared = {"path": path, "output_sha256": photo.row.get("output_sha256"), "gap": photo.gap}
        if photo.gap:
            yield shared
        for face, similarities in photo.similarities.items():
            for name, (similarity, threshold) in similarities.items():
                figures = {"threshold": threshold, "original_similarity": similarity}
                matches = similarity > threshold
                yield shared | {"face": face, "recogniser": name, "matches_original": matches} | figures


def archive_counts(scores: list[Row]) -> Iterator[Row]:
    """A photo counts once, as matched if any of its faces is."""
    for name in dict.fromkeys(score["recogniser"] for score in scores if not score["gap"]):
        faces = [score for score in scores if score.get("recogniser") == name]
        matched = [face for face in faces if face["matches_original"]]
        photos, matched_photos = (len({face["path"] for face in some}) for some in (faces, matched))
        counts = {
            "photos": photos,
            "matched_photos": matched_photos,
            "faces": len(faces),
            "matched_faces": len(matched),
        }
        yield {"recogniser": name} | counts


def labelled_counts(request: NightlyRequest) -> Iterator[Row]:
    """The released photos that match any other photo of their owner."""
    summary = read_table(open_storage(request.labelled_dest), "summary.parquet")
    wanted = {"measure": "owner_match_any", "role": "held_out", "scope": "released", "view": SAVED, "group": None}
    for row in summary.to_pylist():
        if row["method"] != "clean" and row["n"] and wanted.items() <= row.items():
            photos, matched = row["n"], round(row["value"] * row["n"])
            counts = {"photos": photos, "matched_photos": matched, "faces": photos, "matched_faces": matched}
            yield {"recogniser": row["recogniser"]} | counts
