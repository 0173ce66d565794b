"""Trains and measures retrieval."""
