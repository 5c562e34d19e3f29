"""DET curves: a panel for each editor and recogniser."""

import io
import math
from collections import defaultdict
from itertools import cycle

from matplotlib import colormaps
from matplotlib.figure import Figure

from agefm_core.results import Row
from agefm_core.study.edits import ORIGINAL, RECONSTRUCTION
from agefm_core.study.figures import FMRS

_COLUMNS = 3
_STYLES: dict[str, Row] = {
    ORIGINAL.name: {"color": "black", "zorder": 3},
    RECONSTRUCTION: {"color": "grey", "linestyle": "--"},
}


def det_plot(curves: list[Row]) -> bytes:
    """A PNG on logarithmic axes. FNMR's is linear below one missed pair, so that 0 can be drawn."""
    points = defaultdict[tuple[str, str, str], list[tuple[float, float]]](list)
    for row in curves:
        if row["reference"] == ORIGINAL.name and row["fmr"]:
            points[row["editor"], row["edit"], row["recogniser"]].append((row["fmr"], row["fnmr"]))
    edits = dict.fromkeys((row["editor"], row["edit"]) for row in curves)
    editors = list(dict.fromkeys(editor for editor, _ in edits if editor != ORIGINAL.editor))
    recognisers = list(dict.fromkeys(row["recogniser"] for row in curves))
    columns = min(_COLUMNS, len(recognisers) + 1)
    rows = math.ceil((len(recognisers) + 1) / columns)
    figure = Figure((4 * columns, 3.6 * rows * len(editors)), layout="constrained")
    one_pair = 10 ** math.floor(math.log10(1 / curves[0]["genuine_pairs"]) + 1)
    for editor, part in zip(editors, figure.subfigures(len(editors), squeeze=False).flat, strict=True):
        panels = list(part.subplots(rows, columns, squeeze=False, sharey=True).flat)
        for recogniser, panel in zip(recognisers, panels, strict=False):
            colours = cycle(colormaps["tab20"]([at for at in range(20) if at not in (14, 15)]))  # no greys
            for owner, edit in (key for key in edits if key[0] in (ORIGINAL.editor, editor)):
                line = points[owner, edit, recogniser]
                style = _STYLES.get(edit) or {"color": next(colours)}
                panel.plot([x for x, _ in line], [y for _, y in line], label=edit.replace("$", r"\$"), **style)
            for fmr in FMRS:
                panel.axvline(fmr, color="0.85", linewidth=0.8, zorder=0)
            panel.set_yscale("symlog", linthresh=one_pair, linscale=0.4)
            panel.set(title=f"{editor}, {recogniser}", xlabel="FMR", ylabel="FNMR", xscale="log", xlim=(1e-4, 1))
        panels[0].set_ylim(bottom=0)
        for panel in panels[len(recognisers) :]:
            panel.set_axis_off()
        panels[len(recognisers)].legend(handles=panels[0].lines[: -len(FMRS)], loc="center", frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=90)
    return buffer.getvalue()
