"""DEST: its layout, the manifest, and what a run has to change in them."""
