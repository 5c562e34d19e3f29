"""What a run has to do, from comparing SOURCE with DEST."""
