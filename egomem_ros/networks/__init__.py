"""The networks that perception and retrieval both use, and how they are run."""
