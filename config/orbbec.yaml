# Orbbec Gemini, Femto and Astra, with OrbbecSDK_ROS2 v2:
#   ros2 launch orbbec_camera gemini_330_series.launch.py
# It works with depth_registration on or off. The pose must come from your SLAM or odometry, joined by TF to camera_link.
/**:
  ros__parameters:
    colour_topic: /camera/color/image_raw
    colour_info_topic: /camera/color/camera_info
    depth_topic: /camera/depth/image_raw
    depth_info_topic: /camera/depth/camera_info
