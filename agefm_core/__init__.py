"""Photos, faces, networks, methods and metrics, as a plain library."""
