"""Whareformer and LMK, as they were published."""
