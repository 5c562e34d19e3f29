"""Errors of a whole run. Light to import."""


class RunStopped(Exception):
    """The run cannot go on, through no fault of the call. The message is written for the user."""


def describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
