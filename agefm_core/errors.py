"""Errors whose message is written for the user."""


class UsageError(Exception):
    """The call is wrong or something it needs is missing. Commands print the message and exit with status 2."""


class ModelError(UsageError):
    """A model file is missing or is not the expected one."""


class PhotoError(Exception):
    """One file cannot be protected. `cause` is a short fixed category; the message has the details."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return self.message


class NotAStillPhoto(PhotoError):
    """The file is sound but holds something else: a video, an animation, a document."""
