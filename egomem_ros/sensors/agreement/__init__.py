"""The check that images, depth and pose agree."""
