# RealSense D400 series, with realsense-ros 4.55 or later:
#   ros2 launch realsense2_camera rs_launch.py enable_sync:=true
# The depth is registered here, so align_depth is not needed. The pose must come from your SLAM or odometry,
# joined by TF to camera_link.
# A D405 may call its colour topic image_rect_raw. That is found too, and is distorted all the same.
/**:
  ros__parameters:
    colour_topic: /camera/camera/color/image_raw
    colour_info_topic: /camera/camera/color/camera_info
    depth_topic: /camera/camera/depth/image_rect_raw
    depth_info_topic: /camera/camera/depth/camera_info
    rectification: raw
