"""What the commands use to start, feed and watch the nodes from outside."""
