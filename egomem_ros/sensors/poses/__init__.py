"""Where the camera was: TF, pose topics, jumps and corrected trajectories."""
