"""Records as ROS messages, and back."""
