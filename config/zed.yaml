# Stereolabs ZED, with zed-ros2-wrapper 5.1 or later:
#   ros2 launch zed_wrapper zed_camera.launch.py camera_model:=zed2i
# Before 5.1, the colour topic is /zed/zed_node/rgb/image_rect_color.
# The wrapper's own tracking publishes map -> odom -> zed_camera_link.
/**:
  ros__parameters:
    colour_topic: /zed/zed_node/rgb/color/rect/image
    depth_topic: /zed/zed_node/depth/depth_registered
    path_topic: none  # path_map only records the poses as they were
