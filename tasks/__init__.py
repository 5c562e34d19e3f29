"""Thin Prefect tasks: one stage of one shard each."""
