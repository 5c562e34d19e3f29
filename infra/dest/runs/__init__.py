"""What DEST records of each run, and how a running one is told from a dead one."""
