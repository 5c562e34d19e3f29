"""How long a call may take before its worker counts as hung."""

from collections.abc import Hashable

TIMES_THE_USUAL = 20
_LEAST_SECONDS = 20  # a machine can stall for this long
_SPARE_LOAD = 5  # gives a small shard time for one-off costs
_MEMORY = 0.9  # the weight of the earlier calls at each new one


class Patience:
    """A call's load is its photos and faces. `most` is the seconds for each of those, until the usual time is known."""

    def __init__(self, most: float) -> None:
        self._most = most
        self._usual: dict[Hashable, tuple[float, float]] = {}  # seconds and size, summed

    def seconds(self, work: Hashable | None, load: int, size: float) -> float:
        """`size` is the load with the photos' megabytes. Without `work`, it is the most."""
        most = self._most * (_SPARE_LOAD + load)
        if work not in self._usual:
            return most
        seconds, sizes = self._usual[work]
        return min(most, max(_LEAST_SECONDS, TIMES_THE_USUAL * size * seconds / sizes))

    def note(self, work: Hashable | None, size: float, seconds: float) -> None:
        if work is not None:
            earlier_seconds, earlier_size = self._usual.get(work, (0, 0))
            self._usual[work] = _MEMORY * earlier_seconds + seconds, _MEMORY * earlier_size + size
