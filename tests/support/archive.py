"""An archive of two shards, and what a disturbed run of it has to have in common with an undisturbed one."""

from tests.support.photos import photo
from tests.support.results import consistent, rows

FLAGS = ("--pack", "builtin", "--keep-faceless")
SETTINGS = {"pack": "builtin", "keep_faceless": True}
_PLAIN = (photo("coffee"), photo("chelsea"))
FILES = {f"{number:02d}.jpg": _PLAIN[number % 2] for number in range(36)} | {
    "20-face.jpg": photo("hopper"),
    "24-gate.jpg": _PLAIN[0],
    "clip.mov": b"a video",
}


def result(dest):
    """A face's pixels depend a little on what shared its batch, so its scores stand in for its hash."""
    scores = {row["path"]: row["passed"] for row in rows(dest, "scores")}
    return {
        path: (row["status"], row["output_path"], row["source_sha256"], scores.get(path, row["output_sha256"]))
        for path, row in consistent(dest).items()
    }


def made_by(dest):
    return {row["path"]: row["run_id"] for row in rows(dest)}
