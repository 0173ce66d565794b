"""Discovers, follows, describes and lifts the objects in frames."""
