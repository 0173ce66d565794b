"""Finds remembered objects by a photo or by a description."""
