"""Trains the two networks that agefm ships: the step rule and the guard."""
