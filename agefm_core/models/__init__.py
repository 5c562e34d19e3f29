"""Specs, weights and packs."""
