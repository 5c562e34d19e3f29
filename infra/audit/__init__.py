"""Checks a result against itself and its files."""
