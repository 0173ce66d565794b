"""The topics that the nodes publish for other programs."""
