"""Protects archives of photos from face recognition."""
