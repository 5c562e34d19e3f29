"""The work of `agefm evaluate`."""
