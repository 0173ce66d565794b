"""How messages reach a node: topics, qualities of service, and delivery in order."""
