"""Stores what was seen, and answers questions about it."""
