"""Turns messages from topics and bags into frames."""
