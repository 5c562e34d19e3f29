"""How much each attribute edit hurts recognition."""
