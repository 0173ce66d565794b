"""The ROS nodes, their messages and their client: the only code that imports rclpy."""
