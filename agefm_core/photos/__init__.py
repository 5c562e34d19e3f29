"""Photo files in and out, with nothing leaking."""
