"""Scores the whole product on real recordings. docs/figures.md gives the folders' layouts."""
