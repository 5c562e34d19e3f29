"""Draws a result as one HTML file."""
