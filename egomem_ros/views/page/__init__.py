"""The page of `egomem report`, which holds its data, and of `egomem serve`, which asks for what is in view."""
