"""Raise this when a change alters what a photo's result would be, so that reruns redo their work."""

ALGORITHM_VERSION = 5
