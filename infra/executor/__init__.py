"""Runs shards of photos on Ray actors."""
