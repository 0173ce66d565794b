"""The `egomem` command."""
