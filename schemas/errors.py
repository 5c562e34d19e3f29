"""Errors of a whole run. Light to import."""

from collections.abc import Iterator
from contextlib import contextmanager

from agefm_core.errors import UsageError


class RunStopped(Exception):
    """The run cannot go on, through no fault of the call. The message is written for the user."""


def describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Before the work starts, a path that cannot be used makes a wrong call."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot use {describe(error)}") from error
