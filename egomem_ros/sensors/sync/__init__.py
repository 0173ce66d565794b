"""Synchronises the streams: what belongs to each colour image, by its stamp."""
