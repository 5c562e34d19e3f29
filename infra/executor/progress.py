"""A progress bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

_LOG_SECONDS = 30


def pace(photos_a_second: float) -> str:
    return f"{photos_a_second:,.1f} photos/s" if photos_a_second >= 1 else f"{1 / photos_a_second:.1f} s a photo"


def warn(text: str, shown: bool) -> None:
    """On the terminal, and in the flow run's log for a night that nobody watches."""
    from prefect.exceptions import MissingContextError
    from prefect.logging import get_run_logger

    if shown:
        print(text, file=sys.stderr)
    with suppress(MissingContextError):
        get_run_logger().warning("%s", text)


@contextmanager
def progress(label: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of photos finished."""
    console = Console(stderr=True, quiet=not shown, highlight=False)
    columns = (SpinnerColumn(), label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    bar = Progress(*columns, console=console, refresh_per_second=2, disable=not (shown and console.is_terminal))
    row = bar.add_task("first photos under way", total=total)
    started = logged = time.monotonic()
    done = 0

    def advance(photos: int) -> None:
        nonlocal done, logged
        done += photos
        now = time.monotonic()
        rate = done / (now - started)
        text = f"{pace(rate)}, {timedelta(seconds=round((total - done) / rate))} left"
        bar.update(row, completed=done, description=text)
        if bar.disable and (now - logged >= _LOG_SECONDS or done == total):
            logged = now
            console.print(f"{label} {done:,}/{total:,}: {text}")

    with bar:
        yield advance
