"""Measuring methods and calibrating recognisers on labelled photos."""
