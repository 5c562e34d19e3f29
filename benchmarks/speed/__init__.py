"""Times the product beside the plain baseline, on a GPU if there is one. docs/performance.md has the commands."""
