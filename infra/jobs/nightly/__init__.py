"""The work of `agefm nightly`."""
