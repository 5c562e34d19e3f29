"""The stages of a photo: align, parse, mask, invert, attack and score."""
