"""Training the network that redraws the masks of narrow things."""
