"""Cameras: their lenses, and the images and depth that they send."""
