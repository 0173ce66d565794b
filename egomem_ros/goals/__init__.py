"""Where a robot can stand to reach a thing: what is known of the ground, and the choice of a goal on it."""
