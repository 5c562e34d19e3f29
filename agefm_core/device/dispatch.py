"""The one door through which work for a GPU goes. A worker points it at the process that holds the card."""

from collections.abc import Callable, Hashable
from typing import Any

Work = Callable[..., Any]  # takes a key's values, some items and a device, and returns a result for each item
Key = tuple[Hashable, ...]
Route = Callable[[Work, Key, Any, str], Any]


def here(work: Work, key: Key, items: Any, device: str) -> Any:
    return work(*key, items, device)


_route: Route = here


def route_to(route: Route) -> None:
    global _route
    _route = route


def dispatch(work: Work, key: Key, items: Any, device: str) -> Any:
    """Runs on `device`, or wherever this process is routed. There, calls with equal keys may be joined or split.

    So `work` must be a module's own function, and must not change `items`, which are a list or an array.
    """
    return _route(work, key, items, device)
