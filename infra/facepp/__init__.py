"""Face++'s Compare API."""
