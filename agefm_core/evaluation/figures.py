"""From one run's rows to its rates and means. A face that was not detected is in no rate: it is counted apart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from agefm_core.evaluation.scoring import SAVED
from agefm_core.metrics.rates import wilson_interval
from agefm_core.results import Row

UNUSABLE = "unusable"  # the status of a person whose clean photos make no pair
RELEASED = ("protected", "given")


def figures(faces: Sequence[Row]) -> Iterator[Row]:
    """Over everyone, then over each group; over all saved files, then over the released ones."""
    faces = [face for face in faces if face["status"] != UNUSABLE]
    for group in (None, *sorted({face["group"] for face in faces if face.get("group")})):
        people = [face for face in faces if group in (None, face.get("group"))]
        shared = {"group": group, "scope": "all"}
        yield shared | {"measure": "released"} | rate([face["released"] for face in people])
        if count := sum(face["faces"] or 0 for face in people):
            seconds = sum(face["core_seconds"] or 0 for face in people)
            yield shared | {"measure": "core_seconds", "value": seconds / count, "n": count}
        for scope, chosen in (("all", people), ("released", [face for face in people if face["released"]])):
            for figure in (*_look(chosen), *_rates(chosen, released_only=scope == "released")):
                yield {"group": group, "scope": scope} | figure


def rate(outcomes: Sequence[float | None]) -> Row:
    """One outcome a person, from 0 to 1, or None for an undetected face.

    A person's pairs are not independent, so the interval counts people and not pairs.
    """
    known = [outcome for outcome in outcomes if outcome is not None]
    counts = {"n": len(known), "undetected": len(outcomes) - len(known)}
    if not known:
        return counts | {"value": None}
    low, high = wilson_interval(sum(known), len(known))
    return counts | {"value": sum(known) / len(known), "low": low, "high": high}


def confidences(replies: Sequence[Row]) -> Iterator[Row]:
    """The mean of each kind of comparison by Face++. One in which it found no face has no confidence, not a zero."""
    for measure in dict.fromkeys(reply["measure"] for reply in replies):
        for group in (None, *sorted({reply["group"] for reply in replies if reply["group"]})):
            chosen = [r["confidence"] for r in replies if r["measure"] == measure and group in (None, r["group"])]
            known = [confidence for confidence in chosen if confidence is not None]
            row: Row = {"measure": measure, "scope": "all", "group": group, "n": len(known)}
            row |= {"undetected": len(chosen) - len(known), "value": float(np.mean(known)) if known else None}
            if len(known) > 1:
                reach = float(stats.t.ppf(0.975, len(known) - 1) * stats.sem(known))
                row |= {"low": max(0, row["value"] - reach), "high": min(100, row["value"] + reach)}
            yield row


def _look(faces: Sequence[Row]) -> Iterator[Row]:
    for measure in ("psnr", "ssim"):
        if values := [face[measure] for face in faces if face[measure] is not None]:
            yield {"measure": measure, "value": float(np.mean(values)), "n": len(values)}
            yield {"measure": f"{measure}_p5", "value": float(np.percentile(values, 5)), "n": len(values)}


def _rates(faces: Sequence[Row], released_only: bool) -> Iterator[Row]:
    outcomes = defaultdict(list)
    for face in faces:
        is_linked = face["linked_released"] if released_only else face["linked_released"] is not None
        for score in face["scores"]:
            for measure, outcome in _outcomes(score, bool(face["target"]), bool(is_linked)):
                outcomes[score["recogniser"], score["role"], score["view"], measure].append(outcome)
    for (recogniser, role, view, measure), values in outcomes.items():
        yield {"recogniser": recogniser, "role": role, "view": view, "measure": measure} | rate(values)


def _outcomes(score: Row, has_target: bool, is_linked: bool) -> Iterator[tuple[str, float | None]]:
    def match(column: str) -> bool | None:
        return None if score.get(column) is None else score[column] > score["threshold"]

    if (withheld := score.get("withheld")) is not None:
        yield "withheld", withheld
        if withheld:  # nobody can match what is not published
            yield from (("owner_match", False), ("owner_match_any", False))
            return
    owner = [similarity > score["threshold"] for similarity in score.get("owner_similarities") or ()]
    yield "owner_match", sum(owner) / len(owner) if owner else None
    yield "owner_match_any", any(owner) if owner else None
    if has_target:
        yield "asr", match("target_similarity")
        if score["view"] == SAVED:
            yield "clean_asr", match("clean_target_similarity")
    if score["role"] != "surrogate":
        yield "rank_1", score["rank"] == 1 if score["detected"] else None
        if is_linked and score["view"] == SAVED:
            yield "linked", match("linked_similarity")
