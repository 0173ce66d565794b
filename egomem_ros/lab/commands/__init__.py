"""The `egomem train`, `bench` and `import` commands."""
