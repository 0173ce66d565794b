"""Gives observations lasting identities in the world frame."""
