"""The work of `agefm protect`."""
