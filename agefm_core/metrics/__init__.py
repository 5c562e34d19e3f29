"""Measures of protection and look."""
