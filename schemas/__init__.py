"""Settings and Arrow schemas."""
