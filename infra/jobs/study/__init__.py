"""The work of `agefm study`."""
