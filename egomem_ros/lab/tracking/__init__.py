"""Trains the assigners and measures them on the OSNOM task."""
