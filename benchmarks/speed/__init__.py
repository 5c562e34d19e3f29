"""Times the plain baseline, foolbox's PGD and the product side by side. docs/performance.md has the commands."""
