"""Small jobs for a person at a terminal, which run in the command's own process: compare, find and preview."""
