# What a grasp planner needs of an object.

uint8[] crop  # JPEG of its best view
uint8[] mask  # PNG of the same size
sensor_msgs/PointCloud2 surface  # x, y, z and rgb of points on it
