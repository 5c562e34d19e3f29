"""Every path in DEST. Folders end in a slash."""

from agefm.infra.storage.base import PRIVATE

MARKER, EVALUATION_MARKER, STUDY_MARKER = "agefm.json", "agefm-evaluation.json", "agefm-study.json"
PHOTOS = "photos/"  # the only folder that is safe to publish
WEAK = "weak/"
OUTPUTS = (PHOTOS, WEAK)
SET_ASIDE = "set-aside/"
MANIFEST = "manifest/"
REFUSALS = MANIFEST + "refusals/"
DECISIONS = MANIFEST + "decisions/"
ALIASES = MANIFEST + "aliases/"
RECIPES = "recipes/"
RUNS = "runs/"
AUDITS = "audits/"
FACEPP = "facepp/"
REPORT = "report.html"
EVALUATIONS = "evaluations/"
NIGHTLY_HISTORY = EVALUATIONS + "history/"
NIGHTLY_SCORES = EVALUATIONS + "scores/"
LABELLED = EVALUATIONS + "labelled"
JOURNALS = PRIVATE + "journal/"
STAGED = PRIVATE + "staged/"
QUEUE = PRIVATE + "queue/"
CHECKED = PRIVATE + "checked/"  # how far people have come in `agefm review`
WRITTEN_BY_PROTECT = (*OUTPUTS, MANIFEST, RECIPES, RUNS, SET_ASIDE, PRIVATE)
EMPTY_PART = "empty"  # has no rows, so that a table's folder can be read even when nothing else is in it

# The files of one run's record.
SETTINGS, MODELS, SUMMARY, HISTORY = "settings.json", "models.json", "summary.json", "history.parquet"


def table_folder(table: str) -> str:
    return f"{MANIFEST}{table}/"


def part_file(table: str, part: str) -> str:
    return f"{table_folder(table)}{part}.parquet"


def run_file(run_id: str, name: str) -> str:
    return f"{RUNS}{run_id}/{name}"


def is_published(output: str | None) -> bool:
    return bool(output and output.startswith(PHOTOS))


def output_of(output_path: str | None, weak_path: str | None) -> str | None:
    """Where the copy of a `photos` row lies, from its two columns."""
    return PHOTOS + output_path if output_path else weak_path and WEAK + weak_path
