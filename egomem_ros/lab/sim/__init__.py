"""A simulator of rooms full of things, with exact truth: stills for discovery, walks for tracking and memory."""
