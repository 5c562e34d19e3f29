"""Where the networks run, and in which batches."""
