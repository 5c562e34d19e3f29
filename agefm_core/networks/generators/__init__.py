"""Networks that redraw or edit a face."""
