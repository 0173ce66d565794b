"""Training and measuring the discoverer."""
