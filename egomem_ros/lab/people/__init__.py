"""Training and measuring the map of people."""
