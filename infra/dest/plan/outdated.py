"""Which rows a change of settings can alter."""

from functools import cache

from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.plan.inventory import IS_SECOND_TRY, Inventory
from agefm.infra.dest.recipes import Recipes
from agefm.schemas.recipe import Recipe
from agefm_core.photos.formats import CAPTIONS_KEPT, CAPTIONS_REMOVED, NOT_FOR_BROWSERS, WITH_QUALITY

# For a row, the name of a setting that has changed and matters to it, or NULL. The parameter is the run's own key.
OUTDATED = f"""CASE WHEN settings_key IS NOT ? THEN outdated(
    settings_key, status, output NOTNULL, row.path IN covered, {IS_SECOND_TRY}, source_format, output_format,
    max(width, height), instr(changes, '{CAPTIONS_KEPT}') OR instr(changes, '{CAPTIONS_REMOVED}')) END"""


def define_outdated(inventory: Inventory, recipes: Recipes, recipe: Recipe) -> None:
    """Makes OUTDATED usable in the inventory."""
    db, options = inventory.db, recipe.options
    keys = db.execute("SELECT settings_key, max(run_id) FROM row WHERE settings_key IS NOT ? GROUP BY 1", [recipe.key])
    earlier = {key: recipes.find(str(key), run_id) for key, run_id in keys.fetchall()}
    differences = {key: recipe.differences(old) for key, old in earlier.items()}

    @cache
    def outdated(
        key: str,
        status: str,
        has_copy: bool,
        is_covered: bool,
        is_second_try: bool,
        own: str,
        saved_as: str,
        side: int | None,
        has_captions: bool,
    ) -> str | None:
        has_faces = status in ("protected", "weak")
        is_saved, old = has_faces or has_copy, earlier[key]
        limits = [limit for limit in (old and old.options.max_side, options.max_side) if limit]
        # Whether "web" makes a JPEG or a PNG depends on the transparency, which no row tells.
        web_format = None if own in NOT_FOR_BROWSERS else own
        matters = {
            "upgrade": True,
            "unknown_settings": True,
            "detector": status != "skipped",
            "strength": has_faces and not is_second_try,  # which has the strongest
            "format": is_saved and saved_as != (web_format if options.format == "web" else options.format or own),
            "max_side": is_saved and (side is None or any(side > limit for limit in limits)),
            "quality": is_saved and saved_as in WITH_QUALITY,
            "keep_captions": has_copy and has_captions,
            "on_weak": status == "weak" or (is_covered and old and old.options.on_weak == "cover"),
            "cover_style": is_covered,
            "keep_faceless": status == "no_face",
            "held_out": status == "weak" and is_second_try,  # one of them may be the one that refused
        }
        return next((name for name in differences[key] if matters.get(name, has_faces)), None)

    db.create_function("outdated", 9, outdated, deterministic=True)
    db.execute("CREATE TABLE covered (path PRIMARY KEY) WITHOUT ROWID")
    for key, old in earlier.items():
        was_covering = old and old.options.on_weak == "cover"
        if "cover_style" in differences[key] or (was_covering and "on_weak" in differences[key]):
            parts = db.execute("SELECT DISTINCT part FROM row WHERE settings_key = ? AND status = 'protected'", [key])
            for faces in inventory.dest.map(
                lambda part: Manifest(inventory.dest).read("faces", part[0], ["path", "status"]), parts.fetchall()
            ):
                inventory.insert("covered", ((row["path"],) for row in faces.to_pylist() if row["status"] == "covered"))
