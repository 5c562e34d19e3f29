"""The page on which a person looks through a result and decides."""
