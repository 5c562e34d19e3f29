"""What limits a run's speed, in words."""

from collections.abc import Iterator
from statistics import fmean

from agefm.schemas.summary import Summary

_SATURATED = 0.85
_GPUS_NAMED = 8


def bottleneck_lines(summary: Summary) -> Iterator[str]:
    if busy := sorted(summary.gpus_busy.items(), key=lambda gpu: gpu[1]):
        named = ", ".join(f"{name} {share:.0%}" for name, share in busy[:_GPUS_NAMED])
        yield f"Busy:      {named}" + (f"; {len(busy) - _GPUS_NAMED:,} others are busier" if busy[_GPUS_NAMED:] else "")
    if stages := summary.stage_seconds:
        slowest = max(stages, key=stages.__getitem__)
        where = f"{slowest}, with {stages[slowest] / sum(stages.values()):.0%} of the workers' time"
        if busy:
            is_full = fmean(summary.gpus_busy.values()) >= _SATURATED
            where += "; the GPUs are full" if is_full else "; the GPUs have room, so more cores would help"
        yield f"Slowest:   {where}"
