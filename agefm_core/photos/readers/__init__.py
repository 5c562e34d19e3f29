"""What a file says beyond what Pillow reports."""
